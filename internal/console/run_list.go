package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

const runsPerPage = 50

type runPage struct {
	Runs []listedRun `json:"runs"`
	// Next is the "after" of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

type listedRun struct {
	client.RunInfo

	Result   resultCounts `json:"result"`
	Source   runSource    `json:"source,omitzero"`
	UndoneBy string       `json:"undone_by,omitempty"`
}

// resultCounts is the part of a result that the list shows. A vacuum's full result can name thousands of
// files.
type resultCounts struct {
	Outcome       workflows.Outcome `json:"outcome,omitempty"`
	Steps         []struct{}        `json:"steps,omitempty"`
	Undoes        string            `json:"undoes,omitempty"`
	RowsRemoved   int64             `json:"rows_removed"`
	RowsRestored  int64             `json:"rows_restored"`
	FilesBefore   int64             `json:"files_before"`
	FilesAfter    int64             `json:"files_after"`
	FilesDeleted  int64             `json:"files_deleted"`
	BytesDeleted  int64             `json:"bytes_deleted"`
	TablesDropped []string          `json:"tables_dropped,omitempty"`
}

func countsOf(run client.RunInfo) (result resultCounts) {
	_ = json.Unmarshal(run.Result, &result) // A run that has not completed has none.
	return result
}

// runSource is the saved action that a run was started from, by hand or by its schedule.
type runSource struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

// sourceOf is empty if there is no such action, or no longer.
func (c *Console) sourceOf(run client.RunInfo) runSource {
	saved, err := c.saved.Get(cmp.Or(run.SavedAction, run.Schedule))
	if err != nil {
		return runSource{}
	}
	return runSource{ID: saved.ID, Title: saved.Action.Title()}
}

func (c *Console) listRuns(r *http.Request) (runPage, error) {
	asked := r.URL.Query()
	query := client.RunQuery{After: asked.Get("after"), Limit: runsPerPage, Match: c.matcher(asked.Get("search"), asked.Get("table"))}
	switch status := client.Status(asked.Get("status")); {
	case status == client.Running:
		query.Statuses = unfinishedStatuses
	case status.IsValid():
		query.Statuses = []client.Status{status}
	case status != "":
		return runPage{}, engines.Invalid.Errorf("%q is not the status of a run.", status)
	}
	found, err := c.client.SearchRuns(r.Context(), query)
	if err != nil {
		return runPage{}, err
	}
	undoneBy, err := c.undosOf(r, found.Runs)
	page := runPage{Runs: make([]listedRun, len(found.Runs)), Next: found.Next}
	for i, run := range found.Runs {
		page.Runs[i] = listedRun{RunInfo: run, Result: countsOf(run), Source: c.sourceOf(run), UndoneBy: undoneBy[run.RunID]}
	}
	return page, err
}

// matcher returns a filter for runs. Each search word must occur in one of the run's names, and the run must
// be on the table, if one is given.
func (c *Console) matcher(search, table string) func(client.RunInfo) bool {
	words := strings.Fields(strings.ToLower(search))
	titles := map[string]string{}
	if len(words) > 0 {
		actions, _ := c.saved.List() // Without them, the other names are still searched.
		for _, saved := range actions {
			titles[saved.ID] = saved.Action.Title()
		}
	}
	return func(run client.RunInfo) bool {
		names := strings.ToLower(strings.Join([]string{run.RunID, run.Workflow, run.Table, run.Schedule, titles[cmp.Or(run.SavedAction, run.Schedule)]}, " "))
		return (table == "" || run.Table == table) && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(names, word) })
	}
}

// undosOf returns the id of the undo that put a run's rows back, by the id of that run.
func (c *Console) undosOf(r *http.Request, runs []client.RunInfo) (map[string]string, error) {
	var earliest time.Time
	for _, run := range runs {
		if countsOf(run).Outcome == workflows.Removed && (earliest.IsZero() || run.StartedAt.Before(earliest)) {
			earliest = run.StartedAt
		}
	}
	undoneBy := map[string]string{}
	if earliest.IsZero() {
		return undoneBy, nil
	}
	undos, err := c.client.SearchRuns(r.Context(), client.RunQuery{Workflow: "Undo", EndedAfter: earliest})
	for _, undo := range undos.Runs {
		// An undo may name its run by more digits than a list shows.
		if result := countsOf(undo); result.Outcome == workflows.Restored {
			undoneBy[result.Undoes[:min(len(result.Undoes), len(undo.RunID))]] = undo.RunID
		}
	}
	return undoneBy, err
}
