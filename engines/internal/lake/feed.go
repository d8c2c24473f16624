package lake

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/rank"
)

// fewestRowsPerPiece keeps a file whole where opening it again would cost more than it gains.
const fewestRowsPerPiece = 256 << 10

// What a goroutine may need for decoding one column of numbers, and for values of any length.
const (
	pagesPerColumn     = 4 << 20
	pagesOfLargeValues = 64 << 20
)

// skipFunc returns the positions in a file that are not to be ranked.
type skipFunc func(context.Context, *File) (*roaring.Bitmap, error)

// piece is the row groups of a file that start in a range of positions.
type piece struct {
	file     *surveyed
	from, to int64
	skipped  func() (*roaring.Bitmap, error)
	// opened is set where the file is opened ahead.
	opened chan columns.Source
}

// cutUp cuts large files into pieces where they are few, so that no core stands idle.
func cutUp(files []*surveyed) []*piece {
	pieceRows := max(span(files)/int64(4*runtime.GOMAXPROCS(0)), fewestRowsPerPiece)
	var pieces []*piece
	for _, file := range files {
		for from := int64(0); from < file.Span; from += pieceRows {
			pieces = append(pieces, &piece{file: file, from: from, to: from + pieceRows})
		}
	}
	return pieces
}

// groupsOf returns a piece's row groups, except those that the filter rules out, whose rows it counts.
func (s *step) groupsOf(source columns.Source, part *piece) (groups []columns.RowGroup, rowsRuledOut int64) {
	for _, group := range source.RowGroups() {
		if group.First < part.from || group.First >= part.to {
			continue
		}
		ruledOut := func(test columns.Condition) bool { return !test.MayAdmit(source.Bounds(group, test.Column.Path)) }
		if slices.ContainsFunc(s.rule.filter, ruledOut) {
			rowsRuledOut += group.Rows
		} else {
			groups = append(groups, group)
		}
	}
	return groups, rowsRuledOut
}

// read gives a piece's batches to the feeder.
func (s *step) read(ctx context.Context, part *piece, wanted []columns.Column, progress *meter, f *feeder) error {
	source, err := s.take(ctx, part)
	if err != nil {
		return err
	}
	defer source.Close()
	skipped, err := part.skipped()
	if part.skipped = nil; err != nil { // The bitmap is freed with the file's last piece.
		return err
	}
	if err := f.beginFile(ctx, part.file, source); err != nil {
		return err
	}
	groups, rowsRuledOut := s.groupsOf(source, part)
	progress.add(rowsRuledOut)
	for i, group := range groups {
		for _, soon := range groups[i:min(i+2, len(groups))] {
			source.Expect(soon, wanted)
		}
		err := source.Each(ctx, group, wanted, func(batch columns.Batch) error {
			defer progress.add(int64(batch.Rows))
			return f.feed(batch, skipped)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// feed gives the ranker every row of the files that is not skipped or filtered out, and tallies them.
func (s *step) feed(ctx context.Context, ranker *rank.Ranker, files []*surveyed, skip skipFunc, progress *meter) error {
	pieces := cutUp(files)
	for i, part := range pieces {
		if part.from > 0 {
			part.skipped = pieces[i-1].skipped
			continue
		}
		part.file.Tally = Tally{}
		part.skipped = sync.OnceValues(func() (*roaring.Bitmap, error) { return skip(ctx, part.file.file) })
	}
	wanted := s.rule.columns()
	// The readers' share is set aside first, since the ranker takes all that is left before it spills.
	perCore := int64(len(wanted)) * pagesPerColumn
	if s.rule.layout.WideKey || s.rule.layout.WideOrder {
		perCore = max(perCore, pagesOfLargeValues)
	}
	// The collector lets garbage grow as large as the pages that are in use.
	share := min(2*columns.ReaderMemory(s.resources.Memory), int64(runtime.GOMAXPROCS(0))*perCore)
	if s.resources.Memory.Take(share) {
		defer s.resources.Memory.Return(share)
	}
	start := func() func(context.Context, *piece) error {
		f := &feeder{rule: &s.rule, writer: ranker.NewWriter()}
		return func(ctx context.Context, part *piece) error { return s.read(ctx, part, wanted, progress, f) }
	}
	return s.openingAhead(ctx, pieces, wanted, func(ctx context.Context) error { return inParallel(ctx, pieces, start) })
}
