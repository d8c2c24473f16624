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

// minRowsPerSplit keeps small files in one split, because opening a file again would cost more than the
// parallelism gains.
const minRowsPerSplit = 256 << 10

// The bytes that one goroutine may need to decode a numeric column, and to decode values of any length.
const (
	pageBytesPerColumn      = 4 << 20
	pageBytesForLargeValues = 64 << 20
)

// skipFunc returns the positions in a file that are not to be ranked.
type skipFunc func(context.Context, *lake.File) (*roaring.Bitmap, error)

// fileSplit is the unit of parallel reading: the row groups of a file that start in a range of positions.
type fileSplit struct {
	file     *FileScan
	from, to int64
	skipped  func() (*roaring.Bitmap, error)
	// opened delivers the open file. It is nil unless files are prefetched.
	opened chan pqread.Source
}

// splitFiles divides the files into splits. If there are only a few large files, each gets several splits, so that
// no core is idle.
func splitFiles(files []*FileScan) []*fileSplit {
	splitRows := max(CountRows(files)/int64(4*runtime.GOMAXPROCS(0)), minRowsPerSplit)
	var splits []*fileSplit
	for _, file := range files {
		for from := int64(0); from < file.TotalRows; from += splitRows {
			splits = append(splits, &fileSplit{file: file, from: from, to: from + splitRows})
		}
	}
	return splits
}

// groupsOf returns a split's row groups, except those that are skipped whole, or whose statistics cannot match the
// filter. It also returns the number of rows in the pruned groups.
func (s *Scanner) groupsOf(source pqread.Source, split *fileSplit, skipped *roaring.Bitmap) (groups []pqfile.RowGroup, rowsPruned int64) {
	for _, group := range source.RowGroups() {
		if group.First < split.from || group.First >= split.to {
			continue
		}
		cannotMatch := func(test columns.Condition) bool {
			return !test.MayMatch(pqstats.RowGroupBounds(source, group, test.Column.Path))
		}
		if countIn(skipped, group) == group.Rows || slices.ContainsFunc(s.Rule.Conditions, cannotMatch) {
			rowsPruned += group.Rows
		} else {
			groups = append(groups, group)
		}
	}
	return groups, rowsPruned
}

func countIn(positions *roaring.Bitmap, group pqfile.RowGroup) int64 {
	return int64(positions.CardinalityInRange(uint64(group.First), uint64(group.First+group.Rows)))
}

// read passes a split's batches to the key encoder.
func (s *Scanner) read(ctx context.Context, split *fileSplit, wanted []columns.Column, progress *lake.ProgressMeter, encoder *keyEncoder) error {
	source, err := s.takeSource(ctx, split)
	if err != nil {
		return err
	}
	defer source.Close()
	skipped, err := split.skipped()
	split.skipped = nil // Drop the reference, so that the bitmap is freed after the file's last split.
	if err != nil {
		return err
	}
	if err := encoder.beginFile(ctx, split.file, source); err != nil {
		return err
	}
	groups, rowsPruned := s.groupsOf(source, split, skipped)
	progress.Add(rowsPruned)
	for i, group := range groups {
		for _, upcoming := range groups[i:min(i+2, len(groups))] {
			source.Prefetch(upcoming, wanted)
		}
		err := source.Each(ctx, group, wanted, func(batch columns.Batch) error {
			defer progress.Add(int64(batch.Rows))
			return encoder.addBatch(batch, skipped)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Feed adds every row of the files to the ranker, unless it is skipped or filtered out, and sets the files'
// RowCounts.
func (s *Scanner) Feed(ctx context.Context, ranker *rank.Ranker, files []*FileScan, skip skipFunc, progress *lake.ProgressMeter) error {
	splits := splitFiles(files)
	for i, split := range splits {
		if split.from > 0 {
			split.skipped = splits[i-1].skipped
			continue
		}
		split.file.RowCounts = RowCounts{}
		split.skipped = sync.OnceValues(func() (*roaring.Bitmap, error) { return skip(ctx, split.file.file) })
	}
	wanted := s.Rule.columns()
	// Reserve the readers' memory first, because the ranker takes all the remaining memory before it spills.
	perCore := int64(len(wanted)) * pageBytesPerColumn
	if s.Rule.Layout.WideKey || s.Rule.Layout.WideOrder {
		perCore = max(perCore, pageBytesForLargeValues)
	}
	// Double it, because the garbage collector lets garbage grow as large as the pages that are in use.
	reserved := min(2*pqfile.ReaderMemory(s.Resources.Memory), int64(runtime.GOMAXPROCS(0))*perCore)
	if s.Resources.Memory.TryAcquire(reserved) {
		defer s.Resources.Memory.Release(reserved)
	}
	start := func() func(context.Context, *fileSplit) error {
		encoder := &keyEncoder{rule: &s.Rule, writer: ranker.NewWriter()}
		return func(ctx context.Context, split *fileSplit) error {
			return s.read(ctx, split, wanted, progress, encoder)
		}
	}
	return s.withPrefetch(ctx, splits, wanted, func(ctx context.Context) error { return parallel.WithState(ctx, runtime.GOMAXPROCS(0), splits, start) })
}
