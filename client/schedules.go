package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	failures "go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/crontab"
	"github.com/onerow/onerow/workflows"
)

// Schedule runs an action or a pipeline at set times. A scheduled run is skipped while the previous one is
// unfinished, and dropped once it is more than [CatchUpWindow] late.
type Schedule struct {
	Name string `json:"name"`
	// Cron is a crontab's five fields, a word such as @daily, or "@every" and a duration.
	Cron string `json:"cron"`
	// TimeZone is a name in the tz database, by default UTC.
	TimeZone string `json:"time_zone"`
	// Exactly one of Action and Pipeline is set.
	Action   *engines.Action            `json:"action,omitempty"`
	Pipeline *workflows.PipelineRequest `json:"pipeline,omitempty"`
}

// CatchUpWindow is long enough to cover a restart, and short enough that a nightly run does not start during
// the day after an outage.
const CatchUpWindow = time.Hour

const maxScheduleName = 200

// ErrNoSchedule is in the chain of the error for a name that no schedule has.
var ErrNoSchedule = engines.Invalid.Errorf("There is no schedule")

// Validate runs the checks that do not need the tables.
func (s Schedule) Validate() error {
	if s.Name == "" || s.Name != strings.TrimSpace(s.Name) || len(s.Name) > maxScheduleName ||
		!utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, unicode.IsControl) {
		return engines.Invalid.Errorf("A schedule needs a name of up to %d bytes, on one line and with no space at either end.", maxScheduleName)
	}
	if _, err := crontab.ParseTiming(s.Cron, s.TimeZone); err != nil {
		return err
	}
	switch {
	case (s.Action == nil) == (s.Pipeline == nil):
		return engines.Invalid.Errorf("Schedule %q must have either an action or a pipeline.", s.Name)
	case s.Action != nil:
		return s.Action.Validate()
	}
	return s.Pipeline.Validate()
}

// Table is the table that the schedule works on, or "" for a pipeline of several.
func (s Schedule) Table() string {
	if s.Action != nil {
		return s.Action.Table
	} else if s.Pipeline != nil {
		return s.Pipeline.Table()
	}
	return ""
}

// CreateSchedule makes a schedule under a name that no other has.
func (c *Client) CreateSchedule(ctx context.Context, schedule Schedule) (ScheduleInfo, error) {
	return c.createSchedule(ctx, schedule, map[string]any{originKey: c.origin()})
}

func (c *Client) createSchedule(ctx context.Context, schedule Schedule, memo map[string]any) (ScheduleInfo, error) {
	spec, action, err := c.definition(schedule)
	if err != nil {
		return ScheduleInfo{}, err
	}
	_, err = c.temporal.ScheduleClient().Create(ctx, temporal.ScheduleOptions{
		ID: c.scheduleID(schedule.Name), Spec: spec, Action: action, Memo: memo,
		Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: CatchUpWindow,
	})
	if errors.Is(err, failures.ErrScheduleAlreadyRunning) {
		return ScheduleInfo{}, engines.Invalid.Errorf("There is already a schedule %q. Update it, or choose another name.", schedule.Name)
	} else if err != nil {
		return ScheduleInfo{}, fmt.Errorf("Temporal did not create the schedule: %w", err)
	}
	return c.Schedule(ctx, schedule.Name)
}

// UpdateSchedule replaces the times and the work of the schedule with this name. One that is
// paused stays so.
func (c *Client) UpdateSchedule(ctx context.Context, schedule Schedule) (ScheduleInfo, error) {
	spec, action, err := c.definition(schedule)
	if err != nil {
		return ScheduleInfo{}, err
	}
	err = c.handle(ctx, schedule.Name).Update(ctx, temporal.ScheduleUpdateOptions{
		DoUpdate: func(now temporal.ScheduleUpdateInput) (*temporal.ScheduleUpdate, error) {
			updated := now.Description.Schedule
			updated.Spec, updated.Action = &spec, action
			return &temporal.ScheduleUpdate{Schedule: &updated}, c.checkOrigin(schedule.Name, &now.Description)
		},
	})
	return c.scheduleAfter(ctx, schedule.Name, err)
}

func (c *Client) definition(schedule Schedule) (temporal.ScheduleSpec, *temporal.ScheduleWorkflowAction, error) {
	if err := schedule.Validate(); err != nil {
		return temporal.ScheduleSpec{}, nil, err
	}
	action := &temporal.ScheduleWorkflowAction{
		ID:                  c.scheduleID(schedule.Name), // Temporal appends the scheduled time.
		Workflow:            "Deduplicate",
		Args:                []any{schedule.Action},
		TaskQueue:           c.scheduleQueue(schedule.Name),
		WorkflowTaskTimeout: c.options.WorkflowTaskTimeout,
		Memo:                activities.Note{Table: schedule.Table()}.Memo(),
	}
	if schedule.Pipeline != nil {
		action.Workflow, action.Args = "Pipeline", []any{schedule.Pipeline}
	}
	timing, err := crontab.ParseTiming(schedule.Cron, schedule.TimeZone)
	return timing.Spec(), action, err
}

