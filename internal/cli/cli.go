// Package cli is onerow's command line. It reaches data only through package client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// Backend is what the commands need from the program around them, which links the engines and
// the embedded Temporal.
type Backend interface {
	// Connect returns a client of the cluster, or of the embedded Temporal and a worker of its own.
	Connect(ctx context.Context, settings Settings) (connected *client.Client, closeAll func(), err error)
	// Work runs a worker on the cluster until ctx ends, and then drains it.
	Work(ctx context.Context, settings Settings) error
	// Serve runs a worker, and the embedded Temporal if there is no cluster, for as long as the frontend runs.
	Serve(ctx context.Context, settings Settings, frontend Frontend) error
	// Stream runs a stream in this process, without Temporal, until its input or ctx ends.
	Stream(ctx context.Context, settings Settings, action streams.Action, watcher streams.Watcher) error
}

// Settings are the flags that say where and how runs are done.
type Settings struct {
	// Embedded means that there is no cluster to use.
	Embedded bool
	// DemoTable is the sample table to make, in a fresh lakehouse that takes the config's place.
	DemoTable *engines.TableName
	Config    string
	URL       string
	// AllowS3Writes is the connection's allow_s3_writes where URL is a folder.
	AllowS3Writes bool
	TaskQueue     string
	// MemoryLimit and IndexLimit are in bytes, and zero for the default.
	MemoryLimit      int64
	IndexLimit       int64
	SplitRows        int64
	HeartbeatTimeout time.Duration
	DrainTimeout     time.Duration
	MetricsListen    string
	LogLevel         string
	JSON             bool
}

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitRefused
	exitDuplicates
)

var errDuplicates = errors.New("the table has duplicates")

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// app is one invocation.
type app struct {
	backend  Backend
	settings Settings
	in       *os.File
	out, err *screen
	// accepted is set once the command line has been parsed: an earlier error is one of usage.
	accepted bool
	// reachedBackend is set once the command has a client, and so could have changed something.
	reachedBackend bool
}

// Run runs the command line, and returns its exit code.
func Run(ctx context.Context, args []string, backend Backend) int {
	ctx, stop := signal.NotifyContext(ctx, stopSignals...)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once, which is as safe as any kill.
	a := &app{backend: backend, in: os.Stdin, out: newScreen(os.Stdout), err: newScreen(os.Stderr)}
	return a.run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil && a.out.failure != nil {
		err = fmt.Errorf("The result could not be written: %w", a.out.failure)
	}
	switch err = client.Explain(err); {
	case err == nil:
		return exitDone
	case errors.Is(err, errDuplicates):
		return exitDuplicates
	case errors.Is(err, context.Canceled):
		err = engines.Failed.Codef("interrupted", "Interrupted.")
	case !a.accepted:
		err = engines.Invalid.Codef("usage", "%w\nSee: %s --help", err, command.CommandPath())
		// The parser stops at the first error, which may come before --json.
		a.settings.JSON = a.settings.JSON || slices.Contains(args, "--json")
	}
	a.printFailure(command, err)
	switch engines.KindOf(err) {
	case engines.Invalid:
		return exitUsage
	case engines.Refused:
		return exitRefused
	default:
		return exitFailed
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "onerow",
		Short: "Leave exactly one row per key in a table, in place",
		Long: `onerow leaves exactly one row per key in Iceberg, Delta Lake and PostgreSQL tables,
in place, while other writers keep writing. A run changes its table once or not at all.

With TEMPORAL_ADDRESS set, runs go to that cluster for "onerow worker" to do.
Without it, each command runs Temporal and a worker itself.

Exit codes: 0 done, 1 failed, 2 bad usage, action or config, 3 refused for safety
with nothing changed, 4 --check found duplicates.`,
		Example: `  onerow demo
  onerow scan  dwh/sales/orders --keys order_id
  onerow dedup dwh/sales/orders --keys order_id --latest updated_at
  onerow dedup public.orders --keys order_id --url postgres://localhost/shop`,
		Version:       thisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := cmp.Or(command.ValidateFlagGroups(), refuseEmpty(command.Flags()))
			a.accepted = err == nil
			return err
		},
	}
	a.addSettingsFlags(root.PersistentFlags())
	root.AddCommand(a.demoCommand(), a.initCommand(), a.tablesCommand(), a.describeCommand(), a.profileCommand(), a.applyCommand())
	root.AddCommand(a.scanCommand(), a.dedupCommand(), a.followCommand(), a.followsCommand(),
		a.runsCommand(), a.undoCommand(), a.optimizeCommand(), a.vacuumCommand(), a.streamCommand(), a.streamsCommand(), a.workerCommand())
	root.AddCommand(a.serveCommand(), a.pipelineCommand(), a.scheduleCommand(), a.doctorCommand(), a.schemaCommand(), a.versionCommand())
	root.SetVersionTemplate("{{.Version}}\n")
	a.addCompletions(root)
	return root
}

// connected runs work with a client, on the cluster if one is set.
func (a *app) connected(ctx context.Context, work func(*client.Client) error) error {
	a.settings.Embedded = a.settings.DemoTable != nil || !client.ClusterIsSet()
	if !a.settings.Embedded && a.settings.URL != "" {
		return engines.Invalid.Errorf("A folder or --url cannot be used with a Temporal cluster, whose workers reach only their own connections. " +
			"Add it to the workers' config, or unset TEMPORAL_ADDRESS.")
	}
	if !a.settings.Embedded && (a.settings.Config != "" || a.settings.MemoryLimit != 0 || a.settings.IndexLimit != 0) {
		a.err.printf("With a Temporal cluster, the workers' own config and memory limit apply, and not this command's.\n")
	}
	if a.settings.URLIsFolder() {
		a.settings.URL, _ = absolute(a.settings.URL) // Without a working directory, the engine finds no folder.
	}
	connected, closeAll, err := a.backend.Connect(ctx, a.settings)
	if err != nil {
		return err
	}
	defer closeAll()
	a.reachedBackend = true
	return work(connected)
}
