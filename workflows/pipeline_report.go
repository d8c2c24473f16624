package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

// These keep a pipeline's result inside the 2 MB that Temporal allows.
const (
	// maxResultsSize is shared by the steps' own results and the lines of the tables.
	maxResultsSize    = 1 << 20
	maxTablesSize     = 1400 << 10
	maxErrorLength    = 4000
	maxNoteLength     = 400
	maxLinesInSummary = 200
)

// pipelineReport builds a PipelineResult.
type pipelineReport struct {
	PipelineResult
	request                PipelineRequest
	summaryLines           []string
	resultsSize, tableRuns int
	lineOfTable            map[string]int
	// kind is that of the first failure, unless a later one leaves a commit undecided.
	kind engines.ErrorKind
	// stoppedAt is the number of the step after which no other may run, or zero.
	stoppedAt int
}

func newPipelineReport(runID string, request PipelineRequest) *pipelineReport {
	report := &pipelineReport{request: request, lineOfTable: map[string]int{},
		PipelineResult: PipelineResult{RunID: runID, Name: request.Title(), Tables: []TableResult{}, Warnings: []engines.Warning{}}}
	for _, step := range request.Steps {
		report.Steps = append(report.Steps, StepResult{Workflow: step.child().workflow, Table: step.Table(), Status: StepNotRun})
	}
	return report
}

func (r *pipelineReport) hasStopped() bool { return r.stoppedAt > 0 }

// childResult is what a pipeline reads in the result of any of onerow's own workflows.
type childResult struct {
	Summary      string            `json:"summary"`
	Warnings     []engines.Warning `json:"warnings"`
	Rows         int64             `json:"rows"`
	RowsToRemove int64             `json:"rows_to_remove"`
	RowsRemoved  int64             `json:"rows_removed"`
	Keys         []string          `json:"keys"`
}

func (s stepRun) read(step Step) (result childResult) {
	if step.Workflow == nil {
		//workflowcheck:ignore Decoding is deterministic, although it uses caches.
		_ = json.Unmarshal(s.result, &result) // A step that failed has none.
	}
	return result
}

func shorten(text string, length int) string {
	if letters := []rune(text); len(letters) > length {
		return string(letters[:length-1]) + "…"
	}
	return text
}

// lineOf says how a step ended on its table.
func lineOf(step Step, ran stepRun) TableResult {
	result := ran.read(step)
	line := TableResult{Table: step.Table(), Status: StepCompleted, RowsRemoved: result.RowsRemoved, DuplicateRows: result.RowsToRemove}
	if ran.runID != "" {
		line.RunIDs = []string{ran.runID}
	}
	switch cancelled, isCancelled := errors.AsType[*temporal.CanceledError](ran.err); {
	case isCancelled:
		var state string
		if step.Workflow == nil {
			_ = cancelled.Details(&state) // It has none if it was cancelled before it began.
		}
		line.Status, line.Note = StepCancelled, strings.TrimSpace("It was cancelled. "+state)
	case ran.err != nil:
		line.Status, line.Note = StepFailed, sentence(errors.New(shorten(ran.err.Error(), maxErrorLength)))
		if engines.KindOf(ran.err) == engines.Refused {
			line.Status = StepRefused
		}
	case step.Scan != nil && step.Scan.Check && result.RowsToRemove > 0:
		line.Status = StepDuplicates
	}
	return line
}

