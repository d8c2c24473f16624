package deltalog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// Need is the reason why vacuum must keep a file. If several apply, the greatest wins.
type Need int

const (
	// Unneeded files are in no version that is kept.
	Unneeded Need = iota
	// NeededForUndo files are in a version that Transaction.Keep still protects.
	NeededForUndo
	// Retained files are in a version that was superseded after the cutoff.
	Retained
	// Live files are in the newest version.
	Live
)

// Needs classifies every file that the log references by why it must be kept.
type Needs struct {
	// Files holds each location, and why it is needed.
	Files map[string]Need
	// UndoUntil is when the last undo window ends.
	UndoUntil time.Time

	log          Log
	cutoff       int64
	isWindowOpen func(until time.Time) bool
	// inUndoWindow is set from the first commit whose undo window is still open. Such a commit protects itself and
	// its parent. newer holds the files added after the last such commit, which are in no protected version.
	inUndoWindow bool
	newer        map[fileKey]bool
	err          error
}

// Needs classifies the table's files for vacuum. It reads every remaining commit, because a checkpoint has no cdc
// actions, and its tombstones go back only as far as the table's own retention, which the cutoff may exceed.
// isWindowOpen reports whether an undo window that ends at the given time still applies.
func (s *State) Needs(ctx context.Context, cutoff time.Time, isWindowOpen func(until time.Time) bool) (*Needs, error) {
	needs := &Needs{Files: map[string]Need{}, log: s.Log, isWindowOpen: isWindowOpen, cutoff: cutoff.UnixMilli(), newer: map[fileKey]bool{}}
	for _, file := range s.files {
		needs.mark(file.Path, file.DeletionVector, Live)
	}
	for _, tombstone := range s.tombstones {
		needs.mark(tombstone.Path, tombstone.DeletionVector, needs.ifRemovedAt(tombstone.DeletionTimestamp))
	}
	listed, err := s.Log.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Log.checkNoGap(listed); err != nil {
		return nil, err
	}
	added := addedFiles{}
	err = s.Log.Each(ctx, listed.contiguousFrom(s.Version), s.Version, func(commit Commit) {
		needs.apply(commit)
		added.apply(s.Log, commit)
	})
	if err != nil {
		return nil, err
	}
	return needs, cmp.Or(needs.err, added.checkPresentIn(s))
}

func (n *Needs) apply(commit Commit) {
	info := commit.info()
	until, hasWindow := commit.undoWindow()
	hasOpenWindow := hasWindow && n.isWindowOpen(until)
	if hasOpenWindow {
		if until.After(n.UndoUntil) {
			n.UndoUntil = until
		}
		n.inUndoWindow = true
		clear(n.newer)
	}
	committed := cmp.Or(info.Get("inCommitTimestamp").Int(), info.Get("timestamp").Int())
	// In a commit with no remove, an add with dataChange false only updates the statistics of an existing file.
	compacts := slices.ContainsFunc(commit.Actions, func(action Action) bool { return action.Remove != nil })
	for _, action := range commit.Actions {
		switch {
		case action.CDC != nil:
			n.mark(action.CDC.Path, nil, n.ifRemovedAt(cmp.Or(committed, math.MaxInt64)))
		case action.Remove != nil:
			need := n.ifRemovedAt(cmp.Or(max(committed, action.Remove.DeletionTimestamp), math.MaxInt64))
			if n.inUndoWindow && !n.newer[fileKey{n.log.Resolve(action.Remove.Path), action.Remove.DeletionVector.UniqueID()}] {
				need = max(need, NeededForUndo)
			}
			n.mark(action.Remove.Path, action.Remove.DeletionVector, need)
		case action.Add != nil && n.inUndoWindow && !hasOpenWindow && (action.Add.DataChange || compacts):
			n.newer[fileKey{n.log.Resolve(action.Add.Path), action.Add.DeletionVector.UniqueID()}] = true
		}
	}
}

// ifRemovedAt returns the need for a file that was removed from the table at this time.
func (n *Needs) ifRemovedAt(millis int64) Need {
	if millis > n.cutoff {
		return Retained
	}
	return Unneeded
}

func (n *Needs) mark(path string, vector *DeletionVector, need Need) {
	vectors, err := n.log.VectorFile(vector)
	n.err = cmp.Or(n.err, err)
	for _, location := range []string{n.log.Resolve(path), vectors} {
		if location != "" {
			n.Files[location] = max(n.Files[location], need)
		}
	}
}

// LastRemoved returns the last data file that was removed before the cutoff, or "".
func (s *State) LastRemoved(cutoff time.Time) (location string) {
	// A file whose deletion vector was replaced has a tombstone, but is still needed.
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
