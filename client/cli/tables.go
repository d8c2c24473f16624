package cli

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
)

type listedTable struct {
	Table  string `json:"table"`
	Engine string `json:"engine"`
}

func (a *app) tablesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tables [CONNECTION]",
		Short: "List the tables of one connection, or of all",
		Example: `  onerow tables
  onerow tables dwh --json
  onerow tables --url postgres://localhost/shop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				tables, err := listTables(command.Context(), c, args)
				if err == nil || len(tables) > 0 {
					a.printTables(tables)
				}
				return err
			})
		},
	}
}

// listTables returns what it could list beside the errors: one connection that is down hides no other.
func listTables(ctx context.Context, c *client.Client, only []string) ([]listedTable, error) {
	connections, err := c.Connections(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range only {
		connections = slices.DeleteFunc(connections, func(other activities.Connection) bool { return other.Name != name })
		if len(connections) == 0 {
			connections = []activities.Connection{{Name: name}} // The worker words the error.
		}
	}
	names, failures := make([][]string, len(connections)), make([]error, len(connections))
	var listing sync.WaitGroup
	for i, connection := range connections {
		listing.Go(func() { names[i], failures[i] = c.Tables(ctx, connection.Name) })
	}
	listing.Wait()

	tables := []listedTable{}
	for i, connection := range connections {
		for _, name := range names[i] {
			tables = append(tables, listedTable{Table: name, Engine: connection.Engine})
		}
	}
	return tables, errors.Join(failures...)
}

func (a *app) printTables(tables []listedTable) {
	switch {
	case a.settings.JSON:
		printJSON(a.out, tables)
	case len(tables) == 0:
		a.err.printf("There are no tables. Add a connection to onerow.yaml, name a database with --url, or try: onerow demo\n")
	default:
		rows := [][]cell{heading("TABLE", "ENGINE")}
		for _, table := range tables {
			rows = append(rows, []cell{{text: table.Table}, {text: table.Engine}})
		}
		a.out.printTable("", rows)
	}
}
