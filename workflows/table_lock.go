package workflows

import (
	"crypto/sha256"
	"encoding/hex"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const tableLockWorkflow = "TableTurn"

// lockTable waits for the table lock, and holds it until this workflow ends. The lock is a child workflow
// whose id is derived from the table's physical ID. Temporal allows only one running workflow with that id,
// and terminates it with its parent even if no worker is left. Its type name and id prefix are in stored
// histories, and cannot change.
func (r *run) lockTable(ctx workflow.Context, table, tableID string) error {
	r.note.Table, r.note.TableID = table, tableID
	r.publish(ctx)

	sum := sha256.Sum256([]byte(tableID))
	lockID := "onerow-turn-" + hex.EncodeToString(sum[:16])
	// A cancelled run keeps the lock while it resolves its commit.
	lockCtx, _ := workflow.NewDisconnectedContext(ctx)
	lockCtx = workflow.WithChildOptions(lockCtx, workflow.ChildWorkflowOptions{
		WorkflowID:            lockID,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_TERMINATE,
	})
	for {
		err := workflow.ExecuteChildWorkflow(lockCtx, tableLockWorkflow, tableLock{Table: table}).GetChildWorkflowExecution().Get(lockCtx, nil)
		if !temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			return err
		}
		if _, err := call[struct{}](ctx, unlimitedAttempts, steps.AwaitTurn, lockID); err != nil {
			return err
		}
	}
}

// tableLock is the lock workflow's input. It only shows operators which table is locked.
type tableLock struct {
	Table string `json:"table"`
}

func holdTableLock(ctx workflow.Context, _ tableLock) (struct{}, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return struct{}{}, workflow.Await(ctx, func() bool { return false })
}
