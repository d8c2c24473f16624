package dedup

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/tombstones"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/parallel"
)

// openTombstones returns nil if the run remembers no deletes.
func (s *step) openTombstones(ctx context.Context) (*tombstones.Set, error) {
	if s.job.Action.TombstoneWindow() == 0 {
		return nil, nil
	}
	return tombstones.Open(ctx, s.Step, s.Rule.TombstoneID())
}

func (s *step) maintainTombstones(ctx context.Context) error {
	if s.job.Preview || len(s.Info.Guards) > 0 {
		return nil
	}
	set, err := s.openTombstones(ctx)
	if set == nil || err != nil {
		return err
	}
	return set.Maintain(ctx, s.job.Now)
}

// feedTombstones adds the deletes of earlier runs to a ranking.
func (s *step) feedTombstones(ctx context.Context, ranker *rank.Ranker) error {
	set, err := s.openTombstones(ctx)
	if set == nil || err != nil {
		return err
	}
	return set.Each(ctx, s.Rule.RankedColumns(), s.job.Now, s.job.Action.TombstoneWindow(), s.TombstoneFeeder(ranker))
}

// updateTombstones writes a tombstone for each marker that deletes its key, unless it has done so for the same markers.
func (p *pendingRemoval) updateTombstones(ctx context.Context) error {
	window := p.job.Action.TombstoneWindow()
	if window == 0 {
		return nil
	}
	markers := rowsByFile{}
	isMarker := func(next member) bool { return next.role() == rank.WinningMarker }
	if err := p.members.each(ctx, isMarker, func(next member) { markers.add(p.locate(next)) }); err != nil {
		return err
	}
	files := slices.DeleteFunc(slices.Clone(p.files), func(file *rankedFile) bool { return markers[file] == nil })
	digest := ""
	for _, file := range files {
		digest = lake.Digest(digest, file.ID, lake.Deletion{AlreadyDeleted: roaring.New(), Losers: markers[file]}.Digest())
	}
	if digest == p.markersDigest {
		return nil
	}
	p.tombstones, p.markersDigest = "", digest
	if len(files) == 0 {
		return nil
	}
	progress := lake.NewProgressMeter(p.Attempt, "remembering deleted keys", int64(len(files)), "files")
	var err error
	p.tombstones, err = tombstones.WritePending(ctx, p.Step, p.Rule.TombstoneID(), p.Rule.RankedColumns(), window, func(add func(columns.Batch) error) error {
		var mutex sync.Mutex
		return parallel.OnCores(ctx, files, func(ctx context.Context, file *rankedFile) error {
			defer progress.Add(1)
			return p.ReadRanked(ctx, file.File(), markers[file], func(batch columns.Batch) error {
				mutex.Lock()
				defer mutex.Unlock()
				return add(batch)
			})
		})
	})
	return err
}
