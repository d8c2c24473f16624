package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// ResumeSignal lets a paused follow go on.
const ResumeSignal = "resume"

const (
	// cyclesPerHistory keeps a history to about 2,000 events.
	cyclesPerHistory = 100

	// Maintenance is due after this many runs, or this long after the first of fewer.
	runsPerMaintenance = 20
	maintenanceDelay   = time.Hour
	// The follow then goes on for this many times as long as the maintenance took, before it does more.
	restPerMaintenance = 9

	firstFailurePause, maxFailurePause = 10 * time.Second, 15 * time.Minute
)

// FollowState is what a follow carries from one history to the next.
type FollowState struct {
	Status activities.FollowStatus `json:"status"`
	Wait   activities.CommitWait   `json:"wait"`
	// UnmaintainedRuns counts the runs since the last maintenance, and RestUntil is the earliest time for the next.
	UnmaintainedRuns int       `json:"unmaintained_runs"`
	RestUntil        time.Time `json:"rest_until"`
	// FailurePause is how long the follow waited after its last run, if that failed.
	FailurePause time.Duration `json:"failure_pause"`
}

// FollowResult is what a follow did from its start until it was stopped.
type FollowResult struct {
	Table string `json:"table"`
	activities.FollowStatus
}

// Follow deduplicates a lakehouse table after each new commit, until it is cancelled, and then completes. Each run is
// a child workflow, so the table lock is free between two runs.
func Follow(ctx workflow.Context, request FollowRequest) (FollowResult, error) {
	f, err := newFollower(ctx, request)
	// A follow that is stopped as it begins completes like any other.
	if err != nil && (f == nil || ctx.Err() == nil) {
		return FollowResult{}, abortError(ctx, err)
	}
	for cycles := 0; cycles < cyclesPerHistory && ctx.Err() == nil; cycles++ {
		if err := f.cycle(ctx); err != nil && ctx.Err() == nil {
			f.holdAfter(ctx, err)
		}
	}
	if ctx.Err() != nil {
		return FollowResult{Table: request.Table, FollowStatus: f.Status}, nil
	}
	request.State = &f.FollowState
	return FollowResult{}, workflow.NewContinueAsNewError(ctx, "Follow", request)
}

// follower is one history of a follow.
type follower struct {
	run
	FollowState
	request  FollowRequest
	children int
}

func newFollower(ctx workflow.Context, request FollowRequest) (*follower, error) {
	base, err := newRun(ctx)
	if err != nil {
		return nil, err
	}
	f := &follower{run: base, request: request}
	f.note.Table, f.note.Follow = request.Table, &f.Status
	if request.State != nil {
		f.FollowState = *request.State
		return f, nil
	}
	f.Status = activities.FollowStatus{Name: request.FollowName(), CaughtUpAt: workflow.Now(ctx).UTC()}
	f.publish(ctx)
	if err := request.Validate(); err != nil {
		return nil, err
	}
	return f, f.findTable(ctx)
}

// findTable checks the action against the table, and pins the table's physical ID.
func (f *follower) findTable(ctx workflow.Context) error {
	name, _ := engines.ParseTableName(f.request.Table) // It was validated.
	table, err := call[engines.Description](ctx, fewAttempts, steps.DescribeTable, name)
	if err != nil {
		return err
	} else if !table.Capabilities.DataFiles {
		return activities.CannotFollow(name)
	}
	job := engines.Job{Run: engines.Run{Table: name}, Action: f.request.Action, Now: workflow.Now(ctx).UTC()}
	if job.TableID, err = call[string](ctx, fewAttempts, steps.Prepare, job); err == nil {
		f.Wait = activities.CommitWait{Run: job.Run, Every: f.request.interval(), Until: f.Wait.Until}
	}
	return err
}

func (f *follower) cycle(ctx workflow.Context) error {
	if f.Wait.Run.TableID == "" {
		if err := f.findTable(ctx); err != nil {
			return err
		}
	}
	seen, err := call[activities.Sighting](ctx, unlimitedAttempts, steps.AwaitCommit, f.Wait)
	if err != nil {
		return err
	}
	if !seen.UnchangedAt.IsZero() {
		f.Status.CaughtUpAt = seen.UnchangedAt
		f.publish(ctx)
	}
	f.Wait.NotBefore = seen.At.Add(f.Wait.Every)
	if f.Wait.Known == nil || seen.State != *f.Wait.Known {
		if err := f.deduplicate(ctx, seen); err != nil {
			return err
		}
	}
	if f.isMaintenanceDue(workflow.Now(ctx)) {
		if err := f.maintain(ctx); err != nil {
			return err
		}
	}
	f.Status.Failing, f.FailurePause = "", 0
	f.publish(ctx)
	return nil
}

