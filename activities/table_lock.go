package activities

import (
	"context"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/onerow/onerow/engines"
)

// LockHolder is the run that holds a table lock.
type LockHolder struct {
	RunID     string `json:"run_id"`
	TaskQueue string `json:"task_queue"`
}

// AwaitTurn waits until a table lock is released, which is when the lock's workflow ends.
func (a *Activities) AwaitTurn(ctx context.Context, lockID string) error {
	_, err := runAttempt(ctx, "", func(ctx context.Context, try *attempt) (struct{}, error) {
		go try.abortWhenWorkerStops()
		return struct{}{}, ignoreNotFound(awaitTableLock(ctx, lockID, try))
	})
	return err
}

func awaitTableLock(ctx context.Context, lockID string, try *attempt) error {
	temporal := activity.GetClient(ctx)
	state, err := temporal.DescribeWorkflowExecution(ctx, lockID, "")
	if err != nil {
		return err
	}
	lock := state.GetWorkflowExecutionInfo()
	holder := LockHolder{RunID: RunID(lock.GetParentExecution().GetRunId()), TaskQueue: lock.GetTaskQueue()}
	try.waitingFor.Store(&holder)
	try.Report(engines.Progress{Doing: "waiting for run " + holder.RunID + ", which is changing this table"})

	end := temporal.GetWorkflowHistory(ctx, lockID, lock.GetExecution().GetRunId(), true, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
	if end.HasNext() {
		_, err = end.Next()
	}
	return err
}
