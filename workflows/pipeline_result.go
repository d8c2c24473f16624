package workflows

import (
	"encoding/json"
	"errors"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

// PipelineResult is what each step of a pipeline did.
type PipelineResult struct {
	RunID string       `json:"run_id"`
	Name  string       `json:"name"`
	Steps []StepResult `json:"steps"`
	// Tables has a line for each table, in the order in which they were first met.
	Tables []TableResult `json:"tables"`
	// Warnings are those of all the steps that name one table.
	Warnings []engines.Warning `json:"warnings"`
	Summary  string            `json:"summary"`
}

// StepResult is what one step did.
type StepResult struct {
	Workflow string `json:"workflow"`
	Table    string `json:"table,omitempty"`
	// RunID is what "onerow undo" takes. A workflow of the user's has none.
	RunID  string     `json:"run_id,omitempty"`
	Status StepStatus `json:"status"`
	// Result is the workflow's own. It is left out if that is not JSON, or is too large.
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Counts is set for a step with a pattern, and counts its tables by their status.
	Counts map[StepStatus]int `json:"counts,omitempty"`
}

// TableResult is what a pipeline's steps did to one table.
type TableResult struct {
	Table string `json:"table"`
	// Status is the worst that any step had there.
	Status      StepStatus `json:"status"`
	RowsRemoved int64      `json:"rows_removed,omitempty"`
	// DuplicateRows is what a scan would remove.
	DuplicateRows int64    `json:"duplicate_rows,omitempty"`
	RunIDs        []string `json:"run_ids,omitempty"`
	// Note holds the errors, and why steps were skipped.
	Note string `json:"note,omitempty"`
}

func (t TableResult) hasProblem() bool { return t.Status.IsProblem() }

// StepStatus is how a step ended.
type StepStatus string

// The statuses of a step.
const (
	StepCompleted StepStatus = "completed"
	StepRefused   StepStatus = "refused"
	StepCancelled StepStatus = "cancelled"
	StepFailed    StepStatus = "failed"
	StepNotRun    StepStatus = "not_run"
	// StepSkipped is a table that a pattern matches, and to which the step does not apply.
	StepSkipped StepStatus = "skipped"
	// StepDuplicates is a scan with check that found some.
	StepDuplicates StepStatus = "duplicates"
)

// bySeverity lists the statuses from the best to the worst.
var bySeverity = []StepStatus{StepSkipped, StepCompleted, StepNotRun, StepDuplicates, StepCancelled, StepRefused, StepFailed}

func (s StepStatus) severity() int { return slices.Index(bySeverity, s) }

func worseOf(a, b StepStatus) StepStatus { return bySeverity[max(a.severity(), b.severity())] }

// IsProblem reports whether a step with this status makes its pipeline fail.
func (s StepStatus) IsProblem() bool { return s.severity() >= StepDuplicates.severity() }

// Status returns the worst status of any step.
func (r PipelineResult) Status() StepStatus {
	worst := StepCompleted
	for _, step := range r.Steps {
		worst = worseOf(worst, step.Status)
	}
	return worst
}

// StoppedResult returns the result in the error of a pipeline that failed or was cancelled. It has no steps if none
// had begun.
func StoppedResult(err error) (result PipelineResult) {
	var details *commonpb.Payloads
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		details = temporal.GetDefaultFailureConverter().ErrorToFailure(failed).GetApplicationFailureInfo().GetDetails()
	} else if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		details = temporal.GetDefaultFailureConverter().ErrorToFailure(cancelled).GetCanceledFailureInfo().GetDetails()
	}
	if payloads := details.GetPayloads(); len(payloads) > 0 {
		_ = converter.GetDefaultDataConverter().FromPayload(payloads[len(payloads)-1], &result) // Other details leave it empty.
	}
	return result
}

// WarnResultLeftOut is the code of the warning that a step's result did not fit in its pipeline's.
const WarnResultLeftOut = "result_left_out"
