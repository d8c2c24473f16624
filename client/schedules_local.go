package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

// Without a cluster, one home can be used with many configs, in which the same name means different tables. So
// a schedule is tied to the location of its config file, its origin. It keeps running when that file is
// edited, and a "serve" with another file never runs it.

// originKey is the memo key that holds a schedule's origin.
const originKey = "onerow_config"

// discoveryInterval is how soon ServeSchedules notices a new schedule.
const discoveryInterval = time.Second

// ServeSchedules does the runs of this config's schedules, present and future, until ctx ends.
// With a cluster it returns at once, since the workers do them.
func (c *Client) ServeSchedules(ctx context.Context) error {
	c.servesSchedules.Store(true)
	defer c.servesSchedules.Store(false)
	for c.options.Local != nil {
		// What a failed listing misses, the next one finds.
		names, _ := c.scheduleNames(ctx, func(entry *temporal.ScheduleListEntry) bool { return originOf(entry.Memo) == c.origin() })
		for _, name := range names {
			if err := c.options.Local.ServeOnDemand(c.scheduleQueue(name), false); err != nil && ctx.Err() == nil {
				return err
			}
		}
		if retry.Sleep(ctx, discoveryInterval) != nil {
			return nil
		}
	}
	return nil
}

func (c *Client) origin() string {
	if c.options.Local == nil {
		return ""
	}
	return c.options.Local.Origin()
}

// originOf is empty for a schedule that was made elsewhere.
func originOf(memo *commonpb.Memo) string { return textIn(memo.GetFields()[originKey]) }

func (c *Client) checkOrigin(name string, schedule *temporal.ScheduleDescription) error {
	if origin := originOf(schedule.Memo); c.options.Local != nil && origin != c.origin() {
		return engines.Refused.Errorf("Schedule %q was made with %s, and this command has %s. Nothing was changed.\n"+
			"Use that config, or delete the schedule and create it anew.", name, origin, c.origin())
	}
	return nil
}

func (c *Client) scheduleNotice(name string, schedule *temporal.ScheduleDescription) string {
	switch origin := originOf(schedule.Memo); {
	case c.options.Local == nil:
		return ""
	case origin != c.origin():
		return fmt.Sprintf("It runs only while onerow serve is running with %s.", origin)
	case !c.servesSchedules.Load() && c.lacksLocalWorker(c.scheduleQueue(name)):
		return "Without a Temporal cluster, it runs only while onerow serve is running."
	}
	return ""
}

// scheduleQueue gives each local schedule its own task queue, so that triggering one does not resume another's
// run.
func (c *Client) scheduleQueue(name string) string {
	if c.options.Local == nil {
		return c.options.TaskQueue
	}
	return c.scheduleQueuePrefix() + shortHash(name)
}

const scheduleQueueMark = "-schedule-"

func (c *Client) scheduleQueuePrefix() string {
	return c.options.TaskQueue + scheduleQueueMark + shortHash(c.origin()) + "-"
}

// ownsQueue reports whether the runs on a task queue were meant for this config.
func (c *Client) ownsQueue(taskQueue string) bool {
	return strings.HasPrefix(taskQueue, c.queuePrefix()) || strings.HasPrefix(taskQueue, c.scheduleQueuePrefix()) ||
		strings.HasPrefix(taskQueue, c.followPrefix())
}

// awaitsServe reports whether a schedule started the run while a command other than "serve" hosted the
// embedded Temporal, so that no worker has picked it up.
func (c *Client) awaitsServe(state *runState) bool {
	info := state.GetWorkflowExecutionInfo()
	return unclaimed(info) && strings.HasPrefix(info.GetTaskQueue(), c.options.TaskQueue+scheduleQueueMark) && c.lacksLocalWorker(info.GetTaskQueue())
}

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
