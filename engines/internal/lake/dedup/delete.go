package dedup

import (
	"context"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/internal/faults"
)

// Delete removes the rows that the scan found in one commit, or returns what an earlier attempt committed.
func Delete(ctx context.Context, base *lake.Step, job engines.Job, found engines.ScanResult) (engines.Removal, error) {
	commit, err := lake.FindCommit(ctx, base.Table, job.ID())
	if err == nil && commit == nil {
		commit, err = remove(ctx, base, job, found)
	}
	if err != nil {
		return engines.Removal{}, err
	}
	return commit.Removal(), nil
}

func remove(ctx context.Context, base *lake.Step, job engines.Job, found engines.ScanResult) (*lake.OwnCommit, error) {
	s, err := newStep(base, job)
	if err != nil {
		return nil, err
	}
	if err := engines.Refusal(job.Table, found.Warnings); err != nil {
		return nil, err
	}
	files, err := lake.LoadScratch[*scanPlan](ctx, s.Scratch, surveyName(found))
	if err != nil {
		return nil, err
	}
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return nil, err
	}

	prefix := lake.AttemptPrefix(job.ID())
	c := &lake.Committer{Name: job.Table, Attempt: s.Attempt, Find: lake.FindCommit, Change: lake.Change{
		Key: job.ID(), NamePrefix: prefix, Keep: s.undoWindow(),
		Record: lake.AsJSON(lake.Record{
			Format: lake.RecordFormat, RunID: job.ID(), Attempt: prefix, Ranked: files.Snapshot,
			Keys: found.Keys, Except: job.Action.Except, Stats: found.Stats, KeptFor: s.undoWindow(),
		}),
	}}
	c.Check = func(ctx context.Context, table lake.Table) (err error) {
		c.Change.From, err = s.stillHolds(ctx, table, files.Choice, files.toRead())
		return err
	}
	defer c.Abandon(ctx, s.Info)
	if err := c.Check(ctx, s.Table); err != nil {
		return nil, err
	}
	if c.Change.Edits, err = s.edits(ctx, c.Change.From, files, found, prefix); err != nil {
		return nil, err
	}
	commit, table, err := c.Commit(ctx, s.Table)
	if err != nil {
		return nil, err
	}
	if c.MayLand && s.Resources.StateDir != "" {
		if committed, err := table.Snapshot(ctx, commit.Snapshot); err == nil {
			s.remember(files.cleanAfter(c.Change.Edits, c.Change.From, committed))
		}
	}
	return commit, nil
}

func (s *step) undoWindow() time.Duration { return s.job.Action.UndoWindow(s.Info.Retention) }

// rewrites reports whether the run removes rows by writing their files anew.
func (s *step) rewrites(info lake.Info) bool {
	if mode := s.job.Action.DeleteMode; mode != "" {
		return mode == engines.CopyOnWrite
	}
	return info.Rewrites
}

// guards returns the reasons for which the run must not remove rows from the table in this state.
func (s *step) guards(info lake.Info) []engines.Warning {
	if s.rewrites(info) {
		return slices.Concat(info.Guards, info.RewriteGuards)
	}
	return slices.Concat(info.Guards, info.DeletesGuards)
}

// stillHolds returns the table's newest state, if what was found about the files is true of it.
// It compares states and not the commits between them, so it holds whatever those claim to be.
func (s *step) stillHolds(ctx context.Context, table lake.Table, choice string, files []*keyscan.FileScan) (lake.Snapshot, error) {
	info := table.Info()
	if now, err := keyscan.NewRule(s.job, info); err != nil || now.Choice != choice {
		return nil, engines.Outdated.Errorf("%s: the table's columns changed after the scan.", s.job.Table)
	}
	if err := engines.Refusal(s.job.Table, s.guards(info)); err != nil {
		return nil, err
	}
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return nil, err
	}
	return snapshot, attach(s.job.Table, files, snapshot)
}

// edits writes the edits, or collects those that other workers wrote.
func (s *step) edits(ctx context.Context, snapshot lake.Snapshot, files *scanPlan, found engines.ScanResult, prefix string) (edits []lake.Edit, err error) {
	if found.Distribution != nil {
		edits, err = s.collectEdits(ctx, *found.Distribution)
	} else {
		edits, err = s.writeEdits(ctx, snapshot, files.toRead(), prefix)
	}
	if err != nil {
		return nil, err
	}
	var lost int64
	for _, edit := range edits {
		lost += edit.Lost
	}
	if lost != found.RowsToRemove {
		return nil, engines.Outdated.Errorf("%s: the scan found %d rows to remove, and its scratch files name %d.",
			s.job.Table, found.RowsToRemove, lost)
	}
	return edits, nil
}
