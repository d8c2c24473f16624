package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	schedulepb "go.temporal.io/api/schedule/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// scheduler is the embedded Temporal, with schedules whose runs no worker takes up: they stay open.
type scheduler struct {
	t        *testing.T
	temporal temporal.Client
	*client.Client
}

func newScheduler(t *testing.T) scheduler {
	t.Helper()
	connection := newSite(t, nil).startServer(nil, "--temporal-listen", "0").dialTemporal()
	return scheduler{t, connection, client.New(connection, client.Options{TaskQueue: "idle"})}
}

func (s scheduler) in(t *testing.T) scheduler {
	s.t = t
	return s
}

func (s scheduler) create(name string) {
	s.t.Helper()
	_, err := s.CreateSchedule(s.t.Context(), client.Schedule{Name: name, Cron: "@yearly", Action: &engines.Action{Table: "dwh/sales/orders"}})
	require.NoError(s.t, err)
}

// trigger triggers the schedule once for each year, all at once, and returns its state once it has handled
// them.
func (s scheduler) trigger(name string, years ...int) (info *schedulepb.ScheduleInfo) {
	s.t.Helper()
	id := "idle/" + name
	var triggering sync.WaitGroup
	for _, year := range years {
		newYear := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
		around := temporal.ScheduleBackfill{Start: newYear.Add(-time.Hour), End: newYear.Add(time.Hour)}
		triggering.Go(func() {
			handle := s.temporal.ScheduleClient().GetHandle(s.t.Context(), id)
			assert.NoError(s.t, handle.Backfill(s.t.Context(), temporal.ScheduleBackfillOptions{Backfill: []temporal.ScheduleBackfill{around}}))
		})
	}
	triggering.Wait()
	require.Eventually(s.t, func() bool {
		described, err := s.temporal.WorkflowService().DescribeSchedule(s.t.Context(),
			&workflowservice.DescribeScheduleRequest{Namespace: temporal.DefaultNamespace, ScheduleId: id})
		info = described.GetInfo()
		return err == nil && info.GetBufferSize() == 0
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	return info
}

func TestEmbeddedScheduleHasOneRunAtATime(t *testing.T) {
	t.Parallel()
	shared := newScheduler(t)

	t.Run("when triggers come while a run is being started", func(t *testing.T) {
		s := shared.in(t)
		s.create("crowded")
		assert.Len(t, s.trigger("crowded", 2001, 2002, 2003, 2004, 2005, 2006, 2007).GetRunningWorkflows(), 1)
	})

	t.Run("when a kill came between a run's start and the record of it", func(t *testing.T) {
		s := shared.in(t)
		s.create("killed")
		unrecorded := temporal.StartWorkflowOptions{
			ID: "idle/killed-2001-01-01T00:00:00Z", TaskQueue: "idle", Memo: activities.Note{}.Memo(),
			TypedSearchAttributes:    sdk.NewSearchAttributes(sdk.NewSearchAttributeKeyKeyword("TemporalScheduledById").ValueSet("idle/killed")),
			WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		}
		first, err := s.temporal.ExecuteWorkflow(t.Context(), unrecorded, "Deduplicate")
		require.NoError(t, err)
		assert.Empty(t, s.trigger("killed", 2002).GetRunningWorkflows())

		unrecorded.WorkflowExecutionErrorWhenAlreadyStarted = true
		repeated, err := s.temporal.ExecuteWorkflow(t.Context(), unrecorded, "Deduplicate")
		require.NoError(t, err, "the scheduler finds its run again by repeating the start")
		assert.Equal(t, first.GetRunID(), repeated.GetRunID())

		require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), unrecorded.ID, "", ""))
		assert.Len(t, s.trigger("killed", 2003).GetRunningWorkflows(), 1)
	})

	t.Run("and waits for no schedule with a like name", func(t *testing.T) {
		s := shared.in(t)
		names := []string{"orders-2001", "orders", "Orders", "order_", "orders-2"}
		for _, name := range names {
			s.create(name)
		}
		for _, name := range names {
			assert.Len(t, s.trigger(name, 2001).GetRunningWorkflows(), 1, name)
		}
	})

	t.Run("and waits for no deleted schedule of its name", func(t *testing.T) {
		s := shared.in(t)
		s.create("anew")
		require.Len(t, s.trigger("anew", 2001).GetRunningWorkflows(), 1)
		require.NoError(t, s.DeleteSchedule(t.Context(), "anew"))
		s.create("anew")
		assert.Len(t, s.trigger("anew", 2002).GetRunningWorkflows(), 1)
	})

	t.Run("unless it is a user's own that allows more", func(t *testing.T) {
		s := shared.in(t)
		_, err := s.temporal.ScheduleClient().Create(t.Context(), temporal.ScheduleOptions{
			ID: "idle/own", Spec: temporal.ScheduleSpec{CronExpressions: []string{"@yearly"}}, Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL,
			Action: &temporal.ScheduleWorkflowAction{ID: "idle/own", Workflow: "Deduplicate", TaskQueue: "idle"},
		})
		require.NoError(t, err)
		assert.EqualValues(t, 3, s.trigger("own", 2001, 2002, 2003).GetActionCount())
	})
}
