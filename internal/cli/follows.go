package cli

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
)

func (a *app) followsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "follows [NAME]",
		Short: "Show the tables that are being followed, and their lag",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				if len(args) == 1 {
					info, err := c.Follow(command.Context(), args[0])
					return show(a, info, err, a.printFollow)
				}
				follows, err := c.Follows(command.Context())
				return show(a, follows, err, a.printFollows)
			})
		},
		ValidArgsFunction: a.completing(followNames),
	}
	command.AddCommand(&cobra.Command{
		Use:   "stop NAME",
		Short: "End a follow, and cancel its run if it has one",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				result, err := c.StopFollow(command.Context(), args[0])
				return show(a, result, err, a.printFollowResult)
			})
		},
		ValidArgsFunction: a.completing(followNames),
	}, &cobra.Command{
		Use:   "resume NAME",
		Short: "Let a paused follow try again",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				return show(a, map[string]string{"resumed": args[0]}, c.ResumeFollow(command.Context(), args[0]), func(map[string]string) {
					a.out.printf("Resumed %s. If its run is refused again, it pauses again.\n", oneLine(args[0]))
				})
			})
		},
		ValidArgsFunction: a.completing(followNames),
	})
	return command
}

func followNames(ctx context.Context, c *client.Client, _ string) (names []string, _ error) {
	follows, err := c.Follows(ctx)
	for _, info := range follows {
		names = append(names, info.Name)
	}
	return names, err
}

func lagOf(info client.FollowInfo) string {
	return time.Duration(info.LagSeconds * float64(time.Second)).Round(time.Second).String()
}

func (a *app) printFollow(info client.FollowInfo) {
	a.out.printf("%s: %s, with a lag of %s.\n%s\n", a.out.styled(bold, oneLine(info.Name)), info.Status, lagOf(info), followTotals(info.FollowStatus))
	if info.KeysLeft > 0 {
		a.out.printf("The last run left %s that other writers kept changing.\n", plural(info.KeysLeft, "key"))
	}
	if trouble := followTrouble(info); trouble != "" {
		a.out.printf("%s\n", trouble)
	}
}

func followTrouble(info client.FollowInfo) string {
	if info.Paused != "" {
		return printable(pauseText(info))
	} else if info.Notice != "" {
		return printable(asSentence(info.Notice))
	}
	return ""
}

func (a *app) printFollows(follows []client.FollowInfo) {
	if len(follows) == 0 {
		a.err.printf("There are no follows. Start one with: onerow follow\n")
		return
	}
	rows := [][]cell{heading("NAME", "STATUS", "LAG", "RUNS", "ROWS REMOVED", "KEYS DELETED")}
	for _, info := range follows {
		rows = append(rows, []cell{{text: info.Name}, statusCell(info.Status), {text: lagOf(info)},
			{text: humanize.Comma(info.Runs)}, {text: humanize.Comma(info.RowsRemoved)}, {text: humanize.Comma(info.KeysDeleted)}})
	}
	a.out.printTable("", rows)
	for _, info := range follows {
		if trouble := followTrouble(info); trouble != "" {
			a.out.printf("\n%s: %s\n", a.out.styled(bold, oneLine(info.Name)), trouble)
		}
	}
}
