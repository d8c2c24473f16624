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
	return &cobra.Command{
		Use:   "doctor [TABLE | CONNECTION]...",
		Short: "Check Temporal, the workers and the connections, and say how to mend them",
		Long: `Check Temporal, the workers and each connection. Name a table to check the rights that a run on
it needs too; for a lakehouse that writes and deletes one small file, unless it is read_only.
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
			return a.doctor(command.Context(), subjects)
		},
	}
}

func (a *app) doctor(ctx context.Context, subjects []string) error {
	var diagnoses []client.Diagnosis
	err := a.connected(ctx, func(c *client.Client) error {
		diagnoses = c.Doctor(ctx, subjects)
		return nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && engines.KindOf(err) == engines.Invalid {
		diagnoses = []client.Diagnosis{{Subject: "onerow", Finding: engines.Finding{Check: "settings", Message: err.Error()}}}
	} else if err != nil {
		diagnoses = []client.Diagnosis{{Subject: client.TemporalSubject, Finding: engines.Finding{Check: "server", Message: err.Error()}}}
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
		message := strings.ReplaceAll(printable(diagnosis.Check+": "+diagnosis.Message), "\n", " ")
		a.out.printf("%s\n", strings.Replace(a.out.wrap("  "+verdict+"  "+message, indent), verdict, a.out.styled(colour, verdict), 1))
	}
}
