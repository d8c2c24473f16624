package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/onerow/onerow/engines"
)

// Heartbeat is what a running step tells Temporal.
type Heartbeat struct {
	Progress   engines.Progress `json:"progress,omitzero"`
	Checkpoint string           `json:"checkpoint,omitempty"`
	// Behind is the run whose turn it is, while this one waits.
	Behind *Holder `json:"behind,omitempty"`
	// Retrying is why a request within the step was lately repeated.
	Retrying string `json:"retrying,omitempty"`
}

const (
	beatsPerTimeout = 5
	// liveBeat keeps a progress bar moving, and lets a cancel through soon.
	liveBeat = 500 * time.Millisecond
	// partBeat is slower, since the heartbeats of hundreds of parts can go to one workflow.
	partBeat = 2 * time.Second
	// retryShownFor outlasts the longest pause between two tries of a request.
	retryShownFor = 15 * time.Second
)

// attempt is one try at a step. It sends its heartbeats through the client, one at a time:
// activity.RecordHeartbeat holds them back, so it could neither store a checkpoint before a
// commit nor be kept from overwriting one with older details.
type attempt struct {
	activity context.Context
	giveUp   context.CancelCauseFunc
	progress atomic.Pointer[engines.Progress]
	behind   atomic.Pointer[Holder]
	retry    atomic.Pointer[retry]

	sending    sync.Mutex
	checkpoint atomic.Pointer[string]
}

// retry is the reason for which a request was repeated, and when that was last logged.
type retry struct {
	reason string
	noted  time.Time
}

// attempted runs a step with heartbeats. However it fails, its error carries the last checkpoint.
func attempted[T any](ctx context.Context, checkpoint string, step func(context.Context, *attempt) (T, error)) (result T, err error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	try := &attempt{activity: ctx, giveUp: giveUp}
	try.progress.Store(&engines.Progress{})
	try.checkpoint.Store(&checkpoint)
	go try.keepAlive()

	defer func() {
		if panicked := recover(); panicked != nil {
			err = try.bug(panicked)
		}
		if err != nil && ctx.Err() != nil {
			// Whatever the engine made of being interrupted, the next attempt may well succeed.
			err = fmt.Errorf("the step was interrupted: %w", context.Cause(ctx))
		}
		giveUp(nil)
		err = failure(err, try.Checkpoint())
	}()
	return step(engines.WithRetryListener(ctx, try.noteRetry), try)
}

// noteRetry passes on one reason at a time, since a store that throttles turns away many requests at once.
func (a *attempt) noteRetry(reason string) {
	if a.retrying() == "" {
		a.retry.Store(&retry{reason: reason, noted: time.Now()})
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
	interval := liveBeat
	if info.ActivityType.Name == "RunPart" {
		interval = partBeat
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

// send ends the attempt on any error. The client has retried by then, and a heartbeat that is
// still on its way must not be able to land on top of a later checkpoint.
func (a *attempt) send(checkpoint string) error {
	beat := Heartbeat{Progress: *a.progress.Load(), Checkpoint: checkpoint, Behind: a.behind.Load(), Retrying: a.retrying()}
	err := activity.GetClient(a.activity).RecordActivityHeartbeat(a.activity, activity.GetInfo(a.activity).TaskToken, beat)
	if err != nil && a.activity.Err() == nil {
		a.giveUp(err)
		activity.GetLogger(a.activity).Warn("Step interrupted", "cause", err)
	}
	return err
}

// bug leaves out what was panicked with, unless the runtime wrote it: it could hold a row value.
func (a *attempt) bug(panicked any) error {
	cause := fmt.Sprintf("a panic of type %T", panicked)
	if fault, ok := panicked.(runtime.Error); ok {
		cause = fault.Error()
	}
	activity.GetLogger(a.activity).Error("Step panicked", "cause", cause, "stack", string(debug.Stack()))
	return engines.Failed.Errorf("onerow has a bug (%s). Please report it, with the stack that --log-level error shows.", cause)
}
