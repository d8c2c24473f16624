package keyscan

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/rank"
)

// TombstoneFeeder returns a function that adds batches of the rule's RankedColumns to the ranker, as tombstones.
func (s *Scanner) TombstoneFeeder(ranker *rank.Ranker) func(columns.Batch) error {
	encoder := &keyEncoder{rule: &s.Rule, writer: ranker.NewWriter()}
	return encoder.addTombstones
}

// ReadRanked calls visit with the RankedColumns of a file's rows at these positions, a batch at a time.
func (s *Scanner) ReadRanked(ctx context.Context, file *lake.File, positions *roaring.Bitmap, visit func(columns.Batch) error) error {
	source, err := lake.OpenFile(ctx, s.Info, file)
	if err != nil {
		return err
	}
	defer source.Close()
	wanted, next := s.Rule.RankedColumns(), positions.Iterator()
	pick := func(batch columns.Batch) error {
		var rows []int
		for next.HasNext() && int64(next.PeekNext()) < batch.First+int64(batch.Rows) {
			rows = append(rows, int(int64(next.Next())-batch.First))
		}
		if len(rows) == 0 {
			return nil
		}
		picked := columns.Batch{Rows: len(rows)}
		for i, vector := range batch.Vectors {
			picked.Vectors = append(picked.Vectors, vector.Pick(wanted[i].Kind(), rows))
		}
		return visit(picked)
	}
	for _, group := range source.RowGroups() {
		if countIn(positions, group) == 0 {
			continue
		}
		if err := source.Each(ctx, group, wanted, pick); err != nil {
			return err
		}
	}
	return nil
}
