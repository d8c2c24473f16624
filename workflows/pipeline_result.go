package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

// PipelineResult is what each step of a pipeline did.
type PipelineResult struct {
	RunID string       `json:"run_id"`
	Name  string       `json:"name"`
	Steps []StepResult `json:"steps"`
	// Warnings are those of all the steps.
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
}

// StepStatus is how a step ended.
type StepStatus string

// The statuses of a step.
const (
	StepCompleted StepStatus = "completed"
	StepRefused   StepStatus = "refused"
	StepCancelled StepStatus = "cancelled"
	StepFailed    StepStatus = "failed"
	StepNotRun    StepStatus = "not_run"
)

// WarnResultLeftOut is the code of the warning that a step's result did not fit in its pipeline's.
const WarnResultLeftOut = "result_left_out"

// These keep a pipeline's result inside the 2 MB that Temporal allows.
const (
	maxResultsSize = 1 << 20
	maxErrorLength = 4000
)

// pipelineReport builds a PipelineResult.
type pipelineReport struct {
	PipelineResult

	request      PipelineRequest
	summaryLines []string
	resultsSize  int
}

func newPipelineReport(runID string, request PipelineRequest) *pipelineReport {
	report := &pipelineReport{request: request, PipelineResult: PipelineResult{RunID: runID, Name: request.Title(), Warnings: []engines.Warning{}}}
	for _, step := range request.Steps {
		child := step.child()
		report.Steps = append(report.Steps, StepResult{Workflow: child.workflow, Table: child.table, Status: StepNotRun})
	}
	return report
}

func (r *pipelineReport) completed(index int, result json.RawMessage) {
	var reported struct {
		Summary  string            `json:"summary"`
		Warnings []engines.Warning `json:"warnings"`
	}
	if r.request.Steps[index].Workflow == nil {
		//workflowcheck:ignore Decoding is deterministic, although it uses caches.
		_ = json.Unmarshal(result, &reported) // Each of onerow's own results has both.
	}
	r.Steps[index].Status = StepCompleted
	if r.resultsSize+len(result) <= maxResultsSize {
		r.Steps[index].Result, r.resultsSize = result, r.resultsSize+len(result)
	} else {
		reported.Warnings = append(reported.Warnings, engines.Warning{Code: WarnResultLeftOut,
			Message: "Its result is too large to be repeated here. Its own workflow has it."})
	}
	for _, warning := range reported.Warnings {
		warning.Message = fmt.Sprintf("Step %d: %s", index+1, warning.Message)
		r.Warnings = append(r.Warnings, warning)
	}
	r.addSummaryLine(index, cmp.Or(reported.Summary, fmt.Sprintf("Workflow %s completed.", r.Steps[index].Workflow)))
}

func (r *pipelineReport) addSummaryLine(index int, text string) {
	number := fmt.Sprintf("%d. ", index+1)
	r.summaryLines = append(r.summaryLines, number+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", len(number))))
}

func (r *pipelineReport) finished() PipelineResult {
	r.Summary = strings.Join(r.summaryLines, "\n")
	return r.PipelineResult
}

// stoppedAt returns the error with which the pipeline ends. Refused, Invalid and a cancellation all promise
// that nothing was changed, so they are used only if the pipeline stopped at its first step and that step is
// not a user-defined workflow.
func (r *pipelineReport) stoppedAt(index int, cause error) error {
	step, kind := &r.Steps[index], cmp.Or(engines.KindOf(cause), engines.Failed)
	step.Status, step.Error = StepFailed, sentence(fmt.Errorf("%.*s", maxErrorLength, cause.Error()))
	if cancelled, ok := errors.AsType[*temporal.CanceledError](cause); ok {
		var state string
		if r.request.Steps[index].Workflow == nil {
			_ = cancelled.Details(&state) // It has none if it was cancelled before it began.
		}
		step.Status, step.Error = StepCancelled, strings.TrimSpace("It was cancelled. "+state)
	} else if kind == engines.Refused {
		step.Status = StepRefused
	}
	r.addSummaryLine(index, fmt.Sprintf("%s: %s", step.Workflow, step.Error))
	r.summaryLines = append(r.summaryLines, fmt.Sprintf("The pipeline stopped at step %d of %d.", index+1, len(r.Steps)))
	result := r.finished()

	untouched := index == 0 && r.request.Steps[0].Workflow == nil
	if untouched && step.Status == StepCancelled {
		return temporal.NewCanceledError(unchanged, result)
	}
	if !untouched && kind != engines.Undecided {
		kind = engines.Failed
	}
	return temporal.NewApplicationErrorWithOptions(result.Summary, string(kind),
		temporal.ApplicationErrorOptions{NonRetryable: true, Details: []any{result}})
}
