package lake

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Undo implements engines.Engine. It writes the removed rows as new files. Putting the old files
// back would be quicker, but expiring the run's snapshot can then delete them from under the table.
func (e *Engine) Undo(ctx context.Context, job engines.UndoJob, attempt engines.Attempt) (engines.Restoration, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return engines.Restoration{}, err
	}
	u := &undo{resources: e.resources, job: job, attempt: attempt}
	if u.runID, err = wholeRunID(table, job); err != nil {
		return engines.Restoration{}, err
	}
	commit, err := u.findStanding(ctx, table, UndoKey(u.runID))
	if err == nil && commit == nil {
		commit, table, err = u.run(ctx, table)
	}
	if errors.Is(err, errStateGone) {
		cause := "it has expired or been vacuumed, or the run did not change this table"
		if path := storage.MissingPath(err); path != "" {
			cause = path + " has been vacuumed, or is otherwise gone"
		}
		err = engines.Refused.Errorf("%s keeps no state from before run %s: %s. If the run made a backup, the rows are in that.",
			job.Table, job.Undoes, cause)
	}
	if err != nil {
		return engines.Restoration{}, err
	}
	if commit.RunID != job.ID() {
		return engines.Restoration{AlreadyUndone: true, Snapshot: commit.Snapshot}, nil
	}
	_ = removeLeftovers(ctx, table, job.ID(), commit) // Leftovers must not hide that the rows are back.
	return engines.Restoration{RowsRestored: commit.Rows, Snapshot: commit.Snapshot}, nil
}

// wholeRunID returns the id under which the table knows the run that the user named by its start.
func wholeRunID(table Table, job engines.UndoJob) (string, error) {
	// Runs of the first release have only 8 digits. Zeros let the user tell one from a later run.
	const wholeLength, shownLength = 32, 8
	padded := func(id string) string { return id + strings.Repeat("0", max(wholeLength-len(id), 0)) }
	shown := job.Undoes[:min(shownLength, len(job.Undoes))]
	matching := map[string]string{}
	for _, key := range slices.Concat(table.Keys(shown), table.Keys(UndoKey(shown))) {
		if id := strings.TrimPrefix(key, UndoKey("")); strings.HasPrefix(padded(id), job.Undoes) {
			matching[padded(id)] = id
		}
	}
	ids := slices.Sorted(maps.Keys(matching))
	switch len(ids) {
	case 0:
		return job.Undoes, nil
	case 1:
		return matching[ids[0]], nil
	}
	return "", engines.Invalid.Errorf("%s has several runs whose id starts with %s: %s. The table's history shows which is which. "+
		"Name one in full, with --table.", job.Table, job.Undoes, strings.Join(ids, ", "))
}

// findStanding passes over an earlier undo that a rollback or a RESTORE has itself taken back.
func (u *undo) findStanding(ctx context.Context, table Table, key string) (*ownCommit, error) {
	commit, err := find(ctx, table, key)
	if err != nil || commit == nil || commit.RunID == u.job.ID() {
		return commit, err
	}
	if history, err := table.Since(ctx, commit.Snapshot); err != nil || history == Abandoned {
		return nil, err
	}
	return commit, nil
}

var errStateGone = errors.New("the state before the run is gone")

// whileKept reads a failure to find an old state or file as its having expired. Not every
// format's metadata knows what a vacuum has deleted.
func whileKept(err error) error {
	if engines.CodeOf(err) == "" && (errors.Is(err, fs.ErrNotExist) || engines.KindOf(err) == engines.Outdated) {
		return errors.Join(errStateGone, err)
	}
	return err
}

// undo is one attempt to take a run back.
type undo struct {
	resources engines.Resources
	job       engines.UndoJob
	attempt   engines.Attempt

	// runID is the whole id of the run to take back.
	runID         string
	undone        *ownCommit
	before, after Snapshot
	// removed holds the files of before that lost rows, with those rows as their losers.
	removed []*surveyed
	// checked is the last state in which no erased key was found.
	checked string
}

