package enginetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var changeLogTests = []test{
	{"a key whose last row is a delete marker loses all of its rows", testDeleteMarkers},
	{"a late row does not bring a deleted key back", testLateRows},
	{"deletes are remembered only for their window and their rule", testTombstoneScope},
	{"undo restores the markers and forgets their deletes", testUndoMarkers},
	{"the guards count the rows of deleted keys", testMarkerGuards},
	{"a run that dies remembers its deletes only if it committed", testMarkersAndCrashes},
	{"a key whose marker is withdrawn keeps a row", withConcurrentWriter(testMarkerWithdrawn)},
	{"a deleted key loses the rows that another writer has moved", withConcurrentWriter(testDeletedKeyMoved)},
	{"a run counts the new rows that it removes", withConcurrentWriter(testNewRowsCounted)},
}

// In the change log, key a is deleted, b is deleted and made again, c is updated and d is only ever deleted.
var (
	changeLayout = Columns("id int, key text, lsn int, op text")
	changes      = Rows("1|a|10|c", "2|b|11|c", "3|c|12|c", "4|b|13|d", "5|a|14|u", "6|a|15|d", "7|b|16|c", "8|c|17|u", "9|d|18|d", "10|a|15|d")
	applyChanges = deleteWhen(Latest(By("key"), "lsn"), "op = 'd'")
)

func deleteWhen(action engines.Action, filter string) engines.Action {
	action.DeleteWhen = filter
	return action
}

func newChangeLog(t *testing.T, store Store) *fixture {
	return newFixture(t, store, changeLayout, changes[:3], changes[3:5], changes[5:])
}

// apply makes a run on a new engine, as another worker would, and compares it with the model.
func (f *fixture) apply(action engines.Action, wantIDs string) *Driver {
	f.t.Helper()
	f.engine = f.store.Engine(f.t)
	driver, left := f.checkRun(f.t.Context(), action)
	f.model.keepOnly(left)
	require.Equal(f.t, wantIDs, ids(left))
	return driver
}

func testDeleteMarkers(t *testing.T, store Store) {
	f := newChangeLog(t, store)
	removal := f.apply(applyChanges, "7 8").Removal
	require.Equal(t, []int64{8, 2, 2, 5}, []int64{removal.RowsToRemove, removal.DuplicateKeys, removal.KeysDeleted, removal.DeletedKeyRows})
	require.Empty(t, removal.UniqueIndex)

	// A table without duplicates still has work to do, even after a run without markers has found it clean.
	f.append(Rows("11|e|19|d"))
	f.apply(Latest(By("key"), "lsn"), "7 8 11")
	f.apply(applyChanges, "7 8")
}

func testLateRows(t *testing.T, store Store) {
	f := newChangeLog(t, store)
	f.apply(applyChanges, "7 8")
	f.append(Rows("11|a|14|u", "12|d|19|c", "13|c|20|d"))
	require.EqualValues(t, 2, f.apply(applyChanges, "7 12").Removal.KeysDeleted)
	// The deletes of both runs count, and so does a later one of the same key.
	f.append(Rows("14|a|10|c", "15|c|17|u", "16|d|21|d"))
	f.apply(applyChanges, "7")
	f.append(Rows("17|d|19|c", "18|a|22|c", "19|a|14|u"))
	f.apply(applyChanges, "7 18")
	require.Nil(t, f.apply(applyChanges, "7 18").Removal)
}

func testTombstoneScope(t *testing.T, store Store) {
	f := newChangeLog(t, store)
	hourly := applyChanges
	hourly.RememberDeletes = "1h"
	f.apply(hourly, "7 8")
	f.append(Rows("11|a|14|u"))
	rowsToRemove := func(action engines.Action, later time.Duration) int64 {
		driver := f.start(action)
		driver.Job.Preview, driver.Job.Now = true, time.Now().Add(later)
		require.NoError(t, driver.Scan(t.Context()))
		return driver.Found.RowsToRemove
	}
	forgetful := applyChanges
	forgetful.RememberDeletes = "0"
	require.Zero(t, rowsToRemove(forgetful, 0))
	require.Zero(t, rowsToRemove(where(hourly, "id > 0"), 0), "equal keys under another filter may be other things")
	require.EqualValues(t, 1, rowsToRemove(hourly, 59*time.Minute))
	require.Zero(t, rowsToRemove(applyChanges, 61*time.Minute), "a longer window does not revive them")
	require.Zero(t, rowsToRemove(hourly, 61*time.Minute))
}

