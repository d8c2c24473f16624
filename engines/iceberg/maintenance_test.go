package iceberg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func TestVacuumEndsAnUndoOnlyOnceItsTimeIsUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{Properties: map[string]string{"history.expire.max-snapshot-age-ms": "1"}}, orders, "1|a|1", "2|a|2")
	run := f.deduplicate(latestByKey)
	f.append("3|b|1")
	cleanup, err := f.vacuumAll(0)
	require.NoError(t, err)
	require.Equal(t, 3, cleanup.SnapshotsExpired)
	_, err = run.Undo(t.Context(), false)
	enginetest.RequireKind(t, engines.Refused, err, "expired")
	f.requireIDs("2 3")
}

func TestTagsAndBranchesSurviveEverything(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{FormatVersion: 2, Properties: copyOnWrite}, orders, "1|a|1 2|a|2")
	f.python(`
head = table.current_snapshot().snapshot_id
table.manage_snapshots().create_tag(head, "audit", max_ref_age_ms=1).commit()
table.manage_snapshots().create_branch(head, "work").commit()
table.append(to_arrow(table, [["3", "b", "1"]]), branch="work")
table.delete("id = 3", branch="work")
table.manage_snapshots().create_branch(table.snapshot_by_name("work").snapshot_id, "work", min_snapshots_to_keep=2).commit()
table.append(to_arrow(table, [["4", "c", "1"]]))`)
	read := func() []string {
		return icebergtest.Python[[]string](t, f.store, f.name, `
work = table.snapshot_by_name("work")
states = [table.snapshot_by_name("audit").snapshot_id, work.snapshot_id, work.parent_snapshot_id]
result = [" ".join(sorted(row[0] for row in to_rows(table.scan(snapshot_id=state).to_arrow()))) for state in states]`)
	}
	f.deduplicate(latestByKey)
	f.optimize(engines.Optimize{})
	_, err := f.vacuumAll(30 * engines.Day)
	require.NoError(t, err)
	require.Equal(t, []string{"1 2", "1 2", "1 2 3"}, read())
	f.append("5|d|1")
	f.requireIDs("2 4 5")
}

func TestVacuumFindsLiveFilesUnderEquivalentPaths(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int"))
	f.python(`
import pyarrow.parquet as pq
folder = table.location().removeprefix("file://")
os.symlink(folder, folder + "-link")
spellings = ["file:" + folder, "file://" + folder, folder, folder + "/./metadata/..", "file://" + folder + "-link"]
for i, spelling in enumerate(spellings):
    pq.write_table(pa.table({"id": [i]}), f"{folder}/é {i}+%41=.parquet")
    table.add_files([f"{spelling}/é {i}+%41=.parquet"])`)
	_, err := f.vacuumAll(30 * engines.Day)
	require.NoError(t, err)
	require.Equal(t, "0 1 2 3 4", idsOf(f.store.Rows(t, f.name)))
}

func TestVacuumLeavesAnotherTableAtTheSameLocation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1")
	f.python(`
twin = catalog.create_table(("sales", "twin"), table.schema(), table.location())
twin.append(to_arrow(twin, [["9", "z", "1"]]))`)
	cleanup, err := f.vacuumAll(30 * engines.Day)
	require.NoError(t, err)
	enginetest.RequireWarning(t, cleanup.Warnings, "shared_location")
	require.Equal(t, "9", idsOf(f.store.Rows(t, f.name.Sibling("twin"))))
}

func TestVacuumDeletesNothingWhereItMayNotOrCannotSeeAll(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{Properties: map[string]string{"gc.enabled": "false"}}, orders, "1|a|1", "2|b|1")
	f.optimize(engines.Optimize{})
	_, err := f.vacuumAll(30 * engines.Day)
	enginetest.RequireKind(t, engines.Refused, err, "gc.enabled=false")

	f.setProperty("gc.enabled", "true")
	manifest := icebergtest.Python[string](t, f.store, f.name, `result = table.current_snapshot().manifests(table.io)[0].manifest_path`)
	require.NoError(t, os.Remove(strings.TrimPrefix(manifest, "file://")))
	_, err = f.vacuumAll(30 * engines.Day)
	require.ErrorContains(t, err, "no file was deleted")
	left, err := filepath.Glob(f.store.Folder(t, f.name) + "/data/*")
	require.NoError(t, err)
	require.Len(t, left, 3)
}

func TestOptimizeKeepsTheDeclaredSortOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, orders, "1|ba|1 2|␀|1 3|ab|␀", "4|aa|2 5|bb|3 6|ac|1")
	f.python(`
from pyiceberg.table.sorting import NullOrder
from pyiceberg.transforms import TruncateTransform
table.update_sort_order().asc("key", TruncateTransform(1), NullOrder.NULLS_LAST).desc("version", IdentityTransform(), NullOrder.NULLS_FIRST).commit()`)
	_, err := enginetest.Optimize(t.Context(), f.engine, engines.Optimize{Table: f.name.String(), ZOrder: []string{"id"}})
	enginetest.RequireKind(t, engines.Refused, err, "sort order")

	f.optimize(engines.Optimize{ReadOrder: new(true)})
	require.Equal(t, enginetest.Rows("3|ab|␀", "4|aa|2", "6|ac|1", "5|bb|3", "1|ba|1", "2|␀|1"), f.store.Rows(t, f.name))
	require.Equal(t, []bool{true, true}, icebergtest.Python[[]bool](t, f.store, f.name, `
import pyarrow.parquet as pq
(task,) = table.scan().plan_files()
chunk = pq.read_metadata(task.file.file_path.removeprefix("file://")).row_group(0).column(0)
result = [task.file.sort_order_id == table.sort_order().order_id, chunk.has_column_index]`))
}
