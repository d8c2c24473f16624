package console

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// permanent is the kind of error that asks the user first.
const permanent engines.ErrorKind = "Permanent"

// consent is an action, and whether its user accepts that its runs cannot be undone.
type consent struct {
	Action    engines.Action `json:"action"`
	Permanent bool           `json:"permanent"`
}

// admit finds an action's mistakes now, and not at night. It asks for consent here and not in the
// pages, so that no way to start a run can forget to.
func (c *Console) admit(r *http.Request, given consent) error {
	action := given.Action
	if err := action.Validate(); err != nil {
		return err
	}
	table, err := c.describe(r, action.Table)
	if err == nil {
		err = bind(action, table)
	}
	keepsRemoved := action.Backup || action.KeepRemoved != nil && *action.KeepRemoved
	if err == nil && table.Engine == "postgres" && !keepsRemoved && !given.Permanent {
		err = permanent.Errorf("PostgreSQL keeps no history, so the rows removed from %s would be gone for good.", action.Table)
	}
	return err
}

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
		// Cut short, a start could leave a run that no worker was told of.
		ctx := context.WithoutCancel(r.Context())
		run, err := start(ctx, input)
		if err != nil {
			return started{}, err
		}
		c.watched.put(run.ID, run)
		go func() { _, _ = run.Wait(ctx, nil) }() // Waiting withdraws a run that no worker takes up.
		return started{RunID: run.ID}, nil
	}
}

func (c *Console) deduplicate(r *http.Request, given consent) (started, error) {
	if err := c.admit(r, given); err != nil {
		return started{}, err
	}
	return starter(c, func(ctx context.Context, action engines.Action) (*client.Run[workflows.Result], error) {
		return c.client.StartDeduplicate(ctx, action, client.StartOptions{Ask: true})
	})(r, given.Action)
}

func (c *Console) findRun(r *http.Request) (watchedRun, error) {
	if run, known := c.watched.get(r.PathValue("id")); known {
		return run, nil
	}
	run, err := c.client.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	c.watched.put(run.ID, run)
	return run, nil
}

// runReport has its input in one spelling, and none that is malformed: anyone can start a workflow with any JSON.
type runReport struct {
	client.RunReport

	Action   *engines.Action            `json:"action,omitempty"`
	Undo     *workflows.UndoRequest     `json:"undo,omitempty"`
	Pipeline *workflows.PipelineRequest `json:"pipeline,omitempty"`
}

func (c *Console) reportRun(r *http.Request) (report runReport, err error) {
	run, err := c.findRun(r)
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
	run, err := c.findRun(r)
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, run.Answer(r.Context(), yes)
}

func takeUp(how func(context.Context, string) (*client.Run[json.RawMessage], error)) func(*http.Request) (nothing, error) {
	return func(r *http.Request) (nothing, error) {
		_, err := how(context.WithoutCancel(r.Context()), r.PathValue("id"))
		return nothing{}, err
	}
}

// listedRun has only the figures of its result, since a vacuum's can name thousands of files.
type listedRun struct {
	client.RunInfo

	Result struct {
		Outcome      string     `json:"outcome,omitempty"`
		Steps        []struct{} `json:"steps,omitempty"`
		Undoes       string     `json:"undoes,omitempty"`
		RowsRemoved  int64      `json:"rows_removed"`
		RowsRestored int64      `json:"rows_restored"`
		FilesBefore  int64      `json:"files_before"`
		FilesAfter   int64      `json:"files_after"`
		FilesDeleted int64      `json:"files_deleted"`
		BytesDeleted int64      `json:"bytes_deleted"`
	} `json:"result"`
}

func (c *Console) listRuns(r *http.Request) ([]listedRun, error) {
	const mostRuns = 500
	limit, err := strconv.Atoi(r.URL.Query().Get("limit"))
	if err != nil || limit < 1 || limit > mostRuns {
		return nil, engines.Invalid.Errorf("limit must be a number from 1 to %d.", mostRuns)
	}
	runs, err := c.client.Runs(r.Context(), limit)
	listed := make([]listedRun, len(runs))
	for i, run := range runs {
		listed[i].RunInfo = run
		_ = json.Unmarshal(run.Result, &listed[i].Result) // A run that has not completed has none.
	}
	return listed, err
}
