// Package pqstats finds the bounds and counts of a Parquet file's columns. It takes them from the footer
// where that can be trusted, and from the rows otherwise.
package pqstats

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// RowGroupBounds returns a field's bounds in one row group, from the footer's statistics.
func RowGroupBounds(s pqread.Source, group pqfile.RowGroup, path columns.Path) columns.Bounds {
	node, found, _ := s.Locate(path)
	if !found || len(node.Children) > 0 || node.RepLevel > 0 {
		return columns.Bounds{}
	}
	return readChunkStats(s.File, group, node.Column, path.Leaf()).Bounds
}

// FileBounds returns a field's bounds over all row groups, from the footer's statistics.
func FileBounds(s pqread.Source, path columns.Path) columns.Bounds {
	all := columns.Bounds{NoNulls: true, AllNull: true}
	for _, group := range s.RowGroups() {
		next := RowGroupBounds(s, group, path)
		switch {
		case next.AllNull:
		case all.AllNull:
			all.Min, all.Max = next.Min, next.Max
		case all.Min == nil || next.Min == nil:
			all.Min, all.Max = nil, nil
		default:
			all.Min = new(slices.MinFunc([]columns.Value{*all.Min, *next.Min}, columns.Value.Compare))
			all.Max = new(slices.MaxFunc([]columns.Value{*all.Max, *next.Max}, columns.Value.Compare))
		}
		all.NoNulls, all.AllNull = all.NoNulls && next.NoNulls, all.AllNull && next.AllNull
	}
	return all
}

// chunkStats is the part of a column chunk's statistics that can be trusted. It has both bounds or neither.
type chunkStats struct {
	columns.Bounds
	// nulls and nans are -1 where they are not known.
	nulls, nans int64
}

// readChunkStats reads the Thrift fields directly, because arrow-go reports both bounds as set when only one is.
// That happens when PyArrow or arrow-go omits a bound that is longer than 4,096 bytes.
func readChunkStats(f *pqfile.File, group pqfile.RowGroup, column int, field columns.Field) chunkStats {
	footer := f.Parquet.MetaData()
	stats := chunkStats{nulls: -1, nans: -1}
	chunk := footer.RowGroups[group.Index].Columns[column].GetMetaData()
	if chunk == nil || chunk.Statistics == nil {
		return stats
	}
	stored, descriptor := chunk.Statistics, footer.Schema.Column(column)
	if stored.IsSetNullCount() && stored.GetNullCount() >= 0 {
		stats.nulls = stored.GetNullCount()
	}
	if !field.Kind.IsFloat() {
		stats.nans = 0
	} else if stored.IsSetNanCount() {
		stats.nans = stored.GetNanCount()
	}
	stats.NoNulls, stats.AllNull = stats.nulls == 0, stats.nulls == group.Rows

	minValue, maxValue := stored.MinValue, stored.MaxValue
	ordered := hasTableOrder(descriptor, field)
	if descriptor.ColumnOrder() != parquet.ColumnOrders.TypeDefinedOrder {
		// The deprecated min and max fields use signed comparison for every type, including bytes.
		minValue, maxValue = stored.Min, stored.Max
		ordered = ordered && field.Kind.IsInt() && descriptor.SortOrder() == schema.SortSIGNED
	}
	if stats.AllNull || minValue == nil || maxValue == nil || !ordered && !bytes.Equal(minValue, maxValue) || !writerIsReliable(f, group, column) {
		return stats
	}
	if bounds := decodeBounds(descriptor, field, minValue, maxValue); bounds != nil {
		stats.Min, stats.Max = new(bounds.Value(0)), new(bounds.Value(1))
	}
	return stats
}

// hasTableOrder reports whether the file orders a column's values as the table's type does.
func hasTableOrder(column *schema.Column, field columns.Field) bool {
	if field.Kind >= columns.Text {
		return column.SortOrder() == schema.SortUNSIGNED
	}
	return column.SortOrder() != schema.SortUNKNOWN
}

// writerIsReliable is false for the versions of parquet-java and parquet-cpp that got bounds wrong.
func writerIsReliable(f *pqfile.File, group pqfile.RowGroup, column int) bool {
	chunk, err := f.Parquet.MetaData().RowGroup(group.Index).ColumnChunk(column)
	if err != nil {
		return false
	}
	reliable, err := chunk.StatsSet()
	return reliable && err == nil
}

// decodeBounds returns a chunk's min and max as two values of the table's type, or nil if they are unusable.
func decodeBounds(column *schema.Column, field columns.Field, minValue, maxValue []byte) *columns.Vector {
	convert, err := pqread.ConversionFor(column, field)
	if err != nil {
		return nil
	}
	var bounds columns.Vector
	for _, stored := range [][]byte{minValue, maxValue} {
		switch physical, length := column.PhysicalType(), len(stored); {
		case physical == parquet.Types.Boolean && length == 1:
			bounds.Ints = append(bounds.Ints, int64(stored[0]&1))
		case physical == parquet.Types.Int32 && length == 4:
			bounds.Ints = append(bounds.Ints, int64(int32(binary.LittleEndian.Uint32(stored))))
		case physical == parquet.Types.Int64 && length == 8:
			bounds.Ints = append(bounds.Ints, int64(binary.LittleEndian.Uint64(stored)))
		case physical == parquet.Types.Float && length == 4:
			bounds.Ints = append(bounds.Ints, columns.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))).Int)
		case physical == parquet.Types.Double && length == 8:
			bounds.Ints = append(bounds.Ints, columns.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(stored))).Int)
		case physical == parquet.Types.ByteArray, physical == parquet.Types.FixedLenByteArray && length == column.TypeLength():
			bounds.Append(columns.Binary, &columns.Value{Bytes: stored})
		default:
			return nil
		}
	}
	if convert(&bounds) != nil || field.Kind.IsFloat() && slices.Contains(bounds.Ints, columns.NaN) || bounds.Value(0).Compare(bounds.Value(1)) > 0 {
		return nil
	}
	return &bounds
}

// StoredBounds is a column chunk's statistics as its footer has them.
type StoredBounds struct {
	Min, Max []byte
	Nulls    int64
}

// ExactBounds returns the statistics of a chunk of integers or text, or nil if they may not be exact.
func ExactBounds(f *pqfile.File, group pqfile.RowGroup, column int) *StoredBounds {
	footer := f.Parquet.MetaData()
	descriptor, stored := footer.Schema.Column(column), footer.RowGroups[group.Index].Columns[column].GetMetaData().GetStatistics()
	if stored == nil || stored.MinValue == nil || stored.MaxValue == nil || !stored.IsSetNullCount() ||
		descriptor.ColumnOrder() != parquet.ColumnOrders.TypeDefinedOrder || !writerIsReliable(f, group, column) {
		return nil
	}
	if stored.IsSetIsMinValueExact() && !stored.GetIsMinValueExact() || stored.IsSetIsMaxValueExact() && !stored.GetIsMaxValueExact() {
		return nil
	}
	switch physical := descriptor.PhysicalType(); physical {
	case parquet.Types.Int32, parquet.Types.Int64:
		if len(stored.MinValue) != physical.ByteSize() || len(stored.MaxValue) != physical.ByteSize() {
			return nil
		}
	case parquet.Types.ByteArray:
	default:
		return nil
	}
	return &StoredBounds{Min: stored.MinValue, Max: stored.MaxValue, Nulls: stored.GetNullCount()}
}
