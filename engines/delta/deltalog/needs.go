package deltalog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// Needs sorts the files that the log names by whether a version since some time reads them.
type Needs struct {
	// Files holds each location, and whether it is needed.
	Files map[string]bool

	log    Log
	cutoff int64
	// promising is set from the first commit on that still promises to keep itself and its parent.
	// newer holds the files that came after the last such commit, and so are in no promised version.
	promising bool
	newer     map[fileKey]bool
	err       error
}

// Needs reads every commit that is left. A checkpoint has no change data, and its tombstones
// go back only as far as the table's own retention, which the cutoff may exceed.
func (s *State) Needs(ctx context.Context, cutoff time.Time) (*Needs, error) {
	needs := &Needs{Files: map[string]bool{}, log: s.Log, cutoff: cutoff.UnixMilli(), newer: map[fileKey]bool{}}
	for _, file := range s.files {
		needs.mark(file.Path, file.Vector, true)
	}
	for _, tombstone := range s.tombstones {
		needs.mark(tombstone.Path, tombstone.Vector, tombstone.DeletionTimestamp > needs.cutoff)
	}
	listed, err := s.Log.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Log.Each(ctx, listed.unbrokenFrom(s.Version), s.Version, needs.note); err != nil {
		return nil, err
	}
	return needs, needs.err
}

func (n *Needs) note(commit Commit) {
	info := commit.info()
	promises := info.Get("onerowKeptUntil").Int() > time.Now().UnixMilli()
	if promises {
		n.promising = true
		clear(n.newer)
	}
	committed := cmp.Or(info.Get("inCommitTimestamp").Int(), info.Get("timestamp").Int())
	// Without a removal, a file that changes no data is one that is there already, with new statistics.
	compacts := slices.ContainsFunc(commit.Actions, func(action Action) bool { return action.Remove != nil })
	for _, action := range commit.Actions {
		switch {
		case action.Change != nil:
			n.mark(action.Change.Path, nil, cmp.Or(committed, math.MaxInt64) > n.cutoff)
		case action.Remove != nil:
			removed := cmp.Or(max(committed, action.Remove.DeletionTimestamp), math.MaxInt64)
			promised := n.promising && !n.newer[fileKey{n.log.Resolve(action.Remove.Path), action.Remove.Vector.ID()}]
			n.mark(action.Remove.Path, action.Remove.Vector, promised || removed > n.cutoff)
		case action.Add != nil && n.promising && !promises && (action.Add.DataChange || compacts):
			n.newer[fileKey{n.log.Resolve(action.Add.Path), action.Add.Vector.ID()}] = true
		}
	}
}

func (n *Needs) mark(path string, vector *Vector, needed bool) {
	vectors, err := n.log.VectorFile(vector)
	n.err = cmp.Or(n.err, err)
	for _, location := range []string{n.log.Resolve(path), vectors} {
		if location != "" {
			n.Files[location] = n.Files[location] || needed
		}
	}
}

// LastRemoved returns the data file that left the table last before the cutoff, or "".
func (s *State) LastRemoved(cutoff time.Time) (location string) {
	// A file that got another vector has a tombstone, and is still needed.
	needed := make(map[string]bool, len(s.files))
	for key := range s.files {
		needed[key.path] = true
	}
	for key, tombstone := range s.tombstones {
		needed[key.path] = needed[key.path] || tombstone.DeletionTimestamp > cutoff.UnixMilli()
	}
	latest := int64(-1)
	for key, tombstone := range s.tombstones {
		if !needed[key.path] && tombstone.DeletionTimestamp > latest && strings.HasPrefix(key.path, s.Log.Location+"/") {
			location, latest = key.path, tombstone.DeletionTimestamp
		}
	}
	return location
}
