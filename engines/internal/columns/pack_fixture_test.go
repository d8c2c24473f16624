package columns

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/testbed"
)

var workbenchScript = testbed.Script{Environment: "iceberg", Source: `
import datetime, decimal, os, uuid
import pyarrow as pa, pyarrow.parquet as pq

def read(name):
    return pq.read_table(name, page_checksum_verification=True)

def ids(name):
    """The field id of each node that holds a value, by its path."""
    def walk(field, prefix):
        yield prefix + field.name, int((field.metadata or {}).get(b"PARQUET:field_id", -1))
        inner = field.type.field(0).type if pa.types.is_map(field.type) else field.type
        for i in range(inner.num_fields):
            yield from walk(inner.field(i), prefix + field.name + ".")
    return dict(pair for field in pq.read_schema(name) for pair in walk(field, ""))

def same(got, expected):
    assert repr(got) == repr(expected), f"got {got!r:.2000}, expected {expected!r:.2000}"

def run(request):
    os.chdir(request["folder"])
    exec(request["code"], dict(globals()))

serve(run)
`}

// workbench is a folder of files that PyArrow writes, we rewrite, and PyArrow checks.
type workbench struct {
	t      *testing.T
	folder string
	schema Schema
}

func newWorkbench(t *testing.T, fields ...Field) *workbench {
	return &workbench{t: t, folder: t.TempDir(), schema: Schema{Fields: fields}}
}

// mapped is a field that a name mapping finds in files without ids.
func mapped(id int, name string, kind Kind, children ...Field) Field {
	return Field{ID: id, ParquetID: new(int32(id)), Name: name, Aliases: []string{name}, Type: Type{Kind: kind}, Children: children}
}

func typed(id int, name string, as Type) Field {
	field := mapped(id, name, as.Kind)
	field.Type = as
	return field
}

func (w *workbench) python(code string) {
	w.t.Helper()
	testbed.Ask[struct{}](w.t, &workbenchScript, map[string]string{"folder": w.folder, "code": code})
}

func (w *workbench) open(name string) Source {
	w.t.Helper()
	opened, err := Open(w.t.Context(), storage.Local{}, filepath.Join(w.folder, name))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = opened.Close() })
	return Source{File: opened, Schema: w.schema}
}

func (w *workbench) save(name string, data []byte) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.folder, name), data, 0o600))
}

func everyRow(source Source) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(0, uint64(source.Rows()))
	return rows
}

// copy takes all rows unless it is told which, and returns the new file's bytes.
func (w *workbench) copy(from, to string, what Copy) []byte {
	w.t.Helper()
	source := w.open(from)
	if what.Rows == nil {
		what.Rows = everyRow(source)
	}
	var out bytes.Buffer
	require.NoError(w.t, source.CopyTo(w.t.Context(), &out, what))
	w.save(to, out.Bytes())
	return out.Bytes()
}

// join returns the shape of the files, which are given oldest first, or nil if they cannot be merged.
func (w *workbench) join(names ...string) *Shape {
	w.t.Helper()
	var joined *Shape
	for i := range names {
		shape, err := w.open(names[len(names)-1-i]).Shape()
		require.NoError(w.t, err)
		if joined == nil {
			joined = shape
		} else if !joined.Join(shape) {
			return nil
		}
	}
	return joined
}

// pack merges the files into packed-0, packed-1 and so on, and returns their names.
func (w *workbench) pack(packing Packing, names ...string) (outputs []string) {
	w.t.Helper()
	shape := w.join(names...)
	require.NotNil(w.t, shape, "the files cannot be merged")
	var inputs []Input
	for _, name := range names {
		inputs = append(inputs, Input{Open: func(context.Context) (Source, *roaring.Bitmap, error) {
			source := w.open(name)
			return source, everyRow(source), nil
		}})
	}
	packer, err := NewPacker(shape, inputs, packing)
	require.NoError(w.t, err)
	defer packer.Close()
	for {
		more, err := packer.More(w.t.Context())
		require.NoError(w.t, err)
		if !more {
			return outputs
		}
		var out bytes.Buffer
		_, err = packer.WriteFile(w.t.Context(), &out)
		require.NoError(w.t, err)
		outputs = append(outputs, fmt.Sprint("packed-", len(outputs)))
		w.save(outputs[len(outputs)-1], out.Bytes())
	}
}

// roomy packs small files into one.
var roomy = Packing{FileBytes: 64 << 20, MemoryBytes: 64 << 20}
