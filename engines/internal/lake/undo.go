package lake

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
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
	commit, err := find(ctx, table, undoKey(job.Undoes))
	if err == nil && commit == nil {
		commit, table, err = (&undo{resources: e.resources, job: job, attempt: attempt}).run(ctx, table)
	}
	if errors.Is(err, errStateGone) {
		err = engines.Refused.Errorf("%s keeps no state from before run %s: it has expired or been vacuumed, or the run did "+
			"not change this table. If the run made a backup, the rows are in that.", job.Table, job.Undoes)
	}
	if err != nil {
		return engines.Restoration{}, err
	}
	if commit.RunID != job.RunID {
		return engines.Restoration{AlreadyUndone: true, Snapshot: commit.Snapshot}, nil
	}
	_ = tidy(ctx, table, commit) // Leftovers must not hide that the rows are back.
	return engines.Restoration{RowsRestored: commit.Rows, Snapshot: commit.Snapshot}, nil
}

var errStateGone = errors.New("the state before the run is gone")

// whileKept reads a failure to find an old state or file as its having expired. Not every
// format's metadata knows what a vacuum has deleted.
func whileKept(err error) error {
	if errors.Is(err, fs.ErrNotExist) || engines.KindOf(err) == engines.Outdated {
		return errStateGone
	}
	return err
}

// undo is one attempt to take a run back.
type undo struct {
	resources engines.Resources
	job       engines.UndoJob
	attempt   engines.Attempt

	undone        *ownCommit
	before, after Snapshot
	// removed holds the files of before that lost rows, with those rows as their losers.
	removed []*surveyed
	// checked is the last state in which no erased key was found.
	checked string
}

func (u *undo) run(ctx context.Context, table Table) (*ownCommit, Table, error) {
	info := table.Info()
	if err := u.findRemoved(ctx, table); err != nil {
		return nil, nil, whileKept(err)
	}
	prefix := attemptPrefix(u.job.RunID)
	c := &committer{name: u.job.Table, attempt: u.attempt, check: u.check, change: Change{
		Key: undoKey(u.job.Undoes), NamePrefix: prefix, From: u.before, Edits: make([]Edit, len(u.removed)),
		Keep:   max(info.Retention, u.undone.KeptFor),
		Record: asJSON(record{Format: recordFormat, RunID: u.job.RunID, Attempt: prefix, Rows: u.undone.Stats.RowsToRemove}),
	}}
	if err := u.check(ctx, table); err != nil {
		return nil, nil, err
	}
	defer c.abandon(ctx, info)
	progress := newMeter(u.attempt, "writing the removed rows", int64(len(u.removed)), "files")
	restore := func(ctx context.Context, i int) error {
		defer progress.add(1)
		file := u.removed[i].file
		added, err := copyRows(ctx, info, file, info, copyName(prefix, i, file, true),
			columns.Copy{Rows: u.removed[i].Losers.Positions, Without: file.Lineage})
		c.change.Edits[i] = Edit{Source: file.Path, Added: added}
		return err
	}
	if err := inParallel(ctx, indexes(len(u.removed)), func() func(context.Context, int) error { return restore }); err != nil {
		return nil, nil, whileKept(err)
	}
	return c.commit(ctx, table)
}

// findRemoved sets the run's commit against its parent.
func (u *undo) findRemoved(ctx context.Context, table Table) (err error) {
	if u.undone, err = find(ctx, table, u.job.Undoes); err != nil {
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
	live := byPath(u.after.Files())
	for _, file := range inWriteOrder(u.before.Files()) {
		removed := rewritten[file.Path]
		if now := live[file.Path]; removed == nil && (now == nil || now.Deletes != file.Deletes) {
			if removed, err = u.removedFrom(ctx, file, now); err != nil {
				return err
			}
		}
		if removed != nil && !removed.IsEmpty() {
			rows += int64(removed.GetCardinality())
			u.removed = append(u.removed, &surveyed{Path: file.Path, Span: file.Rows, Losers: Losers{Positions: removed}, file: file})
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
		return !strings.HasPrefix(storage.Base(file.Path), runPrefix(u.job.Undoes))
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
