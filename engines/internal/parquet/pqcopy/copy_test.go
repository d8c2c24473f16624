package pqcopy_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

var rowID = columns.Inherited{ID: 2147483540, Name: "_row_id", First: 100, Step: 1}

func newImportedTable(t *testing.T) *pqtest.Workbench {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int),
		pqtest.MappedField(2, "points", columns.List, pqtest.MappedField(3, "element", columns.Struct, pqtest.MappedField(4, "x", columns.Int))),
		pqtest.MappedField(5, "pairs", columns.Map, pqtest.MappedField(6, "key", columns.Text), pqtest.MappedField(7, "value", columns.List, pqtest.MappedField(8, "element", columns.Int))))
	w.Python(`
types = {"id": pa.int64(), "points": pa.list_(pa.struct({"x": pa.int64(), "unmapped": pa.int64()})),
    "pairs": pa.map_(pa.string(), pa.list_(pa.int64())), "unmapped": pa.string()}
pq.write_table(pa.table({"id": [0, 1, 2], "points": [None, [], [None, {"x": 5, "unmapped": 6}]],
    "pairs": [[("a", None)], None, [("b", [1, None])]], "unmapped": list("abc")}, pa.schema(types)), "in", use_compliant_nested_type=False)`)
	return w
}

const importedIDs = `{"id": 1, "points": 2, "points.element": 3, "points.element.x": 4,
    "pairs": 5, "pairs.key": 6, "pairs.value": 7, "pairs.value.element": 8}`

func TestRewritingAnImportedFileGivesEveryFieldItsID(t *testing.T) {
	w := newImportedTable(t)
	w.Copy("in", "copy", pqcopy.CopyOptions{Rows: roaring.BitmapOf(0, 2), Inherited: []columns.Inherited{rowID}})
	w.Pack(pqtest.AmpleLimits, "in", "in")
	w.Python(`
same(ids("copy"), ` + importedIDs + ` | {"_row_id": 2147483540})
same(ids("packed-0"), ` + importedIDs + `)
same(read("copy").to_pylist(), [{"id": 0, "points": None, "pairs": [("a", None)], "_row_id": 100},
    {"id": 2, "points": [None, {"x": 5}], "pairs": [("b", [1, None])], "_row_id": 102}])
same(read("packed-0")["points"].to_pylist(), [None, [], [None, {"x": 5}]] * 2)`)
}

func TestRewritingRepairsAFileInWhichOnlyLineageHasIDs(t *testing.T) {
	w := newImportedTable(t)
	w.Python(`
lineage = pa.field("_row_id", pa.int64(), metadata={"PARQUET:field_id": "2147483540"})
pq.write_table(read("in").append_column(lineage, pa.array([7, None, 9])), "partial")`)
	w.Copy("partial", "copy", pqcopy.CopyOptions{Inherited: []columns.Inherited{rowID}})
	w.Pack(pqtest.AmpleLimits, "partial")
	w.Python(`
same(ids("copy"), ` + importedIDs + ` | {"_row_id": 2147483540})
same(ids("packed-0"), ` + importedIDs + `)
same(read("copy").select(["id", "_row_id"]).to_pydict(), {"id": [0, 1, 2], "_row_id": [7, 101, 9]})`)
}

func TestACopyOfAnImportedFileStoresItsPartitionsValue(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "region", columns.Text))
	w.Python(`pq.write_table(pa.table({"id": [1, 2], "region": ["EU ", None]}), "in")`)
	source := w.Open("in")
	source.Partition = map[int]*columns.Value{2: {Bytes: []byte("eu")}}
	var out bytes.Buffer
	require.NoError(t, pqcopy.CopyTo(t.Context(), source, &out, pqcopy.CopyOptions{Rows: pqtest.AllRows(source)}))
	w.WriteFile("out", out.Bytes())
	w.Python(`same((ids("out"), read("out")["region"].to_pylist()), ({"id": 1, "region": 2}, ["eu", "eu"]))`)
}

func TestColumnMappingByNameGivesIDsAndKeepsOtherColumns(t *testing.T) {
	element := pqtest.MappedField(1<<40, "element", columns.Struct, pqtest.MappedField(3, "x", columns.Int))
	element.ParquetID = nil
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "points", columns.List, element))
	w.Schema.ByName = true
	w.Python(`pq.write_table(pa.table({"ID": [1], "dropped": ["a"], "points": [[{"x": 2}]]}), "in")`)
	w.Copy("in", "out", pqcopy.CopyOptions{Label: &columns.Label{Name: "_change_type", Value: "delete"}})
	w.Python(`
same(ids("out"), {"ID": 1, "dropped": -1, "points": 2, "points.element": -1, "points.element.x": 3, "_change_type": -1})
same(read("out").to_pylist(), [{"ID": 1, "dropped": "a", "points": [{"x": 2}], "_change_type": "delete"}])`)
}

