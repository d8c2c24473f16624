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

// Delete removes the rows that the scan found, in a single commit. If an earlier attempt already committed, it
// returns that result.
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
	files, err := lake.LoadScratch[*scanPlan](ctx, s.Scratch, scanPlanName(found))
	if err != nil {
		return nil, err
	}
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return nil, err
	}

	prefix := lake.AttemptPrefix(job.ID())
	c := &lake.Committer{Name: job.Table, Attempt: s.Attempt, Find: lake.FindCommit, Change: lake.Change{
		Key: job.ID(), NamePrefix: prefix, UndoWindow: s.undoWindow(),
		Record: lake.AsJSON(lake.Record{
			Format: lake.RecordFormat, RunID: job.ID(), Attempt: prefix, SourceSnapshot: files.Snapshot,
			Keys: found.Keys, Except: job.Action.Except, Stats: found.Stats, KeptFor: s.undoWindow(),
		}),
	}}
	c.Check = func(ctx context.Context, table lake.Table) (err error) {
		c.Change.From, err = s.validateScan(ctx, table, files.RankDigest, files.toRead())
		return err
	}
	defer c.RemoveUncommittedFiles(ctx, s.Info)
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
	if c.MayBeCommitted && s.Resources.StateDir != "" {
		if committed, err := table.Snapshot(ctx, commit.Snapshot); err == nil {
			s.saveCleanFiles(files.cleanAfter(c.Change.Edits, c.Change.From, committed))
		}
	}
	return commit, nil
}

func (s *step) undoWindow() time.Duration { return s.job.Action.UndoWindow(s.Info.Retention) }

// isCopyOnWrite reports whether the run removes rows by rewriting their files.
func (s *step) isCopyOnWrite(info lake.Info) bool {
	if mode := s.job.Action.DeleteMode; mode != "" {
		return mode == engines.CopyOnWrite
	}
	return info.CopyOnWrite
}

// guards returns the reasons why the run must not remove rows from this version of the table.
func (s *step) guards(info lake.Info) []engines.Warning {
	if s.isCopyOnWrite(info) {
		return slices.Concat(info.Guards, info.RewriteGuards)
	}
	return slices.Concat(info.Guards, info.DeletesGuards)
}

// validateScan returns the table's current snapshot if the scan's results are still valid for it. It compares the
// files of the snapshots, not the commits between them, so it does not depend on how other writers label their
// commits.
func (s *step) validateScan(ctx context.Context, table lake.Table, rankDigest string, files []*keyscan.FileScan) (lake.Snapshot, error) {
	info := table.Info()
	if now, err := keyscan.NewRule(s.job, info); err != nil || now.RankDigest != rankDigest {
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
	var removed int64
	for _, edit := range edits {
		removed += edit.RowsRemoved
	}
	if removed != found.RowsToRemove {
		return nil, engines.Outdated.Errorf("%s: the scan found %d rows to remove, and its scratch files name %d.",
			s.job.Table, found.RowsToRemove, removed)
	}
	return edits, nil
}
