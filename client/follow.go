package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/workflows"
)

// FollowInfo describes a follow that has not been stopped.
type FollowInfo struct {
	activities.FollowStatus
	Table string `json:"table"`
	// Status is Running, Paused or Interrupted.
	Status Status `json:"status"`
	// LagSeconds is the time since CaughtUpAt.
	LagSeconds float64 `json:"lag_seconds"`
	// Notice says what holds up a follow that is not paused, if anything does.
	Notice string `json:"notice,omitempty"`

	workflowID string
}

// Paused is the status of a follow whose last run was refused. It waits for ResumeFollow.
const Paused Status = "paused"

// followRequestKey is where a follow's memo has a digest of its request.
const followRequestKey = "onerow_follow"

// followPrefix starts the workflow ids of this config's follows. Without a cluster, each id is also a task queue.
func (c *Client) followPrefix() string {
	if c.options.Local == nil {
		return c.options.TaskQueue + "-follow-"
	}
	return c.options.TaskQueue + "-follow-" + shortHash(c.origin()) + "-"
}

func (c *Client) followID(name string) string { return c.followPrefix() + shortHash(name) }

// StartFollow starts a follow, which goes on until StopFollow. It runs on the cluster's workers or, without a cluster,
// in a process that calls WatchFollow or ServeFollows. resumed means that the same follow had been started before.
func (c *Client) StartFollow(ctx context.Context, request workflows.FollowRequest) (resumed bool, err error) {
	if err := request.Validate(); err != nil {
		return false, err
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return false, err
	}
	name, digest := request.FollowName(), shortHash(string(encoded))
	memo := activities.Note{Table: request.Table, Follow: &activities.FollowStatus{Name: name, CaughtUpAt: time.Now().UTC()}}.Memo()
	memo[followRequestKey] = digest
	options := temporal.StartWorkflowOptions{ID: c.followID(name), TaskQueue: c.options.TaskQueue, Memo: memo}
	if c.options.Local != nil {
		options.TaskQueue = options.ID
	}
	run, err := start[workflows.FollowResult](ctx, c.withoutWorkers(), "Follow", request, options)
	if err != nil || !run.Resumed {
		return false, err
	}
	state, err := c.temporal.DescribeWorkflowExecution(ctx, options.ID, "")
	if err == nil && textIn(state.GetWorkflowExecutionInfo().GetMemo().GetFields()[followRequestKey]) != digest {
		err = engines.Invalid.Errorf("A follow called %[1]q is already going on, with other settings. "+
			"Give this one another --name, or first end that one with: onerow follows stop %[1]q", name)
	}
	return true, err
}

// WatchFollow returns when a follow has been stopped, and until then calls watch a few times a second. Without a
// cluster, this process is the follow's worker for that long. If ctx ends first, the follow is not stopped.
func (c *Client) WatchFollow(ctx context.Context, name string, watch func(FollowInfo)) (workflows.FollowResult, error) {
	id := c.followID(name)
	if c.options.Local != nil {
		if err := c.options.Local.Serve(id); err != nil {
			return workflows.FollowResult{}, err
		}
	}
	return c.awaitFollow(ctx, id, watch)
}

func (c *Client) awaitFollow(ctx context.Context, id string, watch func(FollowInfo)) (workflows.FollowResult, error) {
	for pruned := time.Now(); ; {
		// An outage of Temporal is waited out, as the follow itself does.
		state, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
		execution := state.GetWorkflowExecutionInfo()
		switch _, cannotGoOn := errors.AsType[*serviceerror.FailedPrecondition](err); {
		case cannotGoOn || err != nil && ignoreFinished(err) == nil:
			return workflows.FollowResult{}, engines.Failed.Errorf("The follow cannot be watched: %w", err)
		case execution.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
			watch(c.followInfo(ctx, state))
		case err == nil && execution.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
			return newRun[workflows.FollowResult](c, id, execution.GetExecution().GetRunId()).result(ctx)
		}
		if time.Since(pruned) > pruneInterval {
			pruned = time.Now()
			c.pruneHistories(ctx, id)
		}
		if err := retry.Sleep(ctx, watchInterval); err != nil {
			return workflows.FollowResult{}, err
		}
	}
}

