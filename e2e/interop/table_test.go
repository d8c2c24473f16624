package interop

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

// table is a table that both a Java engine and onerow reach.
type table struct {
	t      *testing.T
	format format
	name   string
	onerow engines.Engine
}

// create has the engine make a table.
func (f format) create(t *testing.T, columns string, partitioning ...string) *table {
	t.Helper()
	made := &table{t: t, format: f, name: newTableName()}
	made.exec("CREATE TABLE $t (" + columns + ") " + f.definition(partitioning, nil))
	made.onerow = f.open(t)
	return made
}

func (tb *table) sqlName() string {
	name, _ := tb.format.names(tb.name)
	return name
}

func (tb *table) onerowName() string {
	_, name := tb.format.names(tb.name)
	return name
}

// sibling returns another table of the same format, such as a backup.
func (tb *table) sibling(name string) *table {
	other := *tb
	other.name = name
	return &other
}

// query runs a statement in which $t stands for the table.
func (tb *table) query(statement string) []row {
	tb.t.Helper()
	return tb.format.engine.query(tb.t, strings.ReplaceAll(statement, "$t", tb.sqlName()))
}

func (tb *table) exec(statements ...string) {
	tb.t.Helper()
	for _, statement := range statements {
		tb.query(statement)
	}
}

// expect checks a query's rows in any order. Each is written with spaces between its values.
func (tb *table) expect(statement string, rows ...string) {
	tb.t.Helper()
	require.ElementsMatch(tb.t, rows, lines(tb.query(statement)), statement)
}

// checkStatistics compares what onerow has recorded of the table's files, and of its backups', with
// their rows. Doctor must find no fault either, in our files or in the engine's.
func (tb *table) checkStatistics() {
	tb.t.Helper()
	root, faults := filepath.Join(warehouse(), namespace), icebergtest.StatisticsFaults
	if tb.format.isDelta {
		root, faults = deltaRoot(), deltatest.StatisticsFaults
	} else if strings.HasPrefix(tb.sqlName(), "hadoop.") {
		root = filepath.Join(hadoopWarehouse(), "default")
	}
	folders, err := filepath.Glob(filepath.Join(root, tb.name+"*"))
	require.NoError(tb.t, err)
	require.NotEmpty(tb.t, folders)
	for _, folder := range folders {
		assert.Empty(tb.t, faults(tb.t, folder))
	}
	name, err := engines.ParseTableName(tb.onerowName())
	require.NoError(tb.t, err)
	assert.Empty(tb.t, enginetest.CheckFiles(tb.t, tb.onerow, name))
}

// maintain has the engine compact the table, expire its snapshots and remove its orphan files.
func (tb *table) maintain() {
	tb.t.Helper()
	tb.exec(tb.format.maintenance(tb.sqlName())...)
}

// latest is the action that keeps each key's row with the greatest id.
func latest(keys ...string) engines.Action {
	return engines.Action{Keys: keys, NullKeys: engines.NullsEqual, Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"id"}}}
}

// dedup runs an action that must remove rows.
func (tb *table) dedup(action engines.Action) *enginetest.Driver {
	tb.t.Helper()
	action.Table, action.MaxRemovedFraction = tb.onerowName(), new(1.0)
	tb.t.Logf("onerow dedup on %v, backup %t", action.Keys, action.Backup)
	run, err := enginetest.Deduplicate(tb.t.Context(), tb.onerow, action)
	require.NoError(tb.t, err)
	require.NotNil(tb.t, run.Removal, "the run removed nothing")
	tb.checkStatistics()
	return run
}

func (tb *table) undo(run *enginetest.Driver) {
	tb.t.Helper()
	tb.t.Log("onerow undo")
	restored, err := run.Undo(tb.t.Context(), false)
	require.NoError(tb.t, err)
	require.Equal(tb.t, run.Removal.RowsToRemove, restored.RowsRestored)
	tb.checkStatistics()
}

func (tb *table) optimize(request engines.Optimize) engines.Compaction {
	tb.t.Helper()
	request.Table = tb.onerowName()
	tb.t.Log("onerow optimize")
	done, err := enginetest.Optimize(tb.t.Context(), tb.onerow, request)
	require.NoError(tb.t, err)
	tb.checkStatistics()
	return done
}

// pastRetention is later than any default retention, and than the undo of any run.
const pastRetention = 30 * 24 * time.Hour

// vacuum runs as if the time had passed.
func (tb *table) vacuum(request engines.Vacuum, later time.Duration) engines.Cleanup {
	tb.t.Helper()
	request.Table = tb.onerowName()
	tb.t.Log("onerow vacuum")
	done, err := enginetest.Vacuum(tb.t.Context(), tb.onerow, request, later)
	require.NoError(tb.t, err)
	return done
}
