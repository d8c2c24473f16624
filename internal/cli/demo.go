package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

var demoTable = engines.TableName{Connection: "demo", Namespace: []string{"sales"}, Name: "orders"}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Deduplicate a sample table, with nothing to set up",
		Long: `Make a sample Iceberg table in a lakehouse of its own, scan it and remove its duplicates.
It ignores any config and TEMPORAL_ADDRESS, and starts afresh each time.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.settings.URL = ""
			a.settings.DemoTable = &demoTable
			return a.connected(command.Context(), func(c *client.Client) error { return a.demo(command.Context(), c) })
		},
	}
}

func (a *app) demo(ctx context.Context, c *client.Client) error {
	table := a.settings.DemoTable.String()
	action := engines.Action{Table: table, Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"updated_at"}}}
	// With --json, stdout holds the run's result alone.
	tour := a.out
	if a.settings.JSON {
		tour = a.err
	}
	showCommand := func(verb string) {
		tour.printf("\n%s\n", tour.styled(green, "$ onerow "+verb+" "+table+" --latest updated_at"))
	}

	tour.printf("Made a sample Iceberg table in which some orders were loaded more than once.\n")
	showCommand("scan")
	scan, err := a.scan(ctx, c, workflows.ScanRequest{Action: action})
	if err != nil {
		return err
	}
	printScanResult(tour, scan)

	showCommand("dedup")
	result, err := a.deduplicate(ctx, c, action, false)
	if err != nil {
		return err
	}
	printResult(a, result, result.Summary, result.Warnings)

	next := "Try next:"
	if client.ClusterIsSet() {
		next = "Try next, without TEMPORAL_ADDRESS or a Temporal profile:"
	}
	tour.printf("\n%s\n", tour.styled(bold, next))
	tour.printTable(cardIndent, [][]cell{
		{{text: "onerow undo " + result.RunID}, {"put the rows back", faint}},
		{{text: "onerow scan " + table + " --samples 2"}, {"then see duplicates side by side", faint}},
		{{text: "onerow runs"}, {"list what was done", faint}},
		{{text: "onerow tables --url postgres://HOST/DB"}, {"start on a database of your own", faint}},
	})
	return nil
}
