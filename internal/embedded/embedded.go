// Package embedded runs a real Temporal server inside the process, on SQLite and loopback.
//
// Two servers on one file would steal its shard from each other, so only one of the processes that share a
// folder hosts the server, and the others connect to it. When the host exits or is killed, another process
// gets the file lock and starts a server on the same file.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

const (
	namespace    = client.DefaultNamespace
	retryEvery   = 25 * time.Millisecond
	startTimeout = time.Minute
)

// Temporal is this process's handle on a folder's server, as its host or as a client.
type Temporal struct {
	// Client stays connected whichever process hosts the server.
	Client client.Client

	stopHosting context.CancelFunc
	hosted      chan struct{}
	watch       *faultWatch
}

// Open connects to the folder's server, and hosts it whenever no other process does. The metrics
// are those of the connection, and may be nil.
func Open(ctx context.Context, dir string, logger log.Logger, metrics client.MetricsHandler) (*Temporal, error) {
	path := filepath.Join(dir, "history.db")
	hosting, stopHosting := context.WithCancel(context.WithoutCancel(ctx))
	t := &Temporal{stopHosting: stopHosting, hosted: make(chan struct{}), watch: newFaultWatch(path)}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	healthy := t.watch.whileHealthy()
	defer context.AfterFunc(healthy, func() { fail(context.Cause(healthy)) })()
	go func() {
		defer close(t.hosted)
		if err := host(hosting, dir, t.watch); err != nil && hosting.Err() == nil {
			logger.Error("The embedded Temporal did not start", "error", err)
			fail(cmp.Or(explainHistoryError(path, err), engines.Classify(err)))
		}
	}()

	var err error
	if t.Client, err = connect(ctx, dir, logger, metrics); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close stops the server, if this process hosts it. The caller closes Client.
func (t *Temporal) Close() {
	t.stopHosting()
	select {
	case <-t.hosted:
	case <-t.watch.whileHealthy().Done(): // A server that cannot use its file may never finish starting, or stopping.
	}
}

// host waits for the folder's lock, and then runs the server until ctx ends.
func host(ctx context.Context, dir string, watch *faultWatch) error {
	lock := flock.New(filepath.Join(dir, "host.lock"))
	if _, err := lock.TryLockContext(ctx, retryEvery); err != nil {
		return err
	}
	defer lock.Close()

	database, err := openHistory(ctx, watch.path)
	if err != nil {
		return err
	}
	history, err := openFile(database.DatabaseName)
	if err != nil {
		return err
	}
	defer history.Close()
	var server temporal.Server
	var reached endpoint
	// A port that was free a moment ago may have been taken.
	for range 3 {
		if server, reached, err = startServer(database, history, watch); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the embedded Temporal did not start: %w", err)
	}
	if err = reached.publish(dir); err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, removeEndpoint(dir), server.Stop())
}

func connect(ctx context.Context, dir string, logger log.Logger, metrics client.MetricsHandler) (client.Client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf(
		"the embedded Temporal in %s does not answer. Another onerow may be hosting it while stopped, as by Ctrl-Z", dir))
	defer cancel()
	options := client.Options{
		HostPort:                "passthrough:///embedded",
		Namespace:               namespace,
		Logger:                  logger,
		MetricsHandler:          metrics,
		WorkerHeartbeatInterval: -1,
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx, dir) }),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: retryEvery, Multiplier: 1, MaxDelay: retryEvery},
				MinConnectTimeout: startTimeout,
			}),
		}},
	}
	for {
		connection, err := client.DialContext(ctx, options)
		if err == nil {
			return connection, nil
		} else if fault, isFault := errors.AsType[*serviceerror.FailedPrecondition](err); isFault && ctx.Err() == nil {
			return nil, engines.Failed.Errorf("%w", fault)
		}
		if retry.Sleep(ctx, retryEvery) != nil {
			return nil, context.Cause(ctx)
		}
	}
}

// dial waits for a host, so that a call made during a change of hosts is held and not failed.
func dial(ctx context.Context, dir string) (net.Conn, error) {
	for {
		connection, err := dialEndpoint(ctx, dir)
		if err == nil {
			return connection, nil
		}
		if retry.Sleep(ctx, retryEvery) != nil {
			return nil, err
		}
	}
}
