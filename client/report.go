package client

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/activities"
)

// RunReport is a run with its input and the steps that it has taken. It comes from Temporal's
// history, so it needs no worker and outlives every process.
type RunReport struct {
	RunInfo

	Input json.RawMessage `json:"input,omitempty"`
	Steps []Step          `json:"steps"`
}

// Step is an activity or a child workflow of a run.
type Step struct {
	// Name is the activity's or the child's type, such as Scan or RunStage.
	Name      string    `json:"name"`
	Status    Status    `json:"status"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Attempts is how often Temporal tried the step. It is known once the step has ended.
	Attempts int32 `json:"attempts,omitempty"`
	// Retried is why the attempt before the last one failed.
	Retried string          `json:"retried,omitempty"`
	Error   string          `json:"error,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	// RunID is set for a child workflow, such as a step of a pipeline.
	RunID string `json:"run_id,omitempty"`
}

// Find returns the run with this id, for watching. Unlike Resume, it starts no local worker.
func (c *Client) Find(ctx context.Context, runID string) (*Run[json.RawMessage], error) {
	info, err := c.find(ctx, runID)
	if err != nil {
		return nil, err
	}
	return newRun[json.RawMessage](c, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId()), nil
}

// Report describes the run as it is now.
func (r *Run[T]) Report(ctx context.Context) (RunReport, error) {
	info, err := r.client.runInfo(ctx, &commonpb.WorkflowExecution{WorkflowId: r.workflowID, RunId: r.temporalRunID})
	if err != nil {
		return RunReport{}, err
	}
	report, steps := RunReport{RunInfo: info, Steps: []Step{}}, stepsByEvent{}
	var order []int64
	events := r.client.temporal.GetWorkflowHistory(ctx, r.workflowID, r.temporalRunID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return RunReport{}, err
		}
		if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
			report.Input = firstPayload(started.GetInput())
		} else if name := stepName(event); name != "" {
			steps[event.GetEventId()] = &Step{Name: name, Status: Running, StartedAt: event.GetEventTime().AsTime()}
			order = append(order, event.GetEventId())
		} else {
			steps.apply(event)
		}
	}
	for _, id := range order {
		step := *steps[id]
		if step.Status == Running && !info.EndedAt.IsZero() {
			step.Status, step.EndedAt = Cancelled, info.EndedAt
		}
		report.Steps = append(report.Steps, step)
	}
	return report, nil
}

// stepName is empty unless the event begins a step. The table lock does no work, so it is not a step.
func stepName(event *historypb.HistoryEvent) string {
	child := event.GetStartChildWorkflowExecutionInitiatedEventAttributes().GetWorkflowType().GetName()
	if child == "TableTurn" {
		return ""
	}
	return child + event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
}

// stepsByEvent holds each step under the id of the event that began it.
type stepsByEvent map[int64]*Step

func (s stepsByEvent) apply(event *historypb.HistoryEvent) {
	end := func(began int64, status Status, result *commonpb.Payloads, failure *failurepb.Failure) {
		if step := s[began]; step != nil {
			step.Status, step.EndedAt = status, event.GetEventTime().AsTime()
			step.Result, step.Error = firstPayload(result), failureText(failure)
		}
	}
	switch happened := event.GetAttributes().(type) {
	case *historypb.HistoryEvent_ActivityTaskStartedEventAttributes:
		started := happened.ActivityTaskStartedEventAttributes
		if step := s[started.GetScheduledEventId()]; step != nil {
			step.Attempts, step.Retried = started.GetAttempt(), failureText(started.GetLastFailure())
		}
	case *historypb.HistoryEvent_ActivityTaskCompletedEventAttributes:
		ended := happened.ActivityTaskCompletedEventAttributes
		end(ended.GetScheduledEventId(), Completed, ended.GetResult(), nil)
	case *historypb.HistoryEvent_ActivityTaskFailedEventAttributes:
		ended := happened.ActivityTaskFailedEventAttributes
		end(ended.GetScheduledEventId(), Failed, nil, ended.GetFailure())
	case *historypb.HistoryEvent_ActivityTaskTimedOutEventAttributes:
		ended := happened.ActivityTaskTimedOutEventAttributes
		end(ended.GetScheduledEventId(), Failed, nil, ended.GetFailure())
	case *historypb.HistoryEvent_ActivityTaskCanceledEventAttributes:
		end(happened.ActivityTaskCanceledEventAttributes.GetScheduledEventId(), Cancelled, nil, nil)
	case *historypb.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes:
		started := happened.ChildWorkflowExecutionStartedEventAttributes
		if step := s[started.GetInitiatedEventId()]; step != nil {
			step.RunID = activities.RunID(started.GetWorkflowExecution().GetRunId())
		}
	case *historypb.HistoryEvent_ChildWorkflowExecutionCompletedEventAttributes:
		ended := happened.ChildWorkflowExecutionCompletedEventAttributes
		end(ended.GetInitiatedEventId(), Completed, ended.GetResult(), nil)
	case *historypb.HistoryEvent_ChildWorkflowExecutionFailedEventAttributes:
		ended := happened.ChildWorkflowExecutionFailedEventAttributes
		end(ended.GetInitiatedEventId(), Failed, nil, ended.GetFailure())
	case *historypb.HistoryEvent_ChildWorkflowExecutionCanceledEventAttributes:
		end(happened.ChildWorkflowExecutionCanceledEventAttributes.GetInitiatedEventId(), Cancelled, nil, nil)
	}
}

func failureText(failure *failurepb.Failure) string {
	if failure.GetTimeoutFailureInfo() != nil {
		return "The worker stopped answering."
	}
	return strings.TrimSpace(failure.GetMessage())
}

// firstPayload is nil for anything but JSON, which a user's own workflow may return.
func firstPayload(payloads *commonpb.Payloads) (value json.RawMessage) {
	_ = converter.GetDefaultDataConverter().FromPayloads(payloads, &value)
	return value
}
