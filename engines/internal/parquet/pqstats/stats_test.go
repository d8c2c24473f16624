package pqstats_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
)

func TestFooterBoundsHoldForEveryRow(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "text", columns.Text), pqtest.MappedField(2, "unsigned", columns.Int), pqtest.MappedField(3, "half", columns.Binary), pqtest.MappedField(4, "x", columns.Float64))
	w.Python(`
nan = float("nan")
pq.write_table(pa.table({
    "text": ["apple", "kiwi", "b", "z" * 5000, "a" * 5000, "c", "", None],
    "unsigned": pa.array([1, 2, 1, 2**63, 2**63, 2**64 - 1, None, None], pa.uint64()),
    "half": pa.array([1.0, -1.0, 0.5, 3.0, 256.0, 1.0009765625, None, None], pa.float32()).cast(pa.float16()),
    "x": [1.0, nan, nan, nan, -0.0, 0.0, None, 2.0],
}), "f", row_group_size=2)`)
	source := w.Open("f")
	bounded := map[string]int{}
	for _, column := range pqtest.AllColumns(w.Schema) {
		whole := pqstats.FileBounds(source, column.Path)
		for _, group := range source.RowGroups() {
			bounds := pqstats.RowGroupBounds(source, group, column.Path)
			bounded[column.Path.Leaf().Name] += int(columns.BoolAsInt(bounds.Min != nil))
			require.NoError(t, source.Each(t.Context(), group, []columns.Column{column}, func(batch columns.Batch) error {
				for row := range batch.Rows {
					requireWithin(t, bounds, column, batch.Vectors[0], row)
					requireWithin(t, whole, column, batch.Vectors[0], row)
				}
				return nil
			}))
		}
	}
	require.Equal(t, map[string]int{"text": 2, "unsigned": 2, "half": 0, "x": 3}, bounded)
}

func requireWithin(t *testing.T, bounds columns.Bounds, column columns.Column, values *columns.Vector, row int) {
	t.Helper()
	name, value := column.Path.Leaf().Name, values.Value(row)
	if values.IsNull(row) {
		require.False(t, bounds.NoNulls, name)
		return
	}
	require.False(t, bounds.AllNull, name)
	if bounds.Min != nil && !(column.Kind().IsFloat() && value.Int == columns.NaN) {
		require.True(t, bounds.Min.Compare(value) <= 0 && bounds.Max.Compare(value) >= 0, name)
	}
}

func TestBoundsInTheOlderSignedOrderAreUsedOnlyForNumbers(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "text", columns.Text), pqtest.MappedField(2, "n", columns.Int))
	w.Python(`pq.write_table(pa.table({"text": ["a", "é"], "n": [-1, 1]}), "f")`)
	source := w.Open("f")
	footer := source.Parquet.MetaData()
	footer.ColumnOrders = nil
	text := footer.RowGroups[0].Columns[0].MetaData.Statistics
	text.Min, text.Max, text.MinValue, text.MaxValue = []byte("é"), []byte("\xff"), nil, nil
	var rewritten bytes.Buffer
	size, err := footer.WriteTo(&rewritten, nil)
	require.NoError(t, err)
	w.WriteFile("old", append(append(w.ReadFile("f"), rewritten.Bytes()...), byte(size), byte(size>>8), 0, 0, 'P', 'A', 'R', '1'))

	old := w.Open("old")
	require.Equal(t, columns.Bounds{NoNulls: true}, pqstats.FileBounds(old, w.Schema.FindID(1)))
	require.Equal(t, columns.Bounds{Min: &columns.Value{Int: -1}, Max: &columns.Value{Int: 1}, NoNulls: true}, pqstats.FileBounds(old, w.Schema.FindID(2)))
}

func TestSummaryCoversWhatTheFooterLeavesOut(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "text", columns.Text), pqtest.MappedField(2, "x", columns.Float64), pqtest.MappedField(3, "at", columns.Timestamp), pqtest.MappedField(4, "nans", columns.Float64))
	w.Python(`
nan = float("nan")
pq.write_table(pa.table({
    "text": ["apple", "kiwi", "a" * 5000, "z" * 5000], "x": [1.0, None, nan, -3.0],
    "at": pa.array([5, None, -7, 9], pa.timestamp("us")), "nans": [nan, nan, None, nan],
}), "f", row_group_size=2, use_deprecated_int96_timestamps=True)`)
	w.Copy("f", "copy", pqcopy.CopyOptions{})
	for _, name := range []string{"f", "copy"} {
		summary, err := pqstats.Summarize(w.Open(name))
		require.NoError(t, err)
		text := summary.Columns[0]
		require.True(t, text.HasBounds, name)
		require.LessOrEqual(t, string(text.Min.Bytes), string(bytes.Repeat([]byte("a"), 5000)))
		require.GreaterOrEqual(t, string(text.Max.Bytes), string(bytes.Repeat([]byte("z"), 5000)))
		var others []string
		for _, column := range summary.Columns[1:] {
			others = append(others, fmt.Sprint(column.Nulls, column.NaNs, column.HasBounds, column.Min.Int, column.Max.Int))
		}
		require.Equal(t, []string{fmt.Sprint(1, 1, true, columns.FloatValue(-3).Int, columns.FloatValue(1).Int), "1 0 true -7 9", "1 3 false 0 0"}, others, name)
	}
}

func TestMeasureLeavesOutDeletedRows(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "x", columns.Float64))
	w.Python(`pq.write_table(pa.table({"x": [float("inf"), 2.0, None, float("nan"), -9.0, None]}), "f", row_group_size=4)`)
	var rows int64
	got, err := pqstats.ScanColumn(t.Context(), w.Open("f"), w.Schema.FindID(1), roaring.BitmapOf(3, 4, 5), func(more int64) { rows += more })
	require.NoError(t, err)
	require.Equal(t, columns.ColumnSummary{ID: 1, Type: columns.Type{Kind: columns.Float64}, Nulls: 1, Min: columns.FloatValue(2), Max: columns.FloatValue(math.Inf(1)), HasBounds: true}, got)
	require.EqualValues(t, 6, rows)
}
