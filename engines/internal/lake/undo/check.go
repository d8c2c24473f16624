package undo

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
)

// check refuses an undo that would duplicate rows that are already back in the table, or restore a key that was
// erased since the run.
func (u *undo) check(ctx context.Context, table lake.Table) error {
	info := table.Info()
	if err := engines.Refusal(u.job.Table, info.Guards); err != nil {
		return err
	}
	if checker, ok := table.(lake.SchemaChecker); ok {
		if reason := checker.CheckSchemaCompatible(u.before); reason != "" {
			return engines.Refused.Errorf("%s cannot take back the rows that run %s removed: %s. "+
				"Take that change back first, or read the rows from snapshot %s.", u.job.Table, u.job.Undoes, reason, u.undone.Parent)
		}
	}
	history, err := table.HistorySince(ctx, u.checkedSnapshot)
	if err != nil || history == lake.AppendOnly {
		return err
	}
	current, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return err
	}
	if history, err = table.HistorySince(ctx, u.undone.Snapshot); err != nil {
		return err
	}
	if restored, err := u.anyRowRestored(ctx, current); err != nil {
		return err
	} else if restored || history == lake.RolledBack {
		return engines.Refused.Errorf("%s was set back to before run %s, so there is nothing of it to undo.", u.job.Table, u.job.Undoes)
	}
	if !u.job.Force {
		if erased, err := u.countErased(ctx, info, current); err != nil {
			return err
		} else if erased > 0 {
			return engines.Refused.Errorf("%s: since run %s, a delete or an update has erased %d of the keys that it removed "+
				"rows of, and an undo would bring them back. Use --force if that is what you want.", u.job.Table, u.job.Undoes, erased)
		}
	}
	u.checkedSnapshot = info.Current
	return nil
}

// anyRowRestored reports whether any removed row is live again in its original file.
func (u *undo) anyRowRestored(ctx context.Context, current lake.Snapshot) (bool, error) {
	live, left := lake.FilesByID(current.Files()), lake.FilesByID(u.after.Files())
	for _, removed := range u.removed {
		now, then := live[removed.file.ID()], left[removed.file.ID()]
		if now == nil || then != nil && then.Deletes == now.Deletes {
			continue
		}
		deleted, err := current.Deleted(ctx, now)
		if err != nil || !roaring.AndNot(removed.positions, deleted).IsEmpty() {
			return true, err
		}
	}
	return false, nil
}

// countErased counts the keys of the removed rows that the run left in the table, and that are now gone.
func (u *undo) countErased(ctx context.Context, info lake.Info, current lake.Snapshot) (int64, error) {
	gone, err := u.absentKeys(ctx, info, current)
	if err != nil || u.undone.Stats.KeysDeleted == 0 {
		return int64(gone.GetCardinality()), err
	}
	deletedByRun, err := u.absentKeys(ctx, info, u.after)
	gone.AndNot(deletedByRun)
	return int64(gone.GetCardinality()), err
}

// absentKeys returns the number of one removed row for each of their keys that a snapshot lacks. It ranks the removed
// rows as older than all of the snapshot's, so a removed row wins only if its key is absent.
func (u *undo) absentKeys(ctx context.Context, info lake.Info, current lake.Snapshot) (*roaring64.Bitmap, error) {
	winners := roaring64.New()
	// Resolve the key against the schema at the time of the run.
	info.Schema = u.after.Schema()
	job := engines.Job{Run: u.Run, Action: engines.Action{
		Table: u.job.Table.String(), Keys: u.undone.Keys, Except: u.undone.Except,
	}}
	keys, err := keyscan.NewRule(job, info)
	if err != nil {
		return winners, engines.Refused.Errorf("%s has changed since run %s, and its key (%v) can no longer be read to see whether "+
			"an undo would bring an erased one back. Use --force to undo all the same.", u.job.Table, u.job.Undoes, u.undone.Keys)
	}
	s := keyscan.Scanner{Step: &lake.Step{Resources: u.Resources, Info: lake.WithResources(info, u.Resources)}, Rule: keys}
	var present, absent []*keyscan.FileScan
	for _, file := range current.Files() {
		present = append(present, keyscan.NewFileScan(file))
	}
	removedIn := map[*lake.File]*roaring.Bitmap{}
	for _, removed := range u.removed {
		removedIn[removed.file], absent = removed.positions, append(absent, keyscan.NewFileScan(removed.file))
	}
	rows := keyscan.NumberRows(slices.Concat(absent, present))
	allButRemoved := func(_ context.Context, file *lake.File) (*roaring.Bitmap, error) {
		return lake.LiveRows(file, removedIn[file]), nil
	}

	ranker := rank.New(ctx, keys.Layout, rows, u.Resources)
	defer ranker.Close()
	progress := lake.NewProgressMeter(u.Attempt, "looking for erased keys", rows, "rows")
	if err := s.Feed(ctx, ranker, absent, allButRemoved, progress); err != nil {
		return winners, err
	}
	if err := s.Feed(ctx, ranker, present, current.Deleted, progress); err != nil {
		return winners, err
	}
	losers := keyscan.NewDenseSet(rows)
	if _, err := ranker.Rank(ctx, 0, losers.Add); err != nil {
		return winners, err
	}
	for _, file := range absent {
		for position := range roaring.Values(removedIn[file.File()]) {
			if row := file.FirstRow + int64(position); !losers.Has(row) {
				winners.Add(uint64(row))
			}
		}
	}
	return winners, nil
}
