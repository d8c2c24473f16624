package deltalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
)

// A checkpoint forgets which commit added a file, so the commits before it are read too, up to these limits.
const (
	mostCommitsForOrder = 1000
	mostBytesForOrder   = 32 << 20
)

// order says when files came into the table. Its unit is the microsecond, and not the version, so
// that a file has about the same place once its commit is gone and only its own time is left.
type order struct {
	version int64
	places  map[string]int64
	// first and last are the least and greatest place given.
	first, last int64
}

// Placed is a file and its place, which is greater for rows that were committed later.
type Placed struct {
	*File
	Place int64
}

// Files returns the live files, in the order in which their rows were committed.
func (s *State) Files(ctx context.Context) ([]Placed, error) {
	known, err := s.readOrder(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]Placed, 0, len(s.files))
	for _, file := range s.files {
		place, seen := known.places[file.Location]
		if !seen {
			place = min(file.writtenAt(), known.first-1)
		}
		files = append(files, Placed{file, place})
	}
	slices.SortFunc(files, func(a, b Placed) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
	})
	return files, nil
}

func (s *State) readOrder(ctx context.Context) (*order, error) {
	known := s.order.Load()
	if known != nil && known.version == s.Version {
		return known, nil
	} else if known == nil {
		known = &order{version: s.orderStart() - 1, places: map[string]int64{}, first: math.MaxInt64}
	}
	next := &order{version: s.Version, places: maps.Clone(known.places), first: known.first, last: known.last}
	err := s.Log.Each(ctx, known.version+1, s.Version, func(commit Commit) { next.note(s.Log, commit) })
	if errors.Is(err, ErrGone) {
		// The log was cleaned up after it was listed.
		if now, listErr := s.Log.list(ctx); listErr == nil && now.unbrokenFrom(s.Version) > known.version+1 {
			s.order.Store(&order{version: now.unbrokenFrom(s.Version) - 1, places: next.places, first: next.first, last: next.last})
			return s.readOrder(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	s.order.Store(next)
	return next, nil
}

func (s *State) orderStart() int64 {
	start, bytes := min(s.Version, s.listed.latest), int64(0)
	for ; s.Version-start < mostCommitsForOrder; start-- {
		size, listed := s.listed.commits[start]
		if bytes += size; !listed || bytes > mostBytesForOrder {
			break
		}
	}
	return start + 1
}

func (o *order) note(log Log, commit Commit) {
	// A compacted file is as new as the newest one that went into it.
	removed, newestIn := map[string]bool{}, map[string]int64{}
	for _, action := range commit.Actions {
		if action.Remove == nil {
			continue
		}
		path := log.Resolve(action.Remove.Path)
		removed[path] = true
		if place, seen := o.places[path]; seen && !action.Remove.DataChange {
			partition := action.Remove.PartitionValues.Key()
			newestIn[partition] = max(newestIn[partition], place)
		}
	}
	for _, action := range commit.Actions {
		if action.Add == nil {
			continue
		}
		path := log.Resolve(action.Add.Path)
		if _, seen := o.places[path]; seen || removed[path] {
			continue // The same file, with another vector or other statistics.
		}
		if action.Add.DataChange {
			o.last = max(o.last+1, action.Add.writtenAt())
			o.places[path], o.first = o.last, min(o.first, o.last)
		} else if place := cmp.Or(newestIn[action.Add.PartitionValues.Key()], newestIn[""]); place > 0 {
			o.places[path] = place
		}
	}
}

// writtenAt prefers the time that Databricks notes, which it keeps when it moves the rows.
func (a Add) writtenAt() int64 {
	if tag := a.Tags["INSERTION_TIME"]; tag != nil {
		if micros, err := strconv.ParseInt(*tag, 10, 64); err == nil {
			return micros
		}
	}
	return a.ModificationTime * 1000
}
