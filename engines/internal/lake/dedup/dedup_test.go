package dedup_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
	"github.com/onerow/onerow/internal/faults"
)

func TestAPreviewWritesNothingEvenWhereARunIsDistributed(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{SplitRows: 2})
	stored, run := f.StoredFiles(), f.Start("key")
	found, err := enginetest.Preview(t.Context(), f.Engine, run.Job.Action, 1)
	require.NoError(t, err)
	require.EqualValues(t, 2, found.RowsToRemove)
	require.Equal(t, stored, f.StoredFiles())

	require.NoError(t, run.Finish(t.Context()))
	require.NotNil(t, run.Found.Distribution)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 4 5")
}

func TestOnlyCopyOnWriteReplacesAFileAndEitherModeDropsAnEmptiedOne(t *testing.T) {
	for _, mode := range []engines.DeleteMode{engines.MergeOnRead, engines.CopyOnWrite} {
		t.Run(string(mode), func(t *testing.T) {
			// The table's own setting is the opposite of the action's.
			f := laketest.NewFixture(t, laketest.Options{CopyOnWrite: mode == engines.MergeOnRead}, "")
			emptied, edited, untouched := f.Append("1|10|eu"), f.Append("2|10|eu", "3|20|eu"), f.Append("4|10|eu")
			run := f.Start("key")
			run.Job.Action.DeleteMode = mode
			require.NoError(t, run.Finish(t.Context()))

			files := f.DataFiles()
			require.Len(t, files, 2)
			require.NotContains(t, files, emptied)
			require.Contains(t, files, untouched)
			require.Equal(t, mode == engines.MergeOnRead, files[0] == edited)
			f.RequireIDs("3 4")
		})
	}
}

func TestADeletedSurvivorCostsAReadOfOnlyItsKeysFiles(t *testing.T) {
	for name, options := range map[string]laketest.Options{"on one worker": {}, "distributed": {SplitRows: 2}} {
		t.Run(name, func(t *testing.T) {
			f := laketest.NewFixture(t, options, "")
			losers, survivor := f.Append("1|10|eu", "2|10|eu"), f.Append("3|10|eu", "4|40|eu")
			f.Append("5|5|eu", "6|50|eu", "7|50|eu")
			run := f.Start("key")
			wake := enginetest.Freeze(t, faults.BeforeCommit, run.Finish)
			f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "3"})
			require.Equal(t, []string{losers, survivor}, f.OpenedDataFiles(func() { require.NoError(t, wake()) }))
			require.Equal(t, 1, run.Scans)
			require.Empty(t, f.UnreferencedFiles())
			f.RequireIDs("2 4 5 7")
		})
	}
}

func TestADeletedRowWithoutDuplicatesCostsNoRead(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	wake := enginetest.Freeze(t, faults.BeforeCommit, f.Start("key").Finish)
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "2"})
	require.Empty(t, f.OpenedDataFiles(func() { require.NoError(t, wake()) }))
	f.RequireIDs("4 5")
}

// With colliding hashes, a conflict on one key puts every key into the recheck.
func TestAMarkerThatArrivesDuringARecheckTakesItsWholeKey(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Append("6|60|eu")
	run := f.Start("key")
	run.Job.Action.DeleteWhen = "region = 'gone'"
	require.NoError(t, run.Finish(enginetest.Meanwhile(faults.WithCollidingHashes(t.Context()), t, faults.Ranked, func() {
		f.Append("7|60|gone")
		f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "4"})
	})))
	f.RequireIDs("1 2 5")
}

func TestARunWhoseScratchFilesAreGoneScansAgain(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run := f.Start("key")
	require.NoError(t, run.Scan(t.Context()))
	for _, path := range f.UnreferencedFiles() {
		require.NoError(t, os.Remove(path))
	}
	require.NoError(t, run.Finish(t.Context()))
	require.Equal(t, 2, run.Scans)
	f.RequireIDs("2 4 5")
}

func TestASecondRunOnAnUnchangedTableCountsItsRowsWithoutReadingThem(t *testing.T) {
	for name, options := range map[string]laketest.Options{"merge-on-read": {}, "copy-on-write": {CopyOnWrite: true}} {
		t.Run(name, func(t *testing.T) {
			f := laketest.NewOrders(t, options)
			f.Deduplicate("key")
			var second *enginetest.Driver
			require.Empty(t, f.OpenedDataFiles(func() { second = f.Deduplicate("key") }))
			require.Equal(t, engines.Stats{Rows: 3, MaxCopies: 1}, second.Found.Stats)
		})
	}
}

func TestFilesThatAreCleanForOneKeyAreReadAgainForAnother(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Deduplicate("key")
	f.Deduplicate("region")
	f.RequireIDs("5")
}

func TestDuplicatesThatARollbackBringsBackAreFoundAgain(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.RollBack(t, f.Name, f.Deduplicate("key").Removal.PreviousSnapshot)
	f.RequireIDs("1 2 3 4 5")
	f.Deduplicate("key")
	f.RequireIDs("2 4 5")
}
