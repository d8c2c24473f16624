package iceberg_test

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
)

func TestKeyIsFoundByItsIDWhateverItsName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int, key text, gone text"), "1|a|x 2|b|x")
	f.python(`
table.update_schema().rename_column("key", "code").commit()
table.update_schema().add_column("key", types.StringType()).add_column("last", types.StringType()).commit()
table.append(to_arrow(table, [["3", "a", "y", "b", "secret"]]))
table.update_schema().delete_column("gone").delete_column("last").commit()`)
	before := f.store.Rows(t, f.name)

	run := f.deduplicate(withBackup(enginetest.By("code")))
	f.requireIDs("2 3")
	require.Equal(t, before, f.store.Rows(t, run.Backup.Table))
	f.store.Run(t, run.Backup.Table, `table.update_schema().add_column("fresh", types.StringType()).commit()`)
	require.Equal(t, enginetest.Row{"3", "a", "b", enginetest.Null}, f.store.Rows(t, run.Backup.Table)[2], "a new column shows no dropped one's values")

	require.EqualValues(t, 1, f.optimize(engines.Optimize{}).FilesAfter)
	require.Equal(t, before[1:], f.store.Rows(t, f.name))
}

func TestWidenedKeysEqualTheirNarrowSelves(t *testing.T) {
	t.Parallel()
	f := newStoreFixture(t, icebergtest.Options{Properties: copyOnWrite})
	f.python(`
catalog.create_namespace("sales")
table = catalog.create_table(name, pa.schema([("id", pa.int64()), ("n", pa.int32()), ("f", pa.float32()), ("d", pa.decimal128(9, 2))]),
    properties={"write.delete.mode": "copy-on-write"})
table.append(to_arrow(table, [["1", "-7", "0.5", "-1.25"], ["2", "7", "0.1", "1.25"]]))
with table.update_schema() as schema:
    schema.update_column("n", types.LongType()).update_column("f", types.DoubleType()).update_column("d", types.DecimalType(30, 2))
table.append(to_arrow(table, [["3", "-7", "0.5", "-1.25"], ["4", "7", "0.1", "1.25"]]))`)
	f.deduplicate(enginetest.By("n", "f", "d"))
	// The float nearest to 0.1 is not the double nearest to it.
	f.requireIDs("2 3 4")
	require.Equal(t, []string{"2", "4"}, icebergtest.Python[[]string](t, f.store, f.name,
		`result = sorted(row[0] for row in to_rows(table.scan("n = 7 and d = 1.25").to_arrow()))`), "the new file's bounds hold its rows")
	before := f.store.Rows(t, f.name)
	require.EqualValues(t, 1, f.optimize(engines.Optimize{}).FilesAfter)
	require.ElementsMatch(t, before, f.store.Rows(t, f.name))
}

func TestColumnAddedWithADefaultReadsAsItInOldFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{FormatVersion: 3}, enginetest.Columns("id int"), "1", "2")
	f.store.Transact(t, f.name, func(_ *table.Table, transaction *table.Transaction) {
		require.NoError(t, table.NewUpdateSchema(transaction, true, false).
			AddColumn([]string{"region"}, iceberg.StringType{}, "", false, iceberg.StringLiteral("eu")).Commit())
	})
	f.append("3|eu 4|␀ 5|us")
	require.EqualValues(t, 1, f.optimize(engines.Optimize{}).FilesAfter)
	require.ElementsMatch(t, enginetest.Rows("1|eu", "2|eu", "3|eu", "4|␀", "5|us"), f.store.Rows(t, f.name))
	require.EqualValues(t, 2, f.deduplicate(enginetest.By("region")).Removal.RowsToRemove)
	f.requireIDs("3 4 5")
}

func TestDeletesReachFilesOfEveryPartitionSpec(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		f := newFixture(t, icebergtest.Options{FormatVersion: version}, orders, "1|a|1 2|b|1 3|c|1")
		f.python(`table.update_spec().add_identity("key").commit()`)
		f.append("4|a|2 5|a|3 6|␀|1")
		f.python(`table.update_spec().add_identity("version").commit()`)
		f.append("7|b|2 8|b|2")
		run := f.deduplicate(withBackup(latestByKey))
		f.requireIDs("3 5 6 8")
		require.Equal(t, "1 2 3 4 5 6 7 8", idsOf(f.store.Rows(t, run.Backup.Table)))
		require.Equal(t, 3, icebergtest.Python[int](t, f.store, run.Backup.Table, `result = len(table.scan("key = 'a'").to_arrow())`))
		f.undo(run)
		f.requireIDs("1 2 3 4 5 6 7 8")
	}
}

