// Package keyscan reads the key, order and filter columns of a lakehouse table's files, and feeds them to a
// ranker. Deduplication uses it to find the rows to remove, and undo to find keys that are gone.
package keyscan

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/parallel"
)

// Scanner reads a rule's columns from a table's files, and feeds them to a ranker.
type Scanner struct {
	*lake.Step
	Rule BoundRule
}

// fewestRowsPerPiece keeps a file whole where opening it again would cost more than it gains.
const fewestRowsPerPiece = 256 << 10

// What a goroutine may need for decoding one column of numbers, and for values of any length.
const (
	pagesPerColumn     = 4 << 20
	pagesOfLargeValues = 64 << 20
)

// skipFunc returns the positions in a file that are not to be ranked.
type skipFunc func(context.Context, *lake.File) (*roaring.Bitmap, error)

// piece is the row groups of a file that start in a range of positions.
type piece struct {
	file     *FileScan
	from, to int64
	skipped  func() (*roaring.Bitmap, error)
	// opened is set where the file is opened ahead.
	opened chan pqread.Source
}

// cutUp cuts large files into pieces where they are few, so that no core stands idle.
func cutUp(files []*FileScan) []*piece {
	pieceRows := max(CountRows(files)/int64(4*runtime.GOMAXPROCS(0)), fewestRowsPerPiece)
	var pieces []*piece
	for _, file := range files {
		for from := int64(0); from < file.Span; from += pieceRows {
			pieces = append(pieces, &piece{file: file, from: from, to: from + pieceRows})
		}
	}
	return pieces
}

// groupsOf returns a piece's row groups, except those that the filter rules out, whose rows it counts.
func (s *Scanner) groupsOf(source pqread.Source, part *piece) (groups []pqfile.RowGroup, rowsRuledOut int64) {
	for _, group := range source.RowGroups() {
		if group.First < part.from || group.First >= part.to {
			continue
		}
		ruledOut := func(test columns.Condition) bool {
			return !test.MayAdmit(pqstats.GroupBounds(source, group, test.Column.Path))
		}
		if slices.ContainsFunc(s.Rule.Conditions, ruledOut) {
			rowsRuledOut += group.Rows
		} else {
			groups = append(groups, group)
		}
	}
	return groups, rowsRuledOut
}

// read gives a piece's batches to the feeder.
func (s *Scanner) read(ctx context.Context, part *piece, wanted []columns.Column, progress *lake.ProgressMeter, f *keyEncoder) error {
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
	progress.Add(rowsRuledOut)
	for i, group := range groups {
		for _, soon := range groups[i:min(i+2, len(groups))] {
			source.Expect(soon, wanted)
		}
		err := source.Each(ctx, group, wanted, func(batch columns.Batch) error {
			defer progress.Add(int64(batch.Rows))
			return f.feed(batch, skipped)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Feed gives the ranker every row of the files that is not skipped or filtered out, and tallies them.
func (s *Scanner) Feed(ctx context.Context, ranker *rank.Ranker, files []*FileScan, skip skipFunc, progress *lake.ProgressMeter) error {
	pieces := cutUp(files)
	for i, part := range pieces {
		if part.from > 0 {
			part.skipped = pieces[i-1].skipped
			continue
		}
		part.file.Tally = Tally{}
		part.skipped = sync.OnceValues(func() (*roaring.Bitmap, error) { return skip(ctx, part.file.file) })
	}
	wanted := s.Rule.columns()
	// The readers' share is set aside first, since the ranker takes all that is left before it spills.
	perCore := int64(len(wanted)) * pagesPerColumn
	if s.Rule.Layout.WideKey || s.Rule.Layout.WideOrder {
		perCore = max(perCore, pagesOfLargeValues)
	}
	// The collector lets garbage grow as large as the pages that are in use.
	share := min(2*pqfile.ReaderMemory(s.Resources.Memory), int64(runtime.GOMAXPROCS(0))*perCore)
	if s.Resources.Memory.TryAcquire(share) {
		defer s.Resources.Memory.Release(share)
	}
	start := func() func(context.Context, *piece) error {
		f := &keyEncoder{rule: &s.Rule, writer: ranker.NewWriter()}
		return func(ctx context.Context, part *piece) error { return s.read(ctx, part, wanted, progress, f) }
	}
	return s.openingAhead(ctx, pieces, wanted, func(ctx context.Context) error { return parallel.WithState(ctx, runtime.GOMAXPROCS(0), pieces, start) })
}
