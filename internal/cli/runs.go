package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func (a *app) runsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "runs [RUN_ID]",
		Short: "List the runs that change tables, or show one",
		Example: `  onerow runs
  onerow runs --table dwh/sales/orders --status failed,refused
  onerow runs a1b2c3d4 --json
  onerow runs resume a1b2c3d4`,
		Args: cobra.MaximumNArgs(1),
	}
	limit := command.Flags().Int("limit", 20, "list at most `N` runs")
	table := command.Flags().String("table", "", "list only the runs on this `table`, or on those that a pattern matches")
	statuses := command.Flags().StringSlice("status", nil, "list only the runs with these `statuses`, such as failed,refused")
	command.RunE = func(command *cobra.Command, args []string) error {
		query, err := a.runQuery(*limit, *table, *statuses)
		if err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			if len(args) == 1 {
				return a.showRun(command.Context(), c, args[0])
			}
			return a.listRuns(command.Context(), c, query)
		})
	}
	command.AddCommand(&cobra.Command{
		Use:   "resume RUN_ID",
		Short: "Finish a run that was interrupted, or wait for one that is going on",
		Args:  oneRunID,
		RunE: func(command *cobra.Command, args []string) error {
			return a.finishRun(command.Context(), args[0], (*client.Client).Resume)
		},
	}, &cobra.Command{
		Use:   "cancel RUN_ID",
		Short: "Stop a run, and say whether it had changed its table",
		Args:  oneRunID,
		RunE: func(command *cobra.Command, args []string) error {
			err := a.finishRun(command.Context(), args[0], (*client.Client).Cancel)
			if errors.Is(err, client.ErrCancelled) {
				printResult(a, cancelled{Status: client.Cancelled, Summary: err.Error()}, err.Error(), nil)
				return nil
			}
			return err
		},
	})
	return command
}

type cancelled struct {
	Status  client.Status `json:"status"`
	Summary string        `json:"summary"`
}

func oneRunID(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("Name one run by its id, such as a1b2c3d4. onerow runs lists them.")
	}
	return nil
}

// resultSummary is what the CLI shows of the result of any workflow that changes a table.
type resultSummary struct {
	Outcome      workflows.Outcome      `json:"outcome"`
	RowsRemoved  int64                  `json:"rows_removed"`
	Keys         []string               `json:"keys"`
	RowsRestored int64                  `json:"rows_restored"`
	Steps        []workflows.StepResult `json:"steps"`
	Warnings     []engines.Warning      `json:"warnings"`
	Summary      string                 `json:"summary"`
}

func summaryOf(result json.RawMessage) (o resultSummary) {
	_ = json.Unmarshal(result, &o) // A run that has not completed has none.
	return o
}

func (a *app) finishRun(ctx context.Context, runID string,
	resume func(*client.Client, context.Context, string) (*client.Run[json.RawMessage], error),
) error {
	return a.connected(ctx, func(c *client.Client) error {
		result, err := watch(ctx, a, a.interactive(), func(ctx context.Context) (*client.Run[json.RawMessage], error) {
			run, err := resume(c, ctx, runID)
			if err == nil && !run.Resumed {
				a.err.printf("Run %s had already ended.\n", run.ID)
			}
			return run, err
		})
		if err == nil {
			printResult(a, result, summaryOf(result).Summary, summaryOf(result).Warnings)
		}
		return err
	})
}

func (a *app) runQuery(limit int, table string, statuses []string) (query client.RunQuery, err error) {
	if query.Limit = limit; limit < 1 {
		return query, engines.Invalid.Errorf("--limit must be at least 1.")
	}
	for _, typed := range statuses {
		status := client.Status(strings.ToLower(strings.TrimSpace(typed)))
		if query.Statuses = append(query.Statuses, status); !status.IsValid() {
			return query, engines.Invalid.Errorf("--status is %q, and takes running, interrupted, completed, refused, cancelled or failed.", typed)
		}
	}
	if table, err = a.tableName(table); table != "" {
		pattern := engines.CompilePattern(table)
		query.Match = func(run client.RunInfo) bool { return pattern.MatchString(run.Table) }
	}
	return query, err
}

