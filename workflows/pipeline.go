package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// Pipeline runs its steps in order, each as a child workflow with its own run id, and stops at the first that
// fails. The failure's details then hold the PipelineResult so far.
func Pipeline(ctx workflow.Context, request PipelineRequest) (PipelineResult, error) {
	r, err := newRun(ctx)
	if err == nil {
		r.note.Table = request.Table()
		r.publish(ctx)
		err = request.Validate()
	}
	if err != nil {
		return PipelineResult{}, abortError(ctx, err)
	}

	report := newPipelineReport(r.id, request)
	for i, step := range request.Steps {
		if ctx.Err() != nil {
			return PipelineResult{}, report.stoppedAt(i, ctx.Err())
		}
		r.note.Step, r.note.Steps = i+1, len(request.Steps)
		r.publish(ctx)
		runID, result, err := r.runStep(ctx, step, i+1)
		report.Steps[i].RunID = runID
		if err != nil {
			return PipelineResult{}, report.stoppedAt(i, err)
		}
		report.completed(i, result)
	}
	return report.finished(), nil
}

// runStep returns no run id for a workflow of the user's, since "onerow runs" does not know those.
func (r *run) runStep(ctx workflow.Context, step Step, number int) (runID string, result json.RawMessage, err error) {
	child := step.child()
	options := workflow.ChildWorkflowOptions{
		WorkflowID: fmt.Sprintf("%s-%s-step-%d", workflow.GetInfo(ctx).WorkflowExecution.ID, r.id, number),
		// A step that is terminated can neither clean up nor report what it changed.
		WaitForCancellation: true,
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	}
	if own := step.Workflow; own != nil {
		options.TaskQueue = own.TaskQueue
		options.WorkflowExecutionTimeout, _ = engines.ParseDuration(cmp.Or(own.Timeout, "0s")) // It was validated.
	} else {
		options.Memo = activities.Note{Table: child.table}.Memo()
	}
	started := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), child.workflow, child.input...)
	var execution workflow.Execution
	if started.GetChildWorkflowExecution().Get(ctx, &execution) == nil && step.Workflow == nil {
		runID = activities.RunID(execution.RunID)
	}
	// The user's workflow may return what is not JSON, and has succeeded all the same.
	var returned converter.RawValue
	if err := started.Get(ctx, &returned); err != nil {
		return runID, nil, stepFailure(step, err)
	}
	if data := returned.Payload().GetData(); json.Valid(data) {
		result = data
	}
	return runID, result, nil
}

func stepFailure(step Step, err error) error {
	if failed, ok := errors.AsType[*temporal.ChildWorkflowExecutionError](err); ok {
		err = failed.Unwrap()
	}
	// Only the outermost error is examined: a timeout or cancel further down belongs to the step itself.
	_, failedItself := err.(*temporal.ApplicationError)
	switch {
	case failedItself && step.Workflow == nil:
		return activities.Cause(err)
	case temporal.IsCanceledError(err) && !failedItself:
		return err
	case temporal.IsTerminatedError(err) && !failedItself:
		return errors.New("It was terminated, and so could not say what it did")
	}
	if timeout, ok := err.(*temporal.TimeoutError); ok && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_START_TO_CLOSE {
		return errors.New("It reached its timeout")
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return errors.New(failed.Message())
	}
	return errors.New(err.Error())
}
