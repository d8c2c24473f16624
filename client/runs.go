package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Status is a run's current state, or how it ended.
type Status string

// The statuses of a run.
const (
	Running Status = "running"
	// Interrupted is a run without a cluster whose command has died. It waits for Resume or Cancel.
	Interrupted Status = "interrupted"
	Completed   Status = "completed"
	Refused     Status = "refused"
	Cancelled   Status = "cancelled"
	Failed      Status = "failed"
)

// RunInfo describes a run that changes a table.
type RunInfo struct {
	RunID string `json:"run_id"`
	// Workflow is Deduplicate, Undo, Optimize or Vacuum.
	Workflow  string    `json:"workflow"`
	Table     string    `json:"table"`
	Status    Status    `json:"status"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// SavedAction and Schedule name what started the run, if either did.
	SavedAction string `json:"saved_action,omitempty"`
	Schedule    string `json:"schedule,omitempty"`
	// Progress is set while the run is unfinished.
	Progress *Progress `json:"progress,omitempty"`
	// Result is the workflow's result once it has completed, and otherwise null.
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error,omitempty"`
}

// savedActionKey is where a run's memo has RunInfo.SavedAction.
const savedActionKey = "onerow_action"

// readPrefix starts the id of each workflow that only reads, such as a vacuum's dry run.
const readPrefix = "onerow.read-"

// Run describes the run with this id.
func (c *Client) Run(ctx context.Context, runID string) (RunInfo, error) {
	run, err := c.find(ctx, runID)
	if err != nil {
		return RunInfo{}, err
	}
	return c.runInfo(ctx, run.GetExecution())
}

// Resume returns a run to wait for, whose result is that of its workflow. Without a cluster, this process
// becomes the run's worker.
func (c *Client) Resume(ctx context.Context, runID string) (*Run[json.RawMessage], error) {
	return c.resume(ctx, runID, false)
}

// Cancel asks a run to stop, and then acts like Resume. The run still needs a worker to clean up, and to find
// out whether it changed its table.
func (c *Client) Cancel(ctx context.Context, runID string) (*Run[json.RawMessage], error) {
	return c.resume(ctx, runID, true)
}

func (c *Client) resume(ctx context.Context, runID string, cancel bool) (*Run[json.RawMessage], error) {
	info, err := c.find(ctx, runID)
	if err != nil {
		return nil, err
	}
	run := newRun[json.RawMessage](c, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId())
	run.Resumed = info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	if !run.Resumed {
		return run, nil
	}
	stranded := c.lacksLocalWorker(info.GetTaskQueue())
	if stranded {
		err = c.checkSameTable(ctx, run.ID, info, cancel)
	}
	if err == nil && cancel {
		err = run.Cancel(ctx)
	}
	if err == nil && stranded {
		err = c.serve(info.GetTaskQueue())
	}
	return run, err
}

// checkSameTable refuses to resume a run under a config in which its table name refers to a different table.
// Other changes to the config, such as a new password, are accepted.
func (c *Client) checkSameTable(ctx context.Context, runID string, info *workflowpb.WorkflowExecutionInfo, cancel bool) error {
	if c.ownsQueue(info.GetTaskQueue()) {
		return nil
	}
	note, err := activities.ReadNote(info.GetMemo())
	switch {
	case err != nil:
		return err
	case note.TableID == "" && cancel:
		return nil
	case note.TableID == "":
		return engines.Refused.Errorf("Run %[1]s began with another config, and had not reached its table. Nothing was changed.\n"+
			"Use that config, or end the run with: onerow runs cancel %[1]s", runID)
	}
	table, err := c.Describe(ctx, note.Table)
	if err != nil {
		return fmt.Errorf("Run %s began with another config, and this one does not reach its table. %w", runID, err)
	}
	if table.ID != note.TableID {
		return engines.Refused.Errorf("Run %s began with another config, in which %s is another table. Nothing was changed.\n"+
			"Use the --config or --url that the run had.", runID, note.Table)
	}
	return nil
}

func (c *Client) find(ctx context.Context, runID string) (*workflowpb.WorkflowExecutionInfo, error) {
	runID, err := workflows.ParseRunID(runID)
	if err != nil {
		return nil, err
	}
	run, err := activities.FindExecution(ctx, c.temporal, runID)
	if err == nil && run == nil {
		err = engines.Invalid.Errorf("There is no run %s in the history. onerow runs lists those that are.", runID)
	}
	return run, err
}

// identify returns the part of a RunInfo that Temporal's listing of the run has too.
func (c *Client) identify(info *workflowpb.WorkflowExecutionInfo) (RunInfo, error) {
	note, err := activities.ReadNote(info.GetMemo())
	schedule, _ := c.scheduleName(textIn(info.GetSearchAttributes().GetIndexedFields()["TemporalScheduledById"]))
	return RunInfo{
		RunID: activities.RunID(info.GetExecution().GetRunId()), Workflow: info.GetType().GetName(), Table: note.Table,
		StartedAt: info.GetExecutionTime().AsTime(), SavedAction: textIn(info.GetMemo().GetFields()[savedActionKey]), Schedule: schedule,
	}, err
}

// textIn returns the text in a memo's field or a search attribute, or "" if there is none.
func textIn(payload *commonpb.Payload) (text string) {
	_ = converter.GetDefaultDataConverter().FromPayload(payload, &text)
	return text
}

func (c *Client) runInfo(ctx context.Context, execution *commonpb.WorkflowExecution) (RunInfo, error) {
	state, err := c.temporal.DescribeWorkflowExecution(ctx, execution.GetWorkflowId(), execution.GetRunId())
	if err != nil {
		return RunInfo{}, err
	}
	info := state.GetWorkflowExecutionInfo()
	described, err := c.identify(info)
	if err != nil {
		return RunInfo{}, err
	}
	if info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		described.Status, described.Progress = Running, new(c.progress(ctx, state))
		if c.lacksLocalWorker(info.GetTaskQueue()) {
			described.Status = Interrupted
		}
		return described, nil
	}

	described.EndedAt = info.GetCloseTime().AsTime()
	described.Result, err = newRun[json.RawMessage](c, execution.GetWorkflowId(), execution.GetRunId()).result(ctx)
	switch kind := engines.KindOf(err); {
	case err == nil:
		described.Status = Completed
		return described, nil
	case errors.Is(err, ErrCancelled):
		described.Status = Cancelled
	case kind == engines.Refused:
		described.Status = Refused
	case kind != "":
		described.Status = Failed
	default:
		return RunInfo{}, err
	}
	described.Error = err.Error()
	return described, nil
}
