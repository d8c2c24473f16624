package columns

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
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
	Type        Type
	Bytes       int64
	Nulls, NaNs int64
	// Bounded means that some value is neither NULL nor NaN. Min and Max then lie at or, for long
	// text and bytes, just outside the least and the greatest of those.
	Min, Max Value
	Bounded  bool
}

// Summarize describes the fields that the file holds. It reads the column chunks for which the
// footer does not say enough: INT96 timestamps, and floats among which is a NaN.
func (s Source) Summarize() (_ Summary, err error) {
	defer s.explain(&err)
	summary := Summary{Path: s.path, Size: s.stored.Size(), Rows: s.Rows()}
	groups := s.RowGroups()
	for _, group := range groups {
		start, _ := s.chunkRange(group, 0)
		summary.Offsets = append(summary.Offsets, start)
	}
	for _, path := range s.Schema.Primitives() {
		at, found, _ := s.locate(path)
		if !found || len(at.children) > 0 || at.repeated > 0 {
			continue
		}
		if _, err := conversionFor(s.parquet.MetaData().Schema.Column(at.column), path.Leaf()); err != nil {
			continue // It can be copied, though not read as the table's type.
		}
		column := ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
		for _, group := range groups {
			if err := s.summarizeChunk(group, at.column, path, &column); err != nil {
				return Summary{}, err
			}
		}
		summary.Columns = append(summary.Columns, column)
	}
	return summary, nil
}

func (s Source) summarizeChunk(group RowGroup, column int, path Path, into *ColumnSummary) error {
	_, size := s.chunkRange(group, column)
	into.Bytes += size
	switch stats := s.chunkStats(group, column, path.Leaf()); {
	case stats.AllNull:
		into.Nulls += stats.nulls
	case stats.Min != nil && stats.nulls >= 0 && stats.nans == 0:
		into.Nulls += stats.nulls
		into.include(*stats.Min)
		into.include(*stats.Max)
	default:
		return s.Each(s.ctx, group, []Column{{Path: path}}, func(batch Batch) error {
			into.measure(batch, nil)
			return nil
		})
	}
	return nil
}

// Measure reads a field's values in the rows that are not dead. It reports each batch's rows as it goes.
func (s Source) Measure(ctx context.Context, path Path, dead *roaring.Bitmap, progress func(rows int64)) (ColumnSummary, error) {
	summary := ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
	if dead.IsEmpty() {
		dead = nil
	}
	err := s.EachInFile(ctx, []Column{{Path: path}}, func(batch Batch) error {
		summary.measure(batch, dead)
		progress(int64(batch.Rows))
		return nil
	})
	return summary, err
}

func (c *ColumnSummary) measure(batch Batch, dead *roaring.Bitmap) {
	values := batch.Vectors[0]
	for row := range batch.Rows {
		switch {
		case dead != nil && dead.Contains(uint32(batch.First)+uint32(row)):
		case values.IsNull(row):
			c.Nulls++
		case c.Type.Kind.IsFloat() && values.Ints[row] == NaN:
			c.NaNs++
		default:
			c.include(values.Value(row))
		}
	}
}

func (c *ColumnSummary) include(value Value) {
	if !c.Bounded || value.Compare(c.Min) < 0 {
		c.Min = Value{Int: value.Int, Bytes: append(c.Min.Bytes[:0], value.Bytes...)}
	}
	if !c.Bounded || value.Compare(c.Max) > 0 {
		c.Max = Value{Int: value.Int, Bytes: append(c.Max.Bytes[:0], value.Bytes...)}
	}
	c.Bounded = true
}
