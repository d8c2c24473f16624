package cli

import (
	"cmp"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/workflows"
)

func (a *app) streamsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "streams [NAME]",
		Short: "Show the streams that the workers, or onerow serve, host",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				if len(args) == 1 {
					info, err := c.Stream(command.Context(), args[0])
					return show(a, info, err, a.printStream)
				}
				streams, err := c.Streams(command.Context())
				return show(a, streams, err, a.printStreams)
			})
		},
	}
	command.AddCommand(&cobra.Command{
		Use:   "stop NAME",
		Short: "Stop a stream, which keeps its offsets and state for the next start",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.connected(command.Context(), func(c *client.Client) error {
				result, err := c.StopStream(command.Context(), args[0])
				return show(a, result, err, func(result workflows.StreamResult) { printStreamReport(a.out, result.Counts) })
			})
		},
	})
	return command
}

func show[T any](a *app, value T, err error, inWords func(T)) error {
	if err == nil && a.settings.JSON {
		printJSON(a.out, value)
	} else if err == nil {
		inWords(value)
	}
	return err
}

func (a *app) printStream(info client.StreamInfo) {
	a.out.printf("%s: %s, started %s.\n", a.out.styled(bold, oneLine(info.Name)), info.Status, humanize.Time(info.StartedAt))
	if info.Status == client.Running {
		a.out.printf("Instances: %d. Lag: %s. State: %s.\n", info.Instances, humanize.Comma(info.Lag), stateSize(info.Stats))
	}
	if info.Status == client.Running || info.Status == client.Completed {
		printStreamReport(a.out, info.Counts)
	}
	if trouble := cmp.Or(info.Error, info.Notice); trouble != "" {
		a.out.printf("%s\n", printable(asSentence(trouble)))
	}
}

func (a *app) printStreams(streams []client.StreamInfo) {
	if len(streams) == 0 {
		a.err.printf("There are no streams. Start one with: onerow stream --detach\n")
		return
	}
	rows := [][]cell{heading("NAME", "STATUS", "INSTANCES", "INGESTED", "PROCESSED", "DROPPED", "LATE", "INVALID", "LAG", "KEYS")}
	for _, info := range streams {
		status := cell{text: string(info.Status)}
		if info.Error != "" {
			status.style = red
		} else if info.Notice != "" {
			status = cell{"has a notice", yellow}
		}
		row := []cell{{text: info.Name}, status, {text: strconv.Itoa(info.Instances)}}
		for _, count := range []int64{info.Ingested, info.Processed, info.Dropped, info.Late, info.Invalid, info.Lag, info.StateKeys} {
			row = append(row, cell{text: humanize.Comma(count)})
		}
		rows = append(rows, row)
	}
	a.out.printTable("", rows)
}
