package interop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

// steps are what onerow does to a table. Each begins with a run that removes rows.
var steps = []func(*model){(*model).stepDedup, (*model).stepBackup, (*model).stepOptimize, (*model).stepVacuum, (*model).stepUndo}

// writes are what the other engine does besides inserting.
var writes = []func(*model){(*model).deleteSome, (*model).updateSome, (*model).mergeSome}

func TestEnginesUseAndMaintainTablesAfterEachCommand(t *testing.T) {
	// Each column slows every query on a Delta table, so the other types are left to the property test.
	narrowDelta := deltaWithVectors
	narrowDelta.types = []*columnType{doubleType, sparkTimestampType, sparkTextType}
	eachFormat(t, map[string]format{
		"Spark Iceberg v2": sparkIcebergV2,
		"Spark Iceberg v3": sparkIcebergV3,
		"Spark Delta":      narrowDelta,
		"Trino Iceberg":    trinoIceberg,
	}, func(t *testing.T, f format) {
		m := newModel(t, f, rand.New(rand.NewPCG(1, 0)), columnsOf(f.types))
		for i, step := range steps {
			m.insert()
			writes[i%len(writes)](m)
			m.insert()
			step(m)
			m.useAndMaintain()
		}
	})
}

func columnsOf(types []*columnType) []*column {
	columns := make([]*column, len(types))
	for i, of := range types {
		columns[i] = &column{name: fmt.Sprint("c", i), columnType: of}
	}
	return columns
}

// removeDuplicates runs onerow on k, and mostly on another column too. It returns the rows from before the run.
func (m *model) removeDuplicates(backup bool) (*enginetest.Driver, []record) {
	m.t.Helper()
	action, second := latest("k"), pick(m.random, m.columns)
	if second.nested {
		second = nil
	} else {
		action = latest("k", second.name)
	}
	action.Backup = backup
	before := slices.Clone(m.records)
	m.keepLatest(second)
	run := m.dedup(action)
	require.EqualValues(m.t, len(before)-len(m.records), run.Removal.RowsToRemove)
	return run, before
}

func (m *model) stepDedup() { m.removeDuplicates(false) }

// stepBackup also shows that maintaining the backup takes nothing from the original.
func (m *model) stepBackup() {
	run, before := m.removeDuplicates(true)
	backup := *m
	backup.table, backup.records = m.sibling(run.Backup.Table.Name), before
	backup.useAndMaintain()
}

func (m *model) stepOptimize() {
	m.removeDuplicates(false)
	m.optimize(engines.Optimize{ReadOrder: new(m.random.IntN(2) == 0)})
}

func (m *model) stepVacuum() {
	m.stepOptimize()
	require.Positive(m.t, m.vacuum(engines.Vacuum{ReleaseUndo: true}, pastRetention).FilesDeleted)
}

func (m *model) stepUndo() {
	run, before := m.removeDuplicates(false)
	m.undo(run)
	m.records = before
}
