package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/workflows"
)

const streamWorkflow = "DeduplicateStream"

// StreamInfo describes a stream that the workers host, or last hosted under its name.
type StreamInfo struct {
	// Name is the workflow's id for a stream that was started by another client of Temporal.
	Name      string    `json:"name"`
	Status    Status    `json:"status"`
	StartedAt time.Time `json:"started_at"`
	From      string    `json:"from,omitempty"`
	To        string    `json:"to,omitempty"`
	Keys      []string  `json:"keys,omitempty"`
	// Instances is how many are on a worker now.
	Instances int `json:"instances"`
	streams.Stats

	Error string `json:"error,omitempty"`
}

func (c *Client) streamPrefix() string { return c.options.TaskQueue + "-stream-" }

// streamQueue ties a stream to its config where there is no cluster, since in another config the
// same names may mean other topics.
func (c *Client) streamQueue() string {
	if c.options.Local == nil {
		return c.options.TaskQueue
	}
	return c.options.TaskQueue + "-streams-" + shortHash(c.origin())
}

// ServeStreams has this process host the streams of its config, present and future. With a cluster
// it does nothing, since the workers host them.
func (c *Client) ServeStreams() error { return c.serve(c.streamQueue()) }

// StartStream runs a stream until StopStream. It runs on the cluster's workers or, without a cluster, in a
// process that has called ServeStreams. If a stream of that name is already running, it is left as it is, and
// the run is marked as resumed.
func (c *Client) StartStream(ctx context.Context, action streams.Action) (*Run[workflows.StreamResult], error) {
	if err := workflows.ValidateStream(action); err != nil {
		return nil, err
	}
	return start[workflows.StreamResult](ctx, c.withoutWorkers(), streamWorkflow, action,
		temporal.StartWorkflowOptions{ID: c.streamPrefix() + action.StreamName(), TaskQueue: c.streamQueue()})
}

// StopStream lets each instance commit its current batch, and returns the final counts.
func (c *Client) StopStream(ctx context.Context, name string) (workflows.StreamResult, error) {
	state, err := c.findStream(ctx, name)
	if err != nil {
		return workflows.StreamResult{}, err
	}
	run := c.streamRun(state)
	if c.streamAwaitsServe(state) { // No worker would act on a cancellation, and no batch is in progress.
		info, err := c.streamInfo(ctx, state)
		if err == nil {
			err = c.temporal.TerminateWorkflow(ctx, run.workflowID, "", "stopped")
		}
		return workflows.StreamResult{Name: info.Name, Counts: info.Counts}, err
	}
	return wait[workflows.StreamResult](ctx)(run, run.Cancel(ctx))
}

func (c *Client) streamAwaitsServe(state *runState) bool {
	execution := state.GetWorkflowExecutionInfo()
	return execution.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING && c.lacksLocalWorker(execution.GetTaskQueue())
}

// Stream describes the stream with this name.
func (c *Client) Stream(ctx context.Context, name string) (StreamInfo, error) {
	state, err := c.findStream(ctx, name)
	if err != nil {
		return StreamInfo{}, err
	}
	return c.streamInfo(ctx, state)
}

// Streams describes the streams of the task queue, in the order of their names.
func (c *Client) Streams(ctx context.Context) ([]StreamInfo, error) {
	query := fmt.Sprintf("WorkflowType = %q AND TaskQueue IN (%q, %q)", streamWorkflow, c.options.TaskQueue, c.streamQueue())
	var names []string
	for run, err := range activities.ListWorkflows(ctx, c.temporal, query) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(run.GetExecution().GetWorkflowId(), c.streamPrefix()))
	}
	slices.Sort(names)
	streams := []StreamInfo{}
	for _, name := range slices.Compact(names) {
		if info, err := c.Stream(ctx, name); err == nil {
			streams = append(streams, info)
		} else if engines.KindOf(err) != engines.Invalid { // Or its history expired just now.
			return nil, err
		}
	}
	return streams, nil
}

func (c *Client) findStream(ctx context.Context, name string) (*runState, error) {
	for _, id := range []string{c.streamPrefix() + name, name} {
		state, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
		if state.GetWorkflowExecutionInfo().GetType().GetName() == streamWorkflow {
			return state, nil
		}
		if _, absent := errors.AsType[*serviceerror.NotFound](err); err != nil && !absent {
			return nil, err
		}
	}
	return nil, engines.Invalid.Errorf("There is no stream %q. onerow streams lists those that there are.", name)
}

func (c *Client) streamRun(state *runState) *Run[workflows.StreamResult] {
	execution := state.GetWorkflowExecutionInfo().GetExecution()
	return newRun[workflows.StreamResult](c, execution.GetWorkflowId(), execution.GetRunId())
}

func (c *Client) streamInfo(ctx context.Context, state *runState) (StreamInfo, error) {
	run, execution := c.streamRun(state), state.GetWorkflowExecutionInfo()
	info := StreamInfo{Name: strings.TrimPrefix(run.workflowID, c.streamPrefix()), StartedAt: execution.GetStartTime().AsTime()}
	if events := c.temporal.GetWorkflowHistory(ctx, run.workflowID, run.temporalRunID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext() {
		// Without its input, which another client may have malformed, a stream still has a status.
		var action streams.Action
		first, _ := events.Next()
		_ = json.Unmarshal(firstPayload(first.GetWorkflowExecutionStartedEventAttributes().GetInput()), &action)
		info.From, info.To, info.Keys = action.From, action.To, action.Keys
	}
	switch execution.GetStatus() {
	case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
		info.Status = Running
		info.addInstances(state)
		if c.streamAwaitsServe(state) {
			info.Instances, info.Notice = 0, "without a Temporal cluster, it runs only while onerow serve is running, with the config that started it"
		}
		return info, nil
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED:
	default:
		info.Status = Cancelled
		return info, nil
	}
	result, err := run.result(ctx)
	info.Status, info.Counts = Completed, result.Counts
	if engines.KindOf(err) != "" {
		info.Status, info.Error, err = Failed, err.Error(), nil
	}
	return info, err
}

func (s *StreamInfo) addInstances(state *runState) {
	for _, instance := range state.GetPendingActivities() {
		var status streams.Stats
		_ = converter.GetDefaultDataConverter().FromPayloads(instance.GetHeartbeatDetails(), &status) // It fails only if there is no heartbeat yet.
		if instance.GetState() != enumspb.PENDING_ACTIVITY_STATE_SCHEDULED {
			s.Instances++
		} else if failure := instance.GetLastFailure(); failure != nil {
			status.Notice = retrying(failure.GetMessage())
		}
		s.Add(status)
	}
	if s.Instances == 0 && s.Notice == "" {
		s.Notice = "waiting for a worker"
	}
}
