package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

func TestUndoThatARestoreTookBackCanBeMadeAgain(t *testing.T) {
	for name, restore := range map[string]string{
		"by version": `DeltaTable(path).restore(version)`,
		// Such a commit does not say which version it restores.
		"by time": `
import datetime
written = os.path.getmtime(f"{path}/_delta_log/{version:020}.json")
DeltaTable(path).restore(datetime.datetime.fromtimestamp(written + 0.001, datetime.UTC))`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newOrders(t, nil)
			run := f.deduplicate(latestOrder)
			f.undo(run)
			f.python("version = 2\n" + restore)
			f.requireIDs("3 5 6")
			f.undo(run)
			f.requireIDs("1 2 3 4 5 6")

			// Back to before the second undo, and forward again to after it.
			f.python("version = 2\n" + restore)
			f.python("version = 5\n" + restore)
			again, err := run.Undo(t.Context(), false)
			require.NoError(t, err)
			require.True(t, again.AlreadyUndone)
			f.requireIDs("1 2 3 4 5 6")
		})
	}
}

func TestMergeOnReadNeedsDeletionVectors(t *testing.T) {
	f, action := newOrders(t, nil), latestOrder
	action.DeleteMode = engines.MergeOnRead
	enginetest.RequireKind(t, engines.Refused, f.start(action).Finish(t.Context()), "delta.enableDeletionVectors")
	f.requireIDs("1 2 3 4 5 6")
}

func TestCompactionOfLaterCommitsLeavesNoKeyOfEarlierOnesUndecided(t *testing.T) {
	f := newFixture(t, nil)
	f.store.Create(t, f.name, enginetest.Layout{Columns: enginetest.Columns("id int, key text, day int").Columns, PartitionBy: "day"})
	for _, row := range enginetest.Rows("1|a|1", "2|a|2", "3|b|2", "4|b|2") {
		f.store.Append(t, f.name, []enginetest.Row{row})
	}
	f.python(`DeltaTable(path).optimize.compact()`)
	require.EqualValues(t, 1, f.deduplicate(enginetest.By("key")).Found.UndecidedKeys)
	require.Contains(t, f.rows(), enginetest.Row{"2", "a", "2"})
}
