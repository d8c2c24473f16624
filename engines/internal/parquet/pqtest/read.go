package pqtest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/storage"
)

// DescribeInPython defines the Python function describe(NAME), which writes NAME.json. That holds the file's
// fields, with the JSON keys of columns.Field, and its values as PyArrow reads them, formatted like
// columns.Type.Format. Dates and times of day are given as their stored integers.
const DescribeInPython = `
import json, math, struct

def field_of(name, kind, ids):
    t, children, more = pa.types, [], {}
    kind = getattr(kind, "storage_type", kind)
    if t.is_map(kind):
        number, children = 15, [("key", kind.key_type), ("value", kind.item_type)]
    elif t.is_list(kind):
        number, children = 14, [("element", kind.value_type)]
    elif t.is_struct(kind):
        number, children = 13, [(child.name, child.type) for child in kind]
    elif t.is_decimal(kind):
        number, more = 9, {"Scale": kind.scale}
    else:
        number = 1 if t.is_boolean(kind) else 4 if t.is_float32(kind) or t.is_float64(kind) else 7 if t.is_timestamp(kind) \
            else 2 if t.is_integer(kind) or t.is_temporal(kind) or t.is_null(kind) else 11
    return {"ID": next(ids), "Name": name, "Aliases": [name], "Kind": number, "Children": [field_of(*c, ids) for c in children]} | more

def format_value(value):
    t, value = pa.types, value.value if isinstance(value, pa.ExtensionScalar) and value.is_valid else value
    kind = value.type
    if not value.is_valid:
        return "null"
    if t.is_map(kind):
        return "[" + ", ".join(sorted(f"{format_value(pair[0])}: {format_value(pair[1])}" for pair in value.values)) + "]"
    if t.is_list(kind):
        return "[" + ", ".join(map(format_value, value.values)) + "]"
    if t.is_struct(kind):
        return "{" + ", ".join(f"{child.name}: {format_value(value[i])}" for i, child in enumerate(kind)) + "}"
    if t.is_timestamp(kind):
        micros = value.value * 10**6 // {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]
        return str(pa.scalar(micros, pa.timestamp("us")).cast(pa.string())).rstrip("0").rstrip(".")
    if t.is_temporal(kind):
        return str(value.value)
    if t.is_float16(kind):
        return "0x" + struct.pack("<e", value.as_py()).hex()
    if t.is_floating(kind):
        number = value.as_py() + 0.0
        if not math.isfinite(number):
            return {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}[repr(number)]
        digits = decimal.Decimal(repr(number)).normalize()
        mantissa, exponent = format(digits, "e").split("e")
        return format(digits, "f") if -4 <= digits.adjusted() < 6 else f"{mantissa}e{int(exponent):+03d}"
    if t.is_decimal(kind):
        return format(value.as_py(), "f")
    if t.is_boolean(kind) or t.is_integer(kind):
        return str(value.as_py()).lower()
    return "0x" + value.as_buffer().to_pybytes().hex()

def describe(name):
    table, ids = pq.ParquetFile(name, coerce_int96_timestamp_unit="us", page_checksum_verification=True).read(), iter(range(1, 10**6))
    fields = [field_of(field.name, field.type, ids) for field in table.schema]
    json.dump({"Fields": fields, "Values": [[format_value(value) for value in column] for column in table.columns]}, open(name + ".json", "w"))
`

// ReadWithPyArrow returns each column's values as PyArrow reads them. It also sets w.Schema to the file's
// schema.
func (w *Workbench) ReadWithPyArrow(name string) [][]string {
	w.t.Helper()
	w.Python(DescribeInPython + "describe(" + string(mustJSON(w.t, name)) + ")")
	data, err := os.ReadFile(filepath.Join(w.Folder, name+".json"))
	require.NoError(w.t, err)
	var described struct {
		Fields []columns.Field
		Values [][]string
	}
	require.NoError(w.t, json.Unmarshal(data, &described))
	w.Schema = columns.Schema{Fields: described.Fields, ByName: true}
	return described.Values
}

