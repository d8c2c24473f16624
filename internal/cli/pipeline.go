package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func (a *app) pipelineCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pipeline -f pipeline.json",
		Short: "Run several steps in order, on one table or many",
		Long: `Run a file's steps in order: deduplicate, scan, optimize, vacuum, or a Temporal workflow of your own.
Each is a run of its own, and stays done if a later one fails. It asks no questions.
A table may be a pattern, such as dwh/sales/* or dwh/**. With "on_error": "continue", a failure stops nothing.

  {"steps": [
    {"deduplicate": {"table": "dwh/sales/orders", "keys": ["order_id"]}},
    {"optimize": {"table": "dwh/sales/orders"}},
    {"vacuum": {"table": "dwh/sales/orders"}}
  ]}`,
		Example: `  onerow pipeline -f nightly.json --json`,
		Args:    cobra.NoArgs,
	}
	path := command.Flags().StringP("file", "f", "", "read the pipeline from this YAML or JSON `file` (- for stdin)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *path == "" {
			return engines.Invalid.Errorf("Name the pipeline's file with -f. onerow pipeline --help shows one.")
		}
		file, err := readJSONFile(*path, a.in)
		if err != nil {
			return err
		}
		request, err := a.pipeline(file)
		if err != nil {
			return err
		}
		for _, step := range request.Steps {
			if err := locateReport(step.Action()); err != nil {
				return err
			}
		}
		return a.connected(command.Context(), func(c *client.Client) error { return a.runPipeline(command.Context(), c, request) })
	}
	return command
}

func (a *app) pipeline(file jsonFile) (workflows.PipelineRequest, error) {
	request, err := decode[workflows.PipelineRequest](file)
	if err != nil {
		return request, err
	}
	return request, file.withLine(cmp.Or(a.nameTables(request.Steps), request.Validate()))
}

// nameTables gives each step its table's full name.
func (a *app) nameTables(steps []workflows.Step) error {
	for i, step := range steps {
		table, err := a.tableName(step.Table())
		if err != nil {
			return &workflows.StepError{Index: i, Err: err}
		}
		steps[i] = step.On(table)
	}
	return nil
}

// pipelineFailure shows a failed pipeline's steps to a script, which then needs them most. A pipeline whose only
// problem is a check exits as scan --check does.
func (a *app) pipelineFailure(stopped workflows.PipelineResult, err error) error {
	if len(stopped.Steps) == 0 {
		return err
	}
	if a.settings.JSON {
		printJSON(a.out, struct {
			workflows.PipelineResult
			Error failure `json:"error"`
		}{stopped, describeFailure(err, true)})
	}
	if stopped.Status() != workflows.StepDuplicates {
		return err
	}
	if !a.settings.JSON {
		printResult(a, stopped, stopped.Summary, stopped.Warnings)
	}
	return errDuplicates
}

func (a *app) runPipeline(ctx context.Context, c *client.Client, request workflows.PipelineRequest) error {
	var run *client.Run[workflows.PipelineResult]
	result, err := watch(ctx, a, false, func(ctx context.Context) (_ *client.Run[workflows.PipelineResult], err error) {
		run, err = c.StartPipeline(ctx, request)
		return run, err
	})
	if err == nil {
		printResult(a, result, result.Summary, result.Warnings)
	} else if run != nil {
		return a.pipelineFailure(run.StoppedPipeline(context.WithoutCancel(ctx)), err)
	}
	return err
}
