package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/internal/crontab"
	"github.com/onerow/onerow/internal/parallel"
)

// ScheduleInfo is a schedule and its current state.
type ScheduleInfo struct {
	Schedule

	Paused bool `json:"paused"`
	// NextTimes are the next few run times, in the schedule's zone. A paused schedule has none.
	NextTimes []time.Time `json:"next_times"`
	// RecentRuns are the last few runs that it started, the newest first.
	RecentRuns []ScheduledRun `json:"recent_runs"`
	// LastStatus is that of the newest of them, until its history expires.
	LastStatus Status `json:"last_status,omitempty"`
	// Skipped counts the runs skipped because the previous one was unfinished, and Missed those dropped for
	// being too late.
	Skipped int `json:"skipped"`
	Missed  int `json:"missed"`
	// Notice says what keeps the schedule from running, if anything does.
	Notice string `json:"notice,omitempty"`
}

// ScheduledRun is a run that a schedule started.
type ScheduledRun struct {
	RunID string    `json:"run_id"`
	At    time.Time `json:"at"`
}

const timesShown = 5

// Schedule describes the schedule with this name.
func (c *Client) Schedule(ctx context.Context, name string) (ScheduleInfo, error) {
	described, err := c.describeSchedule(ctx, name)
	if err != nil {
		return ScheduleInfo{}, err
	}
	info := ScheduleInfo{
		Schedule: Schedule{Name: name}, Paused: described.Schedule.State.Paused, NextTimes: []time.Time{}, RecentRuns: recentRuns(described.Info),
		Skipped: described.Info.NumActionsSkippedOverlap, Missed: described.Info.NumActionsMissedCatchupWindow, Notice: c.scheduleNotice(name, described),
	}
	info.Cron, info.TimeZone = crontab.TimingText(described.Schedule.Spec)
	zone, err := time.LoadLocation(info.TimeZone)
	if err != nil {
		zone = time.UTC
	}
	for _, at := range described.Info.NextActionTimes {
		if !info.Paused && len(info.NextTimes) < timesShown {
			info.NextTimes = append(info.NextTimes, at.In(zone))
		}
	}
	if last := lastStarted(described); last != nil {
		run, err := c.runInfo(ctx, &commonpb.WorkflowExecution{WorkflowId: last.WorkflowID, RunId: last.FirstExecutionRunID})
		info.LastStatus = run.Status
		if ignoreFinished(err) != nil {
			return ScheduleInfo{}, err
		}
	}
	if err := info.readWork(described.Schedule.Action); err != nil {
		info.Notice = fmt.Sprintf("What it runs cannot be read, and may be from a newer onerow: %v", err)
	}
	return info, nil
}

func recentRuns(info temporal.ScheduleInfo) []ScheduledRun {
	recent := []ScheduledRun{}
	for _, action := range slices.Backward(info.RecentActions) {
		if run := action.StartWorkflowResult; run != nil {
			recent = append(recent, ScheduledRun{RunID: activities.RunID(run.FirstExecutionRunID), At: action.ActualTime})
		}
	}
	return recent
}

func (s *Schedule) readWork(action temporal.ScheduleAction) error {
	start, _ := action.(*temporal.ScheduleWorkflowAction)
	if start == nil || len(start.Args) != 1 {
		return errors.New("it is no workflow with one argument")
	}
	input, _ := start.Args[0].(*commonpb.Payload)
	if start.Workflow == "Pipeline" {
		return converter.GetDefaultDataConverter().FromPayload(input, &s.Pipeline)
	}
	return converter.GetDefaultDataConverter().FromPayload(input, &s.Action)
}

// Schedules describes the task queue's schedules, in the order of their names. Temporal may take
// a moment to list a new one.
func (c *Client) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	names, err := c.scheduleNames(ctx, func(*temporal.ScheduleListEntry) bool { return true })
	if err != nil {
		return nil, err
	}
	schedules := make([]ScheduleInfo, len(names))
	err = parallel.ForIO(ctx, parallel.Indexes(len(names)), func(ctx context.Context, i int) (err error) {
		schedules[i], err = c.Schedule(ctx, names[i])
		if errors.Is(err, ErrNoSchedule) {
			return nil // It was deleted just now.
		}
		return err
	})
	return slices.DeleteFunc(schedules, func(s ScheduleInfo) bool { return s.Name == "" }), err
}

func (c *Client) scheduleNames(ctx context.Context, wanted func(*temporal.ScheduleListEntry) bool) (names []string, err error) {
	listed, err := c.temporal.ScheduleClient().List(ctx, temporal.ScheduleListOptions{})
	for err == nil && listed.HasNext() {
		var entry *temporal.ScheduleListEntry
		if entry, err = listed.Next(); err != nil {
			break
		}
		if name, isOwn := c.scheduleName(entry.ID); isOwn && wanted(entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
