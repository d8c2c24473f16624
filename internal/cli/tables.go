package cli

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

type listedTable struct {
	Table  string `json:"table"`
	Engine string `json:"engine"`
	// Health is set for a table made of files, and Estimate for any other. Error says why neither could be read.
	Health   *engines.Health   `json:"health,omitempty"`
	Estimate *engines.Estimate `json:"estimate,omitempty"`
	Error    string            `json:"error,omitempty"`
}

func (a *app) tablesCommand() *cobra.Command {
	var namesOnly bool
	command := &cobra.Command{
		Use:   "tables [CONNECTION]",
		Short: "List the tables of one connection, or of all, with their health",
		Example: `  onerow tables
  onerow tables dwh --json
  onerow tables ./tables
  onerow tables --url postgres://localhost/shop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && a.settings.URL == "" && location.MatchString(args[0]) {
				a.settings.URL, args = args[0], nil
			}
			return a.connected(command.Context(), func(c *client.Client) error {
				tables, err := listTables(command.Context(), c, args)
				if !namesOnly {
					err = errors.Join(err, addHealth(command.Context(), c, tables))
				}
				if err == nil || len(tables) > 0 {
					a.printTables(tables)
				}
				return err
			})
		},
	}
	command.Flags().BoolVar(&namesOnly, "names-only", false, "leave out the health, which takes a read of each table's metadata")
	return command
}

func addHealth(ctx context.Context, c *client.Client, tables []listedTable) error {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Table
	}
	checked, err := c.Health(ctx, names)
	for i, each := range checked {
		tables[i].Health, tables[i].Estimate, tables[i].Error = each.Health, each.Estimate, each.Error
	}
	return err
}

// listTables returns partial results with the errors, so a connection that is down does not hide the others.
func listTables(ctx context.Context, c *client.Client, only []string) ([]listedTable, error) {
	connections, err := c.Connections(ctx)
	if err != nil {
		return nil, err
	}
	connections = slices.DeleteFunc(connections, func(connection activities.Connection) bool { return !connection.HasTables() })
	for _, name := range only {
		connections = slices.DeleteFunc(connections, func(other activities.Connection) bool { return other.Name != name })
		if len(connections) == 0 {
			connections = []activities.Connection{{Name: name}} // The worker reports the unknown name.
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
			if table.Estimate != nil && len(rows[0]) == 2 {
				rows[0] = heading("TABLE", "ENGINE", "ROWS", "SIZE")
			} else if table.Health != nil {
				rows[0] = heading("TABLE", "ENGINE", "ROWS", "SIZE", "FILES", "SMALL", "DELETED ROWS", "TO RUN")
			}
			rows = append(rows, append([]cell{{text: table.Table}, {text: table.Engine}}, sizeCells(table.Health, table.Estimate)...))
		}
		a.out.printTable("", rows)
		for _, table := range tables {
			if table.Error != "" {
				a.err.printf("%s\n", printable(table.Error))
			}
		}
	}
}

func sizeCells(health *engines.Health, estimate *engines.Estimate) []cell {
	if estimate != nil {
		return []cell{{text: "~" + humanize.Comma(estimate.Rows)}, {text: "~" + engines.Size(estimate.Bytes).String()}}
	} else if health == nil {
		return nil
	}
	return []cell{
		{text: humanize.Comma(health.Rows)}, {text: engines.Size(health.Bytes).String()}, {text: humanize.Comma(health.Files)},
		{text: humanize.Comma(health.SmallFiles)}, {text: humanize.Comma(health.DeletedRows)}, {health.Advice, yellow},
	}
}
