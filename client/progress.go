package client

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// Progress is the current state of an unfinished run.
type Progress struct {
	// Step names the activity, such as Scan or Delete. It is empty between activities.
	Step string `json:"step,omitempty"`
	engines.Progress

	// Notice says why the run is held up, if it is.
	Notice string `json:"notice,omitempty"`
	// Question waits for [Run.Answer].
	Question string `json:"question,omitempty"`
	// PipelineStep is the pipeline's current step, counted from 1, and PipelineSteps is the total.
	PipelineStep  int `json:"pipeline_step,omitempty"`
	PipelineSteps int `json:"pipeline_steps,omitempty"`
}

type runState = workflowservice.DescribeWorkflowExecutionResponse

// progress reads only what Temporal itself holds, so it works while no worker does.
func (c *Client) progress(ctx context.Context, state *runState) Progress {
	info := state.GetWorkflowExecutionInfo()
	note, _ := activities.ReadNote(info.GetMemo()) // Progress can do without it.
	progress := Progress{Question: note.Question}
	if note.Retrying != "" {
		progress.Notice = retrying(note.Retrying)
	}
	for _, step := range state.GetPendingActivities() {
		beat := heartbeatOf(step)
		progress.Step, progress.Progress = step.GetActivityType().GetName(), beat.Progress
		progress.Notice = cmp.Or(retryNotice(step), progress.Notice)
		if beat.WaitingFor != nil {
			progress.Notice = c.lockNotice(*beat.WaitingFor)
		}
	}
	for _, child := range state.GetPendingChildren() {
		if child.GetWorkflowTypeName() == "RunStage" {
			progress = c.stageProgress(ctx, child.GetWorkflowId(), note.Stage)
		}
	}
	if note.Steps > 0 {
		progress = c.pipelineProgress(ctx, state, note)
	}
	if queue := info.GetTaskQueue(); c.awaitsServe(state) {
		progress.Notice = "waiting for onerow serve, which does the runs of schedules"
	} else if c.lacksLocalWorker(queue) {
		progress.Notice = interrupted(activities.RunID(info.GetExecution().GetRunId()))
	} else if c.options.Local == nil && idle(state) > noWorkerAfter {
		progress.Notice = fmt.Sprintf("waiting for a worker on task queue %q", queue)
	}
	return progress
}

func heartbeatOf(step *workflowpb.PendingActivityInfo) (beat activities.Heartbeat) {
	_ = converter.GetDefaultDataConverter().FromPayloads(step.GetHeartbeatDetails(), &beat) // It fails only if there is no heartbeat yet.
	return beat
}

// retryNotice says why a step, or a request within it, is being tried again. It is "" if neither is.
func retryNotice(step *workflowpb.PendingActivityInfo) string {
	switch request := heartbeatOf(step).Retrying; {
	case request != "":
		return retrying(request)
	case step.GetLastFailure().GetTimeoutFailureInfo() != nil:
		return retrying("The worker stopped answering")
	case step.GetLastFailure() != nil:
		return retrying(step.GetLastFailure().GetMessage())
	}
	return ""
}

func retrying(reason string) string { return "trying again after: " + reason }

func (c *Client) lockNotice(holder activities.LockHolder) string {
	if c.lacksLocalWorker(holder.TaskQueue) {
		return "waiting for this table: " + interrupted(holder.RunID)
	}
	return fmt.Sprintf("waiting for run %s, which is changing this table", holder.RunID)
}

func interrupted(runID string) string {
	return fmt.Sprintf(`run %[1]s was interrupted. Finish it with "onerow runs resume %[1]s", or end it with "onerow runs cancel %[1]s"`, runID)
}

// lacksLocalWorker reports whether no living process serves this local queue, as after its command was killed.
func (c *Client) lacksLocalWorker(taskQueue string) bool {
	return c.options.Local != nil && !c.options.Local.Served(taskQueue)
}

// stageProgress relies on parts being scheduled in order: those below the highest pending index that are no
// longer pending are done.
func (c *Client) stageProgress(ctx context.Context, workflowID string, stage engines.Stage) Progress {
	progress := Progress{Step: "RunStage", Progress: engines.Progress{Doing: stage.Name}}
	state, err := c.temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if err != nil || len(state.GetPendingActivities()) == 0 {
		return progress
	}
	offered := 0
	for _, part := range state.GetPendingActivities() {
		index, _ := strconv.Atoi(part.GetActivityId())
		offered = max(offered, index+1)
		progress.Notice = cmp.Or(progress.Notice, retryNotice(part))
	}
	progress.Done, progress.Total, progress.Unit = int64(offered-len(state.GetPendingActivities())), int64(stage.Parts), "parts"
	return progress
}

const (
	// unclaimedEvents is the length of a history that no worker has seen.
	unclaimedEvents = 2
	noWorkerAfter   = 5 * time.Second
	// Temporal lists a worker for minutes after it dies, so wait only this long for a listed one.
	deadWorkerAfter = 15 * time.Second
)

// idle is how long the run's next task has been waiting for a worker.
func idle(state *runState) time.Duration {
	if task := state.GetPendingWorkflowTask(); task.GetState() == enumspb.PENDING_WORKFLOW_TASK_STATE_SCHEDULED {
		return time.Since(task.GetScheduledTime().AsTime())
	}
	var longest time.Duration
	for _, step := range state.GetPendingActivities() {
		if step.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED && step.GetNextAttemptScheduleTime() == nil {
			longest = max(longest, time.Since(step.GetScheduledTime().AsTime()))
		}
	}
	return longest
}

func unclaimed(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING && info.GetHistoryLength() <= unclaimedEvents
}

// terminateIfUnclaimed ends a run that no worker has picked up, so that it cannot change a table hours after
// its user gave up on it.
func (r *Run[T]) terminateIfUnclaimed(ctx context.Context, state *runState, waited time.Duration) {
	c, info := r.client, state.GetWorkflowExecutionInfo()
	if c.options.Local != nil || r.Resumed || !unclaimed(info) || waited < noWorkerAfter {
		return
	}
	queue, err := c.temporal.DescribeTaskQueue(ctx, c.options.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err == nil && len(queue.GetPollers()) == 0 || waited > deadWorkerAfter {
		_ = c.temporal.TerminateWorkflow(ctx, r.workflowID, r.temporalRunID, "no worker took it up") // The next poll tries again.
	}
}