func TestLegacyListsGetIDsAndPackWithStandardOnes(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "bare", columns.List, pqtest.MappedField(2, "element", columns.Int)), pqtest.MappedField(3, "wrapped", columns.List, pqtest.MappedField(4, "element", columns.Int)))
	wrapped := schema.MustGroup(schema.NewGroupNodeLogical("wrapped", parquet.Repetitions.Optional,
		schema.FieldList{schema.NewInt64Node("array", parquet.Repetitions.Repeated, -1)}, schema.NewListLogicalType(), -1))
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required,
		schema.FieldList{schema.NewInt64Node("bare", parquet.Repetitions.Repeated, -1), wrapped}, -1))
	var out bytes.Buffer
	writer, err := pqwrite.NewWriter(&out, root)
	require.NoError(t, err)
	require.NoError(t, writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) error {
		return to.Write(pqfile.PlainBatch{
			Values: pqfile.AppendPlain(nil, []int64{1, 2}), DefLevels: [][]int16{{1, 1, 0, 0}, {2, 2, 1, 0}}[column], RepLevels: []int16{0, 1, 0, 0},
		})
	}))
	require.NoError(t, writer.Close())
	w.WriteFile("old", out.Bytes())
	w.Python(`pq.write_table(pa.table({"bare": [None, [None, 3]], "wrapped": [[4, None], None]}), "new")`)
	w.Copy("old", "copy", pqcopy.CopyOptions{})
	w.Pack(pqtest.AmpleLimits, "old", "new")
	w.Python(`
for name in "copy", "packed-0":
    same(ids(name), {"bare": 1, "bare.element": 2, "wrapped": 3, "wrapped.element": 4})
same(read("copy").to_pydict(), {"bare": [[1, 2], [], []], "wrapped": [[1, 2], [], None]})
same(read("packed-0").to_pydict(), {"bare": [[1, 2], [], [], None, [None, 3]], "wrapped": [[1, 2], [], None, [4, None], None]})`)
}

func TestACopyTakesTheChosenRowsAcrossBatchesAndRowGroups(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "tags", columns.List, pqtest.MappedField(3, "element", columns.Text)))
	w.Python(`
tags = [None if n % 11 == 0 else [str(n) * 40] * (9000 if n == 4999 else n % 4) for n in range(30000)]
pq.write_table(pa.table({"id": range(30000), "tags": tags}), "in", row_group_size=10000, data_page_size=5000)`)
	rows := roaring.BitmapOf(0, 4095, 4096, 4999, 29999)
	rows.AddRange(9000, 21000)
	w.Copy("in", "out", pqcopy.CopyOptions{Rows: rows})
	w.Python(`same(read("out").to_pydict(), read("in").take([0, 4095, 4096, 4999, *range(9000, 21000), 29999]).to_pydict())`)
}

func TestAValuePastTheLimitIsRefused(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "text", columns.Text))
	w.Python(`pq.write_table(pa.table({"text": ["a", "b" * 5000]}), "in")`)
	source := w.Open("in")
	source.Limits.MaxRowBytes = 4000
	err := pqcopy.CopyTo(t.Context(), source, new(strings.Builder), pqcopy.CopyOptions{Rows: pqtest.AllRows(source)})
	require.ErrorContains(t, err, "--memory-limit")
}

func TestACopyTakesUntouchedPagesAsTheyAreAndKeepsExactStatistics(t *testing.T) {
	w := pqtest.NewWorkbench(t)
	w.Python(`
ids = range(50_000)
texts = [None if i % 9 == 0 else uuid.uuid5(uuid.NAMESPACE_OID, str(i)).hex for i in ids]
rows = pa.table({"id": ids, "text": texts, "kind": ["secret" if i == 7 else str(i % 3) for i in ids], "late": [i // 2 for i in ids], "x": [i / 3 + 1 for i in ids]})
pq.write_table(rows, "in", compression="gzip", data_page_size=8000, dictionary_pagesize_limit=20000, write_page_checksum=True)`)
	// The source's pages are far smaller than those that are written anew.
	copiedColumns := func(name string, dropped ...uint32) (copied []string) {
		rows := pqtest.AllRows(w.Open("in"))
		rows.AndNot(roaring.BitmapOf(dropped...))
		w.Copy("in", name, pqcopy.CopyOptions{Rows: rows})
		for _, chunk := range w.Open(name).Parquet.MetaData().RowGroups[0].Columns {
			for _, pages := range chunk.MetaData.EncodingStats {
				if pages.Count > 10 {
					copied = append(copied, chunk.MetaData.PathInSchema[0])
				}
			}
		}
		return copied
	}
	require.Equal(t, []string{"id", "text", "late"}, copiedColumns("inner", 7, 9, 25_000, 25_001))
	require.Equal(t, []string{"text"}, copiedColumns("ends", 0, 49_999))
	w.Python(`
import pyarrow.compute as pc
for name, dropped in ("inner", {7, 9, 25_000, 25_001}), ("ends", {0, 49_999}):
    kept = read("in").take([i for i in range(50_000) if i not in dropped])
    same(read(name).equals(kept), True)
    for i, column in enumerate(kept.column_names):
        chunk, bounds = pq.read_metadata(name).row_group(0).column(i), pc.min_max(kept[column]).as_py()
        same((chunk.statistics.min, chunk.statistics.max, chunk.statistics.null_count), (bounds["min"], bounds["max"], kept[column].null_count))
same("secret" in pq.read_table("inner", read_dictionary=["kind"])["kind"].chunk(0).dictionary.to_pylist(), False)`)

	damaged := w.ReadFile("in")
	start, size := w.Open("in").ChunkRange(w.Open("in").RowGroups()[0], 1)
	damaged[start+size-20] ^= 1
	w.WriteFile("tried", damaged)
	source := w.Open("tried")
	pqtest.RequireDamaged(t, pqcopy.CopyTo(t.Context(), source, io.Discard, pqcopy.CopyOptions{Rows: pqtest.AllRows(source)}), "a copied page")
}
