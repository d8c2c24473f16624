package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

func (a *app) doctorCommand() *cobra.Command {
	var quick bool
	command := &cobra.Command{
		Use:   "doctor [TABLE | CONNECTION]...",
		Short: "Check Temporal, the workers, the connections and a table's files, and say how to fix them",
		Long: `Check Temporal, the workers and each connection. Name a table to check the rights that a run on
it needs too; for a lakehouse that writes and deletes one small file, unless it is read_only.

All of a lakehouse table's data files are then read, to check its checksums, statistics, deletes and
field ids. "onerow optimize TABLE --rewrite-all" repairs the last three.

No table is changed. The exit code is 1 if any check fails.`,
		Example: `  onerow doctor
  onerow doctor dwh/sales/orders
  onerow doctor public.orders --url postgres://localhost/shop`,
		RunE: func(command *cobra.Command, subjects []string) (err error) {
			for i, typed := range subjects {
				if subjects[i], err = a.tableName(typed); err != nil {
					return err
				}
			}
			return a.doctor(command.Context(), subjects, quick)
		},
	}
	command.Flags().BoolVar(&quick, "quick", false, "check a table's access rights only, and not its files")
	return command
}

func (a *app) doctor(ctx context.Context, subjects []string, quick bool) error {
	var diagnoses []client.Diagnosis
	err := a.connected(ctx, func(c *client.Client) error {
		diagnoses = c.Doctor(ctx, subjects)
		if !quick {
			diagnoses = a.withFileChecks(ctx, c, diagnoses)
		}
		return nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && engines.KindOf(err) == engines.Invalid {
		diagnoses = []client.Diagnosis{{Subject: "onerow", Check: engines.Check{Name: "settings", Message: err.Error()}}}
	} else if err != nil {
		diagnoses = []client.Diagnosis{{Subject: client.TemporalSubject, Check: engines.Check{Name: "server", Message: err.Error()}}}
	}
	a.printDiagnoses(diagnoses)

	failed := 0
	for _, diagnosis := range diagnoses {
		if !diagnosis.OK {
			failed++
		}
	}
	if failed > 0 {
		return errors.New(english.Plural(failed, "check", "") + " failed.")
	}
	return nil
}

// withFileChecks follows the diagnoses of each table that could be loaded with those of its files.
func (a *app) withFileChecks(ctx context.Context, c *client.Client, diagnoses []client.Diagnosis) (all []client.Diagnosis) {
	loaded := map[string]bool{}
	for i, diagnosis := range diagnoses {
		all = append(all, diagnosis)
		table := diagnosis.Subject
		loaded[table] = loaded[table] || diagnosis.Name == "catalog" && diagnosis.OK && strings.Contains(table, "/")
		if !loaded[table] || i+1 < len(diagnoses) && diagnoses[i+1].Subject == table {
			continue
		}
		checks, err := watch(ctx, a, false, func(ctx context.Context) (*client.Run[[]engines.Check], error) {
			return c.StartCheckFiles(ctx, table)
		})
		if err != nil {
			checks = []engines.Check{{Name: "files", Message: err.Error()}}
		}
		for _, check := range checks {
			all = append(all, client.Diagnosis{Subject: table, Check: check})
		}
	}
	return all
}

func (a *app) printDiagnoses(diagnoses []client.Diagnosis) {
	if a.settings.JSON {
		printJSON(a.out, diagnoses)
		return
	}
	const indent = "        "
	for i, diagnosis := range diagnoses {
		if i == 0 || diagnosis.Subject != diagnoses[i-1].Subject {
			a.out.printf("%s\n", a.out.styled(bold, oneLine(diagnosis.Subject)))
		}
		verdict, colour := "ok  ", green
		if !diagnosis.OK {
			verdict, colour = "FAIL", red
		}
		message := strings.ReplaceAll(printable(diagnosis.Name+": "+diagnosis.Message), "\n", " ")
		a.out.printf("%s\n", strings.Replace(a.out.wrap("  "+verdict+"  "+message, indent), verdict, a.out.styled(colour, verdict), 1))
	}
}
