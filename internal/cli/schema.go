package cli

import (
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/schemas"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema action | pipeline | jobs | config",
		Short:     "Print a file's JSON Schema, for an editor or a linter",
		Example:   `  onerow schema action > action.schema.json`,
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		ValidArgs: schemas.Names,
		RunE: func(_ *cobra.Command, args []string) error {
			schema, err := schemas.For(args[0])
			a.out.printf("%s", schema)
			return err
		},
	}
}
