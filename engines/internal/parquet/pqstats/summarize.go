package pqstats

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// Summarize returns statistics for the table's fields in a file. It scans a column chunk only if the footer's
// statistics are not enough, as for INT96 timestamps and for floats that include a NaN.
func Summarize(s pqread.Source) (_ columns.Summary, err error) {
	defer s.AnnotateError(&err)
	summary := columns.Summary{Path: s.Path, Size: s.Stored.Size(), Rows: s.Rows()}
	groups := s.RowGroups()
	for _, group := range groups {
		start, _ := s.ChunkRange(group, 0)
		summary.Offsets = append(summary.Offsets, start)
	}
	for _, path := range s.Schema.Primitives() {
		node, found, _ := s.Locate(path)
		if !found || len(node.Children) > 0 || node.RepLevel > 0 {
			continue
		}
		if _, err := pqread.ConversionFor(s.Parquet.MetaData().Schema.Column(node.Column), path.Leaf()); err != nil {
			continue // It can be copied, though not read as the table's type.
		}
		column := columns.ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
		for _, group := range groups {
			if err := summarizeChunk(s, group, node.Column, path, &column); err != nil {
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
			into.AddBatch(batch, nil)
			return nil
		})
	}
	return nil
}

// ScanColumn computes a field's statistics by scanning the rows that are not deleted. It calls progress with the
// row count of each batch.
func ScanColumn(ctx context.Context, s pqread.Source, path columns.Path, deleted *roaring.Bitmap, progress func(rows int64)) (columns.ColumnSummary, error) {
	summary := columns.ColumnSummary{ID: path.Leaf().ID, Type: path.Leaf().Type}
	if deleted.IsEmpty() {
		deleted = nil
	}
	err := s.EachInFile(ctx, []columns.Column{{Path: path}}, func(batch columns.Batch) error {
		summary.AddBatch(batch, deleted)
		progress(int64(batch.Rows))
		return nil
	})
	return summary, err
}
