package columns

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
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

func (w *workbench) packerOf(source Source, rows *roaring.Bitmap, packing Packing) *Packer {
	shape, err := source.Shape()
	require.NoError(w.t, err)
	packer, err := NewPacker(shape, []Input{{Open: func(context.Context) (Source, *roaring.Bitmap, error) { return source, rows, nil }}}, packing)
	require.NoError(w.t, err)
	w.t.Cleanup(packer.Close)
	return packer
}

func TestARowGroupLargerThanMemoryIsReadOnceAndHeldInParts(t *testing.T) {
	w := newWorkbench(t, mapped(1, "id", Int), mapped(2, "text", Text), mapped(3, "tags", List, mapped(4, "element", Int)))
	// The footer says that the texts are small, since a dictionary holds them, and the long ones come in a burst.
	w.python(`
texts = ["x" * 20000 if 5000 <= n < 6000 else str(n % 3) for n in range(40000)]
tags = [[n] * (5000 if n == 777 else n % 3) for n in range(40000)]
pq.write_table(pa.table({"id": range(40000), "text": texts, "tags": tags}), "in", data_page_size=8000, use_dictionary=["text"])`)
	source := w.open("in")
	metered := &meteredFile{File: source.stored}
	source.stored = metered
	rows := everyRow(source)
	rows.RemoveRange(100, 200)
	const memory = 256 << 10
	packer := w.packerOf(source, rows, Packing{FileBytes: 1 << 30, MemoryBytes: memory, Orders: []Order{Sorted(nil)}})
	var files []byte
	for count := 0; ; count++ {
		more, err := packer.More(t.Context())
		require.NoError(t, err)
		if !more {
			require.Less(t, count, 250, "about 24 MB were held, so most parts must be nearly full")
			break
		}
		require.Greater(t, packer.room(), int64(-memory/4))
		var out bytes.Buffer
		_, err = packer.WriteFile(t.Context(), &out)
		require.NoError(t, err)
		files = append(append(files, out.Bytes()...), "<end>"...)
	}
	require.LessOrEqual(t, metered.read, source.stored.Size())
	w.save("files", files)
	w.python(`
parts = [read(pa.BufferReader(data)) for data in open("files", "rb").read().split(b"<end>")[:-1]]
assert pa.concat_tables(parts).to_pydict() == read("in").take([*range(100), *range(200, 40000)]).to_pydict()`)
}

func TestARowPastTheLimitIsRefusedThoughEachOfItsValuesIsWithinIt(t *testing.T) {
	w := newWorkbench(t, mapped(1, "a", Text), mapped(2, "b", List, mapped(3, "element", Text)))
	w.python(`pq.write_table(pa.table({"a": ["", "x" * 3000], "b": [[], ["y" * 3000] * 50]}), "in")`)
	source := w.open("in")
	source.limits.row = 100_000
	packer := w.packerOf(source, everyRow(source), Packing{FileBytes: 1 << 30, MemoryBytes: 10_000})
	_, err := packer.More(t.Context())
	if err == nil {
		_, err = packer.WriteFile(t.Context(), io.Discard)
	}
	require.Equal(t, engines.Refused, engines.KindOf(err))
	require.ErrorContains(t, err, "--memory-limit")
}

func TestOrdersSortByValuesInTheTablesType(t *testing.T) {
	w := newWorkbench(t, mapped(1, "id", Int), mapped(2, "absent", Int),
		mapped(3, "tags", List, mapped(4, "element", Int)), mapped(5, "s", Struct, mapped(6, "two", Text), mapped(7, "five", Int)))
	w.python(`
for name, type in ("old", pa.int32()), ("new", pa.int64()):
    s = pa.array([{"two": "ab"[n % 2], "five": [None, -1, 0, 1, 2][n % 5]} for n in range(5000)], pa.struct({"two": pa.string(), "five": type}))
    pq.write_table(pa.table({"id": range(5000), "tags": [[n] for n in range(5000)], "s": s}), name)`)
	const check = `
rows = read("old").to_pylist() + read("new").to_pylist()
def five(row): return -9 if row["s"]["five"] is None else row["s"]["five"]
got = read("packed-0").to_pylist()
`
	packing := roomy
	packing.Orders = []Order{ReadOrder(w.schema)}
	w.pack(packing, "old", "new")
	w.python(check + `assert got == sorted(rows, key=lambda row: (row["s"]["two"], five(row)))`)

	packing.Orders = []Order{Sorted([]SortField{{Path: w.schema.FindID(2)}, {Path: w.schema.FindID(7), Descending: true, NullsLast: true}})}
	w.pack(packing, "old", "new")
	w.python(check + `assert got == sorted(rows, key=lambda row: -five(row))`)

	packing.Orders = []Order{ZOrder([]Column{{Path: w.schema.FindID(2)}, {Path: w.schema.FindID(7)}})}
	w.pack(packing, "old", "new")
	w.python(check + `assert got == sorted(rows, key=five)`)
}
