package enginetest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

var retentionTests = []test{
	{"vacuum keeps an undo for its window, and says so", testUndoWindow},
	{"vacuum gives up an undo when told to", testReleaseUndo},
	{"a vacuum that was previewed deletes what was shown or nothing", testVacuumAsPreviewed},
	{"two runs with the same short id leave each other alone", testSameShortID},
	{"rewrite-all rewrites files that are good", testRewriteAll},
}

func keptFor(cleanup engines.Cleanup, reason engines.KeepReason) engines.Kept {
	for _, kept := range cleanup.Kept {
		if kept.Reason == reason {
			return kept
		}
	}
	return engines.Kept{}
}

func (f *fixture) deduplicateWithUndoFor(window string) *Driver {
	action := inMode(latestOrder, engines.CopyOnWrite)
	action.UndoFor = window
	return f.deduplicate(action)
}

func testUndoWindow(t *testing.T, store Store) {
	f := newOrders(t, store)
	run := f.deduplicateWithUndoFor("40d")
	require.Equal(t, 40*engines.Day, run.Found.KeptFor)
	require.Equal(t, 40*engines.Day, run.Removal.KeptFor)
	f.append(Rows("7|d|1"))
	require.Positive(t, keptFor(f.vacuum(t.Context(), engines.Vacuum{}, 0), engines.KeptForRetention).Bytes)
	kept := keptFor(f.vacuum(t.Context(), engines.Vacuum{}, 39*engines.Day), engines.KeptForUndo)
	require.Positive(t, kept.Files)
	require.Contains(t, kept.Why, "--release-undo")
	f.undo(run, 3)

	run = f.deduplicateWithUndoFor("1h")
	require.Zero(t, keptFor(f.vacuum(t.Context(), keepNothing, 41*engines.Day), engines.KeptForUndo))
	_, err := run.Undo(t.Context(), false)
	RequireKind(t, engines.Refused, err, "keeps no state")
	f.requireIDs("3 5 6 7")

	f = newOrders(t, store)
	require.Zero(t, f.deduplicateWithUndoFor("0").Removal.KeptFor)
	require.Positive(t, f.vacuum(t.Context(), keepNothing, 0).FilesDeleted)
	require.Len(t, f.dataFiles(), 2)
}

func testReleaseUndo(t *testing.T, store Store) {
	f := newOrders(t, store)
	run := f.deduplicateWithUndoFor("")
	f.vacuum(t.Context(), keepNothing, 0)
	require.Len(t, f.dataFiles(), 3)

	release := keepNothing
	release.ReleaseUndo = true
	f.vacuum(t.Context(), release, 0)
	require.Len(t, f.dataFiles(), 2)
	_, err := run.Undo(t.Context(), false)
	RequireKind(t, engines.Refused, err, "keeps no state")
	f.requireIDs("3 5 6")
}

func testVacuumAsPreviewed(t *testing.T, store Store) {
	f := newOrders(t, store)
	f.optimize(t.Context(), engines.Optimize{})
	request := keepNothing
	request.Table, request.DryRun = f.name.String(), true
	stale := f.vacuum(t.Context(), request, time.Hour)
	f.optimize(t.Context(), engines.Optimize{RewriteAll: true})
	preview := f.vacuum(t.Context(), request, time.Hour)
	stored := f.files()

	request.DryRun, request.Plan = false, stale.Plan
	_, err := Vacuum(t.Context(), f.engine, request, time.Hour)
	RequireKind(t, engines.Refused, err, "Preview it again")
	require.Equal(t, stored, f.files())
	request.Plan = preview.Plan
	require.Equal(t, preview.FilesDeleted, f.vacuum(t.Context(), request, time.Hour).FilesDeleted)
	f.requireIDs("1 2 3 4 5 6")
}

func testSameShortID(t *testing.T, store Store) {
	const short = "a1b2c3d4"
	f := newOrders(t, store)
	start := func(action engines.Action, fullID string) *Driver {
		run, err := Start(t.Context(), f.engine, f.on(action))
		require.NoError(t, err)
		run.Job.RunID, run.Job.FullID = short, fullID
		return run
	}
	// The first run has only a short id, like the runs of the first release.
	var runs []*Driver
	for i, fullID := range []string{"", short + strings.Repeat("1", 24), short + strings.Repeat("2", 24)} {
		f.append(Rows("1" + string(rune('0'+i)) + "|c|0"))
		run := start(latestOrder, fullID)
		require.NoError(t, run.Finish(t.Context()))
		runs = append(runs, run)
		f.requireIDs("3 5 6")
	}
	require.EqualValues(t, 1, runs[2].Removal.RowsToRemove)

	// A run whose file names collide with another's, and which finds no commit of its own, must not delete live
	// files.
	stored := f.files()
	require.NoError(t, start(latestOrder, short+strings.Repeat("1", 23)+"f").Resolve(t.Context()))
	require.Equal(t, stored, f.files())

	_, err := runs[0].Undo(t.Context(), false)
	RequireKind(t, engines.Invalid, err, "several runs", runs[1].Job.FullID)
	runs[1].Job.RunID, runs[0].Job.RunID = short+"11", short+"00"
	f.undo(runs[1], 1)
	f.undo(runs[0], 4)
	f.requireIDs("1 2 3 4 5 6 10 11")
}

func testRewriteAll(t *testing.T, store Store) {
	f := newOrders(t, store)
	f.optimize(t.Context(), engines.Optimize{})
	f.requireOptimized(engines.Optimize{}, 1)
	require.EqualValues(t, 1, f.optimize(t.Context(), engines.Optimize{RewriteAll: true}).FilesRewritten)
	f.requireIDs("1 2 3 4 5 6")
}
