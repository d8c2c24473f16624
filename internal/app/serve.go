package app

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/internal/embedded"
	"github.com/onerow/onerow/internal/savedactions"
	"github.com/onerow/onerow/worker"
)

// Serve implements cli.Backend.
func (Backend) Serve(ctx context.Context, settings cli.Settings, frontend cli.Frontend) error {
	n, err := newNode(settings)
	if err != nil {
		return err
	}
	defer n.close()
	home, err := worker.OpenHome()
	if err != nil {
		return err
	}
	started, err := n.startWorker(ctx)
	if err != nil {
		return err
	}

	var local client.LocalWorkers
	if settings.Embedded {
		local = started
	}
	// The steps of one run must all have the same config.
	switch {
	case settings.Embedded && started.Served(settings.TaskQueue):
		n.log.Warn("Another onerow serve on this home has the task queue, and keeps it", zap.String("task_queue", settings.TaskQueue))
	case !settings.Embedded && n.lacksConfig:
		n.log.Info("There is no config, so the cluster's workers do all the work", zap.String("task_queue", settings.TaskQueue))
	default:
		if err := started.Serve(settings.TaskQueue); err != nil {
			return err
		}
	}

	connected := n.newClient(local)
	if err := connected.ServeStreams(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if frontend.Temporal != nil {
		go embedded.Relay(ctx, frontend.Temporal, home.TemporalDir())
	}
	group.Go(func() error { return connected.ServeSchedules(ctx) })
	group.Go(func() error { return connected.ServeFollows(ctx) })
	group.Go(func() error { return frontend.Run(ctx, connected, savedactions.NewStore(home.ActionsDir())) })
	group.Go(func() error {
		select {
		case err := <-started.Fatal():
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}
