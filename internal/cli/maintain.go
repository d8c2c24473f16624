package cli

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func oneTable(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("Name one table, such as dwh/sales/orders. onerow tables lists them.")
	}
	return nil
}

func (a *app) optimizeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "optimize TABLE",
		Short: "Compact a lakehouse table's small files, and apply its deletes",
		Long: `Pack each partition's small files into few large ones, and fold in deleted rows, in one commit
that changes no row. Other writers can keep writing. A second run does nothing.`,
		Example: `  onerow optimize dwh/sales/orders
  onerow optimize fabric/dbo/orders --target-size 1GB --read-order
  onerow optimize dwh/web/clicks --zorder user_id,page --where "day >= now() - 7d"`,
		Args: oneTable,
	}
	var request engines.Optimize
	flags := command.Flags()
	flags.Var((*sizeFlag)(&request.TargetSize), "target-size", "how large to make the files (default: the table's setting, else 512MiB)")
	flags.StringVar(&request.Where, "where", "", "take only the files that may hold rows which meet this `condition`")
	readOrder := flags.Bool("read-order", false, "sort and encode the rows for the fastest reads (default: the connection's read_order)")
	zorder := flags.StringArray("zorder", nil, "cluster the rows for filters on any of these `columns`")
	flags.BoolVar(&request.RewriteAll, "rewrite-all", false, "rewrite good files too, which repairs what onerow doctor finds")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if request.Table, err = a.tableName(args[0]); err != nil {
			return err
		}
		request.ZOrder = splitNames(*zorder)
		if flags.Changed("read-order") {
			request.ReadOrder = readOrder
		}
		if err := request.Validate(); err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			result, err := watch(command.Context(), a, false, func(ctx context.Context) (*client.Run[workflows.OptimizeResult], error) {
				return c.StartOptimize(ctx, request)
			})
			if err == nil {
				printResult(a, result, result.Summary, result.Warnings)
			}
			return err
		})
	}
	return command
}

func (a *app) vacuumCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "vacuum TABLE",
		Short: "Delete the files, or kept rows, that a table no longer needs",
		Long: `Delete the files that no retained version of the table needs, and that are older than the
retention. On Iceberg this also expires snapshots. Tags, branches and what an undo needs stay.
On PostgreSQL, drop the tables of removed rows whose undo has ended.`,
		Example: `  onerow vacuum dwh/sales/orders --dry-run
  onerow vacuum dwh/sales/orders
  onerow vacuum fabric/dbo/orders --retain 2d --force`,
		Args: oneTable,
	}
	var request engines.Vacuum
	flags := command.Flags()
	flags.StringVar(&request.Retain, "retain", "", "keep this `duration` of history (default: the table's setting, else 14d on Iceberg and 7d on Delta)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "list the files and delete none")
	flags.BoolVar(&request.Force, "force", false, "allow a --retain shorter than the default")
	flags.BoolVar(&request.ReleaseUndo, "release-undo", false, "give up the undo of earlier runs, so that what it needs can go")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if request.Table, err = a.tableName(args[0]); err != nil {
			return err
		}
		if err := request.Validate(); err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			result, err := watch(command.Context(), a, false, func(ctx context.Context) (*client.Run[workflows.VacuumResult], error) {
				return c.StartVacuum(ctx, request)
			})
			if err == nil {
				a.printVacuum(result)
			}
			return err
		})
	}
	return command
}

func (a *app) printVacuum(result workflows.VacuumResult) {
	if len(result.Files) > 0 && !a.settings.JSON {
		rows := [][]cell{heading("SIZE", "FILE")}
		for _, file := range result.Files {
			rows = append(rows, []cell{{text: engines.Size(file.Bytes).String()}, {text: file.Path}})
		}
		if more := result.FilesDeleted - int64(len(result.Files)); more > 0 {
			rows = append(rows, []cell{{}, {"and " + humanize.Comma(more) + " smaller ones", faint}})
		}
		a.out.printTable("", rows)
		a.out.printf("\n")
	}
	printResult(a, result, result.Summary, result.Warnings)
}
