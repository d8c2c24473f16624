// Package pqtest is for tests that write Parquet files with PyArrow, and have PyArrow check ours.
package pqtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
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

// Workbench is a folder of files that PyArrow writes, we rewrite, and PyArrow checks.
type Workbench struct {
	t      *testing.T
	Folder string
	Schema columns.Schema
}

func NewWorkbench(t *testing.T, fields ...columns.Field) *Workbench {
	return &Workbench{t: t, Folder: t.TempDir(), Schema: columns.Schema{Fields: fields}}
}

// Mapped is a field that a name mapping finds in files without ids.
func Mapped(id int, name string, kind columns.Kind, children ...columns.Field) columns.Field {
	return columns.Field{ID: id, ParquetID: new(int32(id)), Name: name, Aliases: []string{name}, Type: columns.Type{Kind: kind}, Children: children}
}

func Typed(id int, name string, as columns.Type) columns.Field {
	field := Mapped(id, name, as.Kind)
	field.Type = as
	return field
}

func (w *Workbench) Python(code string) {
	w.t.Helper()
	testbed.Ask[struct{}](w.t, &workbenchScript, map[string]string{"folder": w.Folder, "code": code})
}

func (w *Workbench) Open(name string) pqread.Source {
	w.t.Helper()
	opened, err := pqfile.Open(w.t.Context(), storage.Local{}, filepath.Join(w.Folder, name))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = opened.Close() })
	return pqread.Source{File: opened, Schema: w.Schema}
}

func (w *Workbench) Save(name string, data []byte) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.Folder, name), data, 0o600))
}

func EveryRow(source pqread.Source) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(0, uint64(source.Rows()))
	return rows
}

// Copy takes all rows unless it is told which, and returns the new file's bytes.
func (w *Workbench) Copy(from, to string, what pqcopy.Copy) []byte {
	w.t.Helper()
	source := w.Open(from)
	if what.Rows == nil {
		what.Rows = EveryRow(source)
	}
	var out bytes.Buffer
	require.NoError(w.t, pqcopy.CopyTo(w.t.Context(), source, &out, what))
	w.Save(to, out.Bytes())
	return out.Bytes()
}

// Join returns the shape of the files, which are given oldest first, or nil if they cannot be merged.
func (w *Workbench) Join(names ...string) *pqcopy.Shape {
	w.t.Helper()
	var joined *pqcopy.Shape
	for i := range names {
		shape, err := pqcopy.ShapeOf(w.Open(names[len(names)-1-i]))
		require.NoError(w.t, err)
		if joined == nil {
			joined = shape
		} else if !joined.Join(shape) {
			return nil
		}
	}
	return joined
}

// Pack merges the files into packed-0, packed-1 and so on, and returns their names.
func (w *Workbench) Pack(packing pqcopy.Packing, names ...string) (outputs []string) {
	w.t.Helper()
	shape := w.Join(names...)
	require.NotNil(w.t, shape, "the files cannot be merged")
	var inputs []pqcopy.Input
	for _, name := range names {
		inputs = append(inputs, pqcopy.Input{Open: func(context.Context) (pqread.Source, *roaring.Bitmap, error) {
			source := w.Open(name)
			return source, EveryRow(source), nil
		}})
	}
	packer, err := pqcopy.NewPacker(shape, inputs, packing)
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
		w.Save(outputs[len(outputs)-1], out.Bytes())
	}
}

// Roomy packs small files into one.
var Roomy = pqcopy.Packing{FileBytes: 64 << 20, MemoryBytes: 64 << 20}
