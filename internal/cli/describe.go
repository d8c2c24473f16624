package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
)

// describedTable is a table's definition, and the state of its files if it has any.
type describedTable struct {
	engines.Description
	Health *engines.Health `json:"health,omitempty"`
}

func (a *app) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "describe TABLE",
		Short:   "Show a table's columns, identifier fields, partitioning and health",
		Example: `  onerow describe dwh/sales/orders --json`,
		Args:    oneTable,
		RunE: func(command *cobra.Command, args []string) error {
			name, err := a.tableName(args[0])
			if err != nil {
				return err
			}
			return a.connected(command.Context(), func(c *client.Client) (err error) {
				var table describedTable
				if table.Description, err = c.Describe(command.Context(), name); err != nil {
					return err
				}
				if table.Capabilities.DataFiles {
					checked, err := c.Health(command.Context(), []string{name})
					if err != nil {
						return err
					} else if table.Health = checked[0].Health; checked[0].Error != "" {
						a.err.printf("%s\n", printable(checked[0].Error))
					}
				}
				a.printDescription(table)
				return nil
			})
		},
	}
}

func (a *app) printDescription(table describedTable) {
	if a.settings.JSON {
		printJSON(a.out, table)
		return
	}
	var facts [][]cell
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, []cell{{name, faint}, {text: value}})
		}
	}
	add("Engine", table.Engine)
	add("Identifier fields", strings.Join(table.Identifier, ", "))
	add("Primary key", strings.Join(table.PrimaryKey, ", "))
	add("Partitioned by", strings.Join(table.Partitioning, ", "))
	for i, value := range sizeCells(table.Health, table.Estimate) {
		add([]string{"Rows", "Size", "Files", "Small files", "Deleted rows", "To run"}[i], value.text)
	}
	a.out.printf("%s\n\n", a.out.styled(bold, oneLine(table.Table)))
	a.out.printTable(cardIndent, facts)
	a.out.printf("\n")
	a.out.printTable(cardIndent, append([][]cell{heading("COLUMN", "TYPE")}, columnRows("", table.Columns)...))
}

func columnRows(prefix string, columns []datatype.Column) (rows [][]cell) {
	for _, column := range columns {
		if len(column.Fields) > 0 {
			column.Type = "struct"
		}
		rows = append(append(rows, []cell{{text: prefix + column.Name}, {text: column.Type}}), columnRows(prefix+column.Name+".", column.Fields)...)
	}
	return rows
}
