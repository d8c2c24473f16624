package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func (a *app) dedupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dedup TABLE | -f action.json",
		Short: "Remove a table's duplicates, in one commit",
		Long: `Leave one row for each key, and remove the others in one commit.

On a terminal it asks before more than half of the rows go. Ctrl-C cancels the run, and says
whether the table was changed. After a crash, the same command resumes its unfinished run.`,
		Example: `  onerow dedup dwh/sales/orders --keys order_id
  onerow dedup dwh/crm/customers --keys 'lower(email)' --latest updated_at --backup
  onerow dedup dwh/web/clicks --keys '*' --where 'loaded_at >= now() - 3d'
  onerow dedup public.orders --keys order_id --keep-removed --url postgres://localhost/shop
  onerow dedup ./tables/orders --keys order_id
  onerow dedup -f action.json --json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addActionFlags(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask before removing more than half of the rows")
	dryRun := command.Flags().Bool("dry-run", false, "show what would be removed and change nothing, as scan does")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *dryRun {
			return a.runScan(command.Context(), flags, args, 0, false)
		}
		action, err := a.action(flags, args)
		if err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			result, err := a.deduplicate(command.Context(), c, action, !*yes && a.interactive())
			if err == nil {
				printResult(a, result, result.Summary, result.Warnings)
			}
			return flags.source.withLineIfAbout(action.Table, err)
		})
	}
	return command
}

func (a *app) deduplicate(ctx context.Context, c *client.Client, action engines.Action, ask bool) (workflows.Result, error) {
	return watch(ctx, a, ask, func(ctx context.Context) (*client.Run[workflows.Result], error) {
		return c.StartDeduplicate(ctx, action, client.StartOptions{Ask: ask})
	})
}

func (a *app) interactive() bool { return a.err.terminal && term.IsTerminal(int(a.in.Fd())) }

func printResult[T any](a *app, result T, summary string, warnings []engines.Warning) {
	if a.settings.JSON {
		printJSON(a.out, result)
		return
	}
	printWarnings(a.err, "", warnings)
	a.out.printf("%s\n", printable(summary))
	switch {
	case !strings.Contains(summary, "Undo: onerow undo"):
	case a.settings.URLIsFolder():
		a.err.printf("An undo also needs: --url %s\n", oneLine(a.settings.URL))
	case a.settings.URL != "":
		a.err.printf("The URL is stored nowhere, so an undo needs --url too.\n")
	}
}

func printWarnings(s *screen, indent string, warnings []engines.Warning) {
	for _, warning := range warnings {
		label, colour := "Warning:", yellow
		if warning.Refuses {
			label, colour = "A run would be refused:", red
		}
		text := s.wrap(printable(indent+label+" "+warning.Message), indent+"  ")
		s.printf("%s\n", strings.Replace(text, label, s.styled(colour, label), 1))
	}
}
