package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func (a *app) pipelineCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pipeline -f pipeline.json",
		Short: "Run several steps in order, stopping at the first that fails",
		Long: `Run a file's steps in order: deduplicate, optimize, vacuum, or a Temporal workflow of your own.
Each is a run of its own, and stays done if a later one fails. It asks no questions.

  {"steps": [
    {"deduplicate": {"table": "dwh/sales/orders", "keys": ["order_id"]}},
    {"optimize": {"table": "dwh/sales/orders"}},
    {"vacuum": {"table": "dwh/sales/orders"}}
  ]}`,
		Example: `  onerow pipeline -f nightly.json --json`,
		Args:    cobra.NoArgs,
	}
	path := command.Flags().StringP("file", "f", "", "read the pipeline from this JSON `file` (- for stdin)")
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
		return a.connected(command.Context(), func(c *client.Client) error { return a.runPipeline(command.Context(), c, request) })
	}
	return command
}

func (a *app) pipeline(file jsonFile) (workflows.PipelineRequest, error) {
	request, err := decode[workflows.PipelineRequest](file)
	if err != nil {
		return request, err
	}
	for i, step := range request.Steps {
		var table *string
		switch {
		case step.Deduplicate != nil:
			table = &step.Deduplicate.Table
		case step.Optimize != nil:
			table = &step.Optimize.Table
		case step.Vacuum != nil:
			table = &step.Vacuum.Table
		default:
			continue
		}
		if *table, err = a.tableName(*table); err != nil {
			return request, file.withLine(&workflows.StepError{Index: i, Err: err})
		}
	}
	return request, file.withLine(request.Validate())
}

func (a *app) runPipeline(ctx context.Context, c *client.Client, request workflows.PipelineRequest) error {
	var run *client.Run[workflows.PipelineResult]
	result, err := watch(ctx, a, false, func(ctx context.Context) (_ *client.Run[workflows.PipelineResult], err error) {
		run, err = c.StartPipeline(ctx, request)
		return run, err
	})
	if err == nil {
		printResult(a, result, result.Summary, result.Warnings)
	} else if run != nil && a.settings.JSON {
		// A caller needs to know which steps were done most of all when one failed.
		if stopped := run.StoppedPipeline(context.WithoutCancel(ctx)); len(stopped.Steps) > 0 {
			printJSON(a.out, stopped)
		}
	}
	return err
}
