package pqwrite_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
)

func TestPyArrowNoticesAFlippedBitInAnyPageThatWeWrite(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "text", columns.Text))
	w.Python(`pq.write_table(pa.table({"id": range(500), "text": list("ab") * 250}), "in", compression="none", use_dictionary=["text"])`)
	w.Copy("in", "copy", pqcopy.CopyOptions{})
	w.Pack(pqtest.AmpleLimits, "in")
	theirs, err := os.ReadFile(filepath.Join(w.Folder, "in"))
	require.NoError(t, err)
	ours, err := pqcopy.WithChecksums(t.Context(), "in", theirs)
	require.NoError(t, err)
	w.WriteFile("again", ours)
	w.Python(`
for name in "copy", "packed-0", "again":
    same(read(name).to_pydict(), read("in").to_pydict())
    group = pq.read_metadata(name).row_group(0)
    for chunk in group.column(0), group.column(1):
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        for page_end in {chunk.data_page_offset, start + chunk.total_compressed_size} - {start}:
            data = bytearray(open(name, "rb").read())
            data[page_end - 1] ^= 1
            try:
                read(pa.BufferReader(data))
            except OSError as error:
                assert "CRC" in str(error), error
            else:
                raise AssertionError((name, page_end))`)
}

func TestAChunkHasTwoBoundsThatHoldForEveryReaderOrNone(t *testing.T) {
	w := pqtest.NewWorkbench(t)
	w.Python(`
ends = [bytes([0x10] * 16), bytes([0xf0] * 16)]
pq.write_table(pa.table({
    "short": ["", "b", None], "long": ["é" * 3000, "a" + "\U0010ffff" * 2000, None], "highest": [b"a", b"\xff" * 5000, None],
    "nulls": pa.nulls(3, pa.string()), "number": [0.0, 1.0, None], "nan": [1.0, float("nan"), None],
    "uuid": pa.array(ends + [None], pa.uuid()), "low_uuid": pa.array([ends[0], bytes(16), None], pa.uuid()),
}), "in")`)
	w.Copy("in", "out", pqcopy.CopyOptions{})
	w.Python(`
group = pq.read_metadata("out").row_group(0)
stats = {group.column(i).path_in_schema: group.column(i).statistics for i in range(group.num_columns)}
same({name: each.null_count for name, each in stats.items() if each.null_count != 1}, {"nulls": 3})
same({name: (each.min, each.max) for name, each in stats.items() if each.has_min_max}, {
    "short": ("", "b"), "long": ("a" + "\U0010ffff" * 63, "é" * 127 + "ê"), "number": (-0.0, 1.0), "low_uuid": (bytes(16), bytes([0x10] * 16))})`)
	for _, chunk := range w.Open("out").Parquet.MetaData().RowGroups[0].Columns {
		stats := chunk.MetaData.Statistics
		require.Equal(t, stats.MinValue == nil, stats.MaxValue == nil, chunk.MetaData.PathInSchema)
	}
}

func TestThePageIndexOfTextsHoldsForEachPage(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "text", columns.Text))
	w.Python(`pq.write_table(pa.table({"text": [None if n % 10 == 0 else f"{n:05}" * 100 for n in range(9000)]}), "in")`)
	packing := pqtest.AmpleLimits
	packing.OptimizeForReads = true
	source := w.Open(w.Pack(packing, "in")[0])
	indexes, err := source.Parquet.GetPageIndexReader().RowGroup(0)
	require.NoError(t, err)
	bounds, err := indexes.GetColumnIndex(0)
	require.NoError(t, err)
	offsets, err := indexes.GetOffsetIndex(0)
	require.NoError(t, err)
	pages := offsets.GetPageLocations()
	require.Greater(t, len(pages), 2)
	require.Len(t, bounds.GetMinValues(), len(pages))
	require.Equal(t, metadata.Ascending, bounds.GetBoundaryOrder())

	page, nulls := 0, make([]int64, len(pages))
	require.NoError(t, source.EachInFile(t.Context(), []columns.Column{{Path: w.Schema.FindID(1)}}, func(batch columns.Batch) error {
		for row := range batch.Rows {
			if page+1 < len(pages) && batch.First+int64(row) == pages[page+1].FirstRowIndex {
				page++
			}
			text := batch.Vectors[0].Bytes(row)
			if batch.Vectors[0].IsNull(row) {
				nulls[page]++
			} else {
				require.True(t, bytes.Compare(bounds.GetMinValues()[page], text) <= 0 && bytes.Compare(text, bounds.GetMaxValues()[page]) <= 0)
			}
		}
		return nil
	}))
	require.Equal(t, nulls, bounds.GetNullCounts())
}

