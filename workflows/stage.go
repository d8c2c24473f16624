package workflows

import (
	"cmp"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

const (
	stageWorkflow = "RunStage"
	// maxPendingParts is how many parts are scheduled at a time.
	maxPendingParts = 200
	// partsPerHistory keeps a history to about 6,000 events, of the 51,200 that Temporal allows.
	partsPerHistory = 1000
)

// runStages runs the stages in order, each in a child workflow, so that the run's own history stays short.
func (r *run) runStages(ctx workflow.Context, job engines.Job, planID string, stages []engines.Stage) error {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WaitForCancellation: true})
	for _, stage := range stages {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.note.Stage = stage
		r.publish(ctx)
		input := stageInput{Job: stageJob{Job: job}, PlanID: planID, Stage: stage}
		if err := workflow.ExecuteChildWorkflow(ctx, stageWorkflow, input).Get(ctx, nil); err != nil {
			return activities.Cause(err)
		}
	}
	return nil
}

type stageInput struct {
	Job    stageJob      `json:"job"`
	PlanID string        `json:"split"`
	Stage  engines.Stage `json:"stage"`
	// From is the first part that is still to do.
	From int `json:"from,omitempty"`
}

type stageJob struct {
	engines.Job
	// Optimize is unused, but histories of the first release have it and must still decode.
	Optimize *engines.Optimize `json:"optimize,omitempty"`
}

// runStage schedules a stage's parts on the workers. After a failure it cancels the other parts and waits for
// them, so that none is still writing when the run removes its scratch files.
func runStage(ctx workflow.Context, input stageInput) (struct{}, error) {
	parts, stopParts := workflow.WithCancel(ctx)
	end := min(input.From+partsPerHistory, input.Stage.Parts)
	finished := workflow.NewSelector(ctx)
	var failure error
	for next, running := input.From, 0; ; running-- {
		for ; next < end && running < maxPendingParts && parts.Err() == nil; next, running = next+1, running+1 {
			finished.AddFuture(startPart(parts, input, next), func(part workflow.Future) {
				if err := part.Get(ctx, nil); err != nil && failure == nil {
					failure = activities.Cause(err)
					stopParts()
				}
			})
		}
		if running == 0 {
			break
		}
		finished.Select(ctx)
	}
	if ctx.Err() != nil || failure != nil || end == input.Stage.Parts {
		return struct{}{}, cmp.Or(ctx.Err(), activities.Failure(failure))
	}
	input.From = end
	return struct{}{}, workflow.NewContinueAsNewError(ctx, stageWorkflow, input)
}

func startPart(ctx workflow.Context, input stageInput, index int) workflow.Future {
	options := manyAttempts.options(ctx)
	options.TaskQueue = PartsQueue(workflow.GetInfo(ctx).TaskQueueName)
	options.ActivityID = strconv.Itoa(index) // Watchers work out the progress from it.
	part := engines.Part{Plan: input.PlanID, Stage: input.Stage.Name, Index: index}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), steps.RunPart, input.Job.Job, part)
}
