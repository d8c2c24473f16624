package workflows_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

var patternTables = flag.Int("pattern.tables", 21, "how many tables the pattern matches")

func (s *stage) addTables(count int) {
	for i := range count {
		s.tables = append(s.tables, orders.Sibling(fmt.Sprintf("t%04d", i)))
	}
}

func scanStep(table string, check bool) workflows.Step {
	return workflows.Step{Scan: &workflows.ScanStep{Action: engines.Action{Table: table, Keys: byID.Keys}, Check: check}}
}

func TestPatternGoesOnPastARefusedTableAndStaysWithinTemporalsLimits(t *testing.T) {
	s := newStage(t)
	s.addTables(*patternTables)
	s.tables, s.refused = append(s.tables, orders.Sibling("t0001_backup_0123abcd")), "t0003"
	request := pipelineOf(scanStep("dwh/**", false))
	request.OnError = workflows.ContinueOnError
	result, err := s.Pipeline(t.Context(), request)
	require.ErrorContains(t, err, "dwh/sales/t0003")
	assert.Len(t, result.Tables, *patternTables)
	assert.Equal(t, map[workflows.StepStatus]int{workflows.StepCompleted: *patternTables - 1, workflows.StepRefused: 1}, result.Steps[0].Counts)
	assert.Equal(t, workflows.TableResult{Table: "dwh/sales/t0020", Status: workflows.StepCompleted, DuplicateRows: 42}, result.Tables[20])
	pipeline, err := activities.FindExecution(t.Context(), s.server.Client, result.RunID)
	require.NoError(t, err)
	// Under one event for each table keeps the most tables that a pipeline may have within Temporal's 51,200.
	t.Logf("The pipeline's history has %d events and %d bytes.", pipeline.GetHistoryLength(), pipeline.GetHistorySizeBytes())
	assert.Less(t, int(pipeline.GetHistoryLength()), 50+*patternTables*3/4)
}

func TestPatternStopsAtAProblemAndTheWebhookIsToldDespiteItsFailures(t *testing.T) {
	s := newStage(t)
	s.addTables(2)
	s.refused = "t0000"
	s.fail("post", 1, errors.New("503"))
	request := pipelineOf(scanStep("dwh/sales/*", true), deduplicateStep)
	request.Notify = "ops"
	result, err := s.Pipeline(t.Context(), request)
	require.Error(t, err)
	assert.Equal(t, []string{"refused", "not_run"}, statuses(result))
	assert.Zero(t, s.count("delete"))

	require.Len(t, s.posted, 2)
	var message workflows.Notification
	require.NoError(t, json.Unmarshal([]byte(s.posted[1]), &message))
	assert.Contains(t, message.Text, "It is &lt;!channel&gt;.")
	assert.Equal(t, map[workflows.StepStatus]int{workflows.StepRefused: 1, workflows.StepDuplicates: 1, workflows.StepNotRun: 1}, message.Counts)
	s.record("pipeline-pattern")
}

func TestProfileOfAPatternCoversEachTable(t *testing.T) {
	s := newStage(t)
	s.addTables(2)
	result, err := s.Profile(t.Context(), "dwh/*/t*1", nil)
	require.NoError(t, err)
	require.Len(t, result.Tables, 1)
	assert.Equal(t, "It is clean, by (id).", result.Tables[0].Summary)
	s.record("profiled")

	_, err = s.Profile(t.Context(), "dwh/*/x*", nil)
	requireKind(t, engines.Invalid, err, "matches no table")
}
