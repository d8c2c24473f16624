package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

// DuplicateCount is how many duplicates a table had when it was last scanned, profiled, deduplicated or restored.
type DuplicateCount struct {
	Rows int64 `json:"rows"`
	// Keys is empty after an undo.
	Keys []string  `json:"keys,omitempty"`
	At   time.Time `json:"at"`
}

// maxCountsSearched keeps a busy follow's history from making LastCounts slow.
const maxCountsSearched = 20_000

// LastCounts returns the last count of each table that has one among the latest runs in Temporal's history.
func (c *Client) LastCounts(ctx context.Context) (map[string]DuplicateCount, error) {
	query := "WorkflowType IN ('Scan', 'Profile', 'Deduplicate', 'Undo') AND " + c.runCondition(RunQuery{Statuses: []Status{Completed}})
	latest, searched := map[string]*workflowpb.WorkflowExecutionInfo{}, 0
	for listed, err := range activities.ListWorkflows(ctx, c.temporal, query) {
		if err != nil {
			return nil, err
		} else if searched++; searched > maxCountsSearched {
			break
		}
		if note, _ := activities.ReadNote(listed.GetMemo()); note.Table != "" && latest[note.Table] == nil {
			latest[note.Table] = listed
		}
	}
	var mutex sync.Mutex
	counts := map[string]DuplicateCount{}
	return counts, parallel.ForIO(ctx, slices.Collect(maps.Keys(latest)), func(ctx context.Context, table string) error {
		execution := latest[table].GetExecution()
		// A run whose history has just expired has no count.
		if result, err := newRun[countedResult](c, execution.GetWorkflowId(), execution.GetRunId()).result(ctx); err == nil && result.Verdict != engines.HasNoKey {
			mutex.Lock()
			defer mutex.Unlock()
			counts[table] = result.count(latest[table].GetCloseTime().AsTime())
		}
		return ctx.Err()
	})
}

// countedResult has the fields of the four workflows' results that count duplicates. Each sets only its own.
type countedResult struct {
	Keys         []string            `json:"keys"`
	RowsToRemove int64               `json:"rows_to_remove"`
	KeysLeft     int64               `json:"keys_left"`
	RowsRestored int64               `json:"rows_restored"`
	Verdict      engines.Verdict     `json:"verdict"`
	Candidates   []engines.Candidate `json:"candidates"`
}

func (r countedResult) count(at time.Time) DuplicateCount {
	if len(r.Candidates) > 0 {
		return DuplicateCount{Rows: r.Candidates[0].RowsToRemove, Keys: r.Candidates[0].Keys, At: at}
	}
	return DuplicateCount{Rows: r.RowsToRemove + r.KeysLeft + r.RowsRestored, Keys: r.Keys, At: at}
}
