package iceberg_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func (f *fixture) rowsWhere(filter string) int64 {
	f.t.Helper()
	action := enginetest.By("id")
	action.Where = filter
	found, err := enginetest.Preview(f.t.Context(), f.engine, f.on(action), 0)
	require.NoError(f.t, err)
	return found.Rows
}

func TestLongValuesHideNoRowFromAFilterOrALaterRun(t *testing.T) {
	// With two row groups, PyIceberg records the bounds of the one that has no long value.
	for _, rowsPerGroup := range []string{"2", "100"} {
		f := newStoreFixture(t, icebergtest.Options{})
		f.python(`
catalog.create_namespace("sales")
rows = pa.table({"id": [1, 2, 3, 4], "key": ["fig", "kiwi", "plum", "z" * 5000]})
table = catalog.create_table(name, rows.schema, properties={"write.parquet.row-group-limit": "` + rowsPerGroup + `"})
table.append(rows)`)
		require.EqualValues(t, 1, f.rowsWhere("key = 'plum'"))
		require.EqualValues(t, 2, f.rowsWhere("key > 'l'"))

		latest := enginetest.Latest(enginetest.By("key"), "id")
		f.deduplicate(latest)
		f.append("5|plum")
		f.deduplicate(latest)
		require.Equal(t, "1 2 4 5", idsOf(f.store.Rows(t, f.name)))

		f.optimize(engines.Optimize{})
		require.Equal(t, 1, icebergtest.Python[int](t, f.store, f.name, `result = len(table.scan("key = 'plum'").to_arrow())`))
		require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
	}
}

func TestMetricsCountNaNsAndBoundWhatJavaCanCompare(t *testing.T) {
	f := newStoreFixture(t, icebergtest.Options{})
	f.python(`
import uuid
catalog.create_namespace("sales")
nan = float("nan")
def ids(*starts):
    return pa.array([uuid.UUID(start.ljust(32, "0")).bytes for start in starts], pa.uuid())
rows = pa.table({
    "some": [1.0, nan], "none": pa.array([0.0, 2.0], pa.float32()), "all": [nan, nan], "long": ["a" * 5000, "z" * 5000],
    "apart": ids("1", "f"), "near": ids("1" * 16 + "1", "1" * 16 + "f"), "same": ids("f", "f"),
})
table = catalog.create_table(name, rows.schema)
table.append(rows)
table.append(rows)`)
	f.optimize(engines.Optimize{})
	// The store checks that the recorded metrics are correct.
	require.Equal(t, "[(1, 2), (2, 0), (3, 4)] [1, 2, 4, 6, 7]", icebergtest.Python[string](t, f.store, f.name, `
(task,) = table.scan().plan_files()
result = f"{sorted(task.file.nan_value_counts.items())} {sorted(task.file.upper_bounds)}"`))
}

// plantFaults commits a file as the first release did, with the given metrics.
const plantFaults = `
import struct, uuid
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
low, high = uuid.UUID("1".ljust(32, "0")).bytes, uuid.UUID("f".ljust(32, "0")).bytes
rows = pa.table({"id": [1, 2], "key": ["secret", "z" * 5000], "x": [1.0, float("nan")], "u": pa.array([low, high], pa.uuid()), "n": [1, None]})
catalog.create_namespace("sales")
table = catalog.create_table(name, rows.schema)
def plant(without_id=None, **metrics):
    path = table.location().removeprefix("file://") + "/onerow-0123abcd-faulty.parquet"
    fields = [field.remove_metadata() if field.name == without_id else field for field in table.schema().as_arrow()]
    pq.write_table(rows.cast(pa.schema(fields)), path, store_schema=False, write_page_checksum=True)
    with table.transaction() as change:
        change.set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()})
        with change.update_snapshot({"onerow.planted": "true"}).fast_append() as append:
            append.append_data_file(DataFile.from_args(content=DataFileContent.DATA, file_path="file://" + path, file_format=FileFormat.PARQUET,
                partition=Record(), record_count=2, file_size_in_bytes=os.path.getsize(path), **metrics))
one = struct.pack("<d", 1.0)
`

