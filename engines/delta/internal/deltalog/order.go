package deltalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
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
	places  map[string]Place
	// first and last are the least and greatest place given.
	first, last int64
}

// Place says when a file's rows were committed.
type Place struct {
	// Written is greater for rows that were committed later.
	Written int64
	// Unordered means that the log says only that they were committed from Earliest to Written.
	Unordered bool
	Earliest  int64
}

// Placed is a file and its place.
type Placed struct {
	*File
	Place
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
			// Nothing says any more whether the file was appended or is a compaction's.
			place = Place{Written: min(file.writtenAt(), known.first-1), Unordered: true, Earliest: math.MinInt64}
		}
		files = append(files, Placed{file, place})
	}
	slices.SortFunc(files, func(a, b Placed) int {
		return cmp.Or(cmp.Compare(a.Written, b.Written), cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
	})
	return files, nil
}

func (s *State) readOrder(ctx context.Context) (*order, error) {
	known := s.order.Load()
	if known != nil && known.version == s.Version {
		return known, nil
	} else if known == nil {
		known = &order{version: s.orderStart() - 1, places: map[string]Place{}, first: math.MaxInt64}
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
			newestIn[partition] = max(newestIn[partition], place.Written)
		}
	}
	copied := o.copiedRows(log, commit)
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
			o.first, copied.Written = min(o.first, o.last), o.last
			o.places[path] = copied
		} else if copied.Written = cmp.Or(newestIn[action.Add.PartitionValues.Key()], newestIn[""]); copied.Written > 0 {
			o.places[path] = copied
		}
	}
}

// copiedRows says whether the files that a commit adds may hold the rows of files that it drops, and how old those can be.
func (o *order) copiedRows(log Log, commit Commit) Place {
	stays := map[string]bool{}
	for _, action := range commit.Actions {
		if action.Add != nil {
			stays[log.Resolve(action.Add.Path)] = true
		}
	}
	copied := Place{Earliest: math.MaxInt64}
	for _, action := range commit.Actions {
		if action.Remove == nil || stays[log.Resolve(action.Remove.Path)] {
			continue
		}
		dropped, seen := o.places[log.Resolve(action.Remove.Path)]
		// The rows of our own files can be of any age, which only the files themselves say.
		if !seen || strings.HasPrefix(action.Remove.Path, keyPrefix) {
			dropped.Earliest = math.MinInt64
		} else if !dropped.Unordered {
			dropped.Earliest = dropped.Written
		}
		copied = Place{Unordered: true, Earliest: min(copied.Earliest, dropped.Earliest)}
	}
	return copied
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
