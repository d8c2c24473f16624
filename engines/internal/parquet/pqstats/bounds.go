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

// GroupBounds is what the footer says of a field in one row group.
func GroupBounds(s pqread.Source, group pqfile.RowGroup, path columns.Path) columns.Bounds {
	at, found, _ := s.Locate(path)
	if !found || len(at.Children) > 0 || at.Repeated > 0 {
		return columns.Bounds{}
	}
	return readChunkStats(s.File, group, at.Column, path.Leaf()).Bounds
}

// FileBounds is what the footer says of a field in all row groups.
func FileBounds(s pqread.Source, path columns.Path) columns.Bounds {
	all := columns.Bounds{NoNulls: true, AllNull: true}
	for _, group := range s.RowGroups() {
		next := GroupBounds(s, group, path)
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

// chunkStats is what can be relied on in a column chunk's statistics. It has both bounds or neither.
type chunkStats struct {
	columns.Bounds
	// nulls and nans are -1 where they are not known.
	nulls, nans int64
}

// readChunkStats reads the footer's own fields. arrow-go reports both bounds as set when one is, and
// PyArrow and arrow-go itself leave out just the one that is longer than 4,096 bytes.
func readChunkStats(f *pqfile.File, group pqfile.RowGroup, column int, field columns.Field) chunkStats {
	footer := f.Parquet.MetaData()
	stats := chunkStats{nulls: -1, nans: -1}
	chunk := footer.RowGroups[group.Index].Columns[column].GetMetaData()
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
	if stats.AllNull || least == nil || greatest == nil || !ordered && !bytes.Equal(least, greatest) || !writerIsReliable(f, group, column) {
		return stats
	}
	if limits := decodeLimits(described, field, least, greatest); limits != nil {
		stats.Min, stats.Max = new(limits.Value(0)), new(limits.Value(1))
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

// decodeLimits returns a chunk's least and greatest value in the table's type, or nil.
func decodeLimits(column *schema.Column, field columns.Field, least, greatest []byte) *columns.Vector {
	convert, err := pqread.ConversionFor(column, field)
	if err != nil {
		return nil
	}
	var limits columns.Vector
	for _, stored := range [][]byte{least, greatest} {
		switch physical, length := column.PhysicalType(), len(stored); {
		case physical == parquet.Types.Boolean && length == 1:
			limits.Ints = append(limits.Ints, int64(stored[0]&1))
		case physical == parquet.Types.Int32 && length == 4:
			limits.Ints = append(limits.Ints, int64(int32(binary.LittleEndian.Uint32(stored))))
		case physical == parquet.Types.Int64 && length == 8:
			limits.Ints = append(limits.Ints, int64(binary.LittleEndian.Uint64(stored)))
		case physical == parquet.Types.Float && length == 4:
			limits.Ints = append(limits.Ints, columns.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))).Int)
		case physical == parquet.Types.Double && length == 8:
			limits.Ints = append(limits.Ints, columns.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(stored))).Int)
		case physical == parquet.Types.ByteArray, physical == parquet.Types.FixedLenByteArray && length == column.TypeLength():
			limits.Append(columns.Binary, &columns.Value{Bytes: stored})
		default:
			return nil
		}
	}
	if convert(&limits) != nil || field.Kind.IsFloat() && slices.Contains(limits.Ints, columns.NaN) || limits.Value(0).Compare(limits.Value(1)) > 0 {
		return nil
	}
	return &limits
}
