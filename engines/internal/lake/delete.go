package lake

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Delete implements engines.Engine.
func (e *Engine) Delete(ctx context.Context, job engines.Job, found engines.Findings, attempt engines.Attempt) (engines.Removal, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return engines.Removal{}, err
	}
	commit, err := find(ctx, table, job.ID())
	if err == nil && commit == nil {
		commit, err = e.remove(ctx, table, job, found, attempt)
	}
	if err != nil {
		return engines.Removal{}, err
	}
	return commit.removal(), nil
}

func (e *Engine) remove(ctx context.Context, table Table, job engines.Job, found engines.Findings, attempt engines.Attempt) (*ownCommit, error) {
	s, err := e.beginOn(table, job, attempt)
	if err != nil {
		return nil, err
	}
	if err := engines.Refusal(job.Table, found.Warnings); err != nil {
		return nil, err
	}
	files, err := restore[*survey](ctx, s.scratch, surveyName(found))
	if err != nil {
		return nil, err
	}
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return nil, err
	}

	prefix := attemptPrefix(job.ID())
	c := &committer{name: job.Table, attempt: attempt, find: find, change: Change{
		Key: job.ID(), NamePrefix: prefix, Keep: s.undoWindow(),
		Record: asJSON(record{
			Format: recordFormat, RunID: job.ID(), Attempt: prefix, Ranked: files.Snapshot,
			Keys: found.Keys, Except: job.Action.Except, Stats: found.Stats, KeptFor: s.undoWindow(),
		}),
	}}
	c.check = func(ctx context.Context, table Table) (err error) {
		c.change.From, err = s.stillHolds(ctx, table, files.Choice, files.toRead())
		return err
	}
	defer c.abandon(ctx, s.info)
	if err := c.check(ctx, table); err != nil {
		return nil, err
	}
	if c.change.Edits, err = s.edits(ctx, c.change.From, files, found, prefix); err != nil {
		return nil, err
	}
	commit, table, err := c.commit(ctx, table)
	if err != nil {
		return nil, err
	}
	if c.mayLand && s.resources.StateDir != "" {
		if committed, err := table.Snapshot(ctx, commit.Snapshot); err == nil {
			s.remember(files.cleanAfter(c.change.Edits, c.change.From, committed))
		}
	}
	return commit, nil
}

func (s *step) undoWindow() time.Duration { return s.job.Action.UndoWindow(s.info.Retention) }

// rewrites reports whether the run removes rows by writing their files anew.
func (s *step) rewrites() bool {
	if mode := s.job.Action.DeleteMode; mode != "" {
		return mode == engines.CopyOnWrite
	}
	return s.info.Rewrites
}

// guards returns the reasons for which the run must not remove rows from the table in this state.
func (s *step) guards(info Info) []engines.Warning {
	if s.rewrites() {
		return slices.Concat(info.Guards, info.RewriteGuards)
	}
	return slices.Concat(info.Guards, info.DeletesGuards)
}

// stillHolds returns the table's newest state, if what was found about the files is true of it.
// It compares states and not the commits between them, so it holds whatever those claim to be.
func (s *step) stillHolds(ctx context.Context, table Table, choice string, files []*surveyed) (Snapshot, error) {
	info := table.Info()
	if now, err := bind(s.job, info); err != nil || now.choice != choice {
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
func (s *step) edits(ctx context.Context, snapshot Snapshot, files *survey, found engines.Findings, prefix string) (edits []Edit, err error) {
	if found.Split != nil {
		edits, err = s.collectEdits(ctx, *found.Split)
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

// Settle implements engines.Engine.
func (e *Engine) Settle(ctx context.Context, job engines.Job, attempt engines.Attempt) (*engines.Removal, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return nil, err
	}
	info := table.Info()
	commit, err := find(ctx, table, job.ID())
	if err != nil {
		return nil, err
	}
	if commit != nil {
		// Leftovers cost space and nothing else, so they must not hide that the run committed.
		_ = errors.Join(removeLeftovers(ctx, table, job.ID(), commit), scratchFor(info, job.ID()).clear(ctx))
		return new(commit.removal()), nil
	}

	if base, wasSent := strings.CutPrefix(attempt.Checkpoint(), sentOn); wasSent {
		if base == info.Current {
			return nil, engines.Undecided.Errorf("%s: a commit was sent and is not in the table, but it may still land.", job.Table)
		}
		history, err := table.Since(ctx, base)
		if err != nil {
			return nil, err
		} else if history == Forgotten {
			// Our commit may be among the states that are gone, and its files still in use.
			_ = scratchFor(info, job.ID()).clear(ctx)
			return nil, engines.Failed.Errorf("%s: the snapshots that would show whether the run committed have expired.", job.Table)
		}
	}
	return nil, errors.Join(removeLeftovers(ctx, table, job.ID(), nil), scratchFor(info, job.ID()).clear(ctx))
}
