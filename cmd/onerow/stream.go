package main

import (
	"context"
	"os"

	"github.com/onerow/onerow/client/cli"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/worker"
)

func (backend) Stream(ctx context.Context, settings cli.Settings, action engines.StreamAction, watcher engines.StreamWatcher) (err error) {
	var config worker.Config
	// A plain pipe names no connection, so no config can get in its way.
	if _, mayBeTopic := engines.ParseTopic(action.DeadLetter); mayBeTopic || action.From != "" || action.To != "" {
		if config, err = (&node{settings: settings}).config(ctx, worker.Home{}); err != nil {
			return err
		}
	}
	metrics := worker.NewMetrics()
	metrics.SetReady(func(context.Context) error { return nil })
	metrics.Watch(action.StreamName(), watcher.Meter)
	stop, err := metrics.Listen(ctx, settings.MetricsListen)
	if err != nil {
		return err
	}
	defer stop()
	return worker.RunStream(ctx, config, worker.Console{In: os.Stdin, Out: os.Stdout, MemoryLimit: settings.MemoryLimit}, action, watcher)
}
