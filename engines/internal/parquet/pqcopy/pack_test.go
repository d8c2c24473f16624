package pqcopy_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
	"github.com/onerow/onerow/engines/internal/storage"
)

// meteredFile counts the bytes that are read from it.
type meteredFile struct {
	storage.File
	read int64
}

func (f *meteredFile) ReadAt(into []byte, offset int64) (int, error) {
	read, err := f.File.ReadAt(into, offset)
	f.read += int64(read)
	return read, err
}

func TestARowGroupLargerThanMemoryIsReadOnceAndBufferedInParts(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "text", columns.Text), pqtest.MappedField(3, "tags", columns.List, pqtest.MappedField(4, "element", columns.Int)))
	// The footer says that the texts are small, since a dictionary holds them, and the long ones come in a burst.
	w.Python(`
texts = ["x" * 20000 if 5000 <= n < 6000 else str(n % 3) for n in range(40000)]
tags = [[n] * (5000 if n == 777 else n % 3) for n in range(40000)]
pq.write_table(pa.table({"id": range(40000), "text": texts, "tags": tags}), "in", data_page_size=8000, use_dictionary=["text"])`)
	source := w.Open("in")
	metered := &meteredFile{File: source.Stored}
	source.Stored = metered
	rows := pqtest.AllRows(source)
	rows.RemoveRange(100, 200)
	const memory = 256 << 10
	packer := w.NewPacker(source, rows, pqcopy.PackOptions{FileBytes: 1000, MemoryBytes: memory})
	var files []byte
	for count := 0; ; count++ {
		more, err := packer.More(t.Context())
		require.NoError(t, err)
		if !more {
			require.Greater(t, count, 50, "about 24 MB were held")
			break
		}
		require.Greater(t, packer.FreeBytes(), int64(-memory/4))
		var out bytes.Buffer
		_, err = packer.WriteFile(t.Context(), &out)
		require.NoError(t, err)
		files = append(append(files, out.Bytes()...), "<end>"...)
	}
	require.LessOrEqual(t, metered.read, source.Stored.Size())
	w.WriteFile("files", files)
	w.Python(`
parts = [read(pa.BufferReader(data)) for data in open("files", "rb").read().split(b"<end>")[:-1]]
assert pa.concat_tables(parts).to_pydict() == read("in").take([*range(100), *range(200, 40000)]).to_pydict()`)
}

func TestARowPastTheLimitIsRefusedThoughEachOfItsValuesIsWithinIt(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "a", columns.Text), pqtest.MappedField(2, "b", columns.List, pqtest.MappedField(3, "element", columns.Text)))
	w.Python(`pq.write_table(pa.table({"a": ["", "x" * 3000], "b": [[], ["y" * 3000] * 50]}), "in")`)
	source := w.Open("in")
	source.Limits.MaxRowBytes = 100_000
	packer := w.NewPacker(source, pqtest.AllRows(source), pqcopy.PackOptions{FileBytes: 1 << 30, MemoryBytes: 10_000})
	_, err := packer.More(t.Context())
	if err == nil {
		_, err = packer.WriteFile(t.Context(), io.Discard)
	}
	require.Equal(t, engines.Refused, engines.KindOf(err))
	require.ErrorContains(t, err, "--memory-limit")
}

func TestOrdersSortByValuesInTheTablesType(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "absent", columns.Int),
		pqtest.MappedField(3, "tags", columns.List, pqtest.MappedField(4, "element", columns.Int)), pqtest.MappedField(5, "s", columns.Struct, pqtest.MappedField(6, "two", columns.Text), pqtest.MappedField(7, "five", columns.Int)))
	w.Python(`
for name, type in ("old", pa.int32()), ("new", pa.int64()):
    s = pa.array([{"two": "ab"[n % 2], "five": [None, -1, 0, 1, 2][n % 5]} for n in range(5000)], pa.struct({"two": pa.string(), "five": type}))
    pq.write_table(pa.table({"id": range(5000), "tags": [[n] for n in range(5000)], "s": s}), name)`)
	const check = `
rows = read("old").to_pylist() + read("new").to_pylist()
def five(row): return -9 if row["s"]["five"] is None else row["s"]["five"]
got = read("packed-0").to_pylist()
`
	packing := pqtest.AmpleLimits
	packing.Orders = []pqcopy.Order{pqcopy.ReadOrder(w.Schema)}
	w.Pack(packing, "old", "new")
	w.Python(check + `assert got == sorted(rows, key=lambda row: (row["s"]["two"], five(row)))`)

	packing.Orders = []pqcopy.Order{pqcopy.Sorted([]columns.SortField{{Path: w.Schema.FindID(2)}, {Path: w.Schema.FindID(7), Descending: true, NullsLast: true}})}
	w.Pack(packing, "old", "new")
	w.Python(check + `assert got == sorted(rows, key=lambda row: -five(row))`)

	packing.Orders = []pqcopy.Order{pqcopy.ZOrder([]columns.Column{{Path: w.Schema.FindID(2)}, {Path: w.Schema.FindID(7)}})}
	w.Pack(packing, "old", "new")
	w.Python(check + `assert got == sorted(rows, key=five)`)
}

func TestASortLargerThanMemoryCoversAllRows(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "kind", columns.Text), pqtest.MappedField(3, "y", columns.Int),
		pqtest.MappedField(4, "tags", columns.List, pqtest.MappedField(5, "element", columns.Text)))
	// Later files have other values, which an order that is fitted to the first rows alone would lump together.
	w.Python(`
for i in range(3):
    ids = range(8000 * i, 8000 * i + 8000)
    pq.write_table(pa.table({"id": ids, "kind": [f"a long and common prefix {n % (3 + i)}" if n % 11 else None for n in ids],
        "y": [n * 7919 % 24000 for n in ids], "tags": [[str(n), None, ""][: n % 4] if n % 5 else None for n in ids]}), str(i))`)
	column := func(id int) columns.Path { return w.Schema.FindID(id) }
	for check, order := range map[string]pqcopy.Order{
		`assert got.equals(rows.sort_by([("kind", "ascending"), ("y", "descending")], null_placement="at_start"))`: pqcopy.Sorted(
			[]columns.SortField{{Path: column(2)}, {Path: column(3), Descending: true}}),
		`assert got.equals(rows.sort_by("kind", null_placement="at_start"))`: pqcopy.ReadOrder(w.Schema),
		`assert max(got["id"][:5000].to_pylist() + got["y"][:5000].to_pylist()) < 14000 and got.sort_by("id").equals(rows)`: pqcopy.ZOrder(
			[]columns.Column{{Path: column(1)}, {Path: column(3)}}),
	} {
		for _, memory := range []int64{400 << 10, 1 << 30} {
			outputs := w.Pack(pqcopy.PackOptions{FileBytes: 100 << 10, MemoryBytes: memory, ScratchDir: t.TempDir(), Orders: []pqcopy.Order{order}}, "0", "1", "2")
			w.Python(fmt.Sprintf("rows, got = (pa.concat_tables(map(read, names.split())) for names in ('0 1 2', %q))\n%s", strings.Join(outputs, " "), check))
		}
	}
}