func (f *follower) deduplicate(ctx workflow.Context, seen activities.Sighting) error {
	result, err := runChild[Result](ctx, f, Step{Deduplicate: &f.request.Action})
	if err != nil {
		return err
	}
	status := &f.Status
	status.Runs, status.RowsRemoved, status.KeysDeleted = status.Runs+1, status.RowsRemoved+result.RowsRemoved, status.KeysDeleted+result.KeysDeleted
	status.KeysLeft, f.Wait.Known = result.KeysLeft, &seen.State
	if result.KeysLeft == 0 {
		status.CaughtUpAt = seen.At
	}
	if result.Outcome == Removed {
		status.LastRunID = result.RunID
		// The run's own commit needs no run, unless another writer's came before it.
		if result.PreviousSnapshot == seen.State {
			f.Wait.Known = &result.Snapshot
		}
	}
	if f.request.Maintain {
		f.UnmaintainedRuns++
		f.Wait.Until = cmp.Or(f.Wait.Until, workflow.Now(ctx).Add(maintenanceDelay).UTC())
	}
	return nil
}

func (f *follower) isMaintenanceDue(now time.Time) bool {
	isOverdue := f.UnmaintainedRuns > 0 && !now.Before(f.Wait.Until)
	return isOverdue || f.UnmaintainedRuns >= runsPerMaintenance && now.After(f.RestUntil)
}

func (f *follower) maintain(ctx workflow.Context) error {
	began := workflow.Now(ctx)
	f.publish(ctx)
	checked, err := call[[]activities.TableHealth](ctx, fewAttempts, steps.CheckHealth, []engines.TableName{f.Wait.Run.Table})
	if err != nil {
		return err
	}
	health := checked[0].Health
	if health == nil {
		return errors.New(checked[0].Error)
	}
	if health.Advice == "optimize" {
		if _, err := runChild[OptimizeResult](ctx, f, Step{Optimize: &engines.Optimize{Table: f.request.Table}}); err != nil {
			return err
		}
		f.Status.Optimized++
	}
	if health.VacuumDue {
		if _, err := runChild[VacuumResult](ctx, f, Step{Vacuum: &engines.Vacuum{Table: f.request.Table}}); err != nil {
			return err
		}
		f.Status.Vacuumed++
	}
	now := workflow.Now(ctx).UTC()
	f.UnmaintainedRuns, f.Wait.Until, f.RestUntil = 0, time.Time{}, now.Add(restPerMaintenance*now.Sub(began))
	return nil
}

func runChild[T any](ctx workflow.Context, f *follower, step Step) (result T, err error) {
	f.children++
	ran := runStep(ctx, step, f.childID(ctx, f.children))
	if err = ran.err; err == nil {
		//workflowcheck:ignore Decoding is deterministic, although it uses caches.
		err = json.Unmarshal(ran.result, &result)
	}
	return result, err
}

// holdAfter waits after a cycle that did not succeed. A refusal needs the user, so the follow pauses until it is
// resumed. Anything else may pass, and is tried again after a while.
func (f *follower) holdAfter(ctx workflow.Context, cause error) {
	resumed := workflow.GetSignalChannel(ctx, ResumeSignal)
	for resumed.ReceiveAsync(nil) {
		workflow.GetLogger(ctx).Info("The follow was resumed while it was not paused")
	}
	wake := workflow.NewSelector(ctx).AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) {})
	wake.AddReceive(resumed, func(signals workflow.ReceiveChannel, _ bool) { signals.Receive(ctx, nil) })
	if kind := engines.KindOf(cause); kind == engines.Refused || kind == engines.Invalid {
		f.Status.Paused, f.Status.Failing, f.Wait.Run.TableID = sentence(cause), "", ""
		workflow.GetLogger(ctx).Warn("Follow paused", "follow", f.Status.Name, "error", f.Status.Paused)
	} else {
		f.Status.Failing, f.FailurePause = sentence(cause), min(max(2*f.FailurePause, firstFailurePause), maxFailurePause)
		wake.AddFuture(workflow.NewTimer(ctx, f.FailurePause), func(workflow.Future) {})
	}
	f.publish(ctx)
	wake.Select(ctx)
	if ctx.Err() == nil {
		f.Status.Paused = ""
		f.publish(ctx)
	}
}
