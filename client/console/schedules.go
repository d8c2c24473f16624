package console

import (
	"context"
	"net/http"
	"time"

	"github.com/onerow/onerow/client"
)

// timing is when a schedule fires.
type timing struct {
	Cron     string `json:"cron"`
	TimeZone string `json:"time_zone"`
}

func nextTimes(_ *http.Request, when timing) ([]time.Time, error) {
	const shown = 5
	return client.NextTimes(when.Cron, when.TimeZone, time.Now(), shown)
}

func (c *Console) listSchedules(r *http.Request) ([]client.ScheduleInfo, error) {
	return c.client.Schedules(r.Context())
}

func (c *Console) triggerSchedule(r *http.Request) (started, error) {
	return starter(c, c.client.TriggerSchedule)(r, r.PathValue("name"))
}

func (c *Console) deleteSchedule(r *http.Request) (nothing, error) {
	return nothing{}, c.client.DeleteSchedule(r.Context(), r.PathValue("name"))
}

// byName makes a handler of a client's method that takes the name in the path.
func byName[Out any](method func(context.Context, string) (Out, error)) http.HandlerFunc {
	return reply(func(r *http.Request) (Out, error) { return method(r.Context(), r.PathValue("name")) })
}
