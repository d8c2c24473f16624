package workflows_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/crontab"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func (s *stage) schedule(schedule client.Schedule) client.ScheduleInfo {
	s.t.Helper()
	created, err := s.CreateSchedule(s.t.Context(), schedule)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = s.DeleteSchedule(context.Background(), schedule.Name) })
	return created
}

func (s *stage) awaitSchedule(name string, reached func(client.ScheduleInfo) bool) (info client.ScheduleInfo) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		var err error
		info, err = s.Schedule(s.t.Context(), name)
		return err == nil && reached(info)
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	return info
}

func TestScheduleSkipsRunsWhileItsLastRunGoesOn(t *testing.T) {
	s := newStage(t)
	reached := s.hang("scan", "")
	s.schedule(client.Schedule{Name: "often", Cron: "@every 1s", Action: &byID})
	<-reached
	info := s.awaitSchedule("often", func(info client.ScheduleInfo) bool { return info.Skipped >= 2 })
	require.Len(t, info.RecentRuns, 1)
	assert.Equal(t, client.Running, info.LastStatus)
	assert.Equal(t, 1, s.count("describe"))

	run, err := s.TriggerSchedule(t.Context(), "often")
	require.NoError(t, err)
	assert.True(t, run.Resumed)
	assert.Equal(t, info.RecentRuns[0].RunID, run.ID)
	require.NoError(t, run.Cancel(t.Context()))
	info = s.awaitSchedule("often", func(info client.ScheduleInfo) bool { return len(info.RecentRuns) > 1 })
	assert.NotEqual(t, run.ID, info.RecentRuns[0].RunID)
}

func TestAWeekOfTriggersThatComeAtOnceMakesOneRun(t *testing.T) {
	s := newStage(t)
	s.schedule(client.Schedule{Name: "daily", Cron: "0 2 * * *", Action: &byID})
	handle := s.server.Client.ScheduleClient().GetHandle(t.Context(), s.queue+"/daily")
	// A backfill hands the scheduler what an outage would, but ignores the catch-up window.
	week := temporal.ScheduleBackfill{Start: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), End: time.Date(2026, 3, 8, 0, 0, 0, 0, time.UTC)}
	require.NoError(t, handle.Backfill(t.Context(), temporal.ScheduleBackfillOptions{Backfill: []temporal.ScheduleBackfill{week}}))
	info := s.awaitSchedule("daily", func(info client.ScheduleInfo) bool { return info.Skipped+len(info.RecentRuns) >= 7 })
	assert.Len(t, info.RecentRuns, 1)

	described, err := handle.Describe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, time.Hour, described.Schedule.Policy.CatchupWindow)
}

func TestScheduleIsChangedPausedTriggeredAndDeleted(t *testing.T) {
	s := newStage(t)
	schedule := client.Schedule{Name: "Zoë's orders / new year", Cron: "@yearly", TimeZone: "Asia/Tokyo", Action: &byID}
	assert.Equal(t, schedule, s.schedule(schedule).Schedule)
	_, err := s.CreateSchedule(t.Context(), schedule)
	requireKind(t, engines.Invalid, err, "already a schedule")

	paused, err := s.PauseSchedule(t.Context(), schedule.Name)
	require.NoError(t, err)
	assert.Empty(t, paused.NextTimes)
	schedule.Cron, schedule.Action, schedule.Pipeline = "@every 36h", nil, new(pipelineOf(vacuumStep))
	updated, err := s.UpdateSchedule(t.Context(), schedule)
	require.NoError(t, err)
	assert.Equal(t, schedule, updated.Schedule)
	assert.True(t, updated.Paused)

	run, err := s.TriggerSchedule(t.Context(), schedule.Name)
	require.NoError(t, err)
	result, err := run.Wait(t.Context(), nil)
	require.NoError(t, err)
	assert.Contains(t, string(result), "1. Deleted 3 files")
	resumed, err := s.ResumeSchedule(t.Context(), schedule.Name)
	require.NoError(t, err)
	assert.Len(t, resumed.NextTimes, 5)

	require.Eventually(t, func() bool {
		listed, err := s.Schedules(t.Context())
		return err == nil && len(listed) == 1 && listed[0].RecentRuns[0].RunID == run.ID
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	require.NoError(t, s.DeleteSchedule(t.Context(), schedule.Name))
	require.ErrorIs(t, s.DeleteSchedule(t.Context(), schedule.Name), client.ErrNoSchedule)
	_, err = s.PauseSchedule(t.Context(), schedule.Name)
	requireKind(t, engines.Invalid, err, `no schedule "Zoë's`)
	listed, err := s.Schedules(t.Context())
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func TestPreviewHasTheTimesAtWhichTemporalFires(t *testing.T) {
	s := newStage(t)
	s.schedule(client.Schedule{Name: "times", Cron: "@yearly", Action: &byID})
	_, err := s.PauseSchedule(t.Context(), "times")
	require.NoError(t, err)
	from := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, zone := range []string{"Europe/Berlin", "America/New_York"} {
		for _, cron := range []string{"30 0 * * *", "0 3 * * *", "0 9 13 * fri", "15 */12 * * 5-7", "@monthly", "@every 25h"} {
			_, err := s.UpdateSchedule(t.Context(), client.Schedule{Name: "times", Cron: cron, TimeZone: zone, Action: &byID})
			require.NoError(t, err)
			matching, err := s.server.Client.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
				Namespace: "default", ScheduleId: s.queue + "/times", StartTime: timestamppb.New(from), EndTime: timestamppb.New(from.AddDate(1, 0, 0)),
			})
			require.NoError(t, err)
			require.NotEmpty(t, matching.GetStartTime())
			previewed, err := crontab.NextTimes(cron, zone, from, len(matching.GetStartTime()))
			require.NoError(t, err)
			for i, fires := range matching.GetStartTime() {
				if !assert.Equal(t, fires.AsTime(), previewed[i].UTC(), "%s in %s", cron, zone) {
					break
				}
			}
		}
	}
}

func TestEachRunOfACronStringHasItsOwnRunID(t *testing.T) {
	s := newStage(t)
	options := temporal.StartWorkflowOptions{ID: s.queue, TaskQueue: s.queue, CronSchedule: "@every 1s"}
	_, err := s.server.Client.ExecuteWorkflow(t.Context(), options, "Pipeline", pipelineOf(deduplicateStep))
	require.NoError(t, err)
	defer func() { _ = s.server.Client.TerminateWorkflow(t.Context(), s.queue, "", "") }()

	ids := map[string]bool{}
	require.Eventually(t, func() bool {
		runs, _ := s.Runs(t.Context(), 10)
		for _, run := range runs {
			var result workflows.PipelineResult
			if run.Workflow == "Pipeline" && json.Unmarshal(run.Result, &result) == nil && result.RunID == run.RunID {
				ids[result.RunID], ids[result.Steps[0].RunID] = true, true
			}
		}
		return len(ids) >= 4
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
}
