package tombstones

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// filesPerMerge files of about one size are merged, so a tombstone is rewritten only a few times in its life.
	filesPerMerge = 8
	// checkpointInterval limits how much of the table's history a run reads to look for a rollback.
	checkpointInterval = 10 * time.Minute
	// abandonedAfter is when a pending file that no commit names can no longer belong to a run in progress.
	abandonedAfter = 3 * engines.Day
)

// Publish ends a run whose commit has either landed or can no longer do so. It publishes the run's pending file if
// the commit names it, and removes any others.
func Publish(ctx context.Context, step *lake.Step) error {
	isOwn := func(object storage.Object) bool {
		return strings.HasPrefix(storage.Base(object.Path), step.Run.ID()+"-")
	}
	return eachSet(ctx, step, isOwn, func(set *Set) error {
		for _, pending := range set.files {
			if err := set.merge(ctx, []file{pending}, time.Time{}); err != nil {
				return err
			}
		}
		return set.removeAbandoned(ctx, func(storage.Object) bool { return true })
	})
}

// MaintainAll calls Maintain for each rule that has tombstones in the table.
func MaintainAll(ctx context.Context, step *lake.Step, now time.Time) error {
	return eachSet(ctx, step, func(storage.Object) bool { return true }, func(set *Set) error { return set.Maintain(ctx, now) })
}

func eachSet(ctx context.Context, step *lake.Step, wanted func(storage.Object) bool, visit func(*Set) error) error {
	listed, err := lake.ListIfAllowed(ctx, step.Info.Store, rootOf(step.Info)+"/")
	if err != nil {
		return err
	}
	byFolder := map[string][]storage.Object{}
	for _, object := range listed {
		if folder := strings.TrimSuffix(object.Path, "/"+storage.Base(object.Path)); wanted(object) {
			byFolder[folder] = append(byFolder[folder], object)
		}
	}
	for folder, objects := range byFolder {
		set, err := open(ctx, step, folder, objects)
		if err == nil {
			err = visit(set)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Maintain publishes what an interrupted run left pending, drops the tombstones that have expired or were undone or
// rolled back, and merges small files. The set must be opened again before it is read.
func (s *Set) Maintain(ctx context.Context, now time.Time) error {
	for _, together := range s.planMerges(now) {
		if err := s.merge(ctx, together, now); err != nil {
			return err
		}
	}
	if err := s.removeAbandoned(ctx, func(object storage.Object) bool { return now.Sub(object.Modified) > abandonedAfter }); err != nil {
		return err
	}
	return s.checkpoint(ctx, now)
}

func (s *Set) planMerges(now time.Time) (merges [][]file) {
	// A file is not rewritten for each segment that expires, but once the oldest is well past its end.
	mustGo := func(of segment) bool { return s.void[of.RunID] || now.After(of.Until.Add(of.Until.Sub(of.Created)/8)) }
	isLive := func(of segment) bool { return of.Until.After(now) }
	tiers := map[string][]file{}
	for _, each := range s.files {
		if each.isPending() || slices.ContainsFunc(each.Segments, mustGo) || !slices.ContainsFunc(each.Segments, isLive) {
			merges = append(merges, []file{each})
			continue
		}
		tier := fmt.Sprint(bits.Len64(uint64(each.Size>>12))/3, each.Types)
		tiers[tier] = append(tiers[tier], each)
	}
	for _, similar := range tiers {
		if len(similar) >= filesPerMerge {
			merges = append(merges, similar)
		}
	}
	return merges
}

// merge replaces files of the same types with one published file. It writes before it removes, so a crash can only
// leave a segment in two files, and the next merge of those drops one.
func (s *Set) merge(ctx context.Context, files []file, now time.Time) error {
	head, seen := header{Types: files[0].Types}, map[string]bool{}
	newIndex := make([]map[int]int, len(files))
	for i, each := range files {
		newIndex[i] = map[int]int{}
		for at, kept := range each.Segments {
			if !seen[kept.RunID] && !s.void[kept.RunID] && kept.Until.After(now) {
				seen[kept.RunID], newIndex[i][at], head.Segments = true, len(head.Segments), append(head.Segments, kept)
			}
		}
	}
	err := s.writePublished(ctx, head, func(add func(block) error) (err error) {
		for i := 0; i < len(files) && err == nil; i++ {
			_, err = readFile(ctx, s.Info.Store, files[i].Path, func(next block) error {
				if at, kept := newIndex[i][next.Segment]; kept {
					next.Segment = at
					return add(next)
				}
				return nil
			})
		}
		return err
	})
	if err != nil {
		return err
	}
	return parallel.ForIO(ctx, files, func(ctx context.Context, old file) error { return s.Info.Store.Remove(ctx, old.Path) })
}

func (s *Set) writePublished(ctx context.Context, head header, fill func(add func(block) error) error) error {
	if len(head.Segments) == 0 {
		return nil
	}
	return writeFile(ctx, s.Info.Store, storage.Join(s.folder, lake.NewToken()+publishedSuffix), head, fill)
}

func (s *Set) removeAbandoned(ctx context.Context, isCertain func(storage.Object) bool) error {
	return parallel.ForIO(ctx, s.abandoned, func(ctx context.Context, object storage.Object) error {
		if !isCertain(object) {
			return nil
		}
		return s.Info.Store.Remove(ctx, object.Path)
	})
}

func (s *Set) checkpoint(ctx context.Context, now time.Time) error {
	segments := s.newestFirst()
	at := slices.IndexFunc(segments, func(each segment) bool { return !each.Checkpoint && !s.void[each.RunID] && each.Until.After(now) })
	if at < 0 || segments[0].Snapshot == s.Info.Current || time.Since(segments[0].Created) < checkpointInterval {
		return nil
	}
	mark := segment{RunID: lake.NewToken(), Snapshot: s.Info.Current, Created: time.Now(), Until: segments[at].Until, Checkpoint: true}
	return s.writePublished(ctx, header{Types: s.files[0].Types, Segments: []segment{mark}}, func(func(block) error) error { return nil })
}
