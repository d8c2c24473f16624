package iceberg_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

// everyType makes rows of every type, each column from a few values, and adds them as files that
// pyarrow wrote in very different ways.
const everyType = `
import random, uuid
import pyarrow.parquet as pq
random.seed(1)
D, T = decimal.Decimal, datetime.datetime
point = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])
choices = {
    "flag": (pa.bool_(), [True, False]),
    "small": (pa.int32(), [-2**31, 0, 7]),
    "big": (pa.int64(), [-2**63, 2**53, 2**53 + 1]),
    "real": (pa.float32(), [0.1, -1e30, float("inf")]),
    "money": (pa.decimal128(38, 3), [D("-1.5"), D("0"), D("12345678901234567890123456789012345.678")]),
    "day": (pa.date32(), [datetime.date(1, 1, 1), datetime.date(2026, 3, 4)]),
    "clock": (pa.time64("us"), [datetime.time(0), datetime.time(23, 59, 59, 999999)]),
    "stamp": (pa.timestamp("us"), [T(1969, 12, 31, 23, 59, 59, 999000), T(2026, 3, 4)]),
    "text": (pa.string(), ["", "a", "a\0", "\U0010ffff" * 20, "é" * 40]),
    "bytes": (pa.binary(), [b"", b"\0", b"\xff" * 20]),
    "fixed": (pa.binary(3), [b"abc", b"\xff\0\1"]),
    "points": (pa.list_(point), [[], [None], [{"x": None, "tags": None}], [{"x": 1.0, "tags": []}], [{"x": 1.0, "tags": [None, '", "']}] * 2]),
    "grid": (pa.list_(pa.list_(pa.int32())), [[[]], [[], []], [[1], [2]], [[1, 2]], [None]]),
    "pairs": (pa.map_(pa.string(), pa.list_(pa.int64())), [[], [("a", None)], [("a", [1]), ("b", [])]]),
}
schema = pa.schema([("id", pa.int64())] + [(column, type) for column, (type, _) in choices.items()])
catalog.create_namespace("sales")
table = catalog.create_table(name, schema, properties={"write.delete.mode": "copy-on-write"})
styles = [
    dict(row_group_size=70, data_page_size=64, write_batch_size=16, compression="snappy"),
    dict(data_page_version="2.0", use_dictionary=False, compression="gzip", write_statistics=True, column_encoding={
        "big": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY", "bytes": "DELTA_LENGTH_BYTE_ARRAY", "real": "BYTE_STREAM_SPLIT"}),
    dict(coerce_timestamps="ms", compression="lz4", dictionary_pagesize_limit=16, write_batch_size=8),
    dict(use_deprecated_int96_timestamps=True, compression="brotli"),
]
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
for number, style in enumerate(styles):
    rows = [{"id": 5000 * number + i} | {c: random.choice(values + [None]) for c, (_, values) in choices.items()} for i in range(5000 if number == 0 else 300)]
    path = f"{table.location()}/{number}.parquet"
    pq.write_table(pa.Table.from_pylist(rows, schema).cast(table.schema().as_arrow()), path.removeprefix("file://"), store_schema=False, **style)
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(DataFile.from_args(content=DataFileContent.DATA, file_path=path, file_format=FileFormat.PARQUET,
            partition=Record(), record_count=len(rows), file_size_in_bytes=os.path.getsize(path.removeprefix("file://"))))
`

// boundsHold checks each file's metrics against its rows, as PyIceberg reads both.
const boundsHold = `
import pyarrow.compute as pc
from pyiceberg.conversions import from_bytes
result = 0
for task in table.scan().plan_files():
    rows = ArrowScan(table.metadata, table.io, table.schema(), table.scan().row_filter).to_table([task])
    for id, lower in task.file.lower_bounds.items():
        field = table.schema().find_field(id)
        column = rows[field.name]
        limits = pa.array([from_bytes(field.field_type, bound) for bound in (lower, task.file.upper_bounds[id])], column.type)
        assert pc.all(pc.greater_equal(column, limits[0])).as_py() and pc.all(pc.less_equal(column, limits[1])).as_py(), field
        assert column.null_count == task.file.null_value_counts[id], field
        result += 1
`

