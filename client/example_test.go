package client_test

import (
	"context"
	"fmt"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// These examples run against a real Temporal server and a worker whose connection demo holds the
// demo's table. TestMain starts both, and sets TEMPORAL_ADDRESS.

func Example() {
	ctx := context.Background()
	onerow, err := client.Dial(ctx, client.Options{})
	if err != nil {
		panic(err)
	}
	defer onerow.Close()

	result, err := onerow.Deduplicate(ctx, engines.Action{
		Table:    "demo/sales/orders",
		Keys:     engines.Names{"order_id"},
		Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"updated_at"}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.RowsRemoved, "removed,", result.RowsAfter, "left")

	undone, err := onerow.Undo(ctx, workflows.UndoRequest{RunID: result.RunID})
	if err != nil {
		panic(err)
	}
	fmt.Println(undone.RowsRestored, "put back")
	// Output:
	// 42 removed, 1000 left
	// 42 put back
}

func ExampleClient_Scan() {
	ctx := context.Background()
	onerow, err := client.Dial(ctx, client.Options{})
	if err != nil {
		panic(err)
	}
	defer onerow.Close()

	// Without keys, an action goes by the table's identifier fields.
	scan, err := onerow.Scan(ctx, workflows.ScanRequest{Action: engines.Action{Table: "demo/sales/orders"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(scan.RowsToRemove, "extra rows across", scan.DuplicateKeys, "values of", scan.Keys)
	// Output: 42 extra rows across 17 values of [order_id]
}

func ExampleClient_StartDeduplicate() {
	ctx := context.Background()
	onerow, err := client.Dial(ctx, client.Options{})
	if err != nil {
		panic(err)
	}
	defer onerow.Close()

	wrongKey := engines.Action{Table: "demo/sales/orders", Keys: engines.Names{"status"}}
	run, err := onerow.StartDeduplicate(ctx, wrongKey, client.StartOptions{Ask: true})
	if err != nil {
		panic(err)
	}
	_, err = run.Wait(ctx, func(progress client.Progress) {
		if progress.Question != "" { // More than half of the rows would go.
			_ = run.Answer(ctx, false)
		}
	})
	fmt.Println(engines.KindOf(err))
	// Output: Refused
}
