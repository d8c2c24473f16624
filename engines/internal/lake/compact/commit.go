package compact

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Commit commits the files that the plan's parts wrote, or returns what an earlier attempt committed.
func Commit(ctx context.Context, s *lake.Step, plan engines.OptimizePlan) (engines.Compaction, error) {
	commit, err := lake.FindCommit(ctx, s.Table, s.Run.ID())
	if err != nil {
		return engines.Compaction{}, err
	} else if commit != nil {
		return compactionOf(commit), nil
	}
	var parts [][]mergeResult
	if len(plan.Stages) > 0 {
		if parts, err = lake.LoadPartResults[[]mergeResult](ctx, s, plan.ID, engines.OptimizeStage, plan.Stages[0].Parts); err != nil {
			return engines.Compaction{}, err
		}
	}
	return commitMerges(ctx, s, slices.Concat(parts...))
}

func commitMerges(ctx context.Context, s *lake.Step, merges []mergeResult) (outcome engines.Compaction, err error) {
	prefix := lake.AttemptPrefix(s.Run.ID())
	c := &lake.Committer{Name: s.Run.Table, Attempt: s.Attempt, Find: lake.FindCommit, Change: lake.Change{Key: s.Run.ID(), NamePrefix: prefix, Compaction: true}}
	c.Check = func(ctx context.Context, table lake.Table) (err error) {
		info := table.Info()
		if err := engines.Refusal(s.Run.Table, info.OptimizeGuards); err != nil {
			return err
		}
		if c.Change.From, err = table.Snapshot(ctx, info.Current); err != nil {
			return err
		}
		c.Change.Edits, outcome = validEdits(merges, c.Change.From, schemaDigest(info))
		c.Change.Record = lake.AsJSON(lake.Record{Format: lake.RecordFormat, RunID: s.Run.ID(), Attempt: prefix, Compaction: outcome})
		if len(merges) > 0 && len(c.Change.Edits) == 0 {
			return engines.Outdated.Errorf("%s: another writer changed the files while they were being compacted.", s.Run.Table)
		}
		return nil
	}
	if err := c.Check(ctx, s.Table); err != nil || len(merges) == 0 {
		return outcome, err
	}
	defer c.RemoveUncommittedFiles(ctx, s.Info)
	commit, _, err := c.Commit(ctx, s.Table)
	if err != nil {
		return engines.Compaction{}, err
	}
	return compactionOf(commit), nil
}

// validEdits returns the edits for the merges whose inputs no other writer has changed. Committing the other
// merges would lose that writer's deletes, so they are left for the next run.
func validEdits(merges []mergeResult, now lake.Snapshot, digest string) (edits []lake.Edit, outcome engines.Compaction) {
	for _, file := range now.Files() {
		outcome.FilesBefore, outcome.BytesBefore = outcome.FilesBefore+1, outcome.BytesBefore+file.Size
	}
	outcome.FilesAfter, outcome.BytesAfter = outcome.FilesBefore, outcome.BytesBefore
	live := lake.FilesByID(now.Files())
	changed := func(input inputFile) bool {
		return live[input.ID] == nil || live[input.ID].Deletes != input.Deletes
	}
	for _, merge := range merges {
		if merge.SchemaDigest != digest || slices.ContainsFunc(merge.Inputs, changed) {
			outcome.FilesSkipped += int64(len(merge.Inputs))
			continue
		}
		outcome.FilesRewritten += int64(len(merge.Inputs))
		outcome.FilesAfter += int64(len(merge.Outputs) - len(merge.Inputs))
		for _, input := range merge.Inputs {
			edits = append(edits, lake.Edit{Source: input.ID, Drop: true})
			outcome.BytesAfter -= live[input.ID].Size
		}
		for _, output := range merge.Outputs {
			edits = append(edits, lake.Edit{Source: merge.Inputs[0].ID, Added: output})
			outcome.BytesAfter += output.Size
		}
	}
	return edits, outcome
}

func compactionOf(c *lake.OwnCommit) engines.Compaction {
	outcome := c.Compaction
	outcome.Snapshot = c.Snapshot
	return outcome
}
