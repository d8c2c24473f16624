package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/crontab"
	"github.com/onerow/onerow/internal/parallel"
	"github.com/onerow/onerow/internal/rules"
	"github.com/onerow/onerow/workflows"
)

// Jobs is the content of a jobs file: the schedules that there should be.
type Jobs struct {
	// Name marks the schedules that are made from this file, so that pruning leaves those of other files.
	Name string         `json:"name,omitempty"`
	Jobs map[string]Job `json:"jobs"`
}

// Job is a pipeline with its times.
type Job struct {
	Cron     string            `json:"cron"`
	TimeZone string            `json:"tz,omitempty"`
	OnError  workflows.OnError `json:"on_error,omitempty"`
	Notify   string            `json:"notify,omitempty" blank:"refuse"`
	Steps    []workflows.Step  `json:"steps"`
}

// Schedule returns the schedule that runs the job.
func (j Job) Schedule(name string) Schedule {
	return Schedule{Name: name, Cron: j.Cron, TimeZone: j.TimeZone,
		Pipeline: &workflows.PipelineRequest{Name: name, OnError: j.OnError, Notify: j.Notify, Steps: j.Steps}}
}

// JobError is a mistake in one job.
type JobError struct {
	Job string
	Err error
}

func (e *JobError) Error() string { return fmt.Sprintf("Job %s: %v", e.Job, e.Err) }

func (e *JobError) Unwrap() error { return e.Err }

// ApplyOptions are the choices of Apply.
type ApplyOptions struct {
	DryRun bool
	// Prune deletes the schedules that were made from a file of the same Name, and that it no longer has.
	Prune bool
}

// ApplyResult names the schedules by what was done to them, or in a dry run would be.
type ApplyResult struct {
	Created   []string `json:"created"`
	Updated   []string `json:"updated"`
	Unchanged []string `json:"unchanged"`
	Deleted   []string `json:"deleted"`
	DryRun    bool     `json:"dry_run"`
	// Changes has an entry for each schedule that is not unchanged.
	Changes []Change `json:"changes"`
}

// Change is a schedule before and after. Before is nil for a new one, and After for one that is deleted.
type Change struct {
	Name   string    `json:"name"`
	Before *Schedule `json:"before"`
	After  *Schedule `json:"after"`
}

// jobsKey is the memo key under which a schedule has the Name of the jobs that it was made from.
const jobsKey = "onerow_jobs"

// Apply makes the schedules match the jobs. It first checks every job against its tables, and changes nothing if one is
// wrong. It never touches a schedule that was made in another way.
func (c *Client) Apply(ctx context.Context, jobs Jobs, options ApplyOptions) (ApplyResult, error) {
	result := ApplyResult{Created: []string{}, Updated: []string{}, Unchanged: []string{}, Deleted: []string{}, Changes: []Change{}, DryRun: options.DryRun}
	if jobs.Name == "" {
		return result, engines.Invalid.Errorf(`The jobs have no name, by which apply would know its own schedules. Add "name: NAME".`)
	}
	for _, name := range slices.Sorted(maps.Keys(jobs.Jobs)) {
		if err := c.planJob(ctx, jobs.Name, jobs.Jobs[name].Schedule(name), &result); err != nil {
			return result, &JobError{Job: name, Err: err}
		}
	}
	if options.Prune {
		if err := c.planPruning(ctx, jobs, &result); err != nil {
			return result, err
		}
	}
	for i := 0; !options.DryRun && i < len(result.Changes); i++ {
		var err error
		switch change := result.Changes[i]; {
		case change.Before == nil:
			_, err = c.createSchedule(ctx, *change.After, map[string]any{originKey: c.origin(), jobsKey: jobs.Name})
		case change.After == nil:
			err = c.DeleteSchedule(ctx, change.Name)
		default:
			_, err = c.UpdateSchedule(ctx, *change.After)
		}
		if err != nil {
			return result, engines.Failed.Errorf("Schedule %s: %v. %d of %d changes were made. Apply the file again.", result.Changes[i].Name, err, i, len(result.Changes))
		}
	}
	return result, nil
}

