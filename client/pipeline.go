package client

import (
	"context"
	"fmt"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Pipeline runs the steps in order. Even on an error, it returns what each
// step did. If ctx ends first, the run goes on.
func (c *Client) Pipeline(ctx context.Context, request workflows.PipelineRequest) (workflows.PipelineResult, error) {
	run, err := c.StartPipeline(ctx, request)
	if err != nil {
		return workflows.PipelineResult{}, err
	}
	result, err := run.Wait(ctx, nil)
	if err != nil {
		result = run.StoppedPipeline(ctx)
	}
	return result, err
}

// StartPipeline starts a pipeline, or resumes it if it has not finished.
func (c *Client) StartPipeline(ctx context.Context, request workflows.PipelineRequest) (*Run[workflows.PipelineResult], error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	return startChange[workflows.PipelineResult](ctx, c, "Pipeline", request, activities.Note{Table: request.Table()})
}

// StoppedPipeline returns the step results of a pipeline that failed or was cancelled. For any other run the
// result has no steps.
func (r *Run[T]) StoppedPipeline(ctx context.Context) (result workflows.PipelineResult) {
	state, err := r.client.temporal.DescribeWorkflowExecution(ctx, r.workflowID, r.temporalRunID)
	if info := state.GetWorkflowExecutionInfo(); err != nil || info.GetCloseTime() == nil || info.GetType().GetName() != "Pipeline" {
		return result
	}
	return workflows.StoppedResult(r.client.temporal.GetWorkflow(ctx, r.workflowID, r.temporalRunID).Get(ctx, nil))
}

// pipelineProgress is the progress of the step that a pipeline has reached.
func (c *Client) pipelineProgress(ctx context.Context, pipeline *runState, note activities.Note) (progress Progress) {
	for _, child := range pipeline.GetPendingChildren() {
		state, err := c.temporal.DescribeWorkflowExecution(ctx, child.GetWorkflowId(), child.GetRunId())
		if err != nil {
			continue
		}
		queue := state.GetWorkflowExecutionInfo().GetTaskQueue()
		if queue == pipeline.GetWorkflowExecutionInfo().GetTaskQueue() {
			progress = c.progress(ctx, state)
			continue
		}
		progress.Step, progress.Doing = "Workflow", child.GetWorkflowTypeName()
		if idle(state) > noWorkerAfter {
			progress.Notice = fmt.Sprintf("waiting for a worker on task queue %q", queue)
		}
	}
	if note.Tables > 0 {
		progress.Step, progress.Progress = "Tables", engines.Progress{Done: int64(note.TablesDone), Total: int64(note.Tables), Unit: "tables"}
	}
	progress.PipelineStep, progress.PipelineSteps = note.Step, note.Steps
	return progress
}
