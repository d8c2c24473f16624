package client

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/internal/parallel"
)

// RunQuery filters runs. An empty field matches every run.
type RunQuery struct {
	// Workflow is a RunInfo.Workflow.
	Workflow string
	Statuses []Status
	// Match sees only the fields of a run that are fixed at its start, so it costs no request.
	Match func(RunInfo) bool
	// EndedAfter leaves out the runs that had ended by then.
	EndedAfter time.Time
	// After is the Next of the page before.
	After string
	Limit int
}

// RunPage is one page of the runs that match a query, the newest first.
type RunPage struct {
	Runs []RunInfo
	// Next is empty on the last page.
	Next string
}

// Runs returns up to limit runs, the newest first. Unfinished runs are the last to be left out.
func (c *Client) Runs(ctx context.Context, limit int) ([]RunInfo, error) {
	page, err := c.SearchRuns(ctx, RunQuery{Limit: max(limit, 1)})
	return page.Runs, err
}

// SearchRuns returns a page of runs. The first has the unfinished ones, and then the latest to end.
func (c *Client) SearchRuns(ctx context.Context, query RunQuery) (RunPage, error) {
	page := RunPage{Runs: []RunInfo{}}
	// A refusal differs from a failure only in its history, so candidates are read a batch at a time.
	var batch []*workflowpb.WorkflowExecutionInfo
	readBatch := func() error {
		runs, err := c.describeRuns(ctx, batch)
		page.Runs = append(page.Runs, slices.DeleteFunc(runs, func(run RunInfo) bool { return !query.matchesStatus(run.Status) })...)
		batch = nil
		return err
	}
	for listed, err := range c.candidates(ctx, query) {
		if err == nil && query.Limit > 0 && len(page.Runs)+len(batch) == query.Limit {
			err = readBatch()
			if len(page.Runs) == query.Limit {
				page.Next = page.Runs[query.Limit-1].RunID
			}
		}
		if err != nil {
			return RunPage{}, err
		}
		if page.Next != "" {
			break
		}
		batch = append(batch, listed)
	}
	err := readBatch()
	slices.SortFunc(page.Runs, func(a, b RunInfo) int { return b.StartedAt.Compare(a.StartedAt) })
	return page, err
}

func (q RunQuery) matchesStatus(status Status) bool {
	return len(q.Statuses) == 0 || slices.Contains(q.Statuses, status)
}

// candidates yields the runs that match the query, judging only by Temporal's listing.
func (c *Client) candidates(ctx context.Context, query RunQuery) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		reached := query.After == ""
		for listed, err := range activities.Runs(ctx, c.temporal, c.runCondition(query)) {
			if err != nil {
				yield(nil, err)
				return
			}
			run, _ := c.identify(listed) // A note that cannot be read is reported when the run is described.
			switch {
			case !reached:
				reached = run.RunID == query.After
			case strings.HasPrefix(listed.GetExecution().GetWorkflowId(), readPrefix):
			// A cron workflow's next run is listed as soon as the previous one ends.
			case listed.GetCloseTime() == nil && time.Until(run.StartedAt) > 0:
			case query.Match != nil && !query.Match(run):
			case !yield(listed, nil):
				return
			}
		}
	}
}

// temporalStatuses has the values of ExecutionStatus that a run of each status can have. A cron run is listed
// as ContinuedAsNew, however it ended.
var temporalStatuses = map[Status]string{
	Running:     "'Running'",
	Interrupted: "'Running'",
	Completed:   "'Completed', 'ContinuedAsNew'",
	Cancelled:   "'Canceled'",
	Refused:     "'Failed', 'ContinuedAsNew'",
	Failed:      "'Failed', 'Terminated', 'TimedOut', 'ContinuedAsNew'",
}

// IsValid reports whether this is one of the statuses of a run.
func (s Status) IsValid() bool { return temporalStatuses[s] != "" }

func (c *Client) runCondition(query RunQuery) string {
	var conditions, statuses []string
	if c.options.Local == nil {
		conditions = append(conditions, fmt.Sprintf("TaskQueue = %q", c.options.TaskQueue))
	}
	if query.Workflow != "" {
		conditions = append(conditions, fmt.Sprintf("WorkflowType = %q", query.Workflow))
	}
	for _, status := range query.Statuses {
		statuses = append(statuses, temporalStatuses[status])
	}
	if len(statuses) > 0 {
		conditions = append(conditions, "ExecutionStatus IN ("+strings.Join(statuses, ", ")+")")
	}
	if !query.EndedAfter.IsZero() {
		conditions = append(conditions, fmt.Sprintf("(ExecutionStatus = 'Running' OR CloseTime > %q)", query.EndedAfter.UTC().Format(time.RFC3339Nano)))
	}
	return strings.Join(conditions, " AND ")
}

// describeRuns keeps the order, and leaves out a run whose history has just expired.
func (c *Client) describeRuns(ctx context.Context, listed []*workflowpb.WorkflowExecutionInfo) ([]RunInfo, error) {
	runs := make([]RunInfo, len(listed))
	err := parallel.ForIO(ctx, parallel.Indexes(len(listed)), func(ctx context.Context, i int) (err error) {
		runs[i], err = c.runInfo(ctx, listed[i].GetExecution())
		return ignoreFinished(err)
	})
	return slices.DeleteFunc(runs, func(run RunInfo) bool { return run.RunID == "" }), err
}
