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

// NewWorkbench returns an empty temporary folder for a table with the given fields.
func NewWorkbench(t *testing.T, fields ...columns.Field) *Workbench {
	return &Workbench{t: t, Folder: t.TempDir(), Schema: columns.Schema{Fields: fields}}
}

// MappedField returns a field that has a name mapping, so that it is also found in files without field ids.
func MappedField(id int, name string, kind columns.Kind, children ...columns.Field) columns.Field {
	return columns.Field{ID: id, ParquetID: new(int32(id)), Name: name, Aliases: []string{name}, Type: columns.Type{Kind: kind}, Children: children}
}

// TypedField is like MappedField, but takes a full type instead of a kind.
func TypedField(id int, name string, as columns.Type) columns.Field {
	field := MappedField(id, name, as.Kind)
	field.Type = as
	return field
}

// Python runs code in the folder, with PyArrow and the functions of workbenchScript in scope.
func (w *Workbench) Python(code string) {
	w.t.Helper()
	testbed.Ask[struct{}](w.t, &workbenchScript, map[string]string{"folder": w.Folder, "code": code})
}

// Open opens a file in the folder with the table's schema. It is closed when the test ends.
func (w *Workbench) Open(name string) pqread.Source {
	w.t.Helper()
	opened, err := pqfile.Open(w.t.Context(), storage.Local{}, filepath.Join(w.Folder, name))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = opened.Close() })
	return pqread.Source{File: opened, Schema: w.Schema}
}

// WriteFile writes a file in the folder.
func (w *Workbench) WriteFile(name string, data []byte) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.Folder, name), data, 0o600))
}

// AllRows returns the positions of all rows in the file.
func AllRows(source pqread.Source) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(0, uint64(source.Rows()))
	return rows
}

// Copy copies a file and returns the new file's bytes. It copies all rows if what.Rows is nil.
func (w *Workbench) Copy(from, to string, what pqcopy.CopyOptions) []byte {
	w.t.Helper()
	source := w.Open(from)
	if what.Rows == nil {
		what.Rows = AllRows(source)
	}
	var out bytes.Buffer
	require.NoError(w.t, pqcopy.CopyTo(w.t.Context(), source, &out, what))
	w.WriteFile(to, out.Bytes())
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
func (w *Workbench) Pack(packing pqcopy.PackOptions, names ...string) (outputs []string) {
	w.t.Helper()
	shape := w.Join(names...)
	require.NotNil(w.t, shape, "the files cannot be merged")
	var inputs []pqcopy.Input
	for _, name := range names {
		inputs = append(inputs, pqcopy.Input{Rows: w.Open(name).Rows(), Open: func(context.Context) (pqread.Source, *roaring.Bitmap, error) {
			source := w.Open(name)
			return source, AllRows(source), nil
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
		w.WriteFile(outputs[len(outputs)-1], out.Bytes())
	}
}

// AmpleLimits are large enough for small files to be packed into one.
var AmpleLimits = pqcopy.PackOptions{FileBytes: 64 << 20, MemoryBytes: 64 << 20}
