package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/engines"
)

const defaultSplitRows = 100_000_000

func (a *app) workerCommand() *cobra.Command {
	var splitRows int64
	drainTimeout := 25 * time.Second // Within the 30 that Kubernetes allows by default.
	command := &cobra.Command{
		Use:   "worker",
		Short: "Do the runs of a Temporal cluster",
		Long: `Do the runs on a Temporal cluster's task queue, with the connections of the config.
Start more workers, with the same config, to share the work.

On SIGTERM or Ctrl-C it takes no new steps, and lets those it has finish. Any that are
still going after --drain-timeout are interrupted, for another worker to repeat.`,
		Example: `  TEMPORAL_ADDRESS=localhost:7233 onerow worker --config onerow.yaml --memory-limit 2GB`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if splitRows < 0 {
				return engines.Invalid.Errorf("--split-rows must be a number of rows, or 0 for never.")
			}
			settings := a.settings
			settings.SplitRows, settings.DrainTimeout, settings.LogLevel = splitRows, drainTimeout, cmp.Or(settings.LogLevel, "info")
			return a.backend.Work(command.Context(), settings)
		},
	}
	command.Flags().Int64Var(&splitRows, "split-rows", defaultSplitRows, "distribute a table of more than `N` rows over the workers; 0 for never")
	command.Flags().Var(&durationFlag{value: &drainTimeout}, "drain-timeout", "how long running steps may take to finish on SIGTERM")
	a.addMetricsFlag(command.Flags())
	return command
}
