package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// streamSteps is a nil pointer whose method names the activity. It is never called on it.
var streamSteps *activities.Streams

// StreamResult is what a stream did from its start to its end.
type StreamResult struct {
	Name string `json:"name"`
	streams.Counts
}

// ValidateStream validates a stream that is to run on the workers.
func ValidateStream(action streams.Action) error {
	if action.From == "" || action.To == "" {
		return engines.Invalid.Errorf(`A worker has no stdin or stdout, so its stream needs "from" and "to", such as bus/clicks and bus/clicks-clean.`)
	}
	return action.Validate()
}

// DeduplicateStream keeps a stream's instances running on the workers until it is cancelled, and
// then completes with their counts. Its history does not grow: a restart is an activity's retry,
// and the status is that activity's heartbeat.
func DeduplicateStream(ctx workflow.Context, action streams.Action) (StreamResult, error) {
	result := StreamResult{Name: action.StreamName()}
	if err := ValidateStream(action); err != nil {
		return result, readFailure(ctx, err)
	}
	running, stopAll := workflow.WithCancel(workflow.WithActivityOptions(ctx, unlimitedAttempts.options(ctx)))
	var failure error
	instances, ends := max(action.Instances, 1), workflow.NewSelector(ctx)
	for range instances {
		ends.AddFuture(workflow.ExecuteActivity(running, streamSteps.RunStream, action), func(instance workflow.Future) {
			var counts streams.Counts
			err := instance.Get(ctx, &counts)
			result.Add(counts)
			if err != nil && !temporal.IsCanceledError(err) && failure == nil {
				failure = activities.Cause(err)
				stopAll()
			}
		})
	}
	for range instances {
		ends.Select(ctx)
	}
	if failure != nil {
		return result, workflowError(engines.KindOf(failure), sentence(failure))
	}
	return result, nil
}
