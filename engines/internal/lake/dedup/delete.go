package dedup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/internal/faults"
)

// errNothingLeft ends the commit of a run when other writers have left it no row to remove.
var errNothingLeft = errors.New("no row is left to remove")

// Delete removes the rows that the scan found, in a single commit. If an earlier attempt already committed, it
// returns that result.
func Delete(ctx context.Context, base *lake.Step, job engines.Job, found engines.ScanResult) (engines.Removal, error) {
	if commit, err := lake.FindCommit(ctx, base.Table, job.ID()); err != nil {
		return engines.Removal{}, err
	} else if commit != nil {
		return commit.Removal(), nil
	}
	pending, err := loadPendingRemoval(ctx, base, job, found)
	if err != nil {
		return engines.Removal{}, err
	}
	defer pending.members.close()
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return engines.Removal{}, err
	}
	commit, err := pending.commit(ctx)
	if errors.Is(err, errNothingLeft) {
		return engines.Removal{Stats: engines.Stats{Rows: found.Rows}, KeysLeft: pending.keysLeft}, nil
	} else if err != nil {
		return engines.Removal{}, err
	}
	return commit.Removal(), nil
}

func loadPendingRemoval(ctx context.Context, base *lake.Step, job engines.Job, found engines.ScanResult) (*pendingRemoval, error) {
	s, err := newStep(base, job)
	if err != nil {
		return nil, err
	}
	if err := engines.Refusal(job.Table, found.Warnings); err != nil {
		return nil, err
	}
	plan, err := lake.LoadScratch[*scanPlan](ctx, s.Scratch, scanPlanName(found))
	if err != nil {
		return nil, err
	}
	pending := newPendingRemoval(s, plan, found.Stats)
	if found.Distribution != nil {
		edits, err := s.collectEdits(ctx, *found.Distribution)
		if err != nil {
			return nil, err
		}
		pending.useEdits(edits)
	}
	return pending, nil
}

func (p *pendingRemoval) commit(ctx context.Context) (*lake.OwnCommit, error) {
	c := &lake.Committer{Name: p.job.Table, Attempt: p.Attempt, Find: lake.FindCommit, Change: lake.Change{
		Key: p.job.ID(), NamePrefix: p.prefix, UndoWindow: p.undoWindow(),
	}}
	c.Check = func(ctx context.Context, table lake.Table) error { return p.update(ctx, table, &c.Change) }
	defer c.RemoveUncommittedFiles(ctx, p.Info)
	commit, table, err := c.Commit(ctx, p.Table)
	if err != nil {
		return nil, err
	}
	if c.MayBeCommitted && p.Resources.StateDir != "" {
		if committed, err := table.Snapshot(ctx, commit.Snapshot); err == nil {
			p.saveCleanFiles(p.undisturbedPlan().cleanAfter(c.Change.Edits, c.Change.From, committed))
		}
	}
	return commit, nil
}

// update makes the change fit the table as it is now.
func (p *pendingRemoval) update(ctx context.Context, table lake.Table, change *lake.Change) (err error) {
	if err := p.checkDefinition(table.Info(), p.plan.RankDigest); err != nil {
		return err
	}
	if change.From, err = table.Snapshot(ctx, table.Info().Current); err != nil {
		return err
	}
	if err := p.catchUp(ctx, table, change.From); err != nil {
		return err
	}
	if p.stats.RowsToRemove == 0 {
		return errNothingLeft
	}
	if change.Edits, err = p.updateEdits(ctx, change.From); err != nil {
		return err
	}
	if err := p.updateTombstones(ctx); err != nil {
		return err
	}
	change.Record = lake.AsJSON(lake.Record{
		Format: lake.RecordFormat, RunID: p.job.ID(), Attempt: p.prefix, SourceSnapshot: p.plan.Snapshot, Keys: p.Rule.KeyNames(),
		Except: p.job.Action.Except, Stats: p.stats, KeptFor: p.undoWindow(), KeysLeft: p.keysLeft, Tombstones: p.tombstones,
	})
	return nil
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

// checkDefinition fails if the table has been altered so that the scan's results cannot be used.
func (s *step) checkDefinition(info lake.Info, rankDigest string) error {
	if now, err := keyscan.NewRule(s.job, info); err != nil || now.RankDigest != rankDigest {
		return engines.Outdated.Errorf("%s: the table's columns changed after the scan.", s.job.Table)
	}
	return engines.Refusal(s.job.Table, s.guards(info))
}
