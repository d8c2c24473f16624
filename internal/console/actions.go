package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/parallel"
	"github.com/onerow/onerow/internal/savedactions"
)

// A saved action's schedule is named after the action's id, and holds a copy of the action. Each change
// updates the schedule first, so that if only that succeeds, the latest request is what runs. The two can also
// be changed separately, outside the console, so a page always gets both.

// actionView is a saved action with its schedule. Its version covers both.
type actionView struct {
	savedactions.Entry

	Schedule *scheduleView `json:"schedule,omitempty"`
	Version  string        `json:"version"`
}

func newActionView(saved savedactions.Entry, schedule *client.ScheduleInfo) actionView {
	view := actionView{Entry: saved, Version: versionOf(saved.Action)}
	if schedule != nil {
		view.Schedule = new(newScheduleView(*schedule))
		view.Version += view.Schedule.Version
	}
	return view
}

func (c *Console) withSchedule(r *http.Request, saved savedactions.Entry) (actionView, error) {
	schedule, err := c.client.Schedule(r.Context(), saved.ID)
	if errors.Is(err, client.ErrNoSchedule) {
		return newActionView(saved, nil), nil
	}
	return newActionView(saved, &schedule), err
}

func (c *Console) listActions(r *http.Request) ([]actionView, error) {
	actions, err := c.saved.List()
	if err != nil {
		return nil, err
	}
	views := make([]actionView, len(actions))
	return views, parallel.ForIO(r.Context(), parallel.Indexes(len(actions)), func(_ context.Context, i int) (err error) {
		views[i], err = c.withSchedule(r, actions[i])
		return err
	})
}

func (c *Console) getAction(r *http.Request) (actionView, error) {
	saved, err := c.saved.Get(r.PathValue("id"))
	if err != nil {
		return actionView{}, err
	}
	return c.withSchedule(r, saved)
}

// actionAtVersion returns the action in the path, unless it has changed since the user saw it.
func (c *Console) actionAtVersion(r *http.Request, shown seenVersion) (actionView, error) {
	view, err := c.getAction(r)
	if err != nil {
		return actionView{}, err
	}
	return view, shown.check("action", view.Version)
}

// saveRequest is an action to save, and optionally its schedule's times.
type saveRequest struct {
	consent
	seenVersion

	Timing *timing `json:"timing"`
}

func (c *Console) addAction(r *http.Request, given saveRequest) (actionView, error) {
	if err := c.validateSave(r, given); err != nil {
		return actionView{}, err
	}
	saved, err := c.saved.Add(given.Action)
	if err != nil || given.Timing == nil {
		return newActionView(saved, nil), err
	}
	schedule, err := c.client.CreateSchedule(r.Context(), given.schedule(saved.ID))
	if err != nil {
		// The schedule may exist although its reply was lost, and must not run without its action.
		if undo := c.client.DeleteSchedule(r.Context(), saved.ID); undo == nil || errors.Is(undo, client.ErrNoSchedule) {
			err = errors.Join(err, c.saved.Delete(saved.ID))
		}
		return actionView{}, err
	}
	return newActionView(saved, &schedule), nil
}

func (c *Console) updateAction(r *http.Request, given saveRequest) (actionView, error) {
	old, err := c.actionAtVersion(r, given.seenVersion)
	if err != nil {
		return actionView{}, err
	}
	store := c.client.CreateSchedule
	if old.Schedule != nil {
		store = c.client.UpdateSchedule
		given.Timing = cmp.Or(given.Timing, &timing{Cron: old.Schedule.Cron, TimeZone: old.Schedule.TimeZone})
	}
	if err := c.validateSave(r, given); err != nil {
		return actionView{}, err
	}
	if given.Timing == nil {
		saved, err := c.saved.Update(old.ID, given.Action)
		return newActionView(saved, nil), err
	}
	schedule, err := store(r.Context(), given.schedule(old.ID))
	if err != nil {
		return actionView{}, err
	}
	saved, err := c.saved.Update(old.ID, given.Action)
	return newActionView(saved, &schedule), err
}

// validateSave applies stricter checks to a scheduled action, because it runs unattended.
func (c *Console) validateSave(r *http.Request, given saveRequest) error {
	if given.Timing == nil {
		_, err := c.tableOf(r, given.Action)
		return err
	}
	if _, err := c.nextTimes(r, *given.Timing); err != nil {
		return err
	}
	return c.validateRun(r, given.consent)
}

func (s saveRequest) schedule(name string) client.Schedule {
	return client.Schedule{Name: name, Cron: s.Timing.Cron, TimeZone: s.Timing.TimeZone, Action: &s.Action}
}

func (c *Console) deleteAction(r *http.Request, given deletion) (nothing, error) {
	view, err := c.actionAtVersion(r, given.seenVersion)
	if err != nil {
		return nothing{}, err
	}
	if err := c.endRuns(r, given, c.unfinishedOfAction); err != nil {
		return nothing{}, err
	}
	if view.Schedule != nil {
		if err := c.client.DeleteSchedule(r.Context(), view.ID); err != nil {
			return nothing{}, err
		}
	}
	return nothing{}, c.saved.Delete(view.ID)
}