func mustJSON(t *testing.T, text string) []byte {
	encoded, err := json.Marshal(text)
	require.NoError(t, err)
	return encoded
}

// AllColumns returns a column for each top-level field.
func AllColumns(schema columns.Schema) (all []columns.Column) {
	for _, field := range schema.Fields {
		all = append(all, columns.Column{Path: columns.Path{field}})
	}
	return all
}

// FormatAll reads the whole file, and returns each column's values as text.
func FormatAll(t *testing.T, source pqread.Source) ([][]string, error) {
	values := make([][]string, len(source.Schema.Fields))
	for i := range values {
		values[i] = []string{}
	}
	return values, source.EachInFile(t.Context(), AllColumns(source.Schema), func(batch columns.Batch) error {
		for i, vector := range batch.Vectors {
			for row := range batch.Rows {
				formatted := "null"
				if !vector.IsNull(row) {
					formatted = source.Schema.Fields[i].Format(vector.Value(row))
				}
				values[i] = append(values[i], formatted)
			}
		}
		return nil
	})
}

// OpenWithBudget opens a file with the given memory budget for its pages.
func (w *Workbench) OpenWithBudget(name string, bytes int64) pqread.Source {
	source := w.Open(name)
	source.Limits.ReaderBytes, source.Limits.ScratchDir = bytes, w.Folder
	return source
}

// RequireMatchesPyArrow checks that onerow reads the same values as PyArrow, both with ample memory and with so
// little that every column spills to disk.
func (w *Workbench) RequireMatchesPyArrow(name string) {
	w.t.Helper()
	want := w.ReadWithPyArrow(name)
	for _, bytes := range []int64{1 << 30, 4 << 10} {
		got, err := FormatAll(w.t, w.OpenWithBudget(name, bytes))
		require.NoError(w.t, err, "%s in %d bytes", name, bytes)
		for i := range want {
			require.Len(w.t, got[i], len(want[i]))
			for row := range want[i] {
				if want[i][row] != got[i][row] {
					w.t.Fatalf("%s in %d bytes, column %s, row %d: want %.200s, got %.200s",
						name, bytes, w.Schema.Fields[i].Name, row, want[i][row], got[i][row])
				}
			}
		}
	}
}

// ReadFile returns the content of a file in the folder.
func (w *Workbench) ReadFile(name string) []byte {
	data, err := os.ReadFile(filepath.Join(w.Folder, name))
	require.NoError(w.t, err)
	return data
}

// TryReading saves data, which may be damaged, as the file "tried" and reads it.
func (w *Workbench) TryReading(store storage.Store, data []byte, memory int64) ([][]string, error) {
	w.WriteFile("tried", data)
	opened, err := pqfile.Open(w.t.Context(), store, filepath.Join(w.Folder, "tried"))
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	opened.Limits.ReaderBytes, opened.Limits.ScratchDir = memory, w.Folder
	return FormatAll(w.t, pqread.Source{File: opened, Schema: w.Schema})
}

// NewPacker returns a Packer for the given rows of one file. It is closed when the test ends.
func (w *Workbench) NewPacker(source pqread.Source, rows *roaring.Bitmap, packing pqcopy.PackOptions) *pqcopy.Packer {
	shape, err := pqcopy.ShapeOf(source)
	require.NoError(w.t, err)
	packer, err := pqcopy.NewPacker(shape, []pqcopy.Input{{Open: func(context.Context) (pqread.Source, *roaring.Bitmap, error) { return source, rows, nil }}}, packing)
	require.NoError(w.t, err)
	w.t.Cleanup(packer.Close)
	return packer
}

// RequireDamaged checks that an error from TryReading names the file and is not retryable.
func RequireDamaged(t *testing.T, err error, where string) {
	t.Helper()
	require.ErrorContains(t, err, "tried", where)
	require.False(t, engines.IsRetryable(err), "%s: %v", where, err)
}
