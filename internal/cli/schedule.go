package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/rules"
)

func (a *app) scheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "schedule",
		Short: "Run an action or a pipeline at set times",
		Long: `Run an action or a pipeline at set times, as a Temporal Schedule. A run is skipped while the
previous one is unfinished, and dropped once it is an hour late, so no outage ends in a burst.

Without a Temporal cluster, schedules fire only while "onerow serve" runs.`,
		Example: `  onerow schedule create nightly --cron '0 4 * * *' --tz Europe/Berlin -f action.json
  onerow schedule list
  onerow schedule trigger nightly`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.createScheduleCommand(), a.updateScheduleCommand(),
		&cobra.Command{
			Use: "list", Short: "List the schedules, with their next times", Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				return a.connected(command.Context(), func(c *client.Client) error { return a.listSchedules(command.Context(), c) })
			},
		},
		a.onSchedule("show", "Show a schedule, what it runs, and its last runs", a.showing((*client.Client).Schedule)),
		a.onSchedule("pause", "Stop a schedule from starting runs", a.showing((*client.Client).PauseSchedule)),
		a.onSchedule("resume", "Let a paused schedule fire again", a.showing((*client.Client).ResumeSchedule)),
		a.onSchedule("trigger", "Fire a schedule now, and wait for its run", a.triggerSchedule),
		a.onSchedule("delete", "Remove a schedule. A run that it has started goes on", a.deleteSchedule))
	return command
}

type scheduleWork func(ctx context.Context, c *client.Client, name string) error

func (a *app) onSchedule(verb, short string, work scheduleWork) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: oneSchedule, ValidArgsFunction: a.completing(scheduleNames),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error { return work(command.Context(), c, args[0]) })
		},
	}
}

func oneSchedule(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("Name one schedule, such as nightly.")
	}
	return nil
}

func (a *app) showing(get func(*client.Client, context.Context, string) (client.ScheduleInfo, error)) scheduleWork {
	return func(ctx context.Context, c *client.Client, name string) error {
		schedule, err := get(c, ctx, name)
		if err == nil {
			a.printSchedule(schedule)
		}
		return err
	}
}

// scheduleFlags define a schedule, or the changes to one.
type scheduleFlags struct{ cron, zone, file string }

func addScheduleFlags(command *cobra.Command) *scheduleFlags {
	f := &scheduleFlags{}
	command.Flags().StringVar(&f.cron, "cron", "", "when to fire: a crontab `expression` such as '0 4 * * *', or @daily, or '@every 15m'")
	command.Flags().StringVar(&f.zone, "tz", "", "time `zone` of the expression, such as Europe/Berlin (default UTC)")
	command.Flags().StringVarP(&f.file, "file", "f", "", "YAML or JSON `file` with an action or a pipeline (- for stdin); it is read now, not at each run")
	return f
}

// schedule returns a schedule whose fields are empty where no flag was given.
func (a *app) schedule(name string, f *scheduleFlags) (client.Schedule, error) {
	schedule := client.Schedule{Name: name, Cron: f.cron, TimeZone: f.zone}
	if f.file == "" {
		return schedule, nil
	}
	file, err := readJSONFile(f.file, a.in)
	if err != nil {
		return schedule, err
	}
	if file.isPipeline() {
		pipeline, err := a.pipeline(file)
		schedule.Pipeline = &pipeline
		return schedule, err
	}
	action, err := a.actionIn(file)
	if err == nil {
		err = file.withLine(action.Validate())
	}
	schedule.Action = &action
	return schedule, err
}

func (a *app) createScheduleCommand() *cobra.Command {
	command := &cobra.Command{Use: "create NAME --cron EXPR [--tz ZONE] -f FILE", Short: "Make a schedule", Args: oneSchedule}
	flags := addScheduleFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.cron == "" || flags.file == "" {
			return engines.Invalid.Errorf("A schedule needs its times and its work, as in: --cron '0 4 * * *' -f action.json")
		}
		schedule, err := a.schedule(args[0], flags)
		if err = cmp.Or(err, schedule.Validate()); err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			return a.saveSchedule(command.Context(), c, schedule, c.CreateSchedule)
		})
	}
	return command
}

func (a *app) updateScheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "update NAME [--cron EXPR] [--tz ZONE] [-f FILE]", Short: "Change a schedule's times or its work",
		Args: oneSchedule, ValidArgsFunction: a.completing(scheduleNames),
	}
	flags := addScheduleFlags(command)
	command.MarkFlagsOneRequired("cron", "tz", "file")
	command.RunE = func(command *cobra.Command, args []string) error {
		schedule, err := a.schedule(args[0], flags)
		if err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			old, err := c.Schedule(command.Context(), schedule.Name)
			if err != nil {
				return err
			}
			schedule.Cron, schedule.TimeZone = cmp.Or(schedule.Cron, old.Cron), cmp.Or(schedule.TimeZone, old.TimeZone)
			if flags.file == "" {
				schedule.Action, schedule.Pipeline = old.Action, old.Pipeline
			}
			return a.saveSchedule(command.Context(), c, schedule, c.UpdateSchedule)
		})
	}
	return command
}

// saveSchedule only warns about an action that would fail, because its table may be created later.
func (a *app) saveSchedule(ctx context.Context, c *client.Client, schedule client.Schedule,
	save func(context.Context, client.Schedule) (client.ScheduleInfo, error),
) error {
	saved, err := save(ctx, schedule)
	if err != nil {
		return err
	}
	a.printSchedule(saved)
	if schedule.Action == nil {
		return nil
	}
	table, err := c.Describe(ctx, schedule.Action.Table)
	if err == nil {
		_, err = rules.BindAction(*schedule.Action, table)
	}
	if err != nil {
		printWarnings(a.err, "", []engines.Warning{{Message: "As things are, its runs would fail. " + err.Error()}})
	}
	return nil
}

func (a *app) triggerSchedule(ctx context.Context, c *client.Client, name string) error {
	var run *client.Run[json.RawMessage]
	result, err := watch(ctx, a, false, func(ctx context.Context) (_ *client.Run[json.RawMessage], err error) {
		run, err = c.TriggerSchedule(ctx, name)
		return run, err
	})
	if err == nil {
		printResult(a, result, summaryOf(result).Summary, summaryOf(result).Warnings)
	} else if run != nil {
		return a.pipelineFailure(run.StoppedPipeline(context.WithoutCancel(ctx)), err)
	}
	return err
}

func (a *app) deleteSchedule(ctx context.Context, c *client.Client, name string) error {
	err := c.DeleteSchedule(ctx, name)
	if err == nil {
		printResult(a, map[string]string{"deleted": name}, "Deleted schedule "+name+".", nil)
	}
	return err
}
