package workflows

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// UndoRequest names the run to take back.
type UndoRequest struct {
	RunID string `json:"run_id"`
	// Force puts rows back even where their key has since been erased.
	Force bool `json:"force,omitempty"`
	// Table is needed once the run's history has expired, or the table has another name.
	Table string `json:"table,omitempty"`
}

// UndoResult is what Undo did.
type UndoResult struct {
	// RunID is the undo's own id.
	RunID        string  `json:"run_id"`
	Undoes       string  `json:"undoes"`
	Table        string  `json:"table"`
	Outcome      Outcome `json:"outcome"`
	RowsRestored int64   `json:"rows_restored"`
	Snapshot     string  `json:"snapshot,omitempty"`
	Summary      string  `json:"summary"`
}

var runIDPattern = regexp.MustCompile(`^[0-9a-f]{8,32}$`)

// ParseRunID reads a run id as it is typed, or copied from the end of a sentence.
func ParseRunID(text string) (string, error) {
	id := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "."))
	//workflowcheck:ignore Matching is deterministic, although it uses pools.
	if !runIDPattern.MatchString(id) {
		return "", engines.Invalid.Errorf("%q is not a run id, which is 8 hex digits such as a1b2c3d4. onerow runs lists them.", text)
	}
	return id, nil
}

// Undo puts back exactly the rows that a run removed, and keeps what was written since.
func Undo(ctx workflow.Context, request UndoRequest) (UndoResult, error) {
	r, err := newRun(ctx)
	if err != nil {
		return UndoResult{}, abortError(ctx, err)
	}
	job, err := prepareUndo(ctx, r, request)
	if err == nil {
		err = r.lockTable(ctx, job.Table.String(), job.TableID)
	}
	if err != nil {
		return UndoResult{}, abortError(ctx, err)
	}

	start := func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, steps.Undo, job, r.checkpoint)
	}
	restoration, err := commit[engines.Restoration](ctx, &r, start)
	uncancellable, _ := workflow.NewDisconnectedContext(ctx)
	if err != nil && r.checkpoint != "" && ctx.Err() != nil {
		// A commit may have been sent. Another attempt finds it, or else finishes it.
		restoration, err = commit[engines.Restoration](uncancellable, &r, start)
	}
	switch {
	case err == nil:
		return undoResult(job, restoration), nil
	case r.checkpoint == "":
		return UndoResult{}, abortError(ctx, err)
	}
	return UndoResult{}, workflowError(engines.Undecided,
		fmt.Sprintf("%s: the undo sent its commit, and could not learn whether it landed: %s", job.Table, sentence(err)),
		fmt.Sprintf("Either all of the rows are back or none. Run onerow undo %s again: it never restores a row twice.", job.Undoes))
}

// prepareUndo finds the run's table, and refuses another one of the same name.
func prepareUndo(ctx workflow.Context, r run, request UndoRequest) (job engines.UndoJob, err error) {
	job = engines.UndoJob{Run: r.identity(), Force: request.Force}
	if job.Undoes, err = ParseRunID(request.RunID); err != nil {
		return job, err
	}
	past, err := call[*activities.Note](ctx, fewAttempts, steps.FindRun, job.Undoes)
	switch {
	case err != nil:
		return job, err
	case past == nil && request.Table == "":
		return job, engines.Invalid.Errorf("There is no run %s in the history. "+
			"If that has expired, or the run was made elsewhere, name its table with --table.", job.Undoes)
	case past == nil:
		past = &activities.Note{}
	case past.TableID == "":
		return job, engines.Invalid.Errorf("Run %s never reached its table, so there is nothing to undo.", job.Undoes)
	}
	if job.Table, err = engines.ParseTableName(cmp.Or(request.Table, past.Table)); err != nil {
		return job, err
	}
	table, err := call[engines.Description](ctx, fewAttempts, steps.DescribeTable, job.Table)
	if err != nil {
		return job, err
	}
	job.TableID = cmp.Or(past.TableID, table.ID)
	return job, table.Is(job.TableID)
}

func undoResult(job engines.UndoJob, restoration engines.Restoration) UndoResult {
	result := UndoResult{
		RunID:        job.RunID,
		Undoes:       job.Undoes,
		Table:        job.Table.String(),
		Outcome:      Restored,
		RowsRestored: restoration.RowsRestored,
		Snapshot:     restoration.Snapshot,
		Summary: fmt.Sprintf("Put back the %s that run %s removed from '%s'.",
			count(restoration.RowsRestored, "row"), job.Undoes, job.Table.Name),
	}
	if restoration.AlreadyUndone {
		result.Outcome, result.RowsRestored = AlreadyUndone, 0
		result.Summary = fmt.Sprintf("Run %s was already undone. %s", job.Undoes, unchanged)
	}
	return result
}
