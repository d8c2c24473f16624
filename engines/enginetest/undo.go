package enginetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var undoTests = []test{
	{"undo keeps later writes and happens once", testUndo},
	{"undo does not bring back an erased key unless forced", testUndoErasedKey},
	{"an undo that dies puts the rows back once", testUndoCrash},
	{"undo of an unknown run changes nothing", testUndoUnknownRun},
}

func keepingRemoved(action engines.Action) engines.Action {
	action.KeepRemoved = new(true)
	return action
}

func (f *fixture) undo(driver *Driver, rows int64) {
	f.t.Helper()
	require.True(f.t, driver.Removal.Reversible)
	restored, err := driver.Undo(f.t.Context(), false)
	require.NoError(f.t, err)
	require.False(f.t, restored.AlreadyUndone)
	require.Equal(f.t, rows, restored.RowsRestored)
}

func testUndo(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.deduplicate(keepingRemoved(latestOrder))
	f.append(Rows("7|a|4", "8|d|1"))
	store.DeleteWhere(t, f.name, Cell{"key", "c"})
	store.UpdateWhere(t, f.name, Cell{"id", "6"}, Cell{"version", "7"})
	store.Compact(t, f.name)
	f.undo(driver, 3)
	require.ElementsMatch(t, Rows("1|a|1", "2|b|1", "4|a|2", "5|a|3", "6|b|7", "7|a|4", "8|d|1"), f.rows())

	before := f.version()
	again, err := driver.Undo(t.Context(), true)
	require.NoError(t, err)
	require.True(t, again.AlreadyUndone)
	require.Equal(t, before, f.version())
}

func testUndoErasedKey(t *testing.T, store Store) {
	for _, erase := range []func(*fixture){
		func(f *fixture) { store.DeleteWhere(t, f.name, Cell{"key", "b"}) },
		func(f *fixture) { store.UpdateWhere(t, f.name, Cell{"key", "b"}, Cell{"key", "anonymous"}) },
	} {
		f := newOrders(t, store)
		driver := f.deduplicate(keepingRemoved(latestOrder))
		erase(f)
		before := f.rows()
		_, err := driver.Undo(t.Context(), false)
		RequireKind(t, engines.Refused, err, "--force")
		require.ElementsMatch(t, before, f.rows())

		forced, err := driver.Undo(t.Context(), true)
		require.NoError(t, err)
		require.EqualValues(t, 3, forced.RowsRestored)
		require.ElementsMatch(t, append(before, Rows("1|a|1", "2|b|1", "4|a|2")...), f.rows())
	}
}

func testUndoCrash(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.deduplicate(keepingRemoved(latestOrder))
	driver.Reopen = func() engines.Engine { return store.Engine(t) }
	restored, err := driver.Undo(Once(Once(t.Context(), t, faults.BeforeCommit, fail), t, faults.AfterCommit, fail), false)
	require.NoError(t, err)
	require.False(t, restored.AlreadyUndone)
	require.EqualValues(t, 3, restored.RowsRestored)
	f.requireIDs("1 2 3 4 5 6")
}

func testUndoUnknownRun(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, ordersRows)
	driver := f.start(latestOrder)
	_, err := driver.Undo(t.Context(), true)
	RequireKind(t, engines.Refused, err, driver.Job.RunID)
	f.requireIDs("1 2 3 4 5 6")
}
