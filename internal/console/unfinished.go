package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/onerow/onerow/client"
)

// deletion deletes an action or a schedule, and says what becomes of its unfinished runs.
type deletion struct {
	seenVersion

	// Runs are the ids of the unfinished runs that the user was shown.
	Runs       []string `json:"runs"`
	CancelRuns bool     `json:"cancel_runs"`
}

// endRuns cancels the unfinished runs if the user chose to. It fails if there is one that the user was not
// shown.
func (c *Console) endRuns(r *http.Request, given deletion, unfinished func(*http.Request) ([]client.RunInfo, error)) error {
	runs, err := unfinished(r)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if !slices.Contains(given.Runs, run.RunID) {
			return changed.Errorf("Run %s has started in the meantime. Nothing was deleted. Try again, and choose what becomes of it.", run.RunID)
		}
	}
	if !given.CancelRuns {
		return nil
	}
	for _, run := range runs {
		if _, err := c.client.Cancel(r.Context(), run.RunID); err != nil {
			return err
		}
	}
	return nil
}

func (c *Console) unfinishedOfSchedule(r *http.Request) ([]client.RunInfo, error) {
	return c.unfinished(r, func(run client.RunInfo) bool { return run.Schedule == r.PathValue("name") })
}

// unfinishedOfAction also finds a run of the very same action that was started elsewhere, such as from a file.
func (c *Console) unfinishedOfAction(r *http.Request) ([]client.RunInfo, error) {
	saved, err := c.saved.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return c.unfinished(r, func(run client.RunInfo) bool {
		if source := cmp.Or(run.SavedAction, run.Schedule); source != "" || run.Table != saved.Action.Table {
			return source == saved.ID
		}
		report, err := c.report(r, run.RunID)
		return err == nil && versionOf(report.Action) == versionOf(saved.Action)
	})
}

func (c *Console) unfinished(r *http.Request, match func(client.RunInfo) bool) ([]client.RunInfo, error) {
	page, err := c.client.SearchRuns(r.Context(), client.RunQuery{Statuses: unfinishedStatuses, Match: match})
	return page.Runs, err
}

var unfinishedStatuses = []client.Status{client.Running, client.Interrupted}
