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
	// partsAtOnce is how many parts are on offer to the workers.
	partsAtOnce = 200
	// partsPerHistory keeps a history to about 6,000 events, of the 51,200 that Temporal allows.
	partsPerHistory = 1000
)

// spread runs the stages in turn, each in a child, so that the run's own history stays short.
func (r *run) spread(ctx workflow.Context, job engines.Job, split string, stages []engines.Stage) error {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WaitForCancellation: true})
	for _, stage := range stages {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.note.Stage = stage
		r.publish(ctx)
		input := stageInput{Job: job, Split: split, Stage: stage}
		if err := workflow.ExecuteChildWorkflow(ctx, stageWorkflow, input).Get(ctx, nil); err != nil {
			return activities.Cause(err)
		}
	}
	return nil
}

type stageInput struct {
	Job   engines.Job   `json:"job"`
	Split string        `json:"split"`
	Stage engines.Stage `json:"stage"`
	// From is the first part that is still to do.
	From int `json:"from,omitempty"`
}

// runStage offers a stage's parts to the workers. After a failure it stops the other parts and
// waits for them, so that none is writing when the run removes its scratch files.
func runStage(ctx workflow.Context, input stageInput) (struct{}, error) {
	parts, stopParts := workflow.WithCancel(ctx)
	end := min(input.From+partsPerHistory, input.Stage.Parts)
	finished := workflow.NewSelector(ctx)
	var failure error
	for next, running := input.From, 0; ; running-- {
		for ; next < end && running < partsAtOnce && parts.Err() == nil; next, running = next+1, running+1 {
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
	options := patiently.options(ctx)
	options.TaskQueue = PartsQueue(workflow.GetInfo(ctx).TaskQueueName)
	options.ActivityID = strconv.Itoa(index) // Watchers work out the progress from it.
	part := engines.Part{Plan: input.Split, Stage: input.Stage.Name, Index: index}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), steps.RunPart, input.Job, part)
}
