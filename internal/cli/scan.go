package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/workflows"
)

func (a *app) scanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "scan TABLE | -f action.json",
		Short: "Show what dedup would remove, and change nothing",
		Long: `Count a table's duplicates, and show what dedup would do with the same flags.
What dedup would refuse is reported as a warning.`,
		Example: `  onerow scan dwh/sales/orders --keys order_id
  onerow scan dwh/crm/customers --keys customer_id --latest updated_at --samples 3
  onerow scan -f action.json --check --json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addActionFlags(command)
	check := command.Flags().Bool("check", false, "exit with code 4 if there are duplicates")
	samples := command.Flags().Int("samples", 0, "show the rows of the `N` worst keys; they are stored in Temporal's history")
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.runScan(command.Context(), flags, args, *samples, *check)
	}
	return command
}

func (a *app) runScan(ctx context.Context, flags *actionFlags, args []string, samples int, check bool) error {
	action, err := a.action(flags, args)
	request := workflows.ScanRequest{Action: action, Samples: samples}
	if err = cmp.Or(err, request.Validate()); err != nil {
		return err
	}
	return a.connected(ctx, func(c *client.Client) error {
		result, err := a.scan(ctx, c, request)
		if err != nil {
			return flags.source.withLineIfAbout(action.Table, err)
		}
		if a.settings.JSON {
			printJSON(a.out, result)
		} else {
			printScanResult(a.out, result)
		}
		if check && result.RowsToRemove > 0 {
			return errDuplicates
		}
		return nil
	})
}

func (a *app) scan(ctx context.Context, c *client.Client, request workflows.ScanRequest) (workflows.ScanResult, error) {
	return watch(ctx, a, false, func(ctx context.Context) (*client.Run[workflows.ScanResult], error) {
		return c.StartScan(ctx, request)
	})
}
