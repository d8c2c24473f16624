package lake

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
)

// Optimize implements engines.Maintainer.
func (e *Engine) Optimize(ctx context.Context, job engines.Job, split engines.Split, attempt engines.Attempt) (engines.Compaction, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return engines.Compaction{}, err
	}
	commit, err := find(ctx, table, job.ID())
	if err != nil {
		return engines.Compaction{}, err
	} else if commit != nil {
		return commit.compaction(), nil
	}
	s := e.stepOn(table, job, attempt)
	var parts [][]packed
	if len(split.DeleteStages) > 0 {
		if parts, err = receipts[[]packed](ctx, s, split.ID, packStage, split.DeleteStages[0].Parts); err != nil {
			return engines.Compaction{}, err
		}
	}
	return s.commitPacked(ctx, slices.Concat(parts...))
}

func (s *step) commitPacked(ctx context.Context, merges []packed) (outcome engines.Compaction, err error) {
	prefix := attemptPrefix(s.job.ID())
	c := &committer{name: s.job.Table, attempt: s.attempt, find: find, change: Change{Key: s.job.ID(), NamePrefix: prefix, Compaction: true}}
	c.check = func(ctx context.Context, table Table) (err error) {
		info := table.Info()
		if err := engines.Refusal(s.job.Table, info.OptimizeGuards); err != nil {
			return err
		}
		if c.change.From, err = table.Snapshot(ctx, info.Current); err != nil {
			return err
		}
		c.change.Edits, outcome = stillFitting(merges, c.change.From, definitionOf(info))
		c.change.Record = asJSON(record{Format: recordFormat, RunID: s.job.ID(), Attempt: prefix, Compaction: outcome})
		if len(merges) > 0 && len(c.change.Edits) == 0 {
			return engines.Outdated.Errorf("%s: another writer changed the files while they were being packed.", s.job.Table)
		}
		return nil
	}
	if err := c.check(ctx, s.table); err != nil || len(merges) == 0 {
		return outcome, err
	}
	defer c.abandon(ctx, s.info)
	commit, _, err := c.commit(ctx, s.table)
	if err != nil {
		return engines.Compaction{}, err
	}
	return commit.compaction(), nil
}

// stillFitting returns the edits for the merges whose inputs no other writer has touched. The rest
// would lose that writer's deletes, and are left for the next run.
func stillFitting(merges []packed, now Snapshot, definition string) (edits []Edit, outcome engines.Compaction) {
	for _, file := range now.Files() {
		outcome.FilesBefore, outcome.BytesBefore = outcome.FilesBefore+1, outcome.BytesBefore+file.Size
	}
	outcome.FilesAfter, outcome.BytesAfter = outcome.FilesBefore, outcome.BytesBefore
	live := byID(now.Files())
	changed := func(input *surveyed) bool {
		return live[input.ID] == nil || live[input.ID].Deletes != input.Deletes
	}
	for _, merge := range merges {
		if merge.Definition != definition || slices.ContainsFunc(merge.Inputs, changed) {
			outcome.FilesSkipped += int64(len(merge.Inputs))
			continue
		}
		outcome.FilesRewritten += int64(len(merge.Inputs))
		outcome.FilesAfter += int64(len(merge.Outputs) - len(merge.Inputs))
		for _, input := range merge.Inputs {
			edits = append(edits, Edit{Source: input.ID, Drop: true})
			outcome.BytesAfter -= live[input.ID].Size
		}
		for _, output := range merge.Outputs {
			edits = append(edits, Edit{Source: merge.Inputs[0].ID, Added: output})
			outcome.BytesAfter += output.Size
		}
	}
	return edits, outcome
}

func (c *ownCommit) compaction() engines.Compaction {
	outcome := c.Compaction
	outcome.Snapshot = c.Snapshot
	return outcome
}
