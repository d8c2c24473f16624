package workflows_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/workflows"
)

var recordAs = flag.String("record", "", "store this test run's histories under testdata/histories/NAME")

// stickyHost is the start of a sticky queue's name, which is that of the machine.
var stickyHost = regexp.MustCompile(`"name":"[^":]+:`)

// record stores the test's histories, one to a line. Those of a release are never recorded again.
func (s *stage) record(name string) { s.recordOnly(name, "") }

// recordOnly leaves out the histories of other workflows, unless workflowType is empty.
func (s *stage) recordOnly(name, workflowType string) {
	if *recordAs == "" {
		return
	}
	var lines bytes.Buffer
	for _, history := range s.server.Histories(s.t, s.queue) {
		if workflowType != "" && history.Type != workflowType {
			continue
		}
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history.History)
		require.NoError(s.t, err)
		require.NoError(s.t, json.Compact(&lines, text))
		lines.WriteByte('\n')
	}
	dir := filepath.Join("testdata", "histories", *recordAs)
	require.NoError(s.t, os.MkdirAll(dir, 0o755))
	require.NoError(s.t, os.WriteFile(filepath.Join(dir, name+".jsonl"), stickyHost.ReplaceAll(lines.Bytes(), []byte(`"name":"host:`)), 0o644))
}

// namesOf notes which workflows are registered.
type namesOf struct {
	worker.WorkflowReplayer

	names map[string]bool
}

func (r namesOf) RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions) {
	r.names[options.Name] = true
	r.WorkflowReplayer.RegisterWorkflowWithOptions(definition, options)
}

func TestRecordedHistoriesOfEveryWorkflowReplay(t *testing.T) {
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	require.NoError(t, err)
	unreplayed := namesOf{WorkflowReplayer: replayer, names: map[string]bool{}}
	workflows.Register(unreplayed, workflows.DefaultHeartbeatTimeout)

	files, err := filepath.Glob("testdata/histories/*/*.jsonl")
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range bytes.Lines(text) {
			history, err := temporal.HistoryFromJSON(bytes.NewReader(line), temporal.HistoryJSONOptions{})
			require.NoError(t, err)
			started := history.Events[0].GetWorkflowExecutionStartedEventAttributes()
			assert.NoError(t, replay(replayer, history, started), fmt.Sprint(file, ": ", started.GetWorkflowType().GetName()))
			delete(unreplayed.names, started.GetWorkflowType().GetName())
		}
	}
	assert.Empty(t, unreplayed.names, "these workflows have no recorded history")
}

// replay gives the workflow its own ids, from which those of its children are made.
func replay(replayer worker.WorkflowReplayer, history *historypb.History, started *historypb.WorkflowExecutionStartedEventAttributes) error {
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history,
		worker.ReplayWorkflowHistoryOptions{
			OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
		})
}
