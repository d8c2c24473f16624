package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/rules"
	"github.com/onerow/onerow/workflows"
)

// watchedRun is a client.Run of any workflow.
type watchedRun interface {
	Report(ctx context.Context) (client.RunReport, error)
	Answer(ctx context.Context, yes bool) error
}

type started struct {
	RunID string `json:"run_id"`
}

func starter[In, Out any](c *Console, start func(context.Context, In) (*client.Run[Out], error)) func(*http.Request, In) (started, error) {
	return func(r *http.Request, input In) (started, error) {
		// A cancelled start request could leave a run whose worker was never started.
		ctx := context.WithoutCancel(r.Context())
		run, err := start(ctx, input)
		if err != nil {
			return started{}, err
		}
		c.watched.put(run.ID, run)
		go func() { _, _ = run.Wait(ctx, nil) }() // Wait terminates a run that no worker picks up.
		return started{RunID: run.ID}, nil
	}
}

type runRequest struct {
	consent

	// SavedAction is the id of the saved action that the run is started from, if any.
	SavedAction string `json:"saved_action"`
}

func (c *Console) deduplicate(r *http.Request, given runRequest) (started, error) {
	if err := c.validateRun(r, given.consent); err != nil {
		return started{}, err
	}
	return starter(c, func(ctx context.Context, action engines.Action) (*client.Run[workflows.Result], error) {
		return c.client.StartDeduplicate(ctx, action, client.StartOptions{Ask: true, SavedAction: given.SavedAction})
	})(r, given.Action)
}

// optimize validates the request before the run starts, while the user still has the form open.
func (c *Console) optimize(r *http.Request, request engines.Optimize) (started, error) {
	table, err := c.describe(r, request.Table)
	if err == nil {
		job := engines.OptimizeJob{Run: engines.Run{TableID: table.ID}, Optimize: request, Now: time.Now()}
		_, _, err = rules.BindOptimize(job, table.Description)
	}
	if err = cmp.Or(table.checkWritable(), err); err != nil {
		return started{}, err
	}
	return starter(c, c.client.StartOptimize)(r, request)
}

// vacuum deletes only what a preview has listed.
func (c *Console) vacuum(r *http.Request, request engines.Vacuum) (started, error) {
	if request.Plan == "" || request.AsOf.IsZero() {
		return started{}, engines.Invalid.Errorf("A vacuum needs the plan and as_of of its preview. Preview it first.")
	}
	return starter(c, c.client.StartVacuum)(r, request)
}

func (c *Console) findRun(r *http.Request, id string) (watchedRun, error) {
	if run, known := c.watched.get(id); known {
		return run, nil
	}
	run, err := c.client.Find(r.Context(), id)
	if err != nil {
		return nil, err
	}
	c.watched.put(run.ID, run)
	return run, nil
}

// runReport holds the run's input in normalized form, and omits malformed input: anyone can start a workflow
// with any JSON.
type runReport struct {
	client.RunReport

	Action   *engines.Action            `json:"action,omitempty"`
	Undo     *workflows.UndoRequest     `json:"undo,omitempty"`
	Pipeline *workflows.PipelineRequest `json:"pipeline,omitempty"`
	Source   runSource                  `json:"source,omitzero"`
	// UndoneBy is the id of the run that put this one's rows back.
	UndoneBy string `json:"undone_by,omitempty"`
}

func (c *Console) reportRun(r *http.Request) (runReport, error) {
	report, err := c.report(r, r.PathValue("id"))
	if err != nil {
		return runReport{}, err
	}
	undoneBy, err := c.undosOf(r, []client.RunInfo{report.RunInfo})
	report.Source, report.UndoneBy = c.sourceOf(report.RunInfo), undoneBy[report.RunID]
	return report, err
}

func (c *Console) report(r *http.Request, id string) (report runReport, err error) {
	run, err := c.findRun(r, id)
	if err == nil {
		report.RunReport, err = run.Report(r.Context())
	}
	switch report.Workflow {
	case "Deduplicate":
		report.Action = wellFormed[engines.Action](report.Input)
	case "Undo":
		report.Undo = wellFormed[workflows.UndoRequest](report.Input)
	case "Pipeline":
		report.Pipeline = wellFormed[workflows.PipelineRequest](report.Input)
	}
	report.Input = nil
	return report, err
}

func wellFormed[T any](input json.RawMessage) (value *T) {
	if json.Unmarshal(input, &value) != nil {
		return nil
	}
	return value
}

func (c *Console) answerRun(r *http.Request, yes bool) (nothing, error) {
	run, err := c.findRun(r, r.PathValue("id"))
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, run.Answer(r.Context(), yes)
}

func runHandler(how func(context.Context, string) (*client.Run[json.RawMessage], error)) func(*http.Request) (nothing, error) {
	return func(r *http.Request) (nothing, error) {
		_, err := how(context.WithoutCancel(r.Context()), r.PathValue("id"))
		return nothing{}, err
	}
}
