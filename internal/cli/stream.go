package cli

import (
	"context"
	"fmt"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/workflows"
)

func (a *app) streamCommand() *cobra.Command {
	var action streams.Action
	var detach bool
	var maxInvalid float64
	command := &cobra.Command{
		Use:   "stream [FILE...] --key FIELD [--time FIELD] [--ttl 5m | --window 5m]",
		Short: "Drop the duplicates from a stream of events",
		Long: `Let the first event with each key through, unchanged, and drop its duplicates.

It reads JSON Lines from the files, which may be compressed with gzip or zstd, or from stdin, and
writes to stdout, unless --from or --to say otherwise. It needs no server. From one Kafka topic
to another each event is written exactly once and in order, whatever is killed, and more copies
of the same command share the work. Ctrl-C ends it cleanly.`,
		Example: `  onerow stream --key event_id --time timestamp --ttl 5m < events.jsonl > clean.jsonl
  onerow stream --key user.id,action --time at --window 1h --dead-letter invalid.jsonl
  onerow stream 09.jsonl.gz --key @value --except received_at --state seen >> clean.jsonl
  onerow stream --key @key --ttl 1h --from bus/clicks --to bus/clicks-clean
  onerow stream --key event_id --ttl 1d --from bus/clicks --to shop/public/clicks --detach`,
		RunE: func(command *cobra.Command, files []string) (err error) {
			action.Files = files
			for _, names := range []engines.Names{action.Keys, action.Except} {
				for i, name := range names {
					names[i] = strings.TrimSpace(name)
				}
			}
			if command.Flags().Changed("max-invalid") {
				action.MaxInvalid = &maxInvalid
			}
			if action.To, err = a.tableName(action.To); err != nil {
				return err
			}
			if detach {
				return a.detachStream(command.Context(), action)
			}
			return a.runStream(command.Context(), action)
		},
	}
	addStreamFlags(command.Flags(), &action)
	command.Flags().Float64Var(&maxInvalid, "max-invalid", 0, "stop when more than this `fraction` of the events is invalid (default: when all are)")
	a.addMetricsFlag(command.Flags())
	command.Flags().BoolVar(&detach, "detach", false, "have the cluster's workers, or else onerow serve, run it until onerow streams stop")
	command.Flags().IntVar(&action.Instances, "instances", 0, "with --detach: run `N` copies, which share the partitions (default 1)")
	command.MarkFlagsMutuallyExclusive("detach", "metrics-listen")
	return command
}

func addStreamFlags(flags *pflag.FlagSet, action *streams.Action) {
	flags.SortFlags = false
	// The table commands say --keys.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "keys" {
			name = "key"
		}
		return pflag.NormalizedName(name)
	})
	flags.StringSliceVar((*[]string)(&action.Keys), "key", nil, "`fields` that make the key, nested ones as a.b; or @key, @header:NAME, @value")
	flags.StringSliceVar((*[]string)(&action.Except), "except", nil, "with --key @value: compare the JSON event less these `fields`")
	flags.StringVar(&action.Time, "time", "", "`field` with the event's time (default: the record's on Kafka, else when it is read)")
	flags.StringVar(&action.TimeUnit, "time-unit", "", "`unit` of epoch numbers: s, ms, us or ns (default: told by their size)")
	flags.StringVar(&action.TTL, "ttl", "", "drop a key's events for this `duration` after one has passed (default without --time or --from: for ever)")
	flags.StringVar(&action.Window, "window", "", "pass a key's first event in each window of this `duration`")
	flags.StringVar(&action.Lateness, "lateness", "", "`duration` by which events may be out of order (default: one TTL or window)")
	flags.StringVar((*string)(&action.MissingKey), "missing-key", "", "`choice` for an event without a key: invalid (the default) or pass")
	flags.StringVar(&action.State, "state", "", "keep the state in this `folder`, for the next command")
	flags.StringVar(&action.From, "from", "", "read this `connection/topic`")
	flags.StringVar(&action.To, "to", "", "write to this `connection/topic`, or upsert into connection/schema/table")
	flags.StringVar(&action.DeadLetter, "dead-letter", "", "put invalid events in this `file` or connection/topic, and go on")
	flags.StringVar(&action.Name, "name", "", "the stream's `name`, and its consumer group's (default: made from --from and --to)")
	flags.BoolVar(&action.Partitioned, "partitioned", false, "a key's events are all in one partition already: do not repartition")
	flags.BoolVar(&action.AtLeastOnce, "at-least-once", false, "use no transactions: after a crash an event may be written again")
	flags.StringVar(&action.Idle, "idle", "", "`duration` after which an empty partition no longer holds back expiry (default 1m)")
	flags.BoolVar(&action.UntilEnd, "until-end", false, "stop once all that the topic held at the start is done")
	flags.BoolVar(&action.LogEvents, "log-events", false, "log process or drop for each event, on stderr")
}

func (a *app) addMetricsFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.settings.MetricsListen, "metrics-listen", "", "serve /metrics, /healthz and /readyz on this `address`, such as 127.0.0.1:9464")
}

func (a *app) runStream(ctx context.Context, action streams.Action) error {
	if err := action.Validate(); err != nil {
		return err
	}
	if action.Instances != 0 {
		return engines.Invalid.Errorf("--instances goes with --detach. Without it, start the same command several times.")
	}
	// A second signal ends the process at once, which is as safe as any kill.
	defer context.AfterFunc(ctx, func() { signal.Reset(stopSignals...) })()
	view := a.newStreamView(action)
	err := view.during(func() error { return a.backend.Stream(ctx, a.settings, action, view.watcher()) })
	status := view.meter.Status()
	if err != nil && status.Ingested == 0 && status.Processed == 0 {
		return err
	}
	if !a.settings.JSON {
		printStreamReport(a.err, status.Counts)
	} else if counts := jsonLine(status.Counts); err == nil {
		a.err.printf("%s\n", counts)
	} else {
		return fmt.Errorf("%w\n%s", err, counts) // The counts are always the last line.
	}
	return err
}

func (a *app) detachStream(ctx context.Context, action streams.Action) error {
	if err := workflows.ValidateStream(action); err != nil {
		return err
	}
	return a.connected(ctx, func(c *client.Client) error {
		run, err := c.StartStream(ctx, action)
		name := action.StreamName()
		switch {
		case err != nil:
			return err
		case run.Resumed:
			return engines.Refused.Errorf("The stream %[1]s is already running. Nothing was changed.\nTo change it, first: onerow streams stop %[1]s", name)
		}
		info, err := c.Stream(ctx, name)
		if err != nil {
			return err
		}
		started := "Started the stream " + name + ". See it with: onerow streams " + name
		if a.settings.Embedded {
			started += "\nWithout a Temporal cluster, it runs while onerow serve does."
		}
		printResult(a, info, started, nil)
		return nil
	})
}
