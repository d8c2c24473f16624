package lake

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/rank"
)

// Choosy is a Table that can change so that its own earlier rows no longer belong in it.
type Choosy interface {
	// Misfit says why rows of an earlier state cannot be added now, or "".
	Misfit(earlier Snapshot) string
}

// check refuses an undo that would double rows that are back already, or revive an erased key.
func (u *undo) check(ctx context.Context, table Table) error {
	info := table.Info()
	if err := engines.Refusal(u.job.Table, info.Guards); err != nil {
		return err
	}
	if choosy, is := table.(Choosy); is {
		if reason := choosy.Misfit(u.before); reason != "" {
			return engines.Refused.Errorf("%s cannot take back the rows that run %s removed: %s. "+
				"Take that change back first, or read the rows from snapshot %s.", u.job.Table, u.job.Undoes, reason, u.undone.Parent)
		}
	}
	history, err := table.Since(ctx, u.checked)
	if err != nil || history == Grown {
		return err
	}
	current, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return err
	}
	if history, err = table.Since(ctx, u.undone.Snapshot); err != nil {
		return err
	}
	if back, err := u.anyBack(ctx, current); err != nil {
		return err
	} else if back || history == Abandoned {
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
	u.checked = info.Current
	return nil
}

// anyBack reports whether one of the removed rows is alive where it used to be.
func (u *undo) anyBack(ctx context.Context, current Snapshot) (bool, error) {
	live, left := byID(current.Files()), byID(u.after.Files())
	for _, file := range u.removed {
		now, then := live[file.ID], left[file.ID]
		if now == nil || then != nil && then.Deletes == now.Deletes {
			continue
		}
		dead, err := current.Deleted(ctx, now)
		if err != nil || !roaring.AndNot(file.Losers.Positions, dead).IsEmpty() {
			return true, err
		}
	}
	return false, nil
}

// countErased counts the removed rows' keys that the table no longer has. It ranks the removed rows
// as older than all that are in the table: one that still does not lose is the last of its key.
func (u *undo) countErased(ctx context.Context, info Info, current Snapshot) (int64, error) {
	// The run named its key in the columns of its day.
	info.Schema = u.after.Schema()
	job := engines.Job{Table: u.job.Table, TableID: info.ID, Action: engines.Action{
		Table: u.job.Table.String(), Keys: u.undone.Keys, Except: u.undone.Except,
	}}
	keys, err := bind(job, info)
	if err != nil {
		return 0, engines.Refused.Errorf("%s has changed since run %s, and its key (%v) can no longer be read to see whether "+
			"an undo would bring an erased one back. Use --force to undo all the same.", u.job.Table, u.job.Undoes, u.undone.Keys)
	}
	s := &step{resources: u.resources, info: withResources(info, u.resources), rule: keys}

	var present []*surveyed
	for _, file := range current.Files() {
		present = append(present, &surveyed{Span: file.Rows, file: file})
	}
	rows, removedSpan := number(slices.Concat(u.removed, present)), span(u.removed)
	removedIn := map[*File]*roaring.Bitmap{}
	for _, file := range u.removed {
		removedIn[file.file] = file.Losers.Positions
	}
	allButRemoved := func(_ context.Context, file *File) (*roaring.Bitmap, error) {
		return liveRows(file, removedIn[file]), nil
	}

	ranker := rank.New(ctx, keys.layout, rows, u.resources)
	defer ranker.Close()
	progress := newMeter(u.attempt, "looking for erased keys", rows, "rows")
	if err := s.feed(ctx, ranker, u.removed, allButRemoved, progress); err != nil {
		return 0, err
	}
	if err := s.feed(ctx, ranker, present, current.Deleted, progress); err != nil {
		return 0, err
	}
	losers := newDenseSet(rows)
	if _, err := ranker.Rank(ctx, 0, losers.add); err != nil {
		return 0, err
	}
	erased := u.undone.Stats.RowsToRemove
	for loser := range losers.all {
		if loser >= removedSpan {
			break
		}
		erased--
	}
	return erased, nil
}
