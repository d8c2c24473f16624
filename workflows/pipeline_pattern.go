package workflows

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

const (
	// tablesWorkflow runs one step on a batch of tables. The batches keep the pipeline's own history short.
	tablesWorkflow = "RunOnTables"
	tablesPerBatch = 20
	tablesAtOnce   = 4
	// maxTableRuns keeps a pipeline's history within Temporal's limits of 51,200 events and 50 MB.
	maxTableRuns = 50_000
)

// tablesRequest is one step for some of the tables that its pattern matches.
type tablesRequest struct {
	Step    Step     `json:"step"`
	Tables  []string `json:"tables"`
	OnError OnError  `json:"on_error,omitempty"`
}

// runPattern runs a step on every table that its pattern matches.
func (r *run) runPattern(ctx workflow.Context, report *pipelineReport, index int, childID string) {
	step := report.request.Steps[index]
	matches, err := call[[]activities.Matches](ctx, fewAttempts, steps.ExpandPattern, step.Table())
	lines, tables := sortMatches(step, matches)
	if report.tableRuns += len(tables); err == nil && report.tableRuns > maxTableRuns {
		err = engines.Invalid.Errorf("The pipeline's steps match more than %d tables in all. Split it.", maxTableRuns)
	}
	if err != nil {
		report.addStep(index, stepRun{err: cmp.Or(ctx.Err(), err)})
		return
	}
	goesOn := func() bool {
		return ctx.Err() == nil && (report.request.OnError == ContinueOnError || !slices.ContainsFunc(lines, TableResult.hasProblem))
	}
	for done := 0; done < len(tables); done += tablesPerBatch {
		batch := tablesRequest{Step: step, Tables: tables[done:min(done+tablesPerBatch, len(tables))], OnError: report.request.OnError}
		results := linesFor(batch.Tables, StepNotRun, "")
		if goesOn() {
			r.note.TablesDone, r.note.Tables = done, len(tables)
			r.publish(ctx)
			started := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, childOptions(fmt.Sprint(childID, "-", done))), tablesWorkflow, batch)
			if err := started.Get(ctx, &results); err != nil && !temporal.IsCanceledError(err) {
				results = linesFor(batch.Tables, StepFailed, sentence(stepFailure(step, err)))
			}
		}
		lines = append(lines, results...)
	}
	report.addPattern(index, lines, ctx.Err())
}

// sortMatches returns the tables to run on, and a line for each of the others.
func sortMatches(step Step, matches []activities.Matches) (lines []TableResult, tables []string) {
	for _, match := range matches {
		switch writes := step.Scan == nil && (step.Vacuum == nil || !step.Vacuum.DryRun); {
		case match.Error != "":
			lines = append(lines, linesFor([]string{match.Connection.Name + "/**"}, StepFailed, match.Error)...)
		case step.Optimize != nil && !match.Connection.Capabilities.DataFiles:
			lines = append(lines, linesFor(match.Tables, StepSkipped, "Optimize is skipped: it has no data files.")...)
		case writes && match.Connection.ReadOnly:
			lines = append(lines, linesFor(match.Tables, StepSkipped, step.child().workflow+" is skipped: it is read_only.")...)
		default:
			tables = append(tables, match.Tables...)
		}
	}
	return lines, tables
}

func linesFor(tables []string, status StepStatus, note string) (lines []TableResult) {
	for _, table := range tables {
		lines = append(lines, TableResult{Table: table, Status: status, Note: note})
	}
	return lines
}

// runOnTables returns a line for each table, even if it is cancelled.
func runOnTables(ctx workflow.Context, request tablesRequest) ([]TableResult, error) {
	lines, next, running := linesFor(request.Tables, StepNotRun, ""), 0, workflow.NewWaitGroup(ctx)
	for range tablesAtOnce {
		running.Go(ctx, func(ctx workflow.Context) {
			for next < len(lines) && ctx.Err() == nil && (request.OnError == ContinueOnError || !slices.ContainsFunc(lines, TableResult.hasProblem)) {
				at := next
				next++
				lines[at] = runOnTable(ctx, request.Step.On(request.Tables[at]), fmt.Sprint(workflow.GetInfo(ctx).WorkflowExecution.ID, "-", at))
			}
		})
	}
	running.Wait(ctx)
	return lines, nil
}

func runOnTable(ctx workflow.Context, step Step, childID string) TableResult {
	if action := step.Action(); action != nil && len(action.Keys) == 0 {
		name, _ := engines.ParseTableName(action.Table) // It was listed.
		// If this fails, so will the step, which says why.
		if table, err := call[engines.Description](ctx, fewAttempts, steps.DescribeTable, name); err == nil && len(table.Identifier) == 0 {
			return TableResult{Table: action.Table, Status: StepSkipped, Note: step.child().workflow + " is skipped: the step names no key, and the table declares none."}
		}
	}
	line := lineOf(step, runStep(ctx, step, childID))
	line.Note = shorten(line.Note, maxNoteLength)
	return line
}
