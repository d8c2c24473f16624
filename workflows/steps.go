package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// steps is a nil pointer whose methods name the activities. They are never called on it.
var steps *activities.Activities

// attempts is the maximum number of attempts at a step.
type attempts int32

const (
	oneAttempt attempts = 1
	// fewAttempts is for a step that a user is waiting for, or that the run can do without.
	fewAttempts attempts = 3
	// manyAttempts adds up to about three minutes of backoff, which outlasts a database restart.
	manyAttempts      attempts = 18
	unlimitedAttempts attempts = 0

	initialBackoff = 200 * time.Millisecond
	maxBackoff     = 15 * time.Second
	// Temporal requires a timeout. It is very long, because heartbeats already detect a dead worker.
	stepTimeout = 30 * engines.Day
)

func (a attempts) options(ctx workflow.Context) workflow.ActivityOptions {
	heartbeatTimeout, _ := ctx.Value(heartbeatTimeoutKey{}).(time.Duration)
	return workflow.ActivityOptions{
		StartToCloseTimeout: stepTimeout,
		HeartbeatTimeout:    cmp.Or(heartbeatTimeout, DefaultHeartbeatTimeout),
		// A cancelled step may still commit, and its files cannot be removed while it writes them.
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: initialBackoff, MaximumInterval: maxBackoff, MaximumAttempts: int32(a)},
	}
}

// call runs a step, and returns its error as the engine gave it.
func call[T any](ctx workflow.Context, tries attempts, step any, args ...any) (T, error) {
	var result T
	ctx = workflow.WithActivityOptions(ctx, tries.options(ctx))
	for tried := tries; ctx.Err() == nil; tried += tries {
		err := workflow.ExecuteActivity(ctx, step, args...).Get(ctx, &result)
		// Retry only a few times when the store returns an error. A timeout means that a worker died or
		// stalled, and is always retried up to manyAttempts times.
		if !temporal.IsTimeoutError(err) || tried >= manyAttempts {
			return result, activities.Cause(err)
		}
	}
	return result, ctx.Err()
}

// run is what every workflow on a table keeps track of.
type run struct {
	id string
	// fullID is empty in a run that began before commits and files were named by it.
	fullID string
	note   activities.Note
	// checkpoint is what the last attempt to commit saved. While it is empty, no commit was sent.
	checkpoint string
}

func newRun(ctx workflow.Context) (run, error) {
	info := workflow.GetInfo(ctx)
	//workflowcheck:ignore Decoding is deterministic, although it uses caches.
	started, err := activities.ReadNote(info.Memo)
	// The original id stays the same when a workflow is reset, and differs for each run of a cron workflow.
	r := run{id: activities.RunID(info.OriginalRunID), note: activities.Note{Ask: started.Ask}}
	if workflow.GetVersion(ctx, "full-run-id", workflow.DefaultVersion, 1) == 1 {
		r.fullID = activities.FullRunID(info.OriginalRunID)
	}
	return r, err
}

// identity returns the run's ids. Its table is filled in once that is known.
func (r *run) identity() engines.Run { return engines.Run{RunID: r.id, FullID: r.fullID} }

// publish lets watchers see the note as it is now.
func (r *run) publish(ctx workflow.Context) {
	if err := workflow.UpsertMemo(ctx, r.note.Memo()); err != nil {
		workflow.GetLogger(ctx).Warn("The run's memo was not updated", "error", err)
	}
}

// commit retries a committing step, and passes each attempt's checkpoint to the next. Temporal's own retries
// would do that too, but they lose the checkpoint if the run is cancelled between two attempts.
func commit[T any](ctx workflow.Context, r *run, start func(workflow.Context) workflow.Future) (result T, err error) {
	ctx = workflow.WithActivityOptions(ctx, oneAttempt.options(ctx))
	pause := initialBackoff
	for tried := oneAttempt; ctx.Err() == nil; tried++ {
		err = start(ctx).Get(ctx, &result)
		r.checkpoint = cmp.Or(activities.Checkpoint(err), r.checkpoint)
		err = activities.Cause(err)
		if err == nil || activities.IsFinal(err) || tried == manyAttempts || ctx.Err() != nil {
			return result, err
		}
		r.note.Retrying = err.Error()
		r.publish(ctx)
		_ = workflow.Sleep(ctx, pause) // It fails only by a cancel, which ends the loop.
		pause = min(2*pause, maxBackoff)
	}
	return result, ctx.Err()
}
