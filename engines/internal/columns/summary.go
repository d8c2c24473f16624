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

// ColumnSummary describes one of the table's plain fields in a file.
type ColumnSummary struct {
	ID int
	// Type is the one that Min and Max are held as. The column may have been widened since.
	Type        Type
	Bytes       int64
	Nulls, NaNs int64
	// Bounded means that some value is neither NULL nor NaN. Min and Max then lie at or, for long
	// text and bytes, just outside the least and the greatest of those.
	Min, Max Value
	Bounded  bool
}

func (c *ColumnSummary) Measure(batch Batch, dead *roaring.Bitmap) {
	values := batch.Vectors[0]
	for row := range batch.Rows {
		switch {
		case dead != nil && dead.Contains(uint32(batch.First)+uint32(row)):
		case values.IsNull(row):
			c.Nulls++
		case c.Type.Kind.IsFloat() && values.Ints[row] == NaN:
			c.NaNs++
		default:
			c.Include(values.Value(row))
		}
	}
}

func (c *ColumnSummary) Include(value Value) {
	if !c.Bounded || value.Compare(c.Min) < 0 {
		c.Min = Value{Int: value.Int, Bytes: append(c.Min.Bytes[:0], value.Bytes...)}
	}
	if !c.Bounded || value.Compare(c.Max) > 0 {
		c.Max = Value{Int: value.Int, Bytes: append(c.Max.Bytes[:0], value.Bytes...)}
	}
	c.Bounded = true
}
