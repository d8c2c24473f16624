package activities

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"iter"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/engines"
)

// RunID derives onerow's 8-digit run id from a Temporal run id. Because it is derived, it is known before any
// worker has seen the run, and needs no search attribute on the cluster.
func RunID(temporalRunID string) string { return FullRunID(temporalRunID)[:8] }

// FullRunID returns the 32 hex digits that RunID is the start of, and that no two runs share.
func FullRunID(temporalRunID string) string {
	sum := sha256.Sum256([]byte(temporalRunID))
	return hex.EncodeToString(sum[:16])
}

// Note is the state that a run publishes in its Temporal memo, which clients can read without a worker.
type Note struct {
	Format  int    `json:"format"`
	Table   string `json:"table,omitempty"`
	TableID string `json:"table_id,omitempty"`
	// Ask makes the run wait for confirmation before it removes more than half of the rows.
	Ask bool `json:"ask,omitempty"`
	// Question is what the run is waiting to have answered.
	Question string `json:"question,omitempty"`
	// Retrying is why the last attempt to commit failed.
	Retrying string `json:"retrying,omitempty"`
	// Stage is the distributed stage that is currently running.
	Stage engines.Stage `json:"stage,omitzero"`
	// Step is the pipeline's current step, counted from 1, and Steps is the total.
	Step  int `json:"step,omitempty"`
	Steps int `json:"steps,omitempty"`
	// TablesDone and Tables count the tables of a step with a pattern.
	TablesDone int `json:"tables_done,omitempty"`
	Tables     int `json:"tables,omitempty"`
	// Follow is set by the Follow workflow.
	Follow *FollowStatus `json:"follow,omitempty"`
}

const (
	noteKey    = "onerow"
	noteFormat = 1
)

// Memo returns the note in the form that Temporal takes.
func (n Note) Memo() map[string]any {
	n.Format = noteFormat
	return map[string]any{noteKey: n}
}

// ReadNote returns the note in a memo, or an empty one.
func ReadNote(memo *commonpb.Memo) (Note, error) {
	var note Note
	err := converter.GetDefaultDataConverter().FromPayload(memo.GetFields()[noteKey], &note)
	if note.Format > noteFormat {
		return Note{}, engines.Failed.Errorf("The run was recorded by a newer onerow. Upgrade this one.")
	}
	return note, err
}

// Runs lists the workflows that change tables and match the visibility condition, which may be empty.
// Unfinished ones come first, then the most recently ended. Only their ids are sure to be up to date.
func Runs(ctx context.Context, temporal client.Client, condition string) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	query := "WorkflowType IN ('Deduplicate', 'Undo', 'Optimize', 'Vacuum', 'Pipeline')"
	if condition != "" {
		query += " AND " + condition
	}
	return ListWorkflows(ctx, temporal, query)
}

// ListWorkflows lists the workflows that match a visibility query, in the order of Runs.
func ListWorkflows(ctx context.Context, temporal client.Client, query string) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 500}
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		for more := true; more; more = len(request.NextPageToken) > 0 {
			page, err := temporal.ListWorkflow(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range page.GetExecutions() {
				if !yield(run, nil) {
					return
				}
			}
			request.NextPageToken = page.GetNextPageToken()
		}
	}
}

// listingLag is how long a cluster may take to list a workflow that has started.
const listingLag = 1500 * time.Millisecond

// FindExecution returns the present state of the run with this id, or nil if there is none.
func FindExecution(ctx context.Context, temporal client.Client, runID string) (*workflowpb.WorkflowExecutionInfo, error) {
	for _, pause := range []time.Duration{0, listingLag} {
		time.Sleep(pause)
		for run, err := range Runs(ctx, temporal, "") {
			if err != nil {
				return nil, err
			}
			if execution := run.GetExecution(); len(runID) >= 8 && strings.HasPrefix(FullRunID(execution.GetRunId()), runID) {
				state, err := temporal.DescribeWorkflowExecution(ctx, execution.GetWorkflowId(), execution.GetRunId())
				return state.GetWorkflowExecutionInfo(), ignoreNotFound(err)
			}
		}
	}
	return nil, nil
}

// FindRun returns the note of the Deduplicate run with this id, or nil once its history is gone.
func (a *Activities) FindRun(ctx context.Context, runID string) (*Note, error) {
	return runAttempt(ctx, "", func(ctx context.Context, _ *attempt) (*Note, error) {
		run, err := FindExecution(ctx, activity.GetClient(ctx), runID)
		if err != nil || run == nil {
			return nil, err
		}
		if workflow := run.GetType().GetName(); workflow == "Undo" {
			return nil, engines.Invalid.Errorf("Run %s is itself an undo. To remove the duplicates again, run onerow dedup.", runID)
		} else if workflow == "Pipeline" {
			return nil, engines.Invalid.Errorf("Run %[1]s is a pipeline. Undo one of its steps: onerow runs %[1]s has their ids.", runID)
		} else if workflow != "Deduplicate" {
			return nil, engines.Invalid.Errorf("Run %s (%s) removed no rows, so there is nothing to undo.", runID, workflow)
		}
		note, err := ReadNote(run.GetMemo())
		return &note, err
	})
}

func ignoreNotFound(err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return nil
	}
	return err
}
