package columns

import "github.com/RoaringBitmap/roaring/v2"

// Summary describes a file, as a table's metadata records it.
type Summary struct {
	Path       string
	Size, Rows int64
	// Offsets are where the row groups start.
	Offsets []int64
	Columns []ColumnSummary
}

// ColumnSummary holds the statistics of one primitive field in one file.
type ColumnSummary struct {
	ID int
	// Type is the type of Min and Max. The table's column may have been widened since.
	Type        Type
	Bytes       int64
	Nulls, NaNs int64
	// HasBounds means that at least one value is neither NULL nor NaN. Min and Max are then the bounds of those
	// values. They are exact, except that long text and binary values may be truncated outwards.
	Min, Max  Value
	HasBounds bool
}

// AddBatch adds the batch's first vector to the statistics, skipping the deleted rows. deleted may be nil.
func (c *ColumnSummary) AddBatch(batch Batch, deleted *roaring.Bitmap) {
	values := batch.Vectors[0]
	for row := range batch.Rows {
		switch {
		case deleted != nil && deleted.Contains(uint32(batch.First)+uint32(row)):
		case values.IsNull(row):
			c.Nulls++
		case c.Type.Kind.IsFloat() && values.Ints[row] == NaN:
			c.NaNs++
		default:
			c.Include(values.Value(row))
		}
	}
}

// Include widens Min and Max to include the value, which must not be NaN.
func (c *ColumnSummary) Include(value Value) {
	if !c.HasBounds || value.Compare(c.Min) < 0 {
		c.Min = Value{Int: value.Int, Bytes: append(c.Min.Bytes[:0], value.Bytes...)}
	}
	if !c.HasBounds || value.Compare(c.Max) > 0 {
		c.Max = Value{Int: value.Int, Bytes: append(c.Max.Bytes[:0], value.Bytes...)}
	}
	c.HasBounds = true
}