// addStep records a step that named one table or none, or whose pattern could not be expanded.
func (r *pipelineReport) addStep(index int, ran stepRun) {
	request, step := r.request.Steps[index], &r.Steps[index]
	line, result := lineOf(request, ran), ran.read(request)
	step.RunID, step.Status, step.Error = ran.runID, line.Status, line.Note
	if r.resultsSize+len(ran.result) <= maxResultsSize {
		step.Result, r.resultsSize = ran.result, r.resultsSize+len(ran.result)
	} else {
		result.Warnings = append(result.Warnings, engines.Warning{Code: WarnResultLeftOut, Message: "Its result is too large to be repeated here. Its own workflow has it."})
	}
	for _, warning := range result.Warnings {
		warning.Message = fmt.Sprintf("Step %d: %s", index+1, warning.Message)
		r.Warnings = append(r.Warnings, warning)
	}
	switch {
	case ran.err != nil:
		result.Summary = step.Workflow + ": " + step.Error
	case request.Scan != nil:
		result.Summary = fmt.Sprintf("Found %s in %s (%s), key: (%s).", count(result.RowsToRemove, "duplicate row"), step.Table, count(result.Rows, "row"), strings.Join(result.Keys, ", "))
	}
	r.addTable(line)
	r.endStep(index, cmp.Or(result.Summary, fmt.Sprintf("Workflow %s completed.", step.Workflow)), engines.KindOf(ran.err))
}

// addPattern records a step that ran on the tables of a pattern.
func (r *pipelineReport) addPattern(index int, lines []TableResult, cancelled error) {
	step := &r.Steps[index]
	step.Status, step.Counts = StepSkipped, map[StepStatus]int{}
	for _, line := range lines {
		step.Status = worseOf(step.Status, line.Status)
		step.Counts[line.Status]++
		r.addTable(line)
	}
	if cancelled != nil {
		step.Status = StepCancelled
	}
	r.endStep(index, fmt.Sprintf("%s on %s: %s.", step.Workflow, step.Table, describeCounts(step.Counts)), "")
}

func describeCounts(counts map[StepStatus]int) string {
	var parts []string
	for _, status := range []StepStatus{StepCompleted, StepDuplicates, StepRefused, StepFailed, StepCancelled, StepNotRun, StepSkipped} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", status.words()))
		}
	}
	return strings.Join(parts, ", ")
}

func (s StepStatus) words() string {
	if s == StepDuplicates {
		return "with duplicates"
	}
	return strings.ReplaceAll(string(s), "_", " ")
}

func (r *pipelineReport) addTable(line TableResult) {
	if line.Table == "" {
		return
	}
	at, isKnown := r.lineOfTable[line.Table]
	if !isKnown {
		at, r.lineOfTable[line.Table] = len(r.Tables), len(r.Tables)
		r.Tables = append(r.Tables, TableResult{Table: line.Table, Status: line.Status})
	}
	all := &r.Tables[at]
	all.Status, all.RowsRemoved, all.RunIDs = worseOf(all.Status, line.Status), all.RowsRemoved+line.RowsRemoved, append(all.RunIDs, line.RunIDs...)
	all.DuplicateRows = max(all.DuplicateRows-line.RowsRemoved, line.DuplicateRows)
	note := strings.ReplaceAll(strings.TrimPrefix(line.Note, line.Table+": "), "\n", " ")
	if !strings.Contains(all.Note, note) {
		all.Note = shorten(strings.TrimSpace(all.Note+" "+note), maxNoteLength)
	}
}

func (r *pipelineReport) endStep(index int, summary string, kind engines.ErrorKind) {
	number := fmt.Sprintf("%d. ", index+1)
	r.summaryLines = append(r.summaryLines, number+strings.ReplaceAll(summary, "\n", "\n"+strings.Repeat(" ", len(number))))
	if status := r.Steps[index].Status; status == StepCancelled || status.IsProblem() && r.request.OnError != ContinueOnError {
		r.stoppedAt = index + 1
	}
	if r.kind == "" || kind == engines.Undecided {
		r.kind = kind
	}
}

