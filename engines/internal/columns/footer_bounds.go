package columns

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Bounds is what the footer says of a field in one row group.
func (s Source) Bounds(group RowGroup, path Path) Bounds {
	at, found, _ := s.locate(path)
	if !found || len(at.children) > 0 || at.repeated > 0 {
		return Bounds{}
	}
	return s.chunkStats(group, at.column, path.Leaf()).Bounds
}

// FileBounds is what the footer says of a field in all row groups.
func (s Source) FileBounds(path Path) Bounds {
	all := Bounds{NoNulls: true, AllNull: true}
	for _, group := range s.RowGroups() {
		next := s.Bounds(group, path)
		switch {
		case next.AllNull:
		case all.AllNull:
			all.Min, all.Max = next.Min, next.Max
		case all.Min == nil || next.Min == nil:
			all.Min, all.Max = nil, nil
		default:
			all.Min = new(slices.MinFunc([]Value{*all.Min, *next.Min}, Value.Compare))
			all.Max = new(slices.MaxFunc([]Value{*all.Max, *next.Max}, Value.Compare))
		}
		all.NoNulls, all.AllNull = all.NoNulls && next.NoNulls, all.AllNull && next.AllNull
	}
	return all
}

// chunkStats is what can be relied on in a column chunk's statistics. It has both bounds or neither.
type chunkStats struct {
	Bounds
	// nulls and nans are -1 where they are not known.
	nulls, nans int64
}

// chunkStats reads the footer's own fields. arrow-go reports both bounds as set when one is, and
// PyArrow and arrow-go itself leave out just the one that is longer than 4,096 bytes.
func (f *File) chunkStats(group RowGroup, column int, field Field) chunkStats {
	footer := f.parquet.MetaData()
	stats := chunkStats{nulls: -1, nans: -1}
	chunk := footer.RowGroups[group.index].Columns[column].GetMetaData()
	if chunk == nil || chunk.Statistics == nil {
		return stats
	}
	stored, described := chunk.Statistics, footer.Schema.Column(column)
	if stored.IsSetNullCount() && stored.GetNullCount() >= 0 {
		stats.nulls = stored.GetNullCount()
	}
	if !field.Kind.IsFloat() {
		stats.nans = 0
	} else if stored.IsSetNanCount() {
		stats.nans = stored.GetNanCount()
	}
	stats.NoNulls, stats.AllNull = stats.nulls == 0, stats.nulls == group.Rows

	least, greatest := stored.MinValue, stored.MaxValue
	ordered := hasTableOrder(described, field)
	if described.ColumnOrder() != parquet.ColumnOrders.TypeDefinedOrder {
		// The older pair of fields compares everything as signed, bytes too.
		least, greatest = stored.Min, stored.Max
		ordered = ordered && field.Kind.IsInt() && described.SortOrder() == schema.SortSIGNED
	}
	if stats.AllNull || least == nil || greatest == nil || !ordered && !bytes.Equal(least, greatest) || !f.writerIsReliable(group, column) {
		return stats
	}
	if limits := decodeLimits(described, field, least, greatest); limits != nil {
		stats.Min, stats.Max = new(limits.Value(0)), new(limits.Value(1))
	}
	return stats
}

// hasTableOrder reports whether the file orders a column's values as the table's type does.
func hasTableOrder(column *schema.Column, field Field) bool {
	if field.Kind >= Text {
		return column.SortOrder() == schema.SortUNSIGNED
	}
	return column.SortOrder() != schema.SortUNKNOWN
}

// writerIsReliable is false for the versions of parquet-java and parquet-cpp that got bounds wrong.
func (f *File) writerIsReliable(group RowGroup, column int) bool {
	chunk, err := f.parquet.MetaData().RowGroup(group.index).ColumnChunk(column)
	if err != nil {
		return false
	}
	reliable, err := chunk.StatsSet()
	return reliable && err == nil
}

// decodeLimits returns a chunk's least and greatest value in the table's type, or nil.
func decodeLimits(column *schema.Column, field Field, least, greatest []byte) *Vector {
	convert, err := conversionFor(column, field)
	if err != nil {
		return nil
	}
	var limits Vector
	for _, stored := range [][]byte{least, greatest} {
		switch physical, length := column.PhysicalType(), len(stored); {
		case physical == parquet.Types.Boolean && length == 1:
			limits.Ints = append(limits.Ints, int64(stored[0]&1))
		case physical == parquet.Types.Int32 && length == 4:
			limits.Ints = append(limits.Ints, int64(int32(binary.LittleEndian.Uint32(stored))))
		case physical == parquet.Types.Int64 && length == 8:
			limits.Ints = append(limits.Ints, int64(binary.LittleEndian.Uint64(stored)))
		case physical == parquet.Types.Float && length == 4:
			limits.Ints = append(limits.Ints, FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))).Int)
		case physical == parquet.Types.Double && length == 8:
			limits.Ints = append(limits.Ints, FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(stored))).Int)
		case physical == parquet.Types.ByteArray, physical == parquet.Types.FixedLenByteArray && length == column.TypeLength():
			limits.Append(Binary, &Value{Bytes: stored})
		default:
			return nil
		}
	}
	if convert(&limits) != nil || field.Kind.IsFloat() && slices.Contains(limits.Ints, NaN) || limits.Value(0).Compare(limits.Value(1)) > 0 {
		return nil
	}
	return &limits
}
