package keyscan

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	maxPrefetchedSplits = 64
	// Prefetching gets an eighth of the memory limit, and at most this many bytes for each core.
	prefetchBytesPerCore = 64 << 20
)

// withPrefetch runs consume while it opens the next splits in the background. consume must take the splits in
// order. On an object store the cores would otherwise be idle during two requests for each file.
func (s *Scanner) withPrefetch(ctx context.Context, splits []*fileSplit, wanted []columns.Column, consume func(context.Context) error) error {
	if storage.IsLocal(s.Info.Location) || len(splits) == 0 {
		return consume(ctx)
	}
	// Reserve the prefetch memory first, because the ranker takes all the remaining memory before it spills.
	reserved := min(s.Resources.Memory.Limit()/8, int64(runtime.GOMAXPROCS(0))*prefetchBytesPerCore)
	if !s.Resources.Memory.TryAcquire(reserved) {
		reserved = 0
	}
	defer s.Resources.Memory.Release(reserved)
	group, ctx := errgroup.WithContext(storage.WithReadAheadBudget(ctx, budget.NewMemory(reserved)))

	var fetched int64
	for _, split := range splits {
		split.opened = make(chan pqread.Source)
		fetched += min(split.file.file.Size, int64(len(wanted))*storage.InitialPrefetchBytes)
	}
	// Half of the reserved memory is for the splits that are waiting, and half for those that are being read.
	depth := int(min(max(reserved/2/(fetched/int64(len(splits))+1), 1), maxPrefetchedSplits))

	// The file is opened in the outer context, which lasts until it has been read.
	openAndSend := func(opening context.Context, split *fileSplit) error {
		source, err := s.openSplit(ctx, split, wanted)
		if err != nil {
			return err
		}
		select {
		case split.opened <- source:
			return nil
		case <-opening.Done():
			return source.Close()
		}
	}
	group.Go(func() error {
		return parallel.Each(ctx, depth, splits, openAndSend)
	})
	group.Go(func() error { return consume(ctx) })
	return group.Wait()
}

// openSplit opens a split's file, loads the positions to skip, and starts to fetch the first row group.
func (s *Scanner) openSplit(ctx context.Context, split *fileSplit, wanted []columns.Column) (pqread.Source, error) {
	skipped, err := split.skipped()
	if err != nil {
		return pqread.Source{}, err
	}
	source, err := lake.OpenFile(ctx, s.Info, split.file.file)
	if err == nil {
		if groups, _ := s.groupsOf(source, split, skipped); len(groups) > 0 {
			source.Prefetch(groups[0], wanted)
		}
	}
	return source, err
}

// takeSource returns a split's open file, which the caller must close.
func (s *Scanner) takeSource(ctx context.Context, split *fileSplit) (pqread.Source, error) {
	if split.opened == nil {
		return lake.OpenFile(ctx, s.Info, split.file.file)
	}
	select {
	case source := <-split.opened:
		return source, nil
	case <-ctx.Done():
		return pqread.Source{}, ctx.Err()
	}
}
