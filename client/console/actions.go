package console

import (
	"errors"
	"net/http"

	"github.com/onerow/onerow/client"
)

// A saved action's schedule has the action's id for its name, and a copy of the action to run.
// Each change goes to the schedule first: if only that works, what runs is what was last asked for.

func (c *Console) listActions(*http.Request) ([]client.SavedAction, error) { return c.saved.List() }

func (c *Console) getAction(r *http.Request) (client.SavedAction, error) {
	return c.saved.Get(r.PathValue("id"))
}

func (c *Console) addAction(_ *http.Request, given consent) (client.SavedAction, error) {
	return c.saved.Add(given.Action)
}

func (c *Console) updateAction(r *http.Request, given consent) (client.SavedAction, error) {
	schedule, err := c.scheduleOf(r)
	if err != nil {
		return client.SavedAction{}, err
	}
	if schedule != nil {
		return c.scheduleAction(r, scheduling{given, timing{Cron: schedule.Cron, TimeZone: schedule.TimeZone}})
	}
	return c.saved.Update(r.PathValue("id"), given.Action)
}

func (c *Console) deleteAction(r *http.Request) (nothing, error) {
	schedule, err := c.scheduleOf(r)
	if schedule != nil {
		err = c.client.DeleteSchedule(r.Context(), schedule.Name)
	}
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, c.saved.Delete(r.PathValue("id"))
}

// scheduleOf returns the schedule of the saved action in the path, or nil if that has none.
func (c *Console) scheduleOf(r *http.Request) (*client.ScheduleInfo, error) {
	saved, err := c.getAction(r)
	if err != nil {
		return nil, err
	}
	schedule, err := c.client.Schedule(r.Context(), saved.ID)
	if errors.Is(err, client.ErrNoSchedule) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &schedule, nil
}

type actionSchedule struct {
	Schedule *client.ScheduleInfo `json:"schedule,omitempty"`
	Embedded bool                 `json:"embedded"`
}

func (c *Console) getActionSchedule(r *http.Request) (actionSchedule, error) {
	schedule, err := c.scheduleOf(r)
	return actionSchedule{Schedule: schedule, Embedded: c.options.Embedded}, err
}

type scheduling struct {
	consent
	timing
}

// scheduleAction saves the action too, since the user may have chosen to keep the removed rows.
func (c *Console) scheduleAction(r *http.Request, given scheduling) (client.SavedAction, error) {
	existing, err := c.scheduleOf(r)
	if err == nil {
		err = c.admit(r, given.consent)
	}
	if err != nil {
		return client.SavedAction{}, err
	}
	store := c.client.CreateSchedule
	if existing != nil {
		store = c.client.UpdateSchedule
	}
	schedule := client.Schedule{Name: r.PathValue("id"), Cron: given.Cron, TimeZone: given.TimeZone, Action: &given.Action}
	if _, err := store(r.Context(), schedule); err != nil {
		return client.SavedAction{}, err
	}
	return c.saved.Update(schedule.Name, given.Action)
}
