// Package app is the onerow program: it gives the command line its worker and the embedded Temporal.
package app

import (
	"context"

	"go.uber.org/zap"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/cli"
)

// Backend implements cli.Backend with the real engines and the embedded Temporal.
type Backend struct{}

// Connect implements cli.Backend.
func (Backend) Connect(ctx context.Context, settings cli.Settings) (*client.Client, func(), error) {
	n, err := newNode(settings)
	if err != nil {
		return nil, nil, err
	}
	n.isCommand = true
	var local client.LocalWorkers
	if settings.Embedded {
		local, err = n.startWorker(ctx)
	} else if err = n.listen(ctx); err == nil {
		err = n.connect(ctx, "")
	}
	if err != nil {
		n.close()
		return nil, nil, err
	}
	return n.newClient(local), n.close, nil
}

// Work implements cli.Backend.
func (Backend) Work(ctx context.Context, settings cli.Settings) error {
	n, err := newNode(settings)
	if err != nil {
		return err
	}
	defer n.close()
	started, err := n.startWorker(ctx)
	if err != nil {
		return err
	}
	if err := started.Serve(settings.TaskQueue); err != nil {
		return err
	}
	n.newClient(nil) // For the metrics of follows.
	n.log.Info("Worker ready", zap.String("task_queue", settings.TaskQueue))
	select {
	case err := <-started.Fatal():
		return err
	case <-ctx.Done():
		n.log.Info("Worker draining", zap.Stringer("drain_timeout", settings.DrainTimeout))
		return nil
	}
}
