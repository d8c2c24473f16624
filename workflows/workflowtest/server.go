// Package workflowtest runs Temporal's own server, from its CLI, for tests.
package workflowtest

import (
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/onerow/onerow/internal/testbed"
)

const (
	// WaitTimeout is how long a test waits for something that should come at once, on a busy machine.
	WaitTimeout = 3 * time.Minute
	// PollInterval is the interval at which tests poll.
	PollInterval = 50 * time.Millisecond
)

// Server is a Temporal server on loopback. It ends with the test binary, however that ends.
type Server struct {
	Address string
	Client  client.Client

	// stdin is the input of the wrapper shell, which kills the server when stdin is closed.
	stdin io.Closer
}

var shared struct {
	sync.Mutex
	server *Server
}

// Shared returns the server that all tests of this binary use, each with a task queue of its own.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = start(t)
	}
	return shared.server
}

// NewTaskQueue returns a name that no other test has.
func NewTaskQueue() string { return "test-" + rand.Text()[:10] }

func start(t testing.TB) *Server {
	t.Helper()
	port := testbed.FreePort(t)
	args := []string{"-c", `exec 3<&0; "$@" & server=$!; read _ <&3; kill -KILL $server`, "sh",
		testbed.Tool(t, "bin", "temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(port)}
	for _, setting := range []string{
		"frontend.enableServerVersionCheck=false",
		// By default no timer fires within a second, and no workflow id is used twice in one.
		`history.timerProcessorMaxTimeShift="50ms"`, `history.workflowIdReuseMinimalInterval="0s"`,
		"frontend.namespaceRPS.visibility=1000",
	} {
		args = append(args, "--dynamic-config-value", setting)
	}
	shell := exec.Command("sh", args...)
	shell.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	stdin, err := shell.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())

	server := &Server{Address: fmt.Sprint("127.0.0.1:", port), stdin: stdin}
	server.Client, err = client.NewLazyClient(client.Options{
		HostPort: server.Address, Identity: "test", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := server.Client.DescribeTaskQueue(t.Context(), "any", enumspb.TASK_QUEUE_TYPE_WORKFLOW)
		return err == nil
	}, WaitTimeout, PollInterval, "Temporal did not start")
	return server
}

// History is one workflow's events.
type History struct {
	Type string
	*historypb.History
}

// Histories returns the history of each workflow on the queue, once none of them is running.
func (s *Server) Histories(t testing.TB, taskQueue string) []History {
	t.Helper()
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("TaskQueue = %q", taskQueue)}
	var listed *workflowservice.ListWorkflowExecutionsResponse
	require.Eventually(t, func() bool {
		var err error
		listed, err = s.Client.ListWorkflow(t.Context(), request)
		// Those that are running come first.
		return err == nil && len(listed.GetExecutions()) > 0 && listed.GetExecutions()[0].GetCloseTime() != nil
	}, WaitTimeout, PollInterval, "workflows are still running")

	var histories []History
	for _, run := range listed.GetExecutions() {
		history := History{Type: run.GetType().GetName(), History: &historypb.History{}}
		events := s.Client.GetWorkflowHistory(t.Context(), run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId(),
			false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			require.NoError(t, err)
			history.Events = append(history.Events, event)
		}
		histories = append(histories, history)
	}
	return histories
}

// Receive returns the next value from the channel, and fails the test if none comes.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(WaitTimeout):
		require.FailNow(t, "what the test waits for did not happen")
	}
	return value
}
