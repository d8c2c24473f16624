package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// server is onerow serve, ready.
type server struct {
	*process
	cli.Serving
}

func (s *site) startServer(onFault hook, args ...string) server {
	s.t.Helper()
	started := server{process: s.runWith(onFault, append([]string{"serve", "--listen", "127.0.0.1:0", "--json"}, args...)...).says("Console ready")}
	require.Eventually(s.t, func() bool { return json.Unmarshal([]byte(started.stdout.String()), &started.Serving) == nil },
		workflowtest.WaitTimeout, workflowtest.PollInterval)
	return started
}

// dialTemporal connects to the address of --temporal-listen, until the test ends.
func (s server) dialTemporal() temporal.Client {
	s.t.Helper()
	connection, err := temporal.DialContext(s.t.Context(), temporal.Options{HostPort: s.TemporalAddress})
	require.NoError(s.t, err)
	s.t.Cleanup(connection.Close)
	return connection
}

// request asks the console's API, with the link's token, and returns the status and the reply.
func (s server) request(method, path, body string) (int, string) {
	s.t.Helper()
	link, err := url.Parse(s.URL)
	require.NoError(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+link.Host+"/api/"+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+link.Query().Get("token"))
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(reply)
}

func TestServeDoesTheWorkflowsOfOtherTemporalClients(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, serving := s.orders(), s.startServer(nil, "--temporal-listen", "0")
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/\?token=\w{26}$`, serving.URL)
	require.Regexp(t, `^127\.0\.0\.1:`, serving.TemporalAddress)

	run, err := serving.dialTemporal().ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{TaskQueue: "onerow"}, "Deduplicate",
		json.RawMessage(`{"table": "`+table.String()+`", "keys": "id", "survivor": {"mode": "latest", "order_by": "version"}}`))
	require.NoError(t, err)
	var result workflows.Result
	require.NoError(t, run.Get(t.Context(), &result))
	table.requireDeduplicated(result)

	var report struct {
		Action json.RawMessage
		Steps  []client.Step
	}
	_, reply := serving.request("GET", "runs/"+result.RunID, "")
	require.NoError(t, json.Unmarshal([]byte(reply), &report))
	var steps []string
	for _, step := range report.Steps {
		steps = append(steps, step.Name+" "+string(step.Status))
	}
	assert.Equal(t, []string{"Prepare completed", "Scan completed", "Delete completed", "Summarize completed"}, steps)
	assert.Contains(t, string(report.Action), `"keys":["id"],"survivor":{"mode":"latest","order_by":["version"]}`, "a page gets one spelling")

	serving.signal(syscall.SIGTERM)
	serving.exits(0)
	assert.NotContains(t, serving.stderr.String(), serving.URL[len(serving.URL)-26:], "the token stays out of the log")
	assert.Empty(t, s.processFolders())
}

func TestServeOnAClusterIsItsWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t)).onCluster()
	s.env = append(s.env, "ONEROW_CONSOLE_TOKEN=a-token-of-my-own-choice")
	s.run("serve", "--temporal-listen", "0").exits(2, "a cluster is set")
	table, serving := s.orders(), s.startServer(nil)
	assert.True(t, strings.HasSuffix(serving.URL, "?token=a-token-of-my-own-choice"), serving.URL)

	status, reply := serving.request("POST", "deduplicate", `{"action": {"table": "`+table.String()+`", "keys": "id", "keep_removed": false}}`)
	assert.Equal(t, http.StatusConflict, status, "a run that cannot be undone needs consent")
	assert.Contains(t, reply, "gone for good")
	status, reply = serving.request("POST", "deduplicate", `{"action": {"table": "`+table.String()+`", "keys": "di"}, "permanent": true}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, reply, "there is no column")
	table.requireDeduplicated(resultOf(s.run(table.dedup()...)))
	serving.signal(os.Interrupt)
	serving.exits(0)
}

func TestServeSaysWhatIsWrongWithItsSettings(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	s := newSite(t, nil)
	s.run("serve", "--listen", taken.Addr().String()).exits(2, "Choose another with --listen")
	s.run("serve", "--listen", "console").exits(2, "Write a host and a port")
	s.run("serve", "--listen", "0", "--temporal-listen", "0.0.0.0:0").exits(2, "only a loopback address")
	s.env = append(s.env, "ONEROW_CONSOLE_TOKEN=short")
	s.run("serve", "--listen", "0").exits(2, "at least 16")
}
