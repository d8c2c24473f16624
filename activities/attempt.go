package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

// Heartbeat is what a running step tells Temporal.
type Heartbeat struct {
	Progress   engines.Progress `json:"progress,omitzero"`
	Checkpoint string           `json:"checkpoint,omitempty"`
	// WaitingFor is the run that holds the table lock, while this run waits for it.
	WaitingFor *LockHolder `json:"behind,omitempty"`
	// Retrying is the reason for the most recent retry of a request within the step.
	Retrying string `json:"retrying,omitempty"`
	// UnchangedAt is when a follow last saw that its table had no new commit.
	UnchangedAt time.Time `json:"unchanged_at,omitzero"`
}

const (
	beatsPerTimeout = 5
	// heartbeatInterval is short to keep the progress bar moving and to notice a cancellation quickly.
	heartbeatInterval = 500 * time.Millisecond
	// slowHeartbeatInterval is for parts, hundreds of which can send heartbeats to one workflow, and for a follow's
	// wait, which can last for ever.
	slowHeartbeatInterval = 2 * time.Second
	// retryShownFor outlasts the longest pause between two tries of a request.
	retryShownFor = 15 * time.Second
)

// attempt implements engines.Attempt. It sends heartbeats through the client, one at a time.
// activity.RecordHeartbeat throttles and buffers them, so it could not guarantee that a checkpoint is stored
// before a commit, and it could overwrite a checkpoint with older details.
type attempt struct {
	activity    context.Context
	abort       context.CancelCauseFunc
	progress    atomic.Pointer[engines.Progress]
	waitingFor  atomic.Pointer[LockHolder]
	unchangedAt atomic.Pointer[time.Time]
	retry       atomic.Pointer[retryNote]

	sending    sync.Mutex
	checkpoint atomic.Pointer[string]
}

// retryNote is the reason for which a request was repeated, and when that was last logged.
type retryNote struct {
	reason string
	noted  time.Time
}

// runAttempt runs a step with heartbeats. Any error that it returns carries the last checkpoint.
func runAttempt[T any](ctx context.Context, checkpoint string, step func(context.Context, *attempt) (T, error)) (result T, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	try := &attempt{activity: ctx, abort: abort}
	try.progress.Store(&engines.Progress{})
	try.checkpoint.Store(&checkpoint)
	go try.keepAlive()

	defer func() {
		if panicked := recover(); panicked != nil {
			err = try.panicError(panicked)
		}
		if err != nil && ctx.Err() != nil {
			// Replace the engine's error, which may be non-retryable: an interrupted step can be retried.
			err = fmt.Errorf("the step was interrupted: %w", context.Cause(ctx))
		}
		abort(nil)
		err = failure(err, try.Checkpoint())
	}()
	return step(engines.WithRetryListener(ctx, try.noteRetry), try)
}

// noteRetry reports one reason at a time, because a store that throttles rejects many requests at once.
func (a *attempt) noteRetry(reason string) {
	if a.retrying() == "" {
		a.retry.Store(&retryNote{reason: reason, noted: time.Now()})
		activity.GetLogger(a.activity).Warn("Retrying a request", "cause", reason)
	}
}

func (a *attempt) retrying() string {
	if last := a.retry.Load(); last != nil && time.Since(last.noted) < retryShownFor {
		return last.reason
	}
	return ""
}

func (a *attempt) Report(progress engines.Progress) { a.progress.Store(&progress) }

func (a *attempt) Checkpoint() string { return *a.checkpoint.Load() }

func (a *attempt) Save(ctx context.Context, checkpoint string) error {
	a.sending.Lock()
	defer a.sending.Unlock()
	if err := errors.Join(ctx.Err(), a.activity.Err()); err != nil {
		return err
	}
	if err := a.send(checkpoint); err != nil {
		return err
	}
	a.checkpoint.Store(&checkpoint)
	return nil
}

func (a *attempt) keepAlive() {
	info := activity.GetInfo(a.activity)
	interval := heartbeatInterval
	if name := info.ActivityType.Name; name == "RunPart" || name == "AwaitCommit" {
		interval = slowHeartbeatInterval
	}
	ticker := time.NewTicker(min(interval, cmp.Or(info.HeartbeatTimeout/beatsPerTimeout, interval)))
	defer ticker.Stop()
	for {
		select {
		case <-a.activity.Done():
			return
		case <-ticker.C:
			a.sending.Lock()
			_ = a.send(a.Checkpoint()) // A failure has ended the attempt's context.
			a.sending.Unlock()
		}
	}
}

// send sends a heartbeat, and cancels the attempt on any error. The client has already retried by then, and a
// heartbeat that is still in flight must not overwrite a later checkpoint.
func (a *attempt) send(checkpoint string) error {
	beat := Heartbeat{Progress: *a.progress.Load(), Checkpoint: checkpoint, WaitingFor: a.waitingFor.Load(), Retrying: a.retrying()}
	if at := a.unchangedAt.Load(); at != nil {
		beat.UnchangedAt = *at
	}
	err := activity.GetClient(a.activity).RecordActivityHeartbeat(a.activity, activity.GetInfo(a.activity).TaskToken, beat)
	if err != nil && a.activity.Err() == nil {
		a.abort(err)
		activity.GetLogger(a.activity).Warn("Step interrupted", "cause", err)
	}
	return err
}

// abortWhenWorkerStops is for a step that only waits, and so should not hold up a draining worker.
func (a *attempt) abortWhenWorkerStops() {
	select {
	case <-activity.GetWorkerStopChannel(a.activity):
		a.abort(errors.New("the worker is stopping"))
	case <-a.activity.Done():
	}
}

// panicError logs the stack, and returns the error with which the step fails.
func (a *attempt) panicError(panicked any) error {
	cause := parallel.DescribePanic(panicked)
	activity.GetLogger(a.activity).Error("Step panicked", "cause", cause, "stack", string(debug.Stack()))
	return engines.Failed.Errorf("onerow has a bug (%s). Please report it, with the stack that --log-level error shows.", cause)
}