func (u *undo) run(ctx context.Context, table Table) (*ownCommit, Table, error) {
	info := withResources(table.Info(), u.resources)
	if err := u.findRemoved(ctx, table); err != nil {
		return nil, nil, whileKept(err)
	}
	prefix := attemptPrefix(u.job.ID())
	c := &committer{name: u.job.Table, attempt: u.attempt, check: u.check, find: u.findStanding, change: Change{
		Key: UndoKey(u.runID), Undoes: u.runID, NamePrefix: prefix, From: u.before, Edits: make([]Edit, len(u.removed)),
		Record: asJSON(record{Format: recordFormat, RunID: u.job.ID(), Attempt: prefix, Rows: u.undone.Stats.RowsToRemove}),
	}}
	if err := u.check(ctx, table); err != nil {
		return nil, nil, err
	}
	defer c.abandon(ctx, info)
	progress := newMeter(u.attempt, "writing the removed rows", int64(len(u.removed)), "files")
	restore := func(ctx context.Context, i int) error {
		defer progress.add(1)
		file := u.removed[i].file
		added, err := copyRows(ctx, info, file, info, rewriteName(prefix, i, file),
			columns.Copy{Rows: u.removed[i].Losers.Positions, Without: file.Lineage})
		c.change.Edits[i] = Edit{Source: file.ID(), Added: added}
		return err
	}
	if err := inParallel(ctx, indexes(len(u.removed)), func() func(context.Context, int) error { return restore }); err != nil {
		return nil, nil, whileKept(err)
	}
	return c.commit(ctx, table)
}

// findRemoved sets the run's commit against its parent.
func (u *undo) findRemoved(ctx context.Context, table Table) (err error) {
	if u.undone, err = find(ctx, table, u.runID); err != nil {
		return err
	}
	if u.undone == nil || !u.undone.Kept {
		return errStateGone
	}
	if u.before, err = table.Snapshot(ctx, u.undone.Parent); err != nil {
		return err
	}
	if u.after, err = table.Snapshot(ctx, u.undone.Snapshot); err != nil {
		return err
	}
	rewritten, err := u.readNotes(ctx, table.Info())
	if err != nil {
		return err
	}
	var rows int64
	live := byID(u.after.Files())
	for _, file := range inWriteOrder(u.before.Files()) {
		removed := rewritten[file.ID()]
		if now := live[file.ID()]; removed == nil && (now == nil || now.Deletes != file.Deletes) {
			if removed, err = u.removedFrom(ctx, file, now); err != nil {
				return err
			}
		}
		if removed != nil && !removed.IsEmpty() {
			rows += int64(removed.GetCardinality())
			u.removed = append(u.removed, &surveyed{ID: file.ID(), Span: file.Rows, Losers: Losers{Positions: removed}, file: file})
		}
	}
	if rows != u.undone.Stats.RowsToRemove {
		return engines.Refused.Errorf("%s: run %s removed %d rows, and its snapshots differ by %d. Read the rows from snapshot %s instead.",
			u.job.Table, u.job.Undoes, u.undone.Stats.RowsToRemove, rows, u.undone.Parent)
	}
	u.checked = u.undone.Snapshot
	return nil
}

// removedFrom returns the rows that were alive in a file and are not now. A dropped file is nil.
func (u *undo) removedFrom(ctx context.Context, file, now *File) (*roaring.Bitmap, error) {
	dead, err := u.before.Deleted(ctx, file)
	if err != nil {
		return nil, err
	}
	removed := liveRows(file, dead)
	if now != nil {
		if dead, err = u.after.Deleted(ctx, now); err != nil {
			return nil, err
		}
		removed.And(dead)
	}
	return removed, nil
}

// readNotes returns the rows that the run left out of each file that it rewrote.
func (u *undo) readNotes(ctx context.Context, info Info) (map[string]*roaring.Bitmap, error) {
	rewritten := slices.DeleteFunc(slices.Clone(u.after.Files()), func(file *File) bool {
		return !strings.HasPrefix(storage.Base(file.Path), runPrefix(u.runID))
	})
	var mu sync.Mutex
	removed := map[string]*roaring.Bitmap{}
	return removed, eachWaiting(ctx, rewritten, func(ctx context.Context, file *File) error {
		source, err := open(ctx, info, file)
		if err != nil {
			return err
		}
		defer source.Close()
		positions := roaring.New()
		encoded, err := base64.StdEncoding.DecodeString(source.Note(losersNote))
		if err == nil {
			err = positions.UnmarshalBinary(encoded)
		}
		if err != nil {
			return fmt.Errorf("%s does not say which rows it leaves out: %w", file.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		removed[source.Note(sourceNote)] = positions
		return nil
	})
}