func TestDoctorFindsWhatRewritingRepairs(t *testing.T) {
	for _, c := range []struct{ planted, check, says string }{
		{`lower_bounds={2: b"secret"}, upper_bounds={2: b""}, null_value_counts={2: 0}`, "statistics", `"key" has values above its upper bound`},
		{`lower_bounds={1: (2).to_bytes(8, "little")}`, "statistics", `"id" has values below its lower bound`},
		{`lower_bounds={3: one}, upper_bounds={3: one}, null_value_counts={3: 0}`, "statistics", `"x" has NaNs that are not counted`},
		{`lower_bounds={4: low}, upper_bounds={4: high}, null_value_counts={4: 0}`, "statistics", `"u" has bounds that do not hold in Java's order`},
		{`null_value_counts={5: 0}`, "statistics", `"n" has NULLs`},
		{`without_id="key"`, "field ids", `"key" has no field id`},
	} {
		t.Run(c.says, func(t *testing.T) {
			f := newStoreFixture(t, icebergtest.Options{})
			f.store.AllowWrongStatistics()
			f.python(plantFaults + "plant(" + c.planted + ")")
			if c.check == "statistics" {
				require.NotEmpty(t, icebergtest.StatisticsFaults(t, f.store.Folder(t, f.name)), "the tests' own check must see it too")
			}
			failed := enginetest.CheckFiles(t, f.engine, f.name)
			require.Len(t, failed, 1)
			for _, part := range []string{c.says, "faulty.parquet", "onerow optimize test/sales/orders --rewrite-all"} {
				require.Contains(t, failed[c.check], part)
			}
			require.NotContains(t, failed[c.check], "secret")

			f.optimize(engines.Optimize{RewriteAll: true})
			require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
			require.EqualValues(t, 1, f.rowsWhere("key = 'secret'"))
		})
	}
}

func TestDoctorFindsAManifestThatJavaSkipsForAUUID(t *testing.T) {
	f := newStoreFixture(t, icebergtest.Options{})
	f.store.AllowWrongStatistics()
	f.python(plantFaults + `
with table.update_spec() as spec:
    spec.add_identity("u")
with table.transaction() as change, change.update_snapshot({"onerow.planted": "true"}).fast_append() as append:
    for i, value in enumerate([low, high]):
        path = f"{table.location()}/{i}.parquet"
        pq.write_table(rows.slice(i, 1).cast(table.schema().as_arrow()), path.removeprefix("file://"), store_schema=False)
        file = DataFile.from_args(content=DataFileContent.DATA, file_path=path, file_format=FileFormat.PARQUET,
            partition=Record(value), record_count=1, file_size_in_bytes=os.path.getsize(path.removeprefix("file://")))
        file.spec_id = table.spec().spec_id
        append.append_data_file(file)`)
	require.NotEmpty(t, icebergtest.StatisticsFaults(t, f.store.Folder(t, f.name)))
	require.Contains(t, enginetest.CheckFiles(t, f.engine, f.name)["statistics"], `the partition field "u"`)
	f.optimize(engines.Optimize{RewriteAll: true})
	require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
}

func TestDoctorTellsAnEmptyPartitionBoundFromAMissingOne(t *testing.T) {
	layout := orders
	layout.PartitionBy = "key"
	f := newFixture(t, icebergtest.Options{}, layout, "1||1")
	require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
	f.python(`
from pyiceberg.manifest import PartitionFieldSummary
with mock.patch("pyiceberg.manifest.PartitionFieldStats.to_summary", lambda _: PartitionFieldSummary(False, False, None, None)):
    table.append(to_arrow(table, [["2", "", "1"]]))`)
	require.Contains(t, enginetest.CheckFiles(t, f.engine, f.name)["statistics"], "lacks a bound")
	f.optimize(engines.Optimize{RewriteAll: true})
	require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
}

func TestDoctorNamesEachFileThatCannotBeRead(t *testing.T) {
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|b|1", "3|c|1")
	paths := icebergtest.Python[[]string](t, f.store, f.name,
		`result = [task.file.file_path.removeprefix("file://") for task in table.scan().plan_files()]`)
	require.NoError(t, os.Remove(paths[0]))
	require.NoError(t, os.Truncate(paths[1], 40))
	failed := enginetest.CheckFiles(t, f.engine, f.name)
	require.Len(t, failed, 1)
	for _, part := range []string{"Wrong in 2 files", paths[0], paths[1]} {
		require.Contains(t, failed["files"], part)
	}
}
