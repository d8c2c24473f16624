package worker

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/onerow/onerow/workflows/workflowtest"
)

func newTestWorker(t *testing.T, connection client.Client) *Worker {
	t.Setenv("ONEROW_HOME", t.TempDir())
	home, err := OpenHome()
	require.NoError(t, err)
	started, err := New(t.Context(), connection, home, FolderConfig(t.TempDir(), false), Options{HeartbeatTimeout: 5 * time.Second})
	require.NoError(t, err)
	t.Cleanup(started.Stop)
	return started
}

func TestAQueueOnDemandIsPolledOnlyWhileItHasARun(t *testing.T) {
	connection, name := workflowtest.Shared(t).Client, workflowtest.NewTaskQueue()
	started := newTestWorker(t, connection)
	isIdle := func() bool {
		started.mutex.Lock()
		defer started.mutex.Unlock()
		return len(started.queues[name].pollers) == 0
	}
	require.NoError(t, started.ServeOnDemand(name, false))
	require.True(t, isIdle())
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), workflowtest.WaitTimeout)
		run, err := connection.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: name}, "ListConnections", struct{}{})
		require.NoError(t, err)
		require.NoError(t, run.Get(ctx, nil))
		cancel()
		require.Eventually(t, isIdle, workflowtest.WaitTimeout, workflowtest.PollInterval)
		require.True(t, started.Served(name))
	}
}

func TestReadinessNeedsNoRightsOutsideTheNamespace(t *testing.T) {
	// An API key of Temporal Cloud may make only the calls that name a namespace, and GetSystemInfo.
	asAPIKey := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if _, isScoped := request.(interface{ GetNamespace() string }); !isScoped && !strings.HasSuffix(method, "/GetSystemInfo") {
			return serviceerror.ToStatus(serviceerror.NewPermissionDenied("Request unauthorized.", "")).Err()
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	connection, err := client.DialContext(t.Context(), client.Options{
		HostPort:          workflowtest.Shared(t).Address,
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(asAPIKey)}},
	})
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	started := newTestWorker(t, connection)
	require.NoError(t, started.Serve(workflowtest.NewTaskQueue()))
	require.Eventually(t, func() bool { return started.Metrics.Ready(t.Context()) == nil }, workflowtest.WaitTimeout, workflowtest.PollInterval)
}
