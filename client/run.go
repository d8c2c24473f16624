package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	failures "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/workflows"
)

// ErrCancelled is in the chain of a cancelled run's error. Such a run changed nothing: one that
// had committed by then returns its result.
var ErrCancelled = errors.New("The run was cancelled.")

// Run is a workflow that has been started, and whose result is a T.
type Run[T any] struct {
	// ID is the run's 8 hex digits.
	ID string
	// Resumed means that the run had been started before, and had not finished.
	Resumed bool

	client                    *Client
	workflowID, temporalRunID string
}

func newRun[T any](c *Client, workflowID, temporalRunID string) *Run[T] {
	return &Run[T]{ID: activities.RunID(temporalRunID), client: c, workflowID: workflowID, temporalRunID: temporalRunID}
}

// Cancel asks the run to stop. Wait then says whether it had changed the table.
func (r *Run[T]) Cancel(ctx context.Context) error {
	return ignoreFinished(r.client.temporal.CancelWorkflow(ctx, r.workflowID, r.temporalRunID))
}

// Answer replies to the Question in the run's Progress.
func (r *Run[T]) Answer(ctx context.Context, yes bool) error {
	return ignoreFinished(r.client.temporal.SignalWorkflow(ctx, r.workflowID, r.temporalRunID, workflows.AnswerSignal, yes))
}

func ignoreFinished(err error) error {
	if _, finished := errors.AsType[*serviceerror.NotFound](err); finished {
		return nil
	}
	return err
}

const (
	watchInterval = 200 * time.Millisecond
	// outageTimeout is how long Wait keeps trying while Temporal does not answer.
	outageTimeout = 2 * time.Minute
)

// Wait returns the run's result as soon as there is one. Meanwhile it calls watch, unless that is nil, a few
// times a second. A run that no worker picks up is terminated.
func (r *Run[T]) Wait(ctx context.Context, watch func(Progress)) (T, error) {
	ctx, stop := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		stop(r.watch(ctx, watch))
	}()
	defer func() {
		stop(nil)
		<-watched
	}()
	for {
		result, err := r.result(ctx)
		if err == nil || engines.KindOf(err) != "" || errors.Is(err, ErrCancelled) {
			return result, err
		}
		if retry.Sleep(ctx, watchInterval) != nil { // Temporal is unreachable. watch enforces outageTimeout.
			return result, context.Cause(ctx)
		}
	}
}

func (r *Run[T]) watch(ctx context.Context, report func(Progress)) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for began, heard := time.Now(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		state, err := r.client.temporal.DescribeWorkflowExecution(ctx, r.workflowID, r.temporalRunID)
		progress := Progress{Notice: "waiting for Temporal, which does not answer"}
		_, cannotGoOn := errors.AsType[*serviceerror.FailedPrecondition](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case cannotGoOn: // This is how the embedded Temporal reports a full disk, or a damaged history.
			return engines.Failed.Errorf("%w\nRun %s has not ended. It changes its table once or not at all.", err, r.ID)
		case state.GetWorkflowExecutionInfo().GetCloseTime() != nil:
			continue // Its result is on the way.
		case err == nil:
			heard, progress = time.Now(), r.client.progress(ctx, state)
			r.terminateIfUnclaimed(ctx, state, time.Since(began))
		case time.Since(heard) > outageTimeout:
			return engines.Failed.Errorf("Temporal stopped answering: %w. Run %s may go on: onerow runs %s says how it ended.", err, r.ID, r.ID)
		}
		if report != nil {
			report(progress)
		}
	}
}

// result waits for the run's end. An error without a kind, other than a cancel, is Temporal's own.
func (r *Run[T]) result(ctx context.Context) (result T, err error) {
	err = r.client.temporal.GetWorkflow(ctx, r.workflowID, r.temporalRunID).
		GetWithOptions(ctx, &result, temporal.WorkflowRunGetOptions{DisableFollowingRuns: true})
	if workflow.IsContinueAsNewError(err) {
		return r.resultFromHistory(ctx)
	}
	if _, ended := errors.AsType[*failures.WorkflowExecutionError](err); !ended {
		return result, err
	}
	if cancelled, ok := errors.AsType[*failures.CanceledError](err); ok {
		var state string
		if cancelled.Details(&state) != nil {
			return result, ErrCancelled
		}
		return result, fmt.Errorf("%w %s", ErrCancelled, state)
	}
	if failures.IsTerminatedError(err) || failures.IsTimeoutError(err) {
		return result, r.terminationError(ctx)
	}
	return result, runFailure(err)
}

// resultFromHistory reads the result of a cron run, or of a run that was retried, from its full history. When
// asked for the close event alone, the server tells this SDK only that another run follows.
func (r *Run[T]) resultFromHistory(ctx context.Context) (result T, err error) {
	var last *historypb.HistoryEvent
	events := r.client.temporal.GetWorkflowHistory(ctx, r.workflowID, r.temporalRunID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		if last, err = events.Next(); err != nil {
			return result, err
		}
	}
	if completed := last.GetWorkflowExecutionCompletedEventAttributes(); completed != nil {
		err = converter.GetDefaultDataConverter().FromPayloads(completed.GetResult(), &result)
		return result, err
	}
	if failed := last.GetWorkflowExecutionFailedEventAttributes(); failed != nil {
		return result, runFailure(failures.GetDefaultFailureConverter().FailureToError(failed.GetFailure()))
	}
	return result, r.terminationError(ctx)
}

func runFailure(err error) error {
	if err = activities.Cause(err); engines.KindOf(err) == "" {
		return engines.Failed.Errorf("%w", err)
	}
	return err
}

// terminationError explains a run that Temporal terminated or timed out, and that could not report what it
// did.
func (r *Run[T]) terminationError(ctx context.Context) error {
	state, err := r.client.temporal.DescribeWorkflowExecution(ctx, r.workflowID, r.temporalRunID)
	if err != nil {
		return err
	}
	info := state.GetWorkflowExecutionInfo()
	if info.GetHistoryLength() <= unclaimedEvents+1 {
		return engines.Failed.Errorf("No worker took up the run on task queue %q. Nothing was changed.\n"+
			"Start one with: onerow worker", info.GetTaskQueue())
	}
	how := "was terminated"
	if info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT {
		how = "reached its workflow's timeout"
	}
	return engines.Failed.Errorf("Run %s %s. It changed its table once or not at all: onerow scan shows which.", r.ID, how)
}
