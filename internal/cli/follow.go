package cli

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/rules"
	"github.com/onerow/onerow/workflows"
)

func (a *app) followCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "follow TABLE | -f action.json",
		Short: "Keep a lakehouse table at one row per key, commit after commit",
		Long: `Deduplicate the table, and then again after each new commit, until Ctrl-C.

Other runs can use the table in between. If a guard refuses a run, the follow pauses and says why.
After a crash, the same command goes on from where it was.`,
		Example: `  onerow follow dwh/sales/orders --keys order_id --latest updated_at --maintain
  onerow follow dwh/cdc/accounts --keys id --latest lsn --delete-when "op = 'd'" --every 30s --detach`,
		Args: cobra.MaximumNArgs(1),
	}
	var request workflows.FollowRequest
	flags := addActionFlags(command)
	command.Flags().StringVar(&request.Every, "every", "", "look for new commits at this `interval` (default 5s)")
	command.Flags().BoolVar(&request.Maintain, "maintain", false, "also optimize and vacuum the table when that is due")
	detach := command.Flags().Bool("detach", false, "have the cluster's workers, or else onerow serve, run it until onerow follows stop")
	a.addMetricsFlag(command.Flags())
	command.MarkFlagsMutuallyExclusive("detach", "metrics-listen")
	for _, inapplicable := range []string{"backup", "keep-removed", "references"} {
		command.Flags().Lookup(inapplicable).Hidden = true
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if request.Action, err = a.action(flags, args); err == nil {
			err = request.Validate()
		}
		if err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			if *detach {
				err = a.detachFollow(command.Context(), c, request)
			} else {
				err = a.runFollow(command.Context(), c, request)
			}
			return flags.source.withLineIfAbout(request.Table, err)
		})
	}
	return command
}

func (a *app) detachFollow(ctx context.Context, c *client.Client, request workflows.FollowRequest) error {
	// Nobody will be watching when the follow makes the same checks.
	table, err := c.Describe(ctx, request.Table)
	if err == nil && !table.Capabilities.DataFiles {
		name, _ := engines.ParseTableName(request.Table) // It was validated.
		err = activities.CannotFollow(name)
	}
	if err == nil {
		_, err = rules.BindAction(request.Action, table)
	}
	if err == nil {
		_, err = c.StartFollow(ctx, request)
	}
	if err != nil {
		return err
	}
	info, err := c.Follow(ctx, request.FollowName())
	return show(a, info, err, func(info client.FollowInfo) {
		a.out.printf("Following %s. To end it: onerow follows stop %s\n", oneLine(info.Table), quotedForShell(info.Name))
		if info.Status == client.Interrupted {
			a.out.printf("Without a Temporal cluster, it runs only while onerow serve is running.\n")
		}
	})
}

// runFollow shows a follow until ctx ends, and then stops it.
func (a *app) runFollow(ctx context.Context, c *client.Client, request workflows.FollowRequest) error {
	resumed, err := c.StartFollow(ctx, request)
	if err != nil {
		return err
	}
	if resumed {
		a.err.printf("Going on with the follow of %s, which had not been stopped.\n", oneLine(request.Table))
	}
	var shown *client.FollowInfo
	result, err := c.WatchFollow(ctx, request.FollowName(), func(info client.FollowInfo) {
		if shown == nil {
			shown = &client.FollowInfo{FollowStatus: info.FollowStatus}
			shown.Paused = ""
		}
		a.printFollowNews(*shown, info)
		shown = &info
	})
	if ctx.Err() != nil {
		result, err = c.StopFollow(context.WithoutCancel(ctx), request.FollowName())
	}
	return show(a, result, err, a.printFollowResult)
}

func (a *app) printFollowNews(before, now client.FollowInfo) {
	say := func(format string, args ...any) {
		a.err.printf("%s  %s\n", a.err.styled(faint, time.Now().Format(time.TimeOnly)), printable(fmt.Sprintf(format, args...)))
	}
	if before.Paused != "" && now.Paused == "" {
		say("Resumed.")
	}
	if rows, keys := now.RowsRemoved-before.RowsRemoved, now.KeysDeleted-before.KeysDeleted; keys > 0 {
		say("Removed %s and deleted %s (run %s).", plural(rows, "row"), plural(keys, "key"), now.LastRunID)
	} else if rows > 0 {
		say("Removed %s (run %s).", plural(rows, "row"), now.LastRunID)
	}
	if before.Runs == 0 && now.Runs > 0 {
		say("Following %s. Ctrl-C stops.", now.Table)
	}
	if now.Optimized > before.Optimized {
		say("Optimized the table.")
	}
	if now.Vacuumed > before.Vacuumed {
		say("Vacuumed the table.")
	}
	if now.Paused != "" && now.Paused != before.Paused {
		say("Paused: %s", pauseText(now))
	}
	if now.Notice != "" && now.Notice != before.Notice {
		say("%s", asSentence(now.Notice))
	}
}

func plural(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), noun, "")
}

func pauseText(info client.FollowInfo) string {
	return fmt.Sprintf("%s\nWhen that is put right: onerow follows resume %s", info.Paused, quotedForShell(info.Name))
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quotedForShell(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(oneLine(word), "'", `'\''`) + "'"
}

func (a *app) printFollowResult(result workflows.FollowResult) {
	a.out.printf("Stopped following %s. %s\n", oneLine(result.Table), followTotals(result.FollowStatus))
}

func followTotals(status activities.FollowStatus) string {
	return fmt.Sprintf("%s removed %s and deleted %s.", plural(status.Runs, "run"), plural(status.RowsRemoved, "row"), plural(status.KeysDeleted, "key"))
}