func (a *app) listRuns(ctx context.Context, c *client.Client, query client.RunQuery) error {
	page, err := c.SearchRuns(ctx, query)
	switch runs := page.Runs; {
	case err != nil:
		return err
	case a.settings.JSON:
		printJSON(a.out, runs)
	case len(runs) == 0 && (query.Match != nil || len(query.Statuses) > 0):
		a.err.printf("No run matches.\n")
	case len(runs) == 0:
		a.err.printf("There are no runs yet. Try: onerow demo\n")
	default:
		rows := [][]cell{heading("RUN", "STARTED", "STATUS", "TABLE", "RESULT")}
		for _, run := range runs {
			rows = append(rows, []cell{{text: run.RunID}, {text: run.StartedAt.Local().Format("2006-01-02 15:04")},
				statusCell(run.Status), {text: run.Table}, {text: shortResult(run)}})
		}
		a.out.printTable("", rows)
	}
	return nil
}

func statusCell(status client.Status) cell {
	styles := map[client.Status]style{client.Completed: green, client.Failed: red, client.Refused: yellow, client.Interrupted: yellow, client.Paused: yellow}
	return cell{string(status), styles[status]}
}

func shortResult(run client.RunInfo) string {
	switch result := summaryOf(run.Result); {
	case result.Outcome == workflows.Removed:
		return humanize.Comma(result.RowsRemoved) + " removed"
	case result.Outcome == workflows.Restored:
		return humanize.Comma(result.RowsRestored) + " put back"
	case len(result.Steps) > 0:
		return english.Plural(len(result.Steps), "step", "")
	case run.Status == client.Interrupted:
		return "resume or cancel it"
	case run.Status == client.Running:
		return strings.ToLower(stepNames[run.Progress.Step])
	default:
		return strings.ReplaceAll(string(result.Outcome), "_", " ")
	}
}

// runRecord is a run with the action, or other request, that it was started with.
type runRecord struct {
	client.RunInfo
	Input json.RawMessage `json:"input,omitempty"`
}

func (a *app) showRun(ctx context.Context, c *client.Client, runID string) error {
	found, err := c.Find(ctx, runID)
	if err != nil {
		return err
	}
	report, err := found.Report(ctx)
	if err != nil {
		return err
	}
	run := report.RunInfo
	if a.settings.JSON {
		printJSON(a.out, runRecord{run, report.Input})
		return nil
	}
	facts := [][]cell{
		{{"Run", faint}, {text: run.RunID + " (" + run.Workflow + ")"}},
		{{"Table", faint}, {text: run.Table}},
		{{"Status", faint}, statusCell(run.Status)},
		{{"Started", faint}, {text: run.StartedAt.Local().Format("2006-01-02 15:04:05 MST")}},
	}
	if !run.EndedAt.IsZero() {
		facts = append(facts, []cell{{"Took", faint}, {text: run.EndedAt.Sub(run.StartedAt).Round(time.Millisecond).String()}})
	}
	var action engines.Action
	if run.Workflow == "Deduplicate" && json.Unmarshal(report.Input, &action) == nil {
		facts = append(facts, ruleFacts(action, summaryOf(run.Result).Keys)...)
	}
	a.out.printTable("", facts)

	result := summaryOf(run.Result)
	a.out.printf("\n")
	printWarnings(a.out, "", result.Warnings)
	details := result.Summary + run.Error
	switch {
	case run.Progress == nil:
	case run.Progress.Notice != "":
		details = asSentence(run.Progress.Notice)
	case run.Progress.Question != "":
		details = run.Progress.Question + " The run waits for an answer: onerow runs resume " + run.RunID
	default:
		details = progressLine(*run.Progress, time.Since(run.StartedAt))
	}
	a.out.printf("%s\n", printable(details))
	return nil
}