func TestWholeRowTakesInAColumnAddedDuringTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int"), "1 1")
	ctx := enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.python(`table.update_schema().add_column("more", types.StringType()).commit()`)
	})
	run, err := enginetest.Deduplicate(ctx, f.engine, f.on(enginetest.By("*")))
	require.NoError(t, err)
	require.Equal(t, 2, run.Scans)
	f.requireIDs("1")
}

func TestOnlyRowsGo(t *testing.T) {
	t.Parallel()
	layout := orders
	layout.Identifier, layout.PartitionBy = []string{"key"}, "key"
	for _, version := range []int{1, 2} {
		f := newFixture(t, icebergtest.Options{FormatVersion: version, Properties: map[string]string{"owner": "sales"}}, layout, "1|a|1 2|a|2")
		f.python(`
from pyiceberg.table.update import SetSnapshotRefUpdate
table.update_sort_order().desc("version", IdentityTransform()).commit()
head = table.current_snapshot().snapshot_id
table._do_commit((
    SetSnapshotRefUpdate(ref_name="audit", type="tag", snapshot_id=head, max_ref_age_ms=1),
    SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=head, min_snapshots_to_keep=7, max_snapshot_age_ms=99)), ())`)
		definition := func() string {
			return icebergtest.Python[string](t, f.store, f.name, `
m = table.metadata
main = m.refs["main"]
result = repr([m.format_version, m.schemas, m.current_schema_id, m.partition_specs, m.default_spec_id, m.sort_orders,
    m.default_sort_order_id, sorted(m.properties.items()), m.refs["audit"], main.min_snapshots_to_keep, main.max_snapshot_age_ms])`)
		}
		before := definition()
		f.deduplicate(latestByKey)
		f.requireIDs("2")
		require.Equal(t, before, definition())
	}
}

func TestTablesThatCannotBeReadSafelyAreRefused(t *testing.T) {
	t.Parallel()
	const addPlainFile = `
import pyarrow.parquet as pq
path = table.location() + "/plain.parquet"
pq.write_table(pa.table({"id": [1, 2]}), path.removeprefix("file://"))
table.add_files([path])
`
	for cause, spoil := range map[string]string{
		"no name mapping": `table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()`,
		"holds 3 rows":    `pq.write_table(pa.table({"id": [1, 1, 2]}), path.removeprefix("file://"))`,
		"stores it as":    `pq.write_table(pa.table({"id": ["1", "1"]}), path.removeprefix("file://"))`,
	} {
		f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int"))
		f.python(addPlainFile + spoil)
		before := f.store.Version(t, f.name)
		_, err := enginetest.Deduplicate(t.Context(), f.engine, f.on(enginetest.By("id")))
		enginetest.RequireKind(t, engines.Refused, err, cause)
		require.Equal(t, before, f.store.Version(t, f.name))
	}
}

// importFiles adds two files that have no field ids, which the table finds by its name mapping.
const importFiles = `
import pyarrow.parquet as pq
catalog.create_namespace("sales")
rows = pa.table({"id": [1, 2, 3], "key": list("aab"), "items": [[{"n": 1}], [], None], "tags": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int64()))})
table = catalog.create_table(name, rows.schema)
for i in range(2):
    path = f"{table.location()}/{i}.parquet"
    pq.write_table(rows.set_column(0, "id", pa.array(range(3 * i + 1, 3 * i + 4))), path.removeprefix("file://"))
    table.add_files([path])
`

// countFilesWithIDs fails on one of our files in which a field lacks the id that the table gives it.
const countFilesWithIDs = `
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import pyarrow_to_schema
result = 0
for manifest in table.current_snapshot().manifests(table.io):
    for entry in manifest.fetch_manifest_entry(table.io) if manifest.content == 0 else []:
        if not entry.data_file.file_path.endswith(("/0.parquet", "/1.parquet")):
            stored = pyarrow_to_schema(pq.read_schema(entry.data_file.file_path.removeprefix("file://")))
            assert stored.fields[:4] == table.schema().fields, stored
            result += 1
`

func TestEveryRewriteOfImportedFilesHasFieldIDs(t *testing.T) {
	t.Parallel()
	f := newStoreFixture(t, icebergtest.Options{})
	f.python(importFiles)
	f.store.UpgradeToVersion3(t, f.name)
	filesWithIDs := func() int { return icebergtest.Python[int](t, f.store, f.name, countFilesWithIDs) }

	f.setProperty("write.delete.mode", "merge-on-read")
	f.deduplicate(engines.Action{Keys: []string{"key"}, Where: "key = 'b'"})
	f.setProperty("write.delete.mode", "copy-on-write")
	run := f.deduplicate(engines.Action{Keys: []string{"key"}, Where: "key = 'a'"})
	require.Equal(t, 1, filesWithIDs())
	f.undo(run)
	require.Equal(t, 3, filesWithIDs())
	f.optimize(engines.Optimize{})
	require.Equal(t, 1, filesWithIDs())
	f.requireIDs("1 2 4 5 6")
}
