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
	mostPiecesAhead = 64
	// Reading ahead gets an eighth of the memory, and no more than this for each core.
	aheadPerCore = 64 << 20
)

// openingAhead runs consume, which must take the pieces in order, while the next ones are opened.
// On an object store the cores would otherwise stand idle for two requests a file.
func (s *Scanner) openingAhead(ctx context.Context, pieces []*piece, wanted []columns.Column, consume func(context.Context) error) error {
	if storage.IsLocal(s.Info.Location) || len(pieces) == 0 {
		return consume(ctx)
	}
	// The share is set aside first, since the ranker takes all that is left before it spills.
	share := min(s.Resources.Memory.Limit()/8, int64(runtime.GOMAXPROCS(0))*aheadPerCore)
	if !s.Resources.Memory.TryAcquire(share) {
		share = 0
	}
	defer s.Resources.Memory.Release(share)
	group, ctx := errgroup.WithContext(storage.WithAllowance(ctx, budget.NewMemory(share)))

	var fetched int64
	for _, part := range pieces {
		part.opened = make(chan pqread.Source)
		fetched += min(part.file.file.Size, int64(len(wanted))*storage.FirstFetch)
	}
	// Half of the share is for the pieces that wait, and half for those that are being read.
	depth := int(min(max(share/2/(fetched/int64(len(pieces))+1), 1), mostPiecesAhead))

	// The file is opened in the outer context, which lasts until it has been read.
	handOver := func(opening context.Context, part *piece) error {
		source, err := s.openPiece(ctx, part, wanted)
		if err != nil {
			return err
		}
		select {
		case part.opened <- source:
			return nil
		case <-opening.Done():
			return source.Close()
		}
	}
	group.Go(func() error {
		return parallel.Each(ctx, depth, pieces, handOver)
	})
	group.Go(func() error { return consume(ctx) })
	return group.Wait()
}

// openPiece also starts on what reading the piece needs first.
func (s *Scanner) openPiece(ctx context.Context, part *piece, wanted []columns.Column) (pqread.Source, error) {
	if _, err := part.skipped(); err != nil {
		return pqread.Source{}, err
	}
	source, err := lake.OpenFile(ctx, s.Info, part.file.file)
	if err == nil {
		if groups, _ := s.groupsOf(source, part); len(groups) > 0 {
			source.Expect(groups[0], wanted)
		}
	}
	return source, err
}

// take returns a piece's file, which the caller closes.
func (s *Scanner) take(ctx context.Context, part *piece) (pqread.Source, error) {
	if part.opened == nil {
		return lake.OpenFile(ctx, s.Info, part.file.file)
	}
	select {
	case source := <-part.opened:
		return source, nil
	case <-ctx.Done():
		return pqread.Source{}, ctx.Err()
	}
}
