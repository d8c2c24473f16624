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

// A checkpoint does not record which commit added a file, so earlier commits are read too, up to these limits.
const (
	maxCommitsForOrder = 1000
	maxBytesForOrder   = 32 << 20
)

// orderIndex records when each file was added to the table. It uses microseconds rather than versions, so that a
// file keeps roughly the same position after its commit is cleaned up and only its modification time is left.
type orderIndex struct {
	version int64
	byPath  map[string]WriteOrder
	// first and last are the smallest and largest Written values assigned so far.
	first, last int64
}

// WriteOrder says when a file's rows were committed.
type WriteOrder struct {
	// Written is greater for rows that were committed later.
	Written int64
	// Unordered means that the log says only that they were committed from Earliest to Written.
	Unordered bool
	Earliest  int64
}

// OrderedFile is a live file with its write order.
type OrderedFile struct {
	*File
	WriteOrder
}

// Files returns the live files, in the order in which their rows were committed.
func (s *State) Files(ctx context.Context) ([]OrderedFile, error) {
	known, err := s.readOrder(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]OrderedFile, 0, len(s.files))
	for _, file := range s.files {
		writeOrder, seen := known.byPath[file.Location]
		if !seen {
			// Its commit was not read, so the file may come from an append or from a compaction.
			writeOrder = WriteOrder{Written: min(file.writtenAt(), known.first-1), Unordered: true, Earliest: math.MinInt64}
		}
		files = append(files, OrderedFile{file, writeOrder})
	}
	slices.SortFunc(files, func(a, b OrderedFile) int {
		return cmp.Or(cmp.Compare(a.Written, b.Written), cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
	})
	return files, nil
}

func (s *State) readOrder(ctx context.Context) (*orderIndex, error) {
	known := s.order.Load()
	if known != nil && known.version == s.Version {
		return known, nil
	} else if known == nil {
		known = &orderIndex{version: s.orderStart() - 1, byPath: map[string]WriteOrder{}, first: math.MaxInt64}
	}
	next := &orderIndex{version: s.Version, byPath: maps.Clone(known.byPath), first: known.first, last: known.last}
	err := s.Log.Each(ctx, known.version+1, s.Version, func(commit Commit) { next.apply(s.Log, commit) })
	if errors.Is(err, ErrCleanedUp) {
		// The log was cleaned up after it was listed.
		if now, listErr := s.Log.list(ctx); listErr == nil && now.contiguousFrom(s.Version) > known.version+1 {
			s.order.Store(&orderIndex{version: now.contiguousFrom(s.Version) - 1, byPath: next.byPath, first: next.first, last: next.last})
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
	for ; s.Version-start < maxCommitsForOrder; start-- {
		size, listed := s.listed.commits[start]
		bytes += size
		if !listed || bytes > maxBytesForOrder {
			break
		}
	}
	return start + 1
}

func (o *orderIndex) apply(log Log, commit Commit) {
	// A compacted file is as new as the newest one that went into it.
	removed, newestIn := map[string]bool{}, map[string]int64{}
	for _, action := range commit.Actions {
		if action.Remove == nil {
			continue
		}
		path := log.Resolve(action.Remove.Path)
		removed[path] = true
		if writeOrder, seen := o.byPath[path]; seen && !action.Remove.DataChange {
			partition := action.Remove.PartitionValues.Key()
			newestIn[partition] = max(newestIn[partition], writeOrder.Written)
		}
	}
	copied := o.copiedRows(log, commit)
	for _, action := range commit.Actions {
		if action.Add == nil {
			continue
		}
		path := log.Resolve(action.Add.Path)
		if _, seen := o.byPath[path]; seen || removed[path] {
			continue // The same file, with another vector or other statistics.
		}
		if action.Add.DataChange {
			o.last = max(o.last+1, action.Add.writtenAt())
			o.first, copied.Written = min(o.first, o.last), o.last
			o.byPath[path] = copied
		} else if copied.Written = cmp.Or(newestIn[action.Add.PartitionValues.Key()], newestIn[""]); copied.Written > 0 {
			o.byPath[path] = copied
		}
	}
}

// copiedRows reports whether the files that a commit adds may hold rows copied from files that it removes, and how
// old those rows can be.
func (o *orderIndex) copiedRows(log Log, commit Commit) WriteOrder {
	stays := map[string]bool{}
	for _, action := range commit.Actions {
		if action.Add != nil {
			stays[log.Resolve(action.Add.Path)] = true
		}
	}
	copied := WriteOrder{Earliest: math.MaxInt64}
	for _, action := range commit.Actions {
		if action.Remove == nil || stays[log.Resolve(action.Remove.Path)] {
			continue
		}
		dropped, seen := o.byPath[log.Resolve(action.Remove.Path)]
		// Files that onerow wrote can hold rows of any age, and only the files themselves record it.
		if !seen || strings.HasPrefix(action.Remove.Path, keyPrefix) {
			dropped.Earliest = math.MinInt64
		} else if !dropped.Unordered {
			dropped.Earliest = dropped.Written
		}
		copied = WriteOrder{Unordered: true, Earliest: min(copied.Earliest, dropped.Earliest)}
	}
	return copied
}

// writtenAt prefers Databricks' INSERTION_TIME tag to the modification time, because the tag is preserved when
// rows are rewritten.
func (a Add) writtenAt() int64 {
	if tag := a.Tags["INSERTION_TIME"]; tag != nil {
		if micros, err := strconv.ParseInt(*tag, 10, 64); err == nil {
			return micros
		}
	}
	return a.ModificationTime * 1000
}