func TestEveryTypeAndEncodingIsComparedAndCopiedExactly(t *testing.T) {
	t.Parallel()
	f := newStoreFixture(t, icebergtest.Options{})
	f.python(everyType)
	// PyIceberg reads a NULL list of structs as an empty one, so the files are read with pyarrow alone.
	read := func() []enginetest.Row {
		return icebergtest.Python[[]enginetest.Row](t, f.store, f.name, `
import pyarrow.parquet as pq
paths = [task.file.file_path.removeprefix("file://") for task in table.scan().plan_files()]
result = [row for path in paths for row in to_rows(pq.read_table(path, coerce_int96_timestamp_unit="us"))]`)
	}
	all := read()
	described, err := f.engine.Describe(t.Context(), f.name)
	require.NoError(t, err)
	var names []string
	for _, column := range described.Columns {
		names = append(names, column.Name)
	}
	for i, name := range names {
		values := map[string]bool{}
		for _, row := range all {
			values[row[i]] = true
		}
		others := append(append([]string{}, names[:i]...), names[i+1:]...)
		found, err := enginetest.Preview(t.Context(), f.engine, f.on(engines.Action{Keys: []string{"*"}, Except: others}), 0)
		require.NoError(t, err)
		require.EqualValues(t, len(all)-len(values), found.RowsToRemove, name)
	}

	asSet := func(rows []enginetest.Row) map[string]int {
		set := map[string]int{}
		for _, row := range rows {
			set[fmt.Sprintf("%q", row)]++
		}
		return set
	}
	run := f.deduplicate(engines.Action{Keys: names[1:7], NullKeys: engines.NullsEqual})
	require.Greater(t, run.Removal.RowsToRemove, int64(1000))
	f.undo(run)
	require.True(t, maps.Equal(asSet(all), asSet(read())))
	require.Greater(t, icebergtest.Python[int](t, f.store, f.name, boundsHold), 60)

	require.EqualValues(t, 1, f.optimize(engines.Optimize{ReadOrder: new(true), ZOrder: []string{"text", "money"}}).FilesAfter)
	require.True(t, maps.Equal(asSet(all), asSet(read())))
	require.GreaterOrEqual(t, icebergtest.Python[int](t, f.store, f.name, boundsHold), 10)
}

func TestMapsAreEqualInAnyOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int, tags no-equality"), `1|{"a":1,"b":2} 2|{"b":2,"a":1} 3|{"a":2,"b":1}`)
	f.deduplicate(engines.Action{Keys: []string{"*"}, Except: []string{"id"}})
	f.requireIDs("2 3")
}

func TestTextThatIsNotJSONMattersOnlyInRowsThatCount(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int, doc json"), `1|{"n":1} 2|{"n":1.0} 3|oops`)
	_, err := enginetest.Deduplicate(t.Context(), f.engine, f.on(enginetest.By("doc.n")))
	enginetest.RequireKind(t, engines.Invalid, err, "not JSON", "--where")
	f.deduplicate(engines.Action{Keys: []string{"doc.n"}, Where: "id < 3"})
	f.requireIDs("2 3")
}

func TestDataAndDeleteFilesHavePageChecksums(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{Properties: mergeOnRead}, orders, "1|a|1 2|a|2 3|b|1")
	f.deduplicate(latestByKey)
	f.optimize(engines.Optimize{})
	require.Equal(t, []int{2}, icebergtest.Python[[]int](t, f.store, f.name,
		enginetest.CountChecksummedFiles+`result = checksummed(table.location().removeprefix("file://"), "onerow-*.parquet")`))
}
