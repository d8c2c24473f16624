package app

import (
	"cmp"
	"context"
	"os"
	"slices"

	temporal "go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/embedded"
	"github.com/onerow/onerow/internal/logging"
	"github.com/onerow/onerow/internal/metrics"
	"github.com/onerow/onerow/worker"
)

// node holds the resources that one process has opened, and closes them in reverse order.
type node struct {
	settings cli.Settings
	log      *zap.Logger
	temporal temporal.Client
	metrics  *metrics.Metrics
	closers  []func()
	// isCommand means that the worker, if there is one, serves only the user's own command.
	isCommand bool
	// lacksConfig means that the worker reaches nothing but the lakehouse in its own home.
	lacksConfig bool
}

func (n *node) startWorker(ctx context.Context) (*worker.Worker, error) {
	home, err := worker.OpenHome()
	if err != nil {
		return nil, err
	}
	config, err := n.config(ctx, home)
	if err == nil && !n.settings.Embedded {
		err = config.Check() // A worker runs unattended, so report config errors at startup.
	}
	if err == nil {
		err = n.listen(ctx)
	}
	if err == nil {
		err = n.connect(ctx, home.TemporalDir())
	}
	if err != nil {
		return nil, err
	}
	n.lacksConfig = config.IsDefault && len(config.Connections) == 1 && config.Connections[config.Names()[0]].HomeFolder != ""
	// The SDK caches 10,000 workflows by default, and never drops a table's lock, which ends by termination.
	sdkworker.SetStickyWorkflowCacheSize(cachedWorkflows)
	var reports activities.Reports
	if n.settings.Embedded {
		reports = activities.Reports{Folder: home.Path("reports"), Anywhere: n.isCommand}
	}
	started, err := worker.New(ctx, n.temporal, home, config, worker.Options{
		MemoryLimit:      n.settings.MemoryLimit,
		IndexLimit:       n.settings.IndexLimit,
		SplitRows:        n.settings.SplitRows,
		HeartbeatTimeout: n.settings.HeartbeatTimeout,
		DrainTimeout:     n.settings.DrainTimeout,
		Reports:          reports,
		Metrics:          n.metrics,
	})
	if err == nil {
		n.closers = append(n.closers, started.Stop)
	}
	return started, err
}

// listen is called before the worker starts, so that the health probes answer while it starts and drains.
func (n *node) listen(ctx context.Context) error {
	stop, err := n.metrics.Listen(ctx, n.settings.MetricsListen)
	if err == nil {
		n.closers = append(n.closers, stop)
	}
	return err
}

func (n *node) config(ctx context.Context, home worker.Home) (worker.Config, error) {
	switch s := n.settings; {
	case s.DemoTable != nil:
		config, release, err := connections.MakeDemo(ctx, home, *s.DemoTable)
		if err == nil {
			n.closers = append(n.closers, release)
		}
		return config, err
	case s.URL != "" && s.Config != "":
		return worker.Config{}, engines.Invalid.Errorf("--url takes the place of --config. Leave one out.")
	case s.URLIsFolder():
		return worker.FolderConfig(s.URL, s.AllowS3Writes), nil
	case s.URL != "":
		return worker.URLConfig(s.URL), nil
	default:
		return worker.LoadConfig(s.Config)
	}
}

func (n *node) connect(ctx context.Context, embeddedDir string) (err error) {
	log := logging.ForTemporal(n.log)
	var metrics temporal.MetricsHandler
	if n.settings.MetricsListen != "" {
		handler, reporting := n.metrics.Temporal()
		metrics, n.closers = handler, append(n.closers, func() { _ = reporting.Close() })
	}
	if n.settings.Embedded {
		server, err := embedded.Open(ctx, embeddedDir, log, metrics)
		if err != nil {
			return err
		}
		n.temporal, n.closers = server.Client, append(n.closers, server.Close)
	} else if n.temporal, err = client.DialTemporal(ctx, log, metrics); err != nil {
		return err
	}
	n.closers = append(n.closers, n.temporal.Close)
	return nil
}

// newClient returns a client on the node's connection, and exports the metrics of the follows that it sees. local is
// nil with a cluster.
func (n *node) newClient(local client.LocalWorkers) *client.Client {
	connected := client.New(n.temporal, client.Options{TaskQueue: n.settings.TaskQueue, WorkflowTaskTimeout: n.settings.HeartbeatTimeout, Local: local})
	n.metrics.WatchFollows(func(ctx context.Context) (states []metrics.Follow, _ error) {
		follows, err := connected.Follows(ctx)
		for _, info := range follows {
			states = append(states, metrics.Follow{Name: info.Name, Table: info.Table, LagSeconds: info.LagSeconds, IsPaused: info.Paused != ""})
		}
		return states, err
	})
	return connected
}

func (n *node) close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
}

func newNode(settings cli.Settings) (*node, error) {
	log, err := logging.New(os.Stderr, cmp.Or(settings.LogLevel, "off"), settings.JSON)
	if err != nil {
		return nil, err
	}
	zap.RedirectStdLog(log) // Some libraries write there.
	return &node{settings: settings, log: log, metrics: metrics.New()}, nil
}

// cachedWorkflows is how many runs are kept in memory between their steps. Any more are replayed.
const cachedWorkflows = 128
