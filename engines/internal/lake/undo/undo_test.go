package undo_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
	"github.com/onerow/onerow/internal/faults"
)

func TestUndoIsRefusedAfterARollbackHasPutTheRowsBack(t *testing.T) {
	for name, options := range map[string]laketest.Options{"merge-on-read": {}, "copy-on-write": {CopyOnWrite: true}} {
		t.Run(name, func(t *testing.T) {
			f := laketest.NewOrders(t, options)
			run := f.Deduplicate("key")
			f.Store.RollBack(t, f.Name, run.Removal.PreviousSnapshot)
			_, err := run.Undo(t.Context(), true)
			enginetest.RequireKind(t, engines.Refused, err, "was set back")
			f.RequireIDs("1 2 3 4 5")
		})
	}
}

func TestAnUndoThatWasRolledBackCanBeRepeated(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run := f.Deduplicate("key")
	_, err := run.Undo(t.Context(), false)
	require.NoError(t, err)
	f.Store.RollBack(t, f.Name, run.Removal.Snapshot)

	again, err := run.Undo(t.Context(), false)
	require.NoError(t, err)
	require.Equal(t, engines.Restoration{RowsRestored: 2, Snapshot: f.Version()}, again)
	f.RequireIDs("1 2 3 4 5")
}

func TestUndoLeavesOutRowsThatWereDeletedBeforeTheRun(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "2"})
	_, err := f.Deduplicate("key").Undo(t.Context(), false)
	require.NoError(t, err)
	f.RequireIDs("1 3 4 5")
}

func TestAKeyErasedJustBeforeTheCommitRefusesTheUndo(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run := f.Deduplicate("key")
	erase := func() { f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "key", Value: "10"}) }
	_, err := run.Undo(enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, erase), false)
	enginetest.RequireKind(t, engines.Refused, err, "erased 1 of the keys")
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 5")
}

func TestUndoNamesAnOldFileThatIsGoneAndRestoresNothing(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{CopyOnWrite: true})
	old := f.DataFiles()[1]
	run := f.Deduplicate("key")
	require.NoError(t, os.Remove(old))
	_, err := run.Undo(t.Context(), false)
	enginetest.RequireKind(t, engines.Refused, err, "keeps no state", old)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 4 5")
}