// PauseSchedule stops a schedule from starting runs. A run that it has started goes on.
func (c *Client) PauseSchedule(ctx context.Context, name string) (ScheduleInfo, error) {
	return c.scheduleAfter(ctx, name, c.handle(ctx, name).Pause(ctx, temporal.SchedulePauseOptions{Note: "Paused by onerow"}))
}

// ResumeSchedule lets a schedule fire again, from its next time on.
func (c *Client) ResumeSchedule(ctx context.Context, name string) (ScheduleInfo, error) {
	return c.scheduleAfter(ctx, name, c.handle(ctx, name).Unpause(ctx, temporal.ScheduleUnpauseOptions{Note: "Resumed by onerow"}))
}

// DeleteSchedule removes a schedule. A run that it has started goes on.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	_, err := c.describeSchedule(ctx, name) // Temporal may report success for a schedule that is already deleted.
	if err == nil {
		err = scheduleFailure(name, c.handle(ctx, name).Delete(ctx))
	}
	return err
}

// triggerTimeout is how long Temporal may take to act on a trigger.
const triggerTimeout = time.Minute

// TriggerSchedule fires a schedule now, even a paused one, and returns the run, whose result is
// that of its workflow. If the last run has not finished, it returns that one, as Resumed.
func (c *Client) TriggerSchedule(ctx context.Context, name string) (*Run[json.RawMessage], error) {
	before, err := c.describeSchedule(ctx, name)
	if err == nil {
		err = c.checkOrigin(name, before)
	}
	if err == nil {
		err = scheduleFailure(name, c.handle(ctx, name).Trigger(ctx, temporal.ScheduleTriggerOptions{Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP}))
	}
	for began := time.Now(); err == nil; time.Sleep(watchInterval / 4) {
		var now *temporal.ScheduleDescription
		if now, err = c.describeSchedule(ctx, name); err != nil {
			break
		}
		fired := now.Info.NumActions > before.Info.NumActions
		if last := lastStarted(now); last != nil && (fired || now.Info.NumActionsSkippedOverlap > before.Info.NumActionsSkippedOverlap) {
			run := newRun[json.RawMessage](c, last.WorkflowID, last.FirstExecutionRunID)
			run.Resumed = !fired
			return run, c.serve(c.scheduleQueue(name))
		}
		if time.Since(began) > triggerTimeout {
			err = engines.Failed.Errorf("Temporal took the trigger for %q, and has not started a run yet. onerow runs will show it.", name)
		}
	}
	return nil, err
}

func lastStarted(schedule *temporal.ScheduleDescription) *temporal.ScheduleWorkflowExecution {
	if recent := schedule.Info.RecentActions; len(recent) > 0 {
		return recent[len(recent)-1].StartWorkflowResult
	}
	return nil
}

// schedulePrefix keeps this task queue's schedules apart from the others in a namespace.
func (c *Client) schedulePrefix() string { return c.options.TaskQueue + "/" }

// scheduleID escapes the name, since the SDK puts the id in a header, which takes only ASCII.
func (c *Client) scheduleID(name string) string { return c.schedulePrefix() + url.PathEscape(name) }

// scheduleName is the inverse of scheduleID. It reports false for the id of another task queue's schedule.
func (c *Client) scheduleName(id string) (string, bool) {
	name, err := url.PathUnescape(strings.TrimPrefix(id, c.schedulePrefix()))
	if err != nil || id != c.scheduleID(name) {
		return "", false
	}
	return name, true
}

func (c *Client) handle(ctx context.Context, name string) temporal.ScheduleHandle {
	return c.temporal.ScheduleClient().GetHandle(ctx, c.scheduleID(name))
}

func (c *Client) describeSchedule(ctx context.Context, name string) (*temporal.ScheduleDescription, error) {
	described, err := c.handle(ctx, name).Describe(ctx)
	return described, scheduleFailure(name, err)
}

func (c *Client) scheduleAfter(ctx context.Context, name string, err error) (ScheduleInfo, error) {
	if err != nil {
		return ScheduleInfo{}, scheduleFailure(name, err)
	}
	return c.Schedule(ctx, name)
}

func scheduleFailure(name string, err error) error {
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return fmt.Errorf("%w %q. onerow schedule list names those that there are.", ErrNoSchedule, name)
	}
	return err
}
