package compact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// maxRedos is how often a run merges files again after other writers have changed their neighbours.
const maxRedos = 4

// errNothingHolds ends the commit of a run when other writers have overtaken all of its merges.
var errNothingHolds = errors.New("no merge can be committed")

// Commit commits the files that the plan's parts wrote, or returns what an earlier attempt committed.
func Commit(ctx context.Context, s *lake.Step, plan engines.OptimizePlan) (engines.Compaction, error) {
	commit, err := lake.FindCommit(ctx, s.Table, s.Run.ID())
	if err != nil {
		return engines.Compaction{}, err
	} else if commit != nil {
		return compactionOf(commit), nil
	}
	pending := &pendingCompaction{step: s, prefix: lake.AttemptPrefix(s.Run.ID())}
	if len(plan.Stages) > 0 {
		if pending.plan, err = lake.LoadScratch[compactionPlan](ctx, s.Scratch, plan.ID); err != nil {
			return engines.Compaction{}, err
		}
		parts, err := lake.LoadPartResults[[]*mergeResult](ctx, s, plan.ID, engines.OptimizeStage, plan.Stages[0].Parts)
		if err != nil {
			return engines.Compaction{}, err
		}
		pending.merges = slices.Concat(parts...)
	}
	c := &lake.Committer{Name: s.Run.Table, Attempt: s.Attempt, Find: lake.FindCommit, Change: lake.Change{Key: s.Run.ID(), NamePrefix: pending.prefix, Compaction: true}}
	c.Check = func(ctx context.Context, table lake.Table) error { return pending.update(ctx, table, &c.Change) }
	defer c.RemoveUncommittedFiles(ctx, s.Info)
	if commit, _, err = c.Commit(ctx, s.Table); errors.Is(err, errNothingHolds) {
		return pending.outcome, nil
	} else if err != nil {
		return engines.Compaction{}, err
	}
	return compactionOf(commit), nil
}

// pendingCompaction is what a run is about to commit. It follows the table while other writers change it.
type pendingCompaction struct {
	// step has the table as it was last loaded.
	step    *lake.Step
	plan    compactionPlan
	merges  []*mergeResult
	outcome engines.Compaction
	skipped int64
	redos   int
	// prefix starts the names of the attempt's files, and deleteFiles counts the names that are taken.
	prefix      string
	deleteFiles int
}

// update makes the change fit the table as it is now. Rows that other writers have deleted from a merge's inputs are
// deleted from its outputs too. Where that cannot be done, the inputs are merged again.
func (p *pendingCompaction) update(ctx context.Context, table lake.Table, change *lake.Change) (err error) {
	p.step = lake.NewStep(table, p.step.Run, p.step.Attempt, p.step.Resources)
	if err := engines.Refusal(p.step.Run.Table, p.step.Info.OptimizeGuards); err != nil {
		return err
	}
	if change.From, err = table.Snapshot(ctx, p.step.Info.Current); err != nil {
		return err
	}
	live, digest := lake.FilesByID(change.From.Files()), schemaDigest(p.step.Info)
	var valid, overtaken []*mergeResult
	for _, merge := range p.merges {
		holds := merge.SchemaDigest == digest
		if holds {
			if holds, err = p.carryDeletes(ctx, merge, change.From, live); err != nil {
				return err
			}
		}
		if holds {
			valid = append(valid, merge)
		} else {
			overtaken = append(overtaken, merge)
		}
	}
	p.merges = valid
	if err := p.redo(ctx, overtaken, change.From, live); err != nil {
		return err
	}
	change.Edits, p.outcome = editsOf(p.merges, change.From, live)
	p.outcome.FilesSkipped = p.skipped
	if len(change.Edits) == 0 {
		return errNothingHolds
	}
	change.Record = lake.AsJSON(lake.Record{Format: lake.RecordFormat, RunID: p.step.Run.ID(), Attempt: p.prefix, Compaction: p.outcome})
	return nil
}

// redo merges the remaining inputs of overtaken merges again, with the files that have replaced the others. The more
// inputs had changed, the smaller it makes the new merges, so that most of them escape the next changes.
func (p *pendingCompaction) redo(ctx context.Context, overtaken []*mergeResult, now lake.Snapshot, live map[string]*lake.File) error {
	var files []*lake.File
	conflicts := map[*lake.Partition]int64{}
	for _, merge := range overtaken {
		remaining := merge.liveInputs(live)
		if len(remaining) > 0 {
			files, conflicts[remaining[0].Partition] = append(files, remaining...), conflicts[remaining[0].Partition]+merge.changedInputs(live)
		}
	}
	if len(files) == 0 || p.redos == maxRedos {
		p.skipped += int64(len(files))
		return nil
	}
	p.redos++
	taken := lake.FilesByID(files)
	for _, merge := range p.merges {
		maps.Copy(taken, lake.FilesByID(merge.liveInputs(live)))
	}
	for _, file := range now.Files() {
		if _, hadConflict := conflicts[file.Partition]; hadConflict && file.Written > p.plan.LastWritten && taken[file.ID()] == nil {
			files = append(files, file)
		}
	}
	var groups [][]*lake.File
	for _, partition := range byPartition(files) {
		chosen := p.plan.Layout.filesToCompact(partition)
		// After a single conflict the table may have gone quiet, so the first redo tries one merge again.
		pieces := 4*max(conflicts[partition[0].Partition]+min(int64(p.redos), 2)-2, 0) + 1
		groups = append(groups, groupBySize(chosen, min(totalSize(chosen)/pieces, p.plan.Layout.groupSize(p.step.Info)))...)
	}
	c := &compactor{Step: p.step, layout: p.plan.Layout, snapshot: now, prefix: fmt.Sprintf("%sredo%d-", p.prefix, p.redos)}
	merged, err := c.compactAll(ctx, groups)
	p.merges = append(p.merges, merged...)
	return err
}

func editsOf(merges []*mergeResult, now lake.Snapshot, live map[string]*lake.File) (edits []lake.Edit, outcome engines.Compaction) {
	outcome.FilesBefore, outcome.BytesBefore = int64(len(now.Files())), totalSize(now.Files())
	outcome.FilesAfter, outcome.BytesAfter = outcome.FilesBefore, outcome.BytesBefore
	for _, merge := range merges {
		inputs := merge.liveInputs(live)
		outcome.FilesRewritten += int64(len(inputs))
		outcome.FilesAfter += int64(len(merge.Outputs) - len(inputs))
		outcome.BytesAfter -= totalSize(inputs)
		for _, input := range inputs {
			edits = append(edits, lake.Edit{Source: input.ID(), Drop: true})
		}
		for _, output := range merge.Outputs {
			edits = append(edits, lake.Edit{Source: inputs[0].ID(), Added: output.Summary, Deletes: output.deletes})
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