// finish completes the tables and the summary.
func (r *pipelineReport) finish() {
	hasPattern := false
	for _, step := range r.Steps {
		if hasPattern = hasPattern || step.Counts != nil; step.Status == StepNotRun && step.Counts == nil {
			r.addTable(TableResult{Table: step.Table, Status: StepNotRun})
		}
	}
	if hasPattern {
		r.summaryLines = append(append(r.summaryLines, ""), describeTables(r.Tables, maxLinesInSummary)...)
	}
	if r.hasStopped() {
		r.summaryLines = append(r.summaryLines, fmt.Sprintf("The pipeline stopped at step %d of %d.", r.stoppedAt, len(r.Steps)))
	} else if r.Status().IsProblem() {
		r.summaryLines = append(r.summaryLines, "The pipeline went on to its end, and not every step succeeded.")
	}
	r.Summary = strings.Join(r.summaryLines, "\n")
	r.trimTables()
}

// worstFirst returns the lines with the problems first, and then those that found or removed rows.
func worstFirst(tables []TableResult) []TableResult {
	weight := func(line TableResult) int {
		return 2*max(line.Status.severity(), 1) + int(min(line.RowsRemoved+line.DuplicateRows, 1))
	}
	sorted := slices.Clone(tables)
	slices.SortStableFunc(sorted, func(a, b TableResult) int { return weight(b) - weight(a) })
	return sorted
}

func describeTables(tables []TableResult, limit int) (lines []string) {
	for _, line := range worstFirst(tables)[:min(len(tables), limit)] {
		text := line.Table + ": " + line.Status.words()
		if line.RowsRemoved > 0 {
			text += ", " + count(line.RowsRemoved, "row") + " removed"
		}
		if line.DuplicateRows > 0 {
			text += ", " + count(line.DuplicateRows, "row") + " to remove"
		}
		lines = append(lines, strings.TrimSpace(text+". "+line.Note))
	}
	if more := len(tables) - limit; more > 0 {
		lines = append(lines, fmt.Sprintf("And %s, which the result's JSON has.", count(int64(more), "more table")))
	}
	return lines
}

// trimTables first gives up the details of the lines that matter least, and only then whole lines.
func (r *pipelineReport) trimTables() {
	const emptyLine = 90
	sizeOf := func(line TableResult) int { return len(line.Note) + 12*len(line.RunIDs) }
	room := maxTablesSize - r.resultsSize
	for _, line := range r.Tables {
		room -= emptyLine + len(line.Table) + sizeOf(line)
	}
	if room >= 0 {
		return
	}
	r.Tables = worstFirst(r.Tables)
	for i := len(r.Tables) - 1; i >= 0 && room < 0; i-- {
		room, r.Tables[i].Note, r.Tables[i].RunIDs = room+sizeOf(r.Tables[i]), "", nil
	}
	for ; room < 0; r.Tables = r.Tables[:len(r.Tables)-1] {
		room += emptyLine + len(r.Tables[len(r.Tables)-1].Table)
	}
	r.Warnings = append(r.Warnings, engines.Warning{Code: WarnResultLeftOut,
		Message: fmt.Sprintf("The result has room for %d of its %d tables, and not for all of their notes and run ids.", len(r.Tables), len(r.lineOfTable))})
}

// outcome returns the result, or the error with which the pipeline ends. Refused, Invalid and a cancellation all promise
// that nothing was changed, so they are used only if the pipeline stopped at its first step, and that ran on one table.
func (r *pipelineReport) outcome() (PipelineResult, error) {
	if !r.Status().IsProblem() {
		return r.PipelineResult, nil
	}
	untouched, kind := r.stoppedAt == 1 && r.request.Steps[0].Workflow == nil && r.Steps[0].Counts == nil, cmp.Or(r.kind, engines.Failed)
	if untouched && r.Steps[0].Status == StepCancelled {
		return PipelineResult{}, temporal.NewCanceledError(unchanged, r.PipelineResult)
	}
	if !untouched && kind != engines.Undecided {
		kind = engines.Failed
	}
	return PipelineResult{}, temporal.NewApplicationErrorWithOptions(r.Summary, string(kind),
		temporal.ApplicationErrorOptions{NonRetryable: true, Details: []any{r.PipelineResult}})
}