func testUndoMarkers(t *testing.T, store Store) {
	f := newChangeLog(t, store)
	driver := f.deduplicate(applyChanges)
	// This makes the undo look for erased keys, among which it must not count those that the run deleted.
	store.UpdateWhere(t, f.name, Cell{"id", "8"}, Cell{"lsn", "30"})
	f.undo(driver, 8)
	f.requireIDs("1 2 3 4 5 6 7 8 9 10")

	store.DeleteWhere(t, f.name, Cell{"op", "d"})
	f.deduplicate(applyChanges)
	f.requireIDs("5 7 8")

	f.append(Rows("11|a|31|d", "12|b|32|u"))
	driver = f.deduplicate(applyChanges)
	store.DeleteWhere(t, f.name, Cell{"key", "b"})
	_, err := driver.Undo(t.Context(), false)
	RequireKind(t, engines.Refused, err, "--force")
}

func testMarkerGuards(t *testing.T, store Store) {
	f := newFixture(t, store, changeLayout, Rows("1|a|1|d", "2|b|2|c", "3|␀|3|d"))
	RequireKind(t, engines.Refused, f.start(applyChanges).Finish(t.Context()), "--null-keys")
	distinct := withNulls(applyChanges, engines.NullsDistinct)
	RequireKind(t, engines.Refused, f.start(atMost(distinct, 0.3)).Finish(t.Context()), "max_removed_fraction")
	RequireKind(t, engines.Invalid, f.start(deleteWhen(By("key"), "op = 'd'")).Finish(t.Context()), "--latest")
	RequireKind(t, engines.Invalid, f.start(deleteWhen(applyChanges, "po = 'd'")).Finish(t.Context()), "delete_when", `no column "po"`)
	f.apply(distinct, "2 3")
}

func testMarkersAndCrashes(t *testing.T, store Store) {
	f := newChangeLog(t, store)
	neverCommits := faults.With(t.Context(), func(point faults.Point) error {
		if point == faults.BeforeCommit {
			return ErrInjected
		}
		return nil
	})
	require.Error(t, f.start(applyChanges).Finish(neverCommits))
	store.DeleteWhere(t, f.name, Cell{"lsn", "15"})

	// This run's worker is lost after the commit, so nothing resolves it.
	driver := f.scanned(applyChanges)
	require.NoError(t, driver.Prepare(t.Context()))
	_, err := driver.Engine.Delete(t.Context(), driver.Job, driver.Found, driver.Journal.Attempt())
	require.NoError(t, err)
	f.requireIDs("5 7 8")
	f.append(Rows("11|d|1|c"))
	f.deduplicate(applyChanges)
	f.requireIDs("5 7 8")
}

func testMarkerWithdrawn(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newChangeLog(t, store)
	driver := runWithWriter(f, applyChanges, func() { store.DeleteWhere(t, f.name, Cell{"lsn", "15"}) })
	f.requireIDs("5 7 8")
	require.Equal(t, []int64{5, 3, 1}, []int64{driver.Removal.RowsToRemove, driver.Removal.DuplicateKeys, driver.Removal.KeysDeleted})
	require.Nil(t, f.deduplicate(applyChanges).Removal, "the withdrawn marker left no tombstone")
}

func testDeletedKeyMoved(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newChangeLog(t, store)
	runWithWriter(f, applyChanges, func() { store.UpdateWhere(t, f.name, Cell{"id", "1"}, Cell{"op", "r"}) })
	f.requireIDs("7 8")
}

func testNewRowsCounted(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newFixture(t, store, changeLayout, Rows("1|a|10|c", "2|a|15|d"))
	driver := runWithWriter(f, applyChanges, func() {
		store.Append(t, f.name, Rows("3|a|11|u", "4|a|12|u", "5|a|13|u"))
		store.DeleteWhere(t, f.name, Cell{"id", "1"})
	})
	require.LessOrEqual(t, driver.Removal.RowsToRemove, driver.Removal.Rows)
	f.deduplicate(applyChanges)
	require.Empty(t, store.Rows(t, f.name))
}
