package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/internal/retry"
)

const (
	// keptHistories is how many of a follow's ended workflows the embedded Temporal keeps. A run makes two, with its
	// table lock. At one run every few seconds, keeping them for as long as other runs would fill the disk.
	keptHistories = 400
	pruneInterval = 30 * time.Second
)

// ServeFollows does the runs of this config's follows, present and future, until ctx ends. With a cluster it returns at
// once, since the workers do them.
func (c *Client) ServeFollows(ctx context.Context) error {
	for pruned := time.Now(); c.options.Local != nil; {
		ids, _ := c.followIDs(ctx) // What a failed listing misses, the next one finds.
		ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, c.followPrefix()) })
		for _, id := range ids {
			if err := c.options.Local.ServeOnDemand(id, false); err != nil && ctx.Err() == nil {
				return err
			}
		}
		if time.Since(pruned) > pruneInterval {
			pruned = time.Now()
			c.pruneHistories(ctx, ids...)
		}
		if retry.Sleep(ctx, discoveryInterval) != nil {
			break
		}
	}
	return nil
}

// pruneHistories deletes the oldest histories on the task queues of local follows. A cluster's are left to its own
// retention. It ignores errors, because the next call deletes what this one missed.
func (c *Client) pruneHistories(ctx context.Context, queues ...string) {
	for i := 0; c.options.Local != nil && i < len(queues); i++ {
		newer := 0
		for listed, err := range activities.ListWorkflows(ctx, c.temporal, fmt.Sprintf("TaskQueue = %q AND ExecutionStatus != 'Running'", queues[i])) {
			newer++
			if err == nil && newer > keptHistories {
				_, _ = c.temporal.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
					Namespace: temporal.DefaultNamespace, WorkflowExecution: listed.GetExecution(),
				})
			}
		}
	}
}
