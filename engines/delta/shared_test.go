package delta_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/testbed"
)

// sharedTables says what is special about the tables that Spark and Databricks wrote.
var sharedTables = map[string]struct {
	// refused names the feature that stops everything.
	refused string
	// readOnly tables have a feature that delta-rs cannot write.
	readOnly bool
}{
	"cdc_ict_table":                       {readOnly: true},
	"data-reader-timestamp_ntz-name-mode": {readOnly: true},
	"table-with-columnmapping-mode-name":  {readOnly: true},
	"table-with-icebegCompatV2Enabled":    {refused: "icebergCompatV2"},
	"table_with_liquid_clustering":        {readOnly: true},
	"type-widening":                       {readOnly: true},
	"v2-checkpoint-json":                  {readOnly: true},
}

// doubleRows adds a copy of every file, with its vector. In the files that have several rows and
// no vector, the copy lacks the first row, so that the original cannot just be dropped.
const doubleRows = `
import shutil
log, copies = commits(path), []
for number, add in enumerate(live_files(log)):
    source, name = f"{path}/{urllib.parse.unquote(add['path'])}", f"copy-{number}.parquet"
    stored = pq.ParquetFile(source)
    if stored.metadata.num_rows > 1 and "deletionVector" not in add:
        copy = new_file(path, stored.read().slice(1), add["partitionValues"], name)["add"]
    else:
        shutil.copy(source, f"{path}/{name}")
        copy = add | {"path": name, "dataChange": True}
    copies.append({"add": copy | ({"baseRowId": 10 + number} if "baseRowId" in add else {})})
if "baseRowId" in add:
    copies.append({"domainMetadata": {"domain": "delta.rowTracking", "configuration": '{"rowIdHighWaterMark":19}', "removed": False}})
commit(path, copies)
`

func copyShared(t *testing.T, source string) *fixture {
	f := newFixture(t, nil)
	require.NoError(t, os.CopyFS(f.store.Path(f.name), os.DirFS(source)))
	return f
}

// rowsAt reads a version through delta-rs, each row as one text, in order.
func (f *fixture) rowsAt(table engines.TableName, version string) []string {
	f.t.Helper()
	return deltatest.Python[[]string](f.t, f.store, table,
		"result = sorted(map(repr, query(DeltaTable(path, "+version+")).to_pylist()))")
}

func TestTablesThatOthersWrote(t *testing.T) {
	shared := testbed.SharedData(t, "delta")
	folders, err := os.ReadDir(shared)
	require.NoError(t, err)
	require.Greater(t, len(folders), len(sharedTables))
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			f, special := copyShared(t, filepath.Join(shared, folder.Name())), sharedTables[folder.Name()]
			f.python(doubleRows)
			if special.refused != "" {
				f.requireRunRefused(enginetest.By("*"), special.refused)
				f.requireRefusal(f.tryOptimize, special.refused)
				f.requireRefusal(f.tryVacuum, special.refused)
				return
			}
			doubled := f.store.Version(t, f.name)
			rows := f.checkRunAndUndo(doubled)
			require.NoError(t, f.tryOptimize())
			if folder.Name() == "table_with_liquid_clustering" {
				f.python(`[file] = live_files(commits(path))
assert pq.read_table(f"{path}/{file['path']}")["id"].to_pylist() == sorted([*range(10)] * 2)`)
			}
			require.NoError(t, f.tryVacuum())
			if !special.readOnly {
				f.python(`write_deltalake(path, query(DeltaTable(path)), mode="append")`)
				rows = slices.Sorted(slices.Values(slices.Concat(rows, rows)))
			}
			require.Equal(t, rows, f.rowsAt(f.name, "None"))
			f.python("assert not any(actions(commits(path)[" + doubled + ":], kind) for kind in ('protocol', 'metaData'))")
		})
	}
}

// checkRunAndUndo returns the table's rows, which are in the end those that it began with.
func (f *fixture) checkRunAndUndo(version string) []string {
	t, before := f.t, f.rowsAt(f.name, "None")
	distinct := slices.Compact(slices.Clone(before))
	require.Less(t, len(distinct), len(before))

	driver := f.deduplicate(withBackup(enginetest.By("*")))
	require.EqualValues(t, len(before)-len(distinct), driver.Removal.RowsToRemove)
	require.Equal(t, before, f.rowsAt(driver.Backup.Table, "None"))
	f.undo(driver)
	require.Equal(t, before, f.rowsAt(f.name, "None"))
	require.Equal(t, distinct, f.rowsAt(f.name, driver.Removal.Snapshot))
	require.Equal(t, version, driver.Removal.PreviousSnapshot)
	require.Equal(t, before, f.rowsAt(f.name, version))
	return before
}
