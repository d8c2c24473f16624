package workflows_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

var (
	deduplicateStep = workflows.Step{Deduplicate: &byID}
	optimizeStep    = workflows.Step{Optimize: &engines.Optimize{Table: orders.String()}}
	vacuumStep      = workflows.Step{Vacuum: &engines.Vacuum{Table: orders.String()}}
)

func pipelineOf(steps ...workflows.Step) workflows.PipelineRequest {
	return workflows.PipelineRequest{Steps: steps}
}

func statuses(result workflows.PipelineResult) (each []string) {
	for _, step := range result.Steps {
		each = append(each, string(step.Status))
	}
	return each
}

// ownWorkflows starts a user's worker, and returns a maker of steps for it.
func (s *stage) ownWorkflows() func(name, input string) workflows.Step {
	own := worker.New(s.server.Client, s.queue+"-own", worker.Options{BuildID: "test"})
	for name, run := range map[string]any{
		"Echo":   func(_ workflow.Context, input json.RawMessage) (json.RawMessage, error) { return input, nil },
		"Large":  func(workflow.Context) (string, error) { return strings.Repeat("x", 700<<10), nil },
		"Binary": func(workflow.Context) ([]byte, error) { return []byte{0xff}, nil },
		"Silent": func(workflow.Context) error { return nil },
		"Broken": func(workflow.Context) error { return errors.New("the source is down") },
		"Stuck":  func(ctx workflow.Context) error { return workflow.Await(ctx, func() bool { return false }) },
	} {
		own.RegisterWorkflowWithOptions(run, workflow.RegisterOptions{Name: name})
	}
	require.NoError(s.t, own.Start())
	s.t.Cleanup(own.Stop)
	return func(name, input string) workflows.Step {
		return workflows.Step{Workflow: &workflows.OwnWorkflow{Type: name, TaskQueue: s.queue + "-own", Input: json.RawMessage(input)}}
	}
}

func TestPipelineRunsItsStepsInOrderAndReturnsEachResult(t *testing.T) {
	s := newStage(t)
	const input = `{"snapshot":4632019173921515424}`
	result, err := s.Pipeline(t.Context(), pipelineOf(s.ownWorkflows()("Echo", input), deduplicateStep, optimizeStep, vacuumStep))
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "delete", "resolve", "describe", "plan", "pack", "pack", "optimize", "resolve",
		"describe", "vacuum", "resolve"}, s.called())
	assert.Equal(t, []string{"completed", "completed", "completed", "completed"}, statuses(result))
	assert.Equal(t, input, string(result.Steps[0].Result))
	var removed workflows.Result
	require.NoError(t, json.Unmarshal(result.Steps[1].Result, &removed))
	assert.Equal(t, removed.RunID, result.Steps[1].RunID)
	assert.Contains(t, result.Summary, "1. Workflow Echo completed.\n2. Removed 42 duplicate rows")
	s.record("pipeline")

	_, err = s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: result.RunID})
	requireKind(t, engines.Invalid, err, "Undo one of its steps")
	_, err = s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: removed.RunID})
	require.NoError(t, err)
}

func TestPipelineStopsAtTheFirstFailureAndClaimsNoChangeOnlyAtTheFirstStep(t *testing.T) {
	s := newStage(t)
	s.fail("plan", 2, engines.Refused.Errorf("It has a sort order."))
	result, err := s.Pipeline(t.Context(), pipelineOf(deduplicateStep, optimizeStep, vacuumStep))
	requireKind(t, engines.Failed, err, "1. Removed 42", "2. Optimize: It has a sort order.", "stopped at step 2 of 3")
	assert.Equal(t, []string{"completed", "refused", "not_run"}, statuses(result))

	result, err = s.Pipeline(t.Context(), pipelineOf(optimizeStep, vacuumStep))
	requireKind(t, engines.Refused, err, "Nothing was changed.")
	assert.Equal(t, []string{"refused", "not_run"}, statuses(result))
	assert.Zero(t, s.count("vacuum"))
	s.record("pipeline-stopped")
}

func TestErrorInALaterStepIsFoundBeforeTheFirstRuns(t *testing.T) {
	s := newStage(t)
	for step, want := range map[string]string{
		`{"vacuum": {"table": "dwh/sales/orders", "retain": "soon"}}`: `Step 2: "soon" is not a duration`,
		`{"vacuum": {"table": "dwh/sales/orders", "dryrun": true}}`:   `Did you mean "steps[1].vacuum.dry_run"?`,
		`{"workflow": {"type": "Load"}}`:                              `"task_queue"`,
		`{}`:                                                          "exactly one of",
	} {
		input := `{"steps": [{"deduplicate": {"table": "dwh/sales/orders", "keys": "id"}}, ` + step + `]}`
		run, err := s.server.Client.ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{TaskQueue: s.queue}, "Pipeline", json.RawMessage(input))
		require.NoError(t, err)
		assert.ErrorContains(t, run.Get(t.Context(), nil), want)
	}
	assert.Empty(t, s.called())
}

func TestCancelledPipelineSaysWhichStepsWereDone(t *testing.T) {
	for name, steps := range map[string][]workflows.Step{"first": {optimizeStep, vacuumStep}, "second": {deduplicateStep, optimizeStep, vacuumStep}} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			reached := s.hang("plan", "")
			run, err := s.StartPipeline(t.Context(), pipelineOf(steps...))
			require.NoError(t, err)
			<-reached
			_, err = run.Wait(t.Context(), func(progress client.Progress) {
				if progress.Step == "PlanOptimize" && progress.PipelineStep == len(steps)-1 {
					_ = run.Cancel(t.Context())
				}
			})
			if name == "first" {
				require.ErrorIs(t, err, client.ErrCancelled)
			} else {
				requireKind(t, engines.Failed, err, "1. Removed 42", "2. Optimize: It was cancelled. Nothing was changed.")
			}
			assert.Equal(t, []string{"completed", "cancelled", "not_run"}[3-len(steps):], statuses(run.StoppedPipeline(t.Context())))
			s.record("pipeline-cancelled-" + name)
		})
	}
}

func TestOwnWorkflowMayReturnAnything(t *testing.T) {
	s := newStage(t)
	own := s.ownWorkflows()
	result, err := s.Pipeline(t.Context(), pipelineOf(own("Silent", ""), own("Binary", ""), own("Large", ""), own("Large", ""), own("Large", "")))
	require.NoError(t, err)
	assert.Empty(t, result.Steps[1].Result)
	assert.Len(t, result.Steps[2].Result, 700<<10+len(`""`))
	require.Len(t, result.Warnings, 2)
	assert.Equal(t, workflows.WarnResultLeftOut, result.Warnings[0].Code)
}

func TestOwnWorkflowThatFailsOrOverrunsStopsThePipeline(t *testing.T) {
	s := newStage(t)
	own := s.ownWorkflows()
	stuck := own("Stuck", "")
	stuck.Workflow.Timeout = "1s"
	for want, step := range map[string]workflows.Step{"1. Broken: the source is down.": own("Broken", ""), "1. Stuck: It reached its timeout.": stuck} {
		_, err := s.Pipeline(t.Context(), pipelineOf(step, deduplicateStep))
		requireKind(t, engines.Failed, err, want)
		assert.NotContains(t, err.Error(), "Nothing was changed")
	}
	assert.Empty(t, s.called())
}
