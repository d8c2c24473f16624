package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/workflows"
)

func (a *app) undoCommand() *cobra.Command {
	var request workflows.UndoRequest
	command := &cobra.Command{
		Use:   "undo RUN_ID",
		Short: "Put back the rows that a run removed",
		Long: `Put back exactly the rows that a run removed, as a new commit that keeps later writes.
A second undo of the same run changes nothing.`,
		Example: `  onerow undo a1b2c3d4
  onerow undo a1b2c3d4 --table dwh/sales/orders`,
		Args: oneRunID,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if request.Table, err = a.tableName(request.Table); err != nil {
				return err
			}
			if request.RunID, err = workflows.ParseRunID(args[0]); err != nil {
				return err
			}
			return a.connected(command.Context(), func(c *client.Client) error {
				result, err := watch(command.Context(), a, false, func(ctx context.Context) (*client.Run[workflows.UndoResult], error) {
					return c.StartUndo(ctx, request)
				})
				if err == nil {
					printResult(a, result, result.Summary, nil)
				}
				return err
			})
		},
	}
	command.Flags().BoolVar(&request.Force, "force", false, "put rows back even where their key has since been erased")
	command.Flags().StringVar(&request.Table, "table", "", "the run's `table`, if its history has expired or it was renamed")
	return command
}
