package workflows

import (
	"cmp"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// steps names the activities. It is never called through.
var steps *activities.Activities

// attempts is how often a step is tried.
type attempts int32

const (
	once attempts = 1
	// briefly is for a step that someone waits on, or that the run can do without.
	briefly attempts = 3
	// patiently makes about three minutes of pauses, which outlasts a database's restart.
	patiently attempts = 18
	forever   attempts = 0

	firstPause   = 200 * time.Millisecond
	longestPause = 15 * time.Second
	// Heartbeats tell a slow step from a dead one, so this is only the limit that Temporal demands.
	longestStep = 30 * engines.Day
)

func (a attempts) options(ctx workflow.Context) workflow.ActivityOptions {
	heartbeatTimeout, _ := ctx.Value(heartbeatTimeoutKey{}).(time.Duration)
	return workflow.ActivityOptions{
		StartToCloseTimeout: longestStep,
		HeartbeatTimeout:    cmp.Or(heartbeatTimeout, DefaultHeartbeatTimeout),
		// A cancelled step may still commit, and its files cannot be removed while it writes them.
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: firstPause, MaximumInterval: longestPause, MaximumAttempts: int32(a)},
	}
}

// call runs a step, and returns its error as the engine gave it.
func call[T any](ctx workflow.Context, tries attempts, step any, args ...any) (T, error) {
	var result T
	ctx = workflow.WithActivityOptions(ctx, tries.options(ctx))
	for tried := tries; ctx.Err() == nil; tried += tries {
		err := workflow.ExecuteActivity(ctx, step, args...).Get(ctx, &result)
		// Few tries are for a store that says no. Workers that die or stall get as many as ever.
		if !temporal.IsTimeoutError(err) || tried >= patiently {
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
	//workflowcheck:ignore Decoding has one result, whatever caches it uses.
	started, err := activities.ReadNote(info.Memo)
	// The original id stays the same when a workflow is reset, and differs for each firing of a cron.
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

// commit tries a step that commits, handing each attempt's checkpoint to the next. Temporal's
// own retries would do that too, but they lose it when a cancel comes between two attempts.
func commit[T any](ctx workflow.Context, r *run, start func(workflow.Context) workflow.Future) (result T, err error) {
	ctx = workflow.WithActivityOptions(ctx, once.options(ctx))
	pause := firstPause
	for tried := once; ctx.Err() == nil; tried++ {
		err = start(ctx).Get(ctx, &result)
		r.checkpoint = cmp.Or(activities.Checkpoint(err), r.checkpoint)
		err = activities.Cause(err)
		if err == nil || activities.IsFinal(err) || tried == patiently || ctx.Err() != nil {
			return result, err
		}
		r.note.Retrying = err.Error()
		r.publish(ctx)
		_ = workflow.Sleep(ctx, pause) // It fails only by a cancel, which ends the loop.
		pause = min(2*pause, longestPause)
	}
	return result, ctx.Err()
}

const unchanged = "Nothing was changed."

// stopped is the error of a run that is known to have left its table as it was.
func stopped(ctx workflow.Context, cause error, more ...string) error {
	if ctx.Err() != nil {
		return temporal.NewCanceledError(strings.Join(append([]string{unchanged}, more...), "\n"))
	}
	lines := []string{sentence(cause)}
	if !strings.Contains(lines[0], unchanged) {
		lines = append(lines, unchanged)
	}
	return endedUnchanged(cause, append(lines, more...)...)
}

// ended is the error with which a workflow fails that may have changed something.
func ended(kind engines.ErrorKind, lines ...string) error {
	return activities.Failure(userError(kind, lines))
}

// endedUnchanged is the error with which a workflow fails that has changed nothing.
func endedUnchanged(cause error, lines ...string) error {
	err := userError(engines.KindOf(cause), lines)
	err.Code, err.Unchanged = engines.CodeOf(cause), true
	return activities.Failure(err)
}

// userError keeps only the kinds that are for users.
func userError(kind engines.ErrorKind, lines []string) *engines.Error {
	if kind == "" || kind == engines.Outdated {
		kind = engines.Failed
	}
	return &engines.Error{Kind: kind, Message: strings.Join(lines, "\n")}
}

// readFailure is the error with which a workflow that only reads fails, or nil.
func readFailure(ctx workflow.Context, cause error) error {
	switch {
	case cause == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return endedUnchanged(cause, sentence(cause))
}

func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") || strings.HasSuffix(text, ";") {
		return text
	}
	return text + "."
}
