package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/crontab"
)

// scheduleView is a schedule with the version of its times and its work.
type scheduleView struct {
	client.ScheduleInfo

	Version string `json:"version"`
}

func newScheduleView(info client.ScheduleInfo) scheduleView {
	return scheduleView{ScheduleInfo: info, Version: versionOf(info.Schedule)}
}

// timing is when a schedule fires.
type timing struct {
	Cron     string `json:"cron"`
	TimeZone string `json:"time_zone"`
}

type upcomingRuns struct {
	Next []time.Time `json:"next"`
	// Embedded means that they happen only while the console runs.
	Embedded bool `json:"embedded"`
}

func (c *Console) nextTimes(_ *http.Request, when timing) (upcomingRuns, error) {
	const shown = 5
	next, err := crontab.NextTimes(when.Cron, when.TimeZone, time.Now(), shown)
	return upcomingRuns{Next: next, Embedded: c.options.Embedded}, err
}

func (c *Console) listSchedules(r *http.Request) ([]scheduleView, error) {
	schedules, err := c.client.Schedules(r.Context())
	views := make([]scheduleView, len(schedules))
	for i, schedule := range schedules {
		views[i] = newScheduleView(schedule)
	}
	return views, err
}

// schedulesOfTable returns the schedules that would remove the rows that an undo puts back.
func (c *Console) schedulesOfTable(r *http.Request) ([]scheduleView, error) {
	table := r.URL.Query().Get("name")
	schedules, err := c.listSchedules(r)
	return slices.DeleteFunc(schedules, func(schedule scheduleView) bool {
		return schedule.Paused || !slices.ContainsFunc(deduplicatedBy(schedule.Schedule), func(other string) bool { return c.maybeSameTable(r, table, other) })
	}), err
}

func deduplicatedBy(schedule client.Schedule) (tables []string) {
	if schedule.Action != nil {
		return []string{schedule.Action.Table}
	} else if schedule.Pipeline == nil {
		return nil
	}
	for _, step := range schedule.Pipeline.Steps {
		if step.Deduplicate != nil {
			tables = append(tables, step.Deduplicate.Table)
		}
	}
	return tables
}

// maybeSameTable allows for a second connection to a table, and for names in another letter case.
func (c *Console) maybeSameTable(r *http.Request, a, b string) bool {
	nameA, _ := engines.ParseTableName(a)
	nameB, _ := engines.ParseTableName(b)
	if a == b || !strings.EqualFold(nameA.Name, nameB.Name) {
		return a == b
	}
	tableA, errA := c.client.Describe(r.Context(), a)
	tableB, errB := c.client.Describe(r.Context(), b)
	return errA != nil || errB != nil || tableA.ID == tableB.ID
}

// checkSchedule refuses the schedule in the path if it has changed since its user saw it.
func (c *Console) checkSchedule(r *http.Request, shown seenVersion) error {
	schedule, err := c.client.Schedule(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return shown.check("schedule", newScheduleView(schedule).Version)
}

func (c *Console) resumeSchedule(r *http.Request, shown seenVersion) (client.ScheduleInfo, error) {
	if err := c.checkSchedule(r, shown); err != nil {
		return client.ScheduleInfo{}, err
	}
	return c.client.ResumeSchedule(r.Context(), r.PathValue("name"))
}

func (c *Console) triggerSchedule(r *http.Request, shown seenVersion) (started, error) {
	if err := c.checkSchedule(r, shown); err != nil {
		return started{}, err
	}
	return starter(c, c.client.TriggerSchedule)(r, r.PathValue("name"))
}

func (c *Console) deleteSchedule(r *http.Request, given deletion) (nothing, error) {
	if err := c.checkSchedule(r, given.seenVersion); err != nil {
		return nothing{}, err
	}
	if err := c.endRuns(r, given, c.unfinishedOfSchedule); err != nil {
		return nothing{}, err
	}
	return nothing{}, c.client.DeleteSchedule(r.Context(), r.PathValue("name"))
}

// byName makes a handler of a client's method that takes the name in the path.
func byName[Out any](method func(context.Context, string) (Out, error)) http.HandlerFunc {
	return reply(func(r *http.Request) (Out, error) { return method(r.Context(), r.PathValue("name")) })
}