func (c *Client) planJob(ctx context.Context, owner string, wanted Schedule, result *ApplyResult) error {
	if err := wanted.Validate(); err != nil {
		return err
	}
	if err := c.checkPipeline(ctx, *wanted.Pipeline); err != nil {
		return err
	}
	timing, _ := crontab.ParseTiming(wanted.Cron, wanted.TimeZone) // It was validated.
	wanted.Cron, wanted.TimeZone = crontab.TimingText(new(timing.Spec()))
	described, err := c.describeSchedule(ctx, wanted.Name)
	if errors.Is(err, ErrNoSchedule) {
		result.Created, result.Changes = append(result.Created, wanted.Name), append(result.Changes, Change{Name: wanted.Name, After: &wanted})
		return nil
	} else if err != nil {
		return err
	}
	if maker := textIn(described.Memo.GetFields()[jobsKey]); maker != owner {
		how := "by hand or in the console"
		if maker != "" {
			how = fmt.Sprintf("from the jobs named %q", maker)
		}
		return engines.Refused.Errorf("a schedule of this name was made %s. Rename the job, or delete that schedule.", how)
	}
	if err := c.checkOrigin(wanted.Name, described); err != nil {
		return err
	}
	present := definitionOf(wanted.Name, described)
	before, _ := json.Marshal(present) // Both are plain data.
	if after, _ := json.Marshal(wanted); bytes.Equal(before, after) {
		result.Unchanged = append(result.Unchanged, wanted.Name)
	} else {
		result.Updated, result.Changes = append(result.Updated, wanted.Name), append(result.Changes, Change{wanted.Name, &present, &wanted})
	}
	return nil
}

// definitionOf has no work if that cannot be read.
func definitionOf(name string, described *temporal.ScheduleDescription) Schedule {
	schedule := Schedule{Name: name}
	schedule.Cron, schedule.TimeZone = crontab.TimingText(described.Schedule.Spec)
	_ = schedule.readWork(described.Schedule.Action)
	return schedule
}

func (c *Client) planPruning(ctx context.Context, jobs Jobs, result *ApplyResult) error {
	names, err := c.scheduleNames(ctx, func(entry *temporal.ScheduleListEntry) bool {
		return textIn(entry.Memo.GetFields()[jobsKey]) == jobs.Name && originOf(entry.Memo) == c.origin()
	})
	for _, name := range names {
		if _, isWanted := jobs.Jobs[name]; isWanted {
			continue
		}
		// The listing may still have one that was deleted, or since made anew by hand.
		if described, err := c.describeSchedule(ctx, name); err == nil && textIn(described.Memo.GetFields()[jobsKey]) == jobs.Name {
			result.Deleted, result.Changes = append(result.Deleted, name), append(result.Changes, Change{Name: name, Before: new(definitionOf(name, described))})
		} else if err != nil && !errors.Is(err, ErrNoSchedule) {
			return err
		}
	}
	return err
}

// checkPipeline looks up the webhook, the tables and the columns that a pipeline names.
func (c *Client) checkPipeline(ctx context.Context, pipeline workflows.PipelineRequest) error {
	if pipeline.Notify != "" {
		connections, err := c.Connections(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(connections, func(c activities.Connection) bool { return c.Name == pipeline.Notify && c.Capabilities.Webhook }) {
			return engines.Invalid.Errorf(`notify: the config has no webhook %q. Add a connection with "engine: webhook" and its "url".`, pipeline.Notify)
		}
	}
	failures := make([]error, len(pipeline.Steps))
	err := parallel.Each(ctx, 8, parallel.Indexes(len(failures)), func(ctx context.Context, i int) error {
		if err := c.checkStep(ctx, pipeline.Steps[i]); err != nil {
			failures[i] = &workflows.StepError{Index: i, Err: err}
		}
		return nil
	})
	return cmp.Or(cmp.Or(failures...), err)
}

func (c *Client) checkStep(ctx context.Context, step workflows.Step) error {
	if step.Workflow != nil {
		return nil
	} else if engines.IsPattern(step.Table()) {
		_, err := c.MatchTables(ctx, step.Table())
		return err
	}
	table, err := c.Describe(ctx, step.Table())
	switch {
	case err != nil:
	case step.Action() != nil:
		_, err = rules.BindAction(*step.Action(), table)
	case step.Optimize != nil && !table.Capabilities.DataFiles:
		err = engines.Invalid.Errorf("%s: optimize is for Iceberg and Delta Lake tables. Leave the step out.", table.Table)
	case step.Optimize != nil:
		_, _, err = rules.BindOptimize(engines.OptimizeJob{Run: engines.Run{TableID: table.ID}, Optimize: *step.Optimize, Now: time.Now()}, table)
	}
	return err
}