// StopFollow cancels a follow, waits for its current run to end, and returns its totals.
func (c *Client) StopFollow(ctx context.Context, name string) (workflows.FollowResult, error) {
	info, err := c.Follow(ctx, name)
	if err != nil {
		return workflows.FollowResult{}, err
	}
	id := info.workflowID
	if info.Status == Interrupted && !strings.HasPrefix(id, c.followPrefix()) {
		// Under another config this process cannot be its worker. A run that it had begun is cancelled, and stays listed.
		return workflows.FollowResult{Table: info.Table, FollowStatus: info.FollowStatus}, c.temporal.TerminateWorkflow(ctx, id, "", "stopped")
	}
	if err := ignoreFinished(c.temporal.CancelWorkflow(ctx, id, "")); err != nil {
		return workflows.FollowResult{}, err
	}
	if info.Status == Interrupted {
		return c.WatchFollow(ctx, name, func(FollowInfo) {})
	}
	return c.awaitFollow(ctx, id, func(FollowInfo) {})
}

// ResumeFollow lets a follow that is paused, or waiting after a failure, try again now.
func (c *Client) ResumeFollow(ctx context.Context, name string) error {
	info, err := c.Follow(ctx, name)
	if err != nil {
		return err
	}
	return c.temporal.SignalWorkflow(ctx, info.workflowID, "", workflows.ResumeSignal, nil)
}

// Follow describes the follow with this name.
func (c *Client) Follow(ctx context.Context, name string) (FollowInfo, error) {
	follows, err := c.describeFollows(ctx, []string{c.followID(name)})
	if err == nil && len(follows) == 0 {
		follows, err = c.Follows(ctx) // It may belong to another config, or have been started by another client.
	}
	if at := slices.IndexFunc(follows, func(info FollowInfo) bool { return info.Name == name }); at >= 0 {
		return follows[at], nil
	}
	return FollowInfo{}, cmp.Or(err, engines.Invalid.Errorf("There is no follow %q. onerow follows lists those that there are.", name))
}

// Follows describes the follows that have not been stopped, in the order of their names.
func (c *Client) Follows(ctx context.Context) ([]FollowInfo, error) {
	ids, err := c.followIDs(ctx)
	if err != nil {
		return nil, err
	}
	return c.describeFollows(ctx, ids)
}

func (c *Client) followIDs(ctx context.Context) (ids []string, _ error) {
	// A follow that has just continued as new may be listed only by the history that has ended.
	query := c.runCondition(RunQuery{Workflow: "Follow", EndedAfter: time.Now().Add(-time.Minute)})
	for listed, err := range activities.ListWorkflows(ctx, c.temporal, query) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, listed.GetExecution().GetWorkflowId())
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func (c *Client) describeFollows(ctx context.Context, ids []string) ([]FollowInfo, error) {
	follows := make([]FollowInfo, len(ids))
	err := parallel.ForIO(ctx, parallel.Indexes(len(ids)), func(ctx context.Context, i int) error {
		state, err := c.temporal.DescribeWorkflowExecution(ctx, ids[i], "")
		if state.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
			follows[i] = c.followInfo(ctx, state)
		}
		return ignoreFinished(err)
	})
	follows = slices.DeleteFunc(follows, func(info FollowInfo) bool { return info.Name == "" })
	slices.SortFunc(follows, func(a, b FollowInfo) int { return cmp.Compare(a.Name, b.Name) })
	return follows, err
}

// followInfo returns no Name for a follow that another client has started and no worker has seen yet.
func (c *Client) followInfo(ctx context.Context, state *runState) FollowInfo {
	execution := state.GetWorkflowExecutionInfo()
	note, _ := activities.ReadNote(execution.GetMemo())
	if note.Follow == nil {
		return FollowInfo{}
	}
	info := FollowInfo{FollowStatus: *note.Follow, Table: note.Table, Status: Running, workflowID: execution.GetExecution().GetWorkflowId()}
	for _, step := range state.GetPendingActivities() {
		if at := heartbeatOf(step).UnchangedAt; at.After(info.CaughtUpAt) {
			info.CaughtUpAt = at
		}
	}
	info.LagSeconds = max(time.Since(info.CaughtUpAt).Round(time.Millisecond).Seconds(), 0)
	switch {
	case c.lacksLocalWorker(execution.GetTaskQueue()):
		info.Status = Interrupted
		info.Notice = "without a Temporal cluster, it runs only while onerow follow or onerow serve is running, with the config that started it"
	case info.Paused != "":
		info.Status = Paused
	case info.Failing != "":
		info.Notice = retrying(info.Failing)
	default:
		info.Notice = cmp.Or(c.pipelineProgress(ctx, state, note).Notice, c.progress(ctx, state).Notice)
	}
	return info
}
