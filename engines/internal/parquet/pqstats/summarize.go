package pqstats

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// Summarize describes the fields that the file holds. It reads the column chunks for which the
// footer does not say enough: INT96 timestamps, and floats among which is a NaN.
func Summarize(s pqread.Source) (_ columns.Summary, err error) {
	defer s.Explain(&err)
	summary := columns.Summary{Path: s.Path, Size: s.Stored.Size(), Rows: s.Rows()}
	groups := s.RowGroups()
	for _, group := range groups {
		start, _ := s.ChunkRange(group, 0)
		summary.Offsets = append(summary.Offsets, start)
	}
	for _, path := range s.Schema.Primitives() {
		at, found, _ := s.Locate(path)
		if !found || len(at.Children) > 0 || at.Repeated > 0 {
			continue
		}
		if _, err := pqread.ConversionFor(s.Parquet.MetaData().Schema.Column(at.Column), path.Leaf()); err != nil {
			continue // It can be copied, though not read as the table's type.
		}
		column := columns.ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
		for _, group := range groups {
			if err := summarizeChunk(s, group, at.Column, path, &column); err != nil {
				return columns.Summary{}, err
			}
		}
		summary.Columns = append(summary.Columns, column)
	}
	return summary, nil
}

func summarizeChunk(s pqread.Source, group pqfile.RowGroup, column int, path columns.Path, into *columns.ColumnSummary) error {
	_, size := s.ChunkRange(group, column)
	into.Bytes += size
	switch stats := readChunkStats(s.File, group, column, path.Leaf()); {
	case stats.AllNull:
		into.Nulls += stats.nulls
	case stats.Min != nil && stats.nulls >= 0 && stats.nans == 0:
		into.Nulls += stats.nulls
		into.Include(*stats.Min)
		into.Include(*stats.Max)
	default:
		return s.Each(s.Ctx, group, []columns.Column{{Path: path}}, func(batch columns.Batch) error {
			into.Measure(batch, nil)
			return nil
		})
	}
	return nil
}

// Measure reads a field's values in the rows that are not dead. It reports each batch's rows as it goes.
func Measure(ctx context.Context, s pqread.Source, path columns.Path, dead *roaring.Bitmap, progress func(rows int64)) (columns.ColumnSummary, error) {
	summary := columns.ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
	if dead.IsEmpty() {
		dead = nil
	}
	err := s.EachInFile(ctx, []columns.Column{{Path: path}}, func(batch columns.Batch) error {
		summary.Measure(batch, dead)
		progress(int64(batch.Rows))
		return nil
	})
	return summary, err
}
