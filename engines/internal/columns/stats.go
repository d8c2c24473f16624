package columns

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// Summary describes a file, as a table's metadata records it.
type Summary struct {
	Path       string
	Size, Rows int64
	// Offsets are where the row groups start.
	Offsets []int64
	Columns []ColumnSummary
}

// ColumnSummary describes one of the table's plain fields in a file.
type ColumnSummary struct {
	ID int
	// Type is the one that Min and Max are held as. The column may have been widened since.
	Type  Type
	Bytes int64
	// Nulls is -1 where it is not known.
	Nulls int64
	// Min and Max are exact, if Bounded.
	Min, Max Value
	Bounded  bool
}

// Summarize reads the footer's statistics for the fields that the file holds.
func (s Source) Summarize() (_ Summary, err error) {
	defer s.explain(&err)
	footer := s.parquet.MetaData()
	summary := Summary{Path: s.path, Size: s.stored.Size(), Rows: s.Rows()}
	for _, group := range s.RowGroups() {
		first := footer.RowGroups[group.index].Columns[0].GetMetaData()
		start := first.GetDataPageOffset()
		if dictionary := first.GetDictionaryPageOffset(); dictionary > 0 {
			start = min(start, dictionary)
		}
		summary.Offsets = append(summary.Offsets, start)
	}
	for _, path := range s.Schema.Primitives() {
		if at, found, _ := s.locate(path); found && len(at.children) == 0 {
			summary.Columns = append(summary.Columns, s.summarizeColumn(at.column, path.Leaf()))
		}
	}
	return summary, nil
}

func (s Source) summarizeColumn(column int, field Field) ColumnSummary {
	summary := ColumnSummary{ID: field.ID, Type: field.Type}
	allBounded := true
	for _, group := range s.RowGroups() {
		summary.Bytes += s.parquet.MetaData().RowGroups[group.index].Columns[column].GetMetaData().GetTotalCompressedSize()
		bounds, nulls := s.chunkBounds(group, column, field)
		if nulls < 0 || summary.Nulls < 0 {
			summary.Nulls = -1
		} else {
			summary.Nulls += nulls
		}
		if bounds.Min == nil {
			allBounded = allBounded && bounds.AllNull
			continue
		}
		if !summary.Bounded || bounds.Min.Compare(summary.Min) < 0 {
			summary.Min = *bounds.Min
		}
		if !summary.Bounded || bounds.Max.Compare(summary.Max) > 0 {
			summary.Max = *bounds.Max
		}
		summary.Bounded = true
	}
	summary.Bounded = summary.Bounded && allBounded
	return summary
}

// Bounds is what the footer says of a field in one row group.
func (s Source) Bounds(group RowGroup, path Path) Bounds {
	at, found, _ := s.locate(path)
	if !found || len(at.children) > 0 || at.repeated > 0 {
		return Bounds{}
	}
	bounds, _ := s.chunkBounds(group, at.column, path.Leaf())
	return bounds
}

// chunkBounds treats statistics that it cannot use as absent.
func (s Source) chunkBounds(group RowGroup, column int, field Field) (_ Bounds, nulls int64) {
	chunk, err := s.parquet.MetaData().RowGroup(group.index).ColumnChunk(column)
	if err != nil {
		return Bounds{}, -1
	}
	stats, err := chunk.Statistics()
	if err != nil || stats == nil {
		return Bounds{}, -1
	}
	nulls = -1
	if stats.HasNullCount() {
		nulls = stats.NullCount()
	}
	bounds := Bounds{NoNulls: nulls == 0, AllNull: nulls == group.Rows}
	if limits := storedLimits(stats, field); limits != nil && !bounds.AllNull {
		bounds.Min, bounds.Max = new(limits.Value(0)), new(limits.Value(1))
	}
	return bounds, nulls
}

// storedLimits returns a chunk's least and greatest value in the table's type, or nil.
func storedLimits(stats metadata.TypedStatistics, field Field) *Vector {
	convert, err := conversionFor(stats.Descr(), field)
	if err != nil || !stats.HasMinMax() {
		return nil
	}
	var limits Vector
	for _, stored := range [][]byte{stats.EncodeMin(), stats.EncodeMax()} {
		switch stats.Type() {
		case parquet.Types.Boolean:
			limits.Ints = append(limits.Ints, int64(stored[0]&1))
		case parquet.Types.Int32:
			limits.Ints = append(limits.Ints, int64(int32(binary.LittleEndian.Uint32(stored))))
		case parquet.Types.Int64:
			limits.Ints = append(limits.Ints, int64(binary.LittleEndian.Uint64(stored)))
		case parquet.Types.Float:
			limits.Ints = append(limits.Ints, FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))).Int)
		case parquet.Types.Double:
			limits.Ints = append(limits.Ints, FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(stored))).Int)
		case parquet.Types.ByteArray, parquet.Types.FixedLenByteArray:
			limits.Append(Binary, &Value{Bytes: stored})
		default:
			return nil
		}
	}
	if convert(&limits) != nil || field.Kind.IsFloat() && slices.Contains(limits.Ints, NaN) {
		return nil
	}
	return &limits
}
