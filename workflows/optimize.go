package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// WarnFilesSkipped is the code of the warning that an optimize skipped files because of conflicting writes.
const WarnFilesSkipped = "files_skipped"

// OptimizeResult is what Optimize did.
type OptimizeResult struct {
	RunID   string  `json:"run_id"`
	Table   string  `json:"table"`
	Outcome Outcome `json:"outcome"`
	engines.Compaction

	Warnings []engines.Warning `json:"warnings"`
	Summary  string            `json:"summary"`
}

// Optimize compacts a table's small files and applies its deletes, in one commit that changes no row.
func Optimize(ctx workflow.Context, request engines.Optimize) (OptimizeResult, error) {
	began := workflow.Now(ctx).UTC()
	r, err := prepareMaintenance(ctx, request.Table, request.Validate())
	if err == nil {
		err = r.lockTable(ctx, r.target.Table.String(), r.target.TableID)
	}
	if err != nil {
		return OptimizeResult{}, abortError(ctx, err)
	}

	job := engines.OptimizeJob{Run: r.target, Optimize: request, Now: began}
	done, plan, err := r.compact(ctx, job)
	for plans := 1; engines.KindOf(err) == engines.Outdated && plans < maxScans; plans++ {
		done, plan, err = r.compact(ctx, job)
	}
	if err != nil {
		if done, err = r.resolveOptimize(ctx, plan, err); err != nil {
			return OptimizeResult{}, err
		}
	}
	result := r.optimizeResult(done)
	result.Warnings = append(r.finish(ctx, result.Summary), result.Warnings...)
	return result, nil
}

func (r *maintenance) compact(ctx workflow.Context, job engines.OptimizeJob) (done engines.Compaction, plan engines.OptimizePlan, err error) {
	if plan, err = call[engines.OptimizePlan](ctx, manyAttempts, steps.PlanOptimize, job); err == nil {
		err = r.runStages(ctx, engines.Job{Run: r.target}, plan.ID, plan.Stages)
	}
	if err == nil {
		done, err = r.commitOptimize(ctx, plan)
	}
	return done, plan, err
}

func (r *maintenance) commitOptimize(ctx workflow.Context, plan engines.OptimizePlan) (engines.Compaction, error) {
	return commit[engines.Compaction](ctx, &r.run, func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, steps.CommitOptimize, r.target, plan, r.checkpoint)
	})
}

// resolveOptimize cleans up after a failed or cancelled run. If its commit succeeded, or still may, another
// attempt finds that commit or completes it.
func (r *maintenance) resolveOptimize(ctx workflow.Context, plan engines.OptimizePlan, cause error) (engines.Compaction, error) {
	uncancellable, _ := workflow.NewDisconnectedContext(ctx)
	resolution, err := call[activities.Resolution](uncancellable, fewAttempts, steps.Settle, r.step())
	if r.checkpoint == "" || err == nil && resolution.Removal == nil && resolution.Undecided == "" {
		return engines.Compaction{}, abortError(ctx, cause)
	}
	done, err := r.commitOptimize(uncancellable, plan)
	if err != nil {
		return done, workflowError(engines.Undecided,
			fmt.Sprintf("%s: run %s sent its commit, and could not learn whether it landed: %s", r.target.Table, r.id, sentence(err)),
			"Either way the table has the same rows. Run it again.")
	}
	return done, nil
}

func (r *maintenance) optimizeResult(done engines.Compaction) OptimizeResult {
	result := OptimizeResult{RunID: r.id, Table: r.target.Table.String(), Outcome: Optimized, Compaction: done}
	result.Summary = fmt.Sprintf("Optimized '%s': %s (%s) before, %d (%s) after. No row changed.\n"+
		"The old files stay for time travel until a vacuum.", r.target.Table.Name,
		count(done.FilesBefore, "file"), engines.Size(done.BytesBefore), done.FilesAfter, engines.Size(done.BytesAfter))
	if done.FilesRewritten == 0 {
		result.Outcome = NothingToOptimize
		result.Summary = fmt.Sprintf("Nothing to optimize in '%s' (%s, %s).", r.target.Table.Name,
			count(done.FilesBefore, "file"), engines.Size(done.BytesBefore))
	}
	if done.FilesRewritten == 0 && done.FilesSkipped > 0 {
		result.Summary = fmt.Sprintf("Could not optimize any of '%s' beside its other writers. Nothing was changed.", r.target.Table.Name)
	}
	if done.FilesSkipped > 0 {
		result.Warnings = []engines.Warning{{Code: WarnFilesSkipped, Message: fmt.Sprintf(
			"Left %s for the next run, since other writers kept changing some of them.", count(done.FilesSkipped, "file"))}}
	}
	return result
}
