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

// Pipeline runs its steps in order, each as a child workflow with its own run id. It stops at the first that fails, unless
// it is told to continue. If any has failed, so does the pipeline, and the failure's details hold the PipelineResult.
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
	for i := 0; i < len(request.Steps) && !report.hasStopped(); i++ {
		if ctx.Err() != nil {
			report.addStep(i, stepRun{err: ctx.Err()})
			break
		}
		r.note.Step, r.note.Steps, r.note.TablesDone, r.note.Tables = i+1, len(request.Steps), 0, 0
		r.publish(ctx)
		childID := r.childID(ctx, i+1)
		if step := request.Steps[i]; engines.IsPattern(step.Table()) {
			r.runPattern(ctx, report, i, childID)
		} else {
			report.addStep(i, runStep(ctx, step, childID))
		}
	}
	report.finish()
	if request.Notify != "" {
		notify(ctx, report)
	}
	return report.outcome()
}

func (r *run) childID(ctx workflow.Context, step int) string {
	return fmt.Sprintf("%s-%s-step-%d", workflow.GetInfo(ctx).WorkflowExecution.ID, r.id, step)
}

// stepRun is how one child workflow ended.
type stepRun struct {
	// runID is empty for a scan and for a workflow of the user's, since "onerow runs" does not know those.
	runID  string
	result json.RawMessage
	err    error
}

// childOptions waits for a cancelled child, since one that is terminated can neither clean up nor report what it changed.
func childOptions(id string) workflow.ChildWorkflowOptions {
	return workflow.ChildWorkflowOptions{WorkflowID: id, WaitForCancellation: true, ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL}
}

func runStep(ctx workflow.Context, step Step, childID string) (ran stepRun) {
	child, options := step.child(), childOptions(childID)
	if own := step.Workflow; own != nil {
		options.TaskQueue = own.TaskQueue
		options.WorkflowExecutionTimeout, _ = engines.ParseDuration(cmp.Or(own.Timeout, "0s")) // It was validated.
	} else {
		options.Memo = activities.Note{Table: child.table}.Memo()
	}
	started := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), child.workflow, child.input...)
	var execution workflow.Execution
	if started.GetChildWorkflowExecution().Get(ctx, &execution) == nil && step.Workflow == nil && step.Scan == nil {
		ran.runID = activities.RunID(execution.RunID)
	}
	// The user's workflow may return what is not JSON, and has succeeded all the same.
	var returned converter.RawValue
	if err := started.Get(ctx, &returned); err != nil {
		ran.err = stepFailure(step, err)
		return ran
	}
	if data := returned.Payload().GetData(); json.Valid(data) {
		ran.result = data
	}
	return ran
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