func TestColumnsThatAreWrittenAtOnceMakeTheSameFile(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "kind", columns.Text), pqtest.MappedField(3, "hash", columns.Text))
	w.Python(`
ids = range(60_000)
rows = pa.table({"id": ids, "kind": [None if i % 7 == 0 else str(i % 1000) for i in ids], "hash": [uuid.uuid5(uuid.NAMESPACE_OID, str(i)).hex for i in ids]})
pq.write_table(rows, "in")`)
	pack := func(cores, level int) []byte {
		packing := pqcopy.PackOptions{FileBytes: 64 << 20, MemoryBytes: 1 << 30, OptimizeForReads: true, Cores: cores, ZstdLevel: level}
		packed, err := os.ReadFile(filepath.Join(w.Folder, w.Pack(packing, "in", "in")[0]))
		require.NoError(t, err)
		return packed
	}
	atTheTablesLevel, oneByOne := pack(1, 3), pack(1, 0)
	require.False(t, bytes.Equal(atTheTablesLevel, oneByOne))
	require.True(t, bytes.Equal(oneByOne, pack(3, 0)))
	w.Python(`
same(read("packed-0").equals(pa.concat_tables([read("in")] * 2)), True)
group = pq.read_metadata("packed-0").row_group(0)
same([group.column(i).has_dictionary_page for i in range(3)], [False, True, False])`)
}

func TestRunsDictionariesAndNullsOfEveryLengthAreReadBack(t *testing.T) {
	w := pqtest.NewWorkbench(t)
	w.Python(`
import decimal, random
dice, rows = random.Random(1), 140_000
def runs(pick):
    values = []
    while len(values) < rows:
        values += [None if dice.random() < 0.2 else pick(len(values))] * dice.choice([1, 1, 1, 2, 7, 8, 9, 70])
    return values[:rows]
pq.write_table(pa.table({
    "flag": runs(lambda i: dice.random() < 0.5), "one": runs(lambda i: "x"), "wide": runs(lambda i: dice.randrange(-2**62, 2**62)),
    "unsigned": pa.array(runs(lambda i: dice.randrange(2**32)), pa.uint32()), "small": pa.array(runs(lambda i: dice.randrange(-300, 0)), pa.int16()),
    "money": pa.array(runs(lambda i: decimal.Decimal(dice.randrange(-999, 999))), pa.decimal128(30, 0)), "zero": pa.array(runs(lambda i: -0.0), pa.float32()),
    "overflows": ["a" if i < 131_100 else str(i) * 50 for i in range(rows)], "late": [None] * (rows - 1) + ["z"], "never": pa.nulls(rows, pa.int64()),
    "list": runs(lambda i: [dice.choice([None, 1, 2])] * dice.randrange(3)),
}), "in")`)
	w.Copy("in", "out", pqcopy.CopyOptions{})
	w.Python(`
import math, pyarrow.compute as pc
same(read("out").equals(read("in")), True)
group = pq.read_metadata("out").row_group(0)
for i, name in enumerate(["flag", "one", "wide", "unsigned", "small", "money", "zero"]):
    stats, column = group.column(i).statistics, read("in")[name]
    assert {"min": stats.min, "max": stats.max} == pc.min_max(column).as_py() and stats.null_count == column.null_count, name
same([math.copysign(1, zero) for zero in (stats.min, stats.max)], [-1.0, 1.0])`)
}
