package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/worker"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func TestMain(m *testing.M) {
	if _, err := testbed.FindTool("bin", "temporal"); err != nil {
		fmt.Println("--- SKIP: the examples:", err) // An example cannot skip itself.
		return
	}
	home, err := os.MkdirTemp("", "onerow-examples-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	t := setUp{}
	server := workflowtest.Shared(t)
	require.NoError(t, errors.Join(os.Setenv("ONEROW_HOME", home), os.Setenv("TEMPORAL_ADDRESS", server.Address),
		os.Setenv("TEMPORAL_CONFIG_FILE", home+"/none.toml"), os.Setenv("TEMPORAL_NAMESPACE", "default")))

	opened, err := worker.OpenHome()
	require.NoError(t, err)
	config, release, err := connections.MakeDemo(t.Context(), opened, engines.TableName{Connection: "demo", Namespace: []string{"sales"}, Name: "orders"})
	require.NoError(t, err)
	defer release()
	started, err := worker.New(t.Context(), server.Client, opened, config, worker.Options{HeartbeatTimeout: time.Minute})
	require.NoError(t, err)
	defer started.Stop()
	require.NoError(t, started.Serve(workflows.TaskQueue))
	m.Run()
}

// setUp stands in for a test where there is none yet.
type setUp struct{ testing.TB }

func (setUp) Helper()                           {}
func (setUp) Name() string                      { return "TestMain" }
func (setUp) Context() context.Context          { return context.Background() }
func (setUp) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (setUp) FailNow()                          { os.Exit(1) }
