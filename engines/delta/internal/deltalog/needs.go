package deltalog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// Need is why a file must stay. Of several reasons, the greatest counts.
type Need int

const (
	// Unneeded files are in no version that is kept.
	Unneeded Need = iota
	// Promised files are in a version that a Transaction asked to keep.
	Promised
	// Retained files are in a version that ended after the cutoff.
	Retained
	// Live files are in the newest version.
	Live
)

// Needs sorts the files that the log names by whether a version since some time reads them.
type Needs struct {
	// Files holds each location, and why it is needed.
	Files map[string]Need
	// PromisedUntil is when the last promise ends.
	PromisedUntil time.Time

	log     Log
	cutoff  int64
	honours func(until time.Time) bool
	// promising is set from the first commit on that still promises to keep itself and its parent.
	// newer holds the files that came after the last such commit, and so are in no promised version.
	promising bool
	newer     map[fileKey]bool
	err       error
}

// Needs reads every commit that is left. A checkpoint has no change data, and its tombstones
// go back only as far as the table's own retention, which the cutoff may exceed. honours says whether
// a promise to keep a version until some time still counts.
func (s *State) Needs(ctx context.Context, cutoff time.Time, honours func(until time.Time) bool) (*Needs, error) {
	needs := &Needs{Files: map[string]Need{}, log: s.Log, honours: honours, cutoff: cutoff.UnixMilli(), newer: map[fileKey]bool{}}
	for _, file := range s.files {
		needs.mark(file.Path, file.Vector, Live)
	}
	for _, tombstone := range s.tombstones {
		needs.mark(tombstone.Path, tombstone.Vector, needs.ifEndedAt(tombstone.DeletionTimestamp))
	}
	listed, err := s.Log.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Log.checkNoGap(listed); err != nil {
		return nil, err
	}
	added := addedFiles{}
	err = s.Log.Each(ctx, listed.unbrokenFrom(s.Version), s.Version, func(commit Commit) {
		needs.note(commit)
		added.note(s.Log, commit)
	})
	if err != nil {
		return nil, err
	}
	return needs, cmp.Or(needs.err, added.checkKept(s))
}

func (n *Needs) note(commit Commit) {
	info := commit.info()
	keptUntil := info.Get("onerowKeptUntil")
	until := time.UnixMilli(keptUntil.Int())
	promises := keptUntil.Exists() && n.honours(until)
	if promises {
		if until.After(n.PromisedUntil) {
			n.PromisedUntil = until
		}
		n.promising = true
		clear(n.newer)
	}
	committed := cmp.Or(info.Get("inCommitTimestamp").Int(), info.Get("timestamp").Int())
	// Without a removal, a file that changes no data is one that is there already, with new statistics.
	compacts := slices.ContainsFunc(commit.Actions, func(action Action) bool { return action.Remove != nil })
	for _, action := range commit.Actions {
		switch {
		case action.Change != nil:
			n.mark(action.Change.Path, nil, n.ifEndedAt(cmp.Or(committed, math.MaxInt64)))
		case action.Remove != nil:
			need := n.ifEndedAt(cmp.Or(max(committed, action.Remove.DeletionTimestamp), math.MaxInt64))
			if n.promising && !n.newer[fileKey{n.log.Resolve(action.Remove.Path), action.Remove.Vector.ID()}] {
				need = max(need, Promised)
			}
			n.mark(action.Remove.Path, action.Remove.Vector, need)
		case action.Add != nil && n.promising && !promises && (action.Add.DataChange || compacts):
			n.newer[fileKey{n.log.Resolve(action.Add.Path), action.Add.Vector.ID()}] = true
		}
	}
}

// ifEndedAt is the need for a file that left the table at this time.
func (n *Needs) ifEndedAt(millis int64) Need {
	if millis > n.cutoff {
		return Retained
	}
	return Unneeded
}

func (n *Needs) mark(path string, vector *Vector, need Need) {
	vectors, err := n.log.VectorFile(vector)
	n.err = cmp.Or(n.err, err)
	for _, location := range []string{n.log.Resolve(path), vectors} {
		if location != "" {
			n.Files[location] = max(n.Files[location], need)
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
