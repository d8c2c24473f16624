package iceberg_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
)

func (f *fixture) requireOpens(want int64, action engines.Action) *enginetest.Driver {
	f.t.Helper()
	run, opened := f.countingFiles(action)
	require.Equal(f.t, want, opened)
	return run
}

func TestRunOnAnUnchangedTableOpensNoFile(t *testing.T) {
	t.Parallel()
	action := latestByKey
	action.NullKeys = engines.NullsEqual
	for _, options := range []icebergtest.Options{{FormatVersion: 1}, {FormatVersion: 2}, {FormatVersion: 3}, {SplitRows: 2}} {
		f := newFixture(t, options, orders, "1|a|1 2|␀|1 3|c|1", "4|x|1", "5|a|2 6|␀|0 7|d|1")
		f.deduplicate(action)
		require.Equal(t, engines.Stats{Rows: 5, MaxCopies: 1, NullKeyRows: 1}, f.requireOpens(0, action).Found.Stats)
	}
}

func TestAfterAnAppendOnlyFilesThatMayHoldItsKeysAreRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1 2|c|1", "3|e|1 4|g|1", "5|i|1 6|k|1", "7|m|1 8|o|1")
	f.requireOpens(4, latestByKey)
	// Its bounds span all four, and its keys fall in one. The new file is opened once to learn that, and the old one
	// once more after it is indexed, to see that it is whole.
	f.append("9|c|2 10|h|1 11|z|1")
	run := f.requireOpens(1+2+1, latestByKey)
	require.Equal(t, []int64{11, 1}, []int64{run.Removal.Rows, run.Removal.RowsToRemove})
	f.requireIDs("1 3 4 5 6 7 8 9 10 11")
}

func TestUntouchedPartitionsAreSkippedWhenTheKeyDecidesThePartition(t *testing.T) {
	t.Parallel()
	layout := orders
	layout.PartitionBy = "key"
	f := newFixture(t, icebergtest.Options{Properties: map[string]string{"write.metadata.metrics.default": "none"}}, layout, "1|a|1 2|b|1 3|c|1")
	f.requireOpens(3, enginetest.By("key", "version"))
	f.append("4|b|1")
	f.requireOpens(1+2+1, enginetest.By("key", "version"))
	f.requireIDs("1 3 4")
}

func TestFileAppendedUnderOurOwnCommitIsNew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1 2|a|2")
	_, err := enginetest.Deduplicate(enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() { f.append("3|a|3") }), f.engine, f.on(latestByKey))
	require.NoError(t, err)
	f.deduplicate(latestByKey)
	f.requireIDs("3")
}

func TestRollbackBringsDuplicatesBackIntoView(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1 2|b|1", "3|a|2")
	run := f.deduplicate(latestByKey)
	f.python("table.manage_snapshots().rollback_to_snapshot(" + run.Removal.PreviousSnapshot + ").commit()")
	_, err := run.Undo(t.Context(), true)
	enginetest.RequireKind(t, engines.Refused, err, "set back")
	require.EqualValues(t, 1, f.deduplicate(latestByKey).Removal.RowsToRemove)
	f.requireIDs("2 3")
}

func TestFilterSkipsPartitionsAndFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1 2|a|2", "3|b|5 4|b|6", "5|␀|␀ 6|␀|␀")
	for filter, files := range map[string]int64{
		"version < 5": 1, "version <= 5": 2, "version > 2.5": 1, "version = 3": 0, "version IN (2, 6)": 2,
		"key <> 'a'": 1, "key NOT IN ('a', 'b')": 0, "key IS NULL": 1, "key IS NOT NULL AND version >= 6": 1,
	} {
		f.requireOpens(files, engines.Action{Keys: []string{"id"}, Where: filter})
	}
}

// An incremental run must find the same rows as the model, which scans the whole table each time.
func TestIncrementalRunsEqualFullOnes(t *testing.T) {
	t.Parallel()
	for seed, options := range []icebergtest.Options{{}, {FormatVersion: 1}, {FormatVersion: 3, SplitRows: 8}} {
		random := rand.New(rand.NewPCG(uint64(seed), 4))
		layout := enginetest.Columns("id int, part int, key int, version int")
		layout.PartitionBy = []string{"", "part"}[seed%2]
		f := newFixture(t, options, layout)
		action := f.on(enginetest.Latest(enginetest.By("key", "part"), "version", "id"))
		action.NullKeys, action.Where = []engines.NullKeys{engines.NullsEqual, engines.NullsDistinct}[seed/2], "version < 8"
		for step := range 12 {
			var rows []enginetest.Row
			for i := range 4 {
				key := strconv.Itoa(step + random.IntN(3) - random.IntN(step+1)*random.IntN(2))
				if random.IntN(6) == 0 {
					key = enginetest.Null
				}
				rows = append(rows, enginetest.Row{fmt.Sprint(4*step + i), fmt.Sprint(random.IntN(2)), key, fmt.Sprint(random.IntN(10))})
			}
			f.store.Append(t, f.name, rows)
			if random.IntN(4) == 0 {
				f.store.DeleteWhere(t, f.name, enginetest.Cell{Column: "id", Value: fmt.Sprint(random.IntN(4*step + 4))})
			}
			expected, err := enginetest.Model{Layout: layout, Rows: f.store.Rows(t, f.name)}.Expect(action)
			require.NoError(t, err)
			run := f.deduplicate(action)
			require.Equal(t, expected.Stats, run.Found.Stats, "seed %d, step %d", seed, step)
			require.NoError(t, expected.Verify(f.store.Rows(t, f.name), false))
			if run.Removal != nil && random.IntN(4) == 0 {
				f.undo(run)
			}
		}
	}
}
