// Package undo puts back the rows that a deduplication removed from a lakehouse table.
package undo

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
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/tombstones"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// Run restores the rows that a run removed, by writing them to new files. Adding the old files back would be
// faster, but expiring the run's snapshot could then delete them while the table still uses them.
func Run(ctx context.Context, step *lake.Step, job engines.UndoJob) (_ engines.Restoration, err error) {
	u, table := &undo{Step: step, job: job}, step.Table
	if u.runID, err = fullRunID(table, job); err != nil {
		return engines.Restoration{}, err
	}
	commit, err := u.findActiveUndo(ctx, table, lake.UndoKey(u.runID))
	if err == nil && commit == nil {
		commit, table, err = u.restore(ctx)
	}
	if errors.Is(err, errSnapshotGone) {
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
	// The undo's commit voids the run's tombstones, but only for as long as the table keeps that commit.
	if err := tombstones.MaintainAll(ctx, lake.NewStep(table, job.Run, step.Attempt, step.Resources), time.Now()); err != nil && engines.IsRetryable(err) {
		return engines.Restoration{}, err
	}
	if commit.RunID != job.ID() {
		return engines.Restoration{AlreadyUndone: true, Snapshot: commit.Snapshot}, nil
	}
	_ = lake.RemoveLeftovers(ctx, table, job.ID(), commit) // A failed cleanup must not hide that the rows were restored.
	return engines.Restoration{RowsRestored: commit.Rows, Snapshot: commit.Snapshot}, nil
}

// fullRunID expands the prefix that the user gave to the run id that is stored in the table.
func fullRunID(table lake.Table, job engines.UndoJob) (string, error) {
	// Run ids from the first release have only 8 digits. Padding them with zeros lets the user distinguish one
	// from a later run with the same prefix.
	const fullLength, shownLength = 32, 8
	padded := func(id string) string { return id + strings.Repeat("0", max(fullLength-len(id), 0)) }
	shown := job.Undoes[:min(shownLength, len(job.Undoes))]
	matching := map[string]string{}
	for _, key := range slices.Concat(table.CommitKeys(shown), table.CommitKeys(lake.UndoKey(shown))) {
		if id := strings.TrimPrefix(key, lake.UndoKey("")); strings.HasPrefix(padded(id), job.Undoes) {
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

// findActiveUndo finds the undo commit with this key. It ignores an earlier undo that a rollback or a RESTORE has
// since reverted.
func (u *undo) findActiveUndo(ctx context.Context, table lake.Table, key string) (*lake.OwnCommit, error) {
	commit, err := lake.FindCommit(ctx, table, key)
	if err != nil || commit == nil || commit.RunID == u.job.ID() {
		return commit, err
	}
	if history, err := table.HistorySince(ctx, commit.Snapshot); err != nil || history == lake.RolledBack {
		return nil, err
	}
	return commit, nil
}

var errSnapshotGone = errors.New("the state before the run is gone")

// classifyExpired treats a missing snapshot or file as expired, because not every format records what a vacuum has
// deleted.
func classifyExpired(err error) error {
	if engines.CodeOf(err) == "" && (errors.Is(err, fs.ErrNotExist) || engines.KindOf(err) == engines.Outdated) {
		return errors.Join(errSnapshotGone, err)
	}
	return err
}

// removedRows are the rows that the run removed from one file of the snapshot before it.
type removedRows struct {
	file      *lake.File
	positions *roaring.Bitmap
}

// undo is one attempt to undo a run.
type undo struct {
	*lake.Step
	job engines.UndoJob

	// runID is the full id of the run to undo.
	runID         string
	undone        *lake.OwnCommit
	before, after lake.Snapshot
	removed       []removedRows
	// checkedSnapshot is the latest snapshot in which no erased key was found.
	checkedSnapshot string
}

func (u *undo) restore(ctx context.Context) (*lake.OwnCommit, lake.Table, error) {
	table, info := u.Table, u.Info
	if err := u.findRemoved(ctx, table); err != nil {
		return nil, nil, classifyExpired(err)
	}
	prefix := lake.AttemptPrefix(u.job.ID())
	c := &lake.Committer{Name: u.job.Table, Attempt: u.Attempt, Check: u.check, Find: u.findActiveUndo, Change: lake.Change{
		Key: lake.UndoKey(u.runID), Undoes: u.runID, NamePrefix: prefix, From: u.before, Edits: make([]lake.Edit, len(u.removed)),
		Record: lake.AsJSON(lake.Record{Format: lake.RecordFormat, RunID: u.job.ID(), Attempt: prefix, Rows: u.undone.Stats.RowsToRemove}),
	}}
	if err := u.check(ctx, table); err != nil {
		return nil, nil, err
	}
	defer c.RemoveUncommittedFiles(ctx, info)
	progress := lake.NewProgressMeter(u.Attempt, "writing the removed rows", int64(len(u.removed)), "files")
	restore := func(ctx context.Context, i int) error {
		defer progress.Add(1)
		file := u.removed[i].file
		added, err := lake.CopyRows(ctx, info, file, info, lake.RewriteName(prefix, i, file),
			pqcopy.CopyOptions{Rows: u.removed[i].positions, Omit: file.Inherited})
		c.Change.Edits[i] = lake.Edit{Source: file.ID(), Added: added}
		return err
	}
	if err := parallel.OnCores(ctx, parallel.Indexes(len(u.removed)), restore); err != nil {
		return nil, nil, classifyExpired(err)
	}
	return c.Commit(ctx, table)
}

// findRemoved finds the rows that the run removed, by comparing its snapshot with the parent snapshot.
func (u *undo) findRemoved(ctx context.Context, table lake.Table) (err error) {
	if u.undone, err = lake.FindCommit(ctx, table, u.runID); err != nil {
		return err
	}
	if u.undone == nil || !u.undone.Undoable {
		return errSnapshotGone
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
	live := lake.FilesByID(u.after.Files())
	for _, file := range lake.InWriteOrder(u.before.Files()) {
		removed := rewritten[file.ID()]
		if now := live[file.ID()]; removed == nil && (now == nil || now.Deletes != file.Deletes) {
			if removed, err = u.removedFrom(ctx, file, now); err != nil {
				return err
			}
		}
		if removed != nil && !removed.IsEmpty() {
			rows += int64(removed.GetCardinality())
			u.removed = append(u.removed, removedRows{file, removed})
		}
	}
	if rows != u.undone.Stats.RowsToRemove {
		return engines.Refused.Errorf("%s: run %s removed %d rows, and its snapshots differ by %d. Read the rows from snapshot %s instead.",
			u.job.Table, u.job.Undoes, u.undone.Stats.RowsToRemove, rows, u.undone.Parent)
	}
	u.checkedSnapshot = u.undone.Snapshot
	return nil
}

// removedFrom returns the rows of a file that were live before the run and deleted after it. now is the same file
// after the run, or nil if the run dropped it.
func (u *undo) removedFrom(ctx context.Context, file, now *lake.File) (*roaring.Bitmap, error) {
	deleted, err := u.before.Deleted(ctx, file)
	if err != nil {
		return nil, err
	}
	removed := lake.LiveRows(file, deleted)
	if now != nil {
		if deleted, err = u.after.Deleted(ctx, now); err != nil {
			return nil, err
		}
		removed.And(deleted)
	}
	return removed, nil
}

// readNotes returns the rows that the run left out of each file that it rewrote.
func (u *undo) readNotes(ctx context.Context, info lake.Info) (map[string]*roaring.Bitmap, error) {
	rewritten := slices.DeleteFunc(slices.Clone(u.after.Files()), func(file *lake.File) bool {
		return !strings.HasPrefix(storage.Base(file.Path), lake.RunPrefix(u.runID))
	})
	var mu sync.Mutex
	removed := map[string]*roaring.Bitmap{}
	return removed, parallel.ForIO(ctx, rewritten, func(ctx context.Context, file *lake.File) error {
		source, err := lake.OpenFile(ctx, info, file)
		if err != nil {
			return err
		}
		defer source.Close()
		positions := roaring.New()
		encoded, err := base64.StdEncoding.DecodeString(source.MetadataValue(lake.LosersNote))
		if err == nil {
			err = positions.UnmarshalBinary(encoded)
		}
		if err != nil {
			return fmt.Errorf("%s does not say which rows it leaves out: %w", file.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		removed[source.MetadataValue(lake.SourceNote)] = positions
		return nil
	})
}
