// Package workflows defines onerow's Temporal workflows. Each takes one JSON argument and returns one JSON
// result, so any Temporal SDK or CLI can start it by name.
//
// Runs that an earlier release began must replay on this code: guard any change to the steps
// that a workflow takes with workflow.GetVersion.
package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
)

// TaskQueue is where workers look for runs, unless they are told otherwise.
const TaskQueue = "onerow"

// PartsQueue returns the task queue for the parts of distributed stages. It is separate so that a worker can
// limit how many parts it runs and still take other activities.
func PartsQueue(taskQueue string) string { return taskQueue + "-parts" }

// DefaultHeartbeatTimeout is how long a worker may be silent before its step is given to another.
const DefaultHeartbeatTimeout = 10 * time.Second

type heartbeatTimeoutKey struct{}

// Register adds every workflow to a worker or a replayer.
func Register(registry worker.WorkflowRegistry, heartbeatTimeout time.Duration) {
	register(registry, heartbeatTimeout, "Deduplicate", Deduplicate)
	register(registry, heartbeatTimeout, "Scan", Scan)
	register(registry, heartbeatTimeout, "Undo", Undo)
	register(registry, heartbeatTimeout, "DeduplicateStream", DeduplicateStream)
	register(registry, heartbeatTimeout, "Follow", Follow)
	register(registry, heartbeatTimeout, "Optimize", Optimize)
	register(registry, heartbeatTimeout, "Vacuum", Vacuum)
	register(registry, heartbeatTimeout, "Pipeline", Pipeline)
	register(registry, heartbeatTimeout, tablesWorkflow, runOnTables)
	register(registry, heartbeatTimeout, "Profile", Profile)
	register(registry, heartbeatTimeout, "MatchTables", MatchTables)
	register(registry, heartbeatTimeout, "CheckHealth", CheckHealth)
	register(registry, heartbeatTimeout, "Examine", Examine)
	register(registry, heartbeatTimeout, "ExamineFiles", ExamineFiles)
	register(registry, heartbeatTimeout, "ListConnections", ListConnections)
	register(registry, heartbeatTimeout, "ListTables", ListTables)
	register(registry, heartbeatTimeout, "DescribeTable", DescribeTable)
	register(registry, heartbeatTimeout, tableLockWorkflow, holdTableLock)
	register(registry, heartbeatTimeout, stageWorkflow, runStage)
}

// register decodes the argument itself, so that malformed input fails like any other validation error.
func register[In, Out any](registry worker.WorkflowRegistry, heartbeatTimeout time.Duration, name string,
	run func(workflow.Context, In) (Out, error),
) {
	registry.RegisterWorkflowWithOptions(func(ctx workflow.Context, argument json.RawMessage) (result Out, err error) {
		var input In
		if len(argument) > 0 {
			//workflowcheck:ignore Decoding is deterministic, although it uses caches.
			err = strictjson.Unmarshal(argument, &input)
		}
		if err != nil {
			return result, activities.Failure(engines.Invalid.Errorf("The input of %s: %w", name, err))
		}
		return run(workflow.WithValue(ctx, heartbeatTimeoutKey{}, heartbeatTimeout), input)
	}, workflow.RegisterOptions{Name: name})
}
