// Command nightly is a Temporal worker of your own, whose workflow has onerow deduplicate a table
// between a load and a publish. It runs that workflow once, and prints the summary.
//
// It needs a cluster, the tables of shop.sql, and an "onerow worker" whose connection shop is
// the same database:
//
//	TEMPORAL_ADDRESS=localhost:7233 SHOP_URL=postgres://localhost/shop go run ./examples/nightly
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"

	"github.com/onerow/onerow/workflows"
)

const ownQueue = "nightly"

var onerowQueue = cmp.Or(os.Getenv("ONEROW_TASK_QUEUE"), workflows.TaskQueue)

func main() {
	summary, err := run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary)
}

func run(ctx context.Context) (summary string, err error) {
	database, err := pgxpool.New(ctx, os.Getenv("SHOP_URL"))
	if err != nil {
		return "", err
	}
	defer database.Close()
	temporal, err := client.DialContext(ctx, envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		return "", err
	}
	defer temporal.Close()

	own := worker.New(temporal, ownQueue, worker.Options{})
	own.RegisterWorkflow(Nightly)
	own.RegisterActivity(&Shop{Database: database})
	if err := own.Start(); err != nil {
		return "", err
	}
	defer own.Stop()

	started, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: ownQueue}, Nightly)
	if err == nil {
		err = started.Get(ctx, &summary)
	}
	return summary, err
}
