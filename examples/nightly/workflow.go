package main

import (
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Nightly loads the orders that arrived, has onerow leave the latest row of each, and only then
// publishes the totals. It returns onerow's summary.
func Nightly(ctx workflow.Context) (string, error) {
	var shop *Shop
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour})
	if err := workflow.ExecuteActivity(ctx, shop.Load).Get(ctx, nil); err != nil {
		return "", err
	}

	onerow := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		TaskQueue: onerowQueue,
		// A run that is cancelled, and not terminated, cleans up and reports what it changed.
		WaitForCancellation: true,
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	var result workflows.Result
	if err := workflow.ExecuteChildWorkflow(onerow, "Deduplicate", engines.Action{
		Table:    "shop/public/orders",
		Keys:     engines.Names{"order_id"},
		Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"updated_at"}},
	}).Get(ctx, &result); err != nil {
		return "", err
	}

	return result.Summary, workflow.ExecuteActivity(ctx, shop.Publish).Get(ctx, nil)
}
