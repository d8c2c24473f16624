package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// maxScans limits how often a run scans again because its last scan can no longer be used.
const maxScans = 5

// Deduplicate leaves one row for each key. It changes the table once or not at all, and however
// it ends, its result or error says which.
func Deduplicate(ctx workflow.Context, action engines.Action) (Result, error) {
	r, err := prepare(ctx, action)
	if err == nil {
		err = r.lockTable(ctx, r.job.Table.String(), r.job.TableID)
	}
	if err != nil {
		return Result{}, abortError(ctx, err)
	}

	err = r.removeDuplicates(ctx)
	for scans := 1; engines.KindOf(err) == engines.Outdated && scans < maxScans; scans++ {
		err = r.removeDuplicates(ctx)
	}
	if err != nil || r.removal == nil && r.checkpoint != "" {
		if err := r.resolveCommit(ctx, err); err != nil {
			return Result{}, err
		}
	}
	return r.summarize(ctx), nil
}

// deduplication is one run of an action.
type deduplication struct {
	run

	job     engines.Job
	found   engines.ScanResult
	report  *engines.Report
	backup  *engines.TableName
	removal *engines.Removal
}

// prepare validates the action before any long step, and pins the table's physical ID.
func prepare(ctx workflow.Context, action engines.Action) (*deduplication, error) {
	base, err := newRun(ctx)
	if err != nil {
		return nil, err
	}
	r := &deduplication{run: base, job: engines.Job{Action: action, Run: base.identity(), Now: workflow.Now(ctx).UTC()}}
	r.note.Table = action.Table
	r.publish(ctx)
	if r.job.Table, err = engines.ParseTableName(action.Table); err != nil {
		return nil, action.Validate()
	}
	r.job.TableID, err = call[string](ctx, fewAttempts, steps.Prepare, r.job)
	return r, err
}

func (r *deduplication) removeDuplicates(ctx workflow.Context) error {
	if err := r.scan(ctx); err != nil || r.found.RowsToRemove == 0 {
		return err
	}
	if err := engines.Refusal(r.job.Table, r.found.Warnings); err != nil {
		return err
	}
	if err := r.confirm(ctx); err != nil {
		return err
	}
	if r.job.Action.Backup {
		if err := r.backUp(ctx); err != nil {
			return err
		}
	}
	if distribution := r.found.Distribution; distribution != nil {
		if err := r.runStages(ctx, r.job, distribution.ID, distribution.DeleteStages); err != nil {
			return err
		}
	}
	return r.delete(ctx)
}

// scan also writes the report, so that a run whose report cannot be written changes nothing.
func (r *deduplication) scan(ctx workflow.Context) (err error) {
	if err := r.countDuplicates(ctx); err != nil || r.job.Action.Report == "" {
		return err
	}
	r.report, err = call[*engines.Report](ctx, manyAttempts, steps.WriteReport, activities.Step{Job: r.job, Found: engines.ScanResult{Snapshot: r.found.Snapshot}})
	return err
}

func (r *deduplication) countDuplicates(ctx workflow.Context) (err error) {
	r.found, err = call[engines.ScanResult](ctx, manyAttempts, steps.Scan, r.job)
	distribution := r.found.Distribution
	if err != nil || distribution == nil {
		return err
	}
	if err := r.runStages(ctx, r.job, distribution.ID, distribution.ScanStages); err != nil {
		return err
	}
	r.found, err = call[engines.ScanResult](ctx, manyAttempts, steps.Gather, r.job, *distribution)
	return err
}

// AnswerSignal carries true or false to a run whose note holds a question.
const AnswerSignal = "answer"

// confirmTimeout limits how long a run holds the table lock while it waits for confirmation.
const confirmTimeout = 15 * time.Minute

// confirm asks between the scan and the first write, so that the answer costs no second scan.
func (r *deduplication) confirm(ctx workflow.Context) error {
	at := slices.IndexFunc(r.found.Warnings, func(w engines.Warning) bool { return w.Code == engines.WarnMoreThanHalf })
	if !r.note.Ask || at < 0 {
		return nil
	}
	r.note.Question = r.found.Warnings[at].Message
	r.publish(ctx)
	var yes bool
	workflow.GetSignalChannel(ctx, AnswerSignal).ReceiveWithTimeout(ctx, confirmTimeout, &yes)
	r.note.Ask, r.note.Question = false, ""
	r.publish(ctx)
	if !yes {
		return engines.Refused.Errorf("%s: removing %d of %d rows was not confirmed. Check the key, or pass --yes.",
			r.job.Table, r.found.RowsToRemove, r.found.Rows)
	}
	return nil
}

func (r *deduplication) backUp(ctx workflow.Context) error {
	backup, err := call[engines.Backup](ctx, manyAttempts, steps.Backup, r.step())
	if err != nil {
		return err
	}
	r.backup = &backup.Table
	_, err = call[int64](ctx, manyAttempts, steps.VerifyBackup, backup)
	return err
}

func (r *deduplication) delete(ctx workflow.Context) error {
	removal, err := commit[engines.Removal](ctx, &r.run, func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, steps.Delete, r.step())
	})
	if err == nil {
		r.removal = &removal
	}
	return err
}

// summarize cannot fail: the result is correct for the table even if the cleanup fails.
func (r *deduplication) summarize(ctx workflow.Context) Result {
	result := r.result()
	if ctx.Err() != nil && result.Outcome == Removed {
		result.warn(WarnCancelledTooLate, "The cancel came too late: the removal was committed whole.")
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if _, err := call[struct{}](ctx, fewAttempts, steps.Summarize, r.step(), result.Summary); err != nil {
		result.warn(WarnCleanupFailed, "The run's scratch files may be left over: "+sentence(err))
	}
	return result
}

func (r *deduplication) step() activities.Step {
	return activities.Step{Job: r.job, Found: r.found, Checkpoint: r.checkpoint}
}
