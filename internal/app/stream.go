package app

import (
	"context"
	"os"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/metrics"
	"github.com/onerow/onerow/internal/streamhost"
	"github.com/onerow/onerow/worker"
)

// Stream implements cli.Backend.
func (Backend) Stream(ctx context.Context, settings cli.Settings, action streams.Action, watcher streams.Watcher) (err error) {
	var config worker.Config
	// A plain pipe uses no connection, so skip the config, whose errors would otherwise stop it.
	if _, mayBeTopic := streams.ParseTopic(action.DeadLetter); mayBeTopic || action.From != "" || action.To != "" {
		if config, err = (&node{settings: settings}).config(ctx, worker.Home{}); err != nil {
			return err
		}
	}
	probes := metrics.New()
	probes.SetReady(func(context.Context) error { return nil })
	probes.Watch(action.StreamName(), watcher.Meter)
	stop, err := probes.Listen(ctx, settings.MetricsListen)
	if err != nil {
		return err
	}
	defer stop()
	resources := engines.Resources{Memory: budget.ForProcess(settings.MemoryLimit), ScratchDir: os.TempDir()}
	return streamhost.Run(ctx, connections.New(config, worker.Home{}, resources), &streamhost.Stdio{In: os.Stdin, Out: os.Stdout}, action, watcher)
}
