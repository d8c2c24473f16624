package workflows

import (
	"crypto/sha256"
	"encoding/hex"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const turnWorkflow = "TableTurn"

// takeTurn returns once no other run may change the table, and keeps it so until this workflow
// ends. The turn is a child whose id is made from what the table physically is: Temporal allows
// one such workflow at a time, and ends it with its parent even if no worker is left.
func (r *run) takeTurn(ctx workflow.Context, table, tableID string) error {
	r.note.Table, r.note.TableID = table, tableID
	r.publish(ctx)

	sum := sha256.Sum256([]byte(tableID))
	turnID := "onerow-turn-" + hex.EncodeToString(sum[:16])
	// A cancelled run keeps its turn while it finds out what it changed.
	held, _ := workflow.NewDisconnectedContext(ctx)
	held = workflow.WithChildOptions(held, workflow.ChildWorkflowOptions{
		WorkflowID:            turnID,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_TERMINATE,
	})
	for {
		err := workflow.ExecuteChildWorkflow(held, turnWorkflow, turn{Table: table}).GetChildWorkflowExecution().Get(held, nil)
		if !temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			return err
		}
		if _, err := call[struct{}](ctx, forever, steps.AwaitTurn, turnID); err != nil {
			return err
		}
	}
}

// turn tells whoever finds the workflow what it stands for.
type turn struct {
	Table string `json:"table"`
}

func holdTurn(ctx workflow.Context, _ turn) (struct{}, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return struct{}{}, workflow.Await(ctx, func() bool { return false })
}
