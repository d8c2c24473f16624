package iceberg_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

const expireAll = `
table.maintenance.expire_snapshots().older_than(datetime.datetime.now(datetime.UTC) + datetime.timedelta(1)).commit()`

func (f *fixture) refs() (names []string) {
	for name := range f.store.Load(f.t, f.name).Metadata().Refs() {
		names = append(names, name)
	}
	return names
}

// requireUnbrokenHistory checks what keeps Java's incremental clean-up from deleting live files.
func (f *fixture) requireUnbrokenHistory() {
	f.t.Helper()
	require.Equal(f.t, []string{"main"}, f.refs())
	metadata, ancestors := f.store.Load(f.t, f.name).Metadata(), 0
	for at := metadata.CurrentSnapshot(); at != nil; ancestors++ {
		if at.ParentSnapshotID == nil {
			at = nil
		} else {
			at = metadata.SnapshotByID(*at.ParentSnapshotID)
		}
	}
	require.Len(f.t, metadata.Snapshots(), ancestors)
}

// deduplicateAndTag makes a run as the first release did.
func (f *fixture) deduplicateAndTag() *enginetest.Driver {
	f.t.Helper()
	run, err := enginetest.Start(f.t.Context(), f.engine, f.on(latestByKey))
	require.NoError(f.t, err)
	run.Job.FullID = ""
	require.NoError(f.t, run.Finish(f.t.Context()))
	for name, id := range map[string]string{"before": run.Removal.PreviousSnapshot, "after": run.Removal.Snapshot} {
		f.python(fmt.Sprintf(`table.manage_snapshots().create_tag(%s, "onerow-%s-%s", max_ref_age_ms=1209600000).commit()`, id, run.Job.RunID, name))
	}
	return run
}

func TestRunsLeaveNoRefAndVacuumLeavesNoGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|a|2")
	run := f.deduplicate(latestByKey)
	f.append("3|b|1")
	f.append("4|c|1")
	cleanup, err := f.vacuumAll(engines.Day)
	require.NoError(t, err)
	require.Equal(t, 1, cleanup.SnapshotsExpired)
	f.requireUnbrokenHistory()
	f.undo(run)
	f.requireUnbrokenHistory()
	f.requireIDs("1 2 3 4")
}

func TestAnotherToolsExpiryEndsAnUndo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{Properties: map[string]string{"history.expire.max-snapshot-age-ms": "172800000"}}, orders, "1|a|1", "2|a|2")
	run := f.deduplicate(latestByKey)
	require.Equal(t, 2*engines.Day, run.Removal.KeptFor)
	f.python(expireAll)
	_, err := run.Undo(t.Context(), false)
	enginetest.RequireKind(t, engines.Refused, err, "expired")
	f.requireIDs("2")
}

func TestVacuumRemovesTheFirstReleasesTagsAndKeepsTheUndo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|a|2")
	run := f.deduplicateAndTag()
	f.append("3|b|1")
	cleanup, err := f.vacuumAll(engines.Day)
	require.NoError(t, err)
	require.Equal(t, 2, cleanup.TagsRemoved)
	f.requireUnbrokenHistory()
	f.undo(run)
	f.requireIDs("1 2 3")
}

func TestTagOnADetachedSnapshotGoesOnlyWithTheSnapshot(t *testing.T) {
	t.Parallel()
	for ending, end := range map[string]func(*fixture, *enginetest.Driver){
		"undo": func(f *fixture, run *enginetest.Driver) {
			f.undo(run)
			f.requireIDs("1 2 3 4")
		},
		"time": func(f *fixture, _ *enginetest.Driver) {
			_, err := f.vacuumAll(15 * engines.Day)
			require.NoError(f.t, err)
			f.requireIDs("2 3 4")
		},
	} {
		t.Run(ending, func(t *testing.T) {
			f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|a|2")
			run := f.deduplicateAndTag()
			f.append("3|b|1")
			f.append("4|c|1")
			f.python(expireAll)
			cleanup, err := f.vacuumAll(engines.Day)
			require.NoError(t, err)
			require.Zero(t, cleanup.TagsRemoved)
			for name, ref := range f.store.Load(t, f.name).Metadata().Refs() {
				if name != "main" {
					require.Equal(t, engines.MaxUndoWindow.Milliseconds(), *ref.MaxRefAgeMs, "Java must not let it age out")
				}
			}
			end(f, run)
			f.requireUnbrokenHistory()
		})
	}
}

func TestUndoThatWasRolledBackCanBeMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|a|2")
	run := f.deduplicate(latestByKey)
	first, err := run.Undo(t.Context(), false)
	require.NoError(t, err)
	f.python(`table.manage_snapshots().set_current_snapshot(` + run.Removal.Snapshot + `).commit()`)
	f.undo(run)
	f.requireIDs("1 2")

	f.python(`table.manage_snapshots().set_current_snapshot(` + first.Snapshot + `).commit()`)
	again, err := run.Undo(t.Context(), false)
	require.NoError(t, err)
	require.True(t, again.AlreadyUndone)
	f.requireIDs("1 2")
}

func TestDeleteModeOverridesTheTables(t *testing.T) {
	t.Parallel()
	for mode, properties := range map[engines.DeleteMode]map[string]string{engines.CopyOnWrite: mergeOnRead, engines.MergeOnRead: copyOnWrite} {
		f, action := newFixture(t, icebergtest.Options{FormatVersion: 2, Properties: properties}, orders, "1|a|1 2|a|2"), latestByKey
		action.DeleteMode = mode
		f.deduplicate(action)
		require.Equal(t, mode == engines.CopyOnWrite, f.summary().Properties["total-delete-files"] == "0")
		f.requireIDs("2")
	}

	f, action := newFixture(t, icebergtest.Options{FormatVersion: 1}, orders, "1|a|1 2|a|2"), latestByKey
	action.DeleteMode = engines.MergeOnRead
	_, err := enginetest.Deduplicate(t.Context(), f.engine, f.on(action))
	enginetest.RequireKind(t, engines.Refused, err, "format version 1", "--delete-mode")
}

// newListedTwice has the rows 1|a|1, 2|a|2 and 3|b|1 twice, from one file.
func newListedTwice(t *testing.T) *fixture {
	f := newFixture(t, icebergtest.Options{FormatVersion: 2}, orders)
	f.python(`
import pyarrow.parquet as pq
path = table.location() + "/imported.parquet"
pq.write_table(pa.table({"id": [1, 2, 3], "key": ["a", "a", "b"], "version": [1, 2, 1]}), path.removeprefix("file://"))
table.add_files([path])
table.add_files([path], check_duplicate_files=False)`)
	return f
}

func TestFileThatIsListedTwiceLosesOneCopy(t *testing.T) {
	t.Parallel()
	for want, action := range map[string]engines.Action{
		"1 2 3": enginetest.By("*"), "2 3": withBackup(latestByKey), "1 3": enginetest.Earliest(enginetest.By("key"), "version"),
		"1 2 3 3": {Keys: engines.Names{"id"}, Where: "key = 'a'"},
	} {
		f := newListedTwice(t)
		run := f.deduplicate(action)
		f.requireIDs(want)
		// Expiry deletes the file of an entry that was removed, so no listing of it may be left.
		require.Equal(t, "2", f.summary().Properties["deleted-data-files"])
		f.undo(run)
		f.requireIDs("1 1 2 2 3 3")
	}

	f := newListedTwice(t)
	require.EqualValues(t, 1, f.optimize(engines.Optimize{Where: "id > 5"}).FilesAfter)
	f.requireIDs("1 1 2 2 3 3")
}
