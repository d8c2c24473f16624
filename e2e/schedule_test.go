package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func (t table) action() string {
	return fmt.Sprintf(`{"table": %q, "keys": "id", "survivor": {"mode": "latest", "order_by": "version"}}`, t)
}

func (s *site) schedule(args ...string) client.ScheduleInfo {
	s.t.Helper()
	return printed[client.ScheduleInfo](s.run(append([]string{"schedule", "--json"}, args...)...))
}

func TestScheduleSurvivesAKillAndMakesOneRunOfTheTriggersThatItMissed(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table := s.orders()
	s.write("action.json", table.action())
	s.run("schedule", "create", "often", "--cron", "@yearly", "-f", "action.json").exits(0, "only while onerow serve is running")
	s.startServer(nil, quickToGiveUp).kill()
	created := s.schedule("update", "often", "--cron", "@every 2s")
	<-time.After(time.Until(created.NextTimes[2])) // The outage.
	table.requireRows(orders)

	scanning := gateAt(faults.Scanning)
	s.startServer(scanning.hook, quickToGiveUp)
	scanning.await(t)
	require.Eventually(t, func() bool { return s.schedule("show", "often").Skipped >= 2 }, workflowtest.WaitTimeout, workflowtest.PollInterval)
	paused := s.schedule("pause", "often")
	require.Len(t, paused.RecentRuns, 1)
	assert.Empty(t, paused.Notice)
	scanning.open()
	table.requireDeduplicated(resultOf(s.run("runs", "resume", paused.RecentRuns[0].RunID, "--json")))
	assert.Len(t, s.runs(), 1)
}

func TestScheduleRunsOnlyWithTheConfigFileThatItWasMadeWith(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table := s.orders()
	s.write("action.json", table.action())
	s.write("other.yaml", configOf(s.store))
	s.startServer(nil, quickToGiveUp, "--config", "other.yaml")
	s.schedule("create", "often", "--cron", "@every 1s", "-f", "action.json")
	require.Eventually(t, func() bool { return s.schedule("show", "often").Skipped >= 2 }, workflowtest.WaitTimeout, workflowtest.PollInterval)
	waiting := s.runs()[0]
	assert.Contains(t, waiting.Progress.Notice, "waiting for onerow serve")
	s.run("schedule", "trigger", "often", "--config", "other.yaml").exits(3, "onerow.yaml", "other.yaml")
	table.requireRows(orders)

	s.schedule("pause", "often")
	s.write("onerow.yaml", configOf(s.store)+"  added: "+s.store.Connection()+"\n")
	result := resultOf(s.run("schedule", "trigger", "often", "--json"))
	table.requireDeduplicated(result)
	assert.Equal(t, waiting.RunID, result.RunID)
	s.run("schedule", "delete", "often").exits(0)
	s.run("schedule", "show", "often").exits(2, "no schedule")
}

func TestKilledPipelineGoesOnFromItsStep(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	first, second := s.orders(), s.orders()
	s.write("pipeline.json", fmt.Sprintf(`{"steps": [{"deduplicate": %s}, {"deduplicate": %s}, {"optimize": {"table": %q}}, {"deduplicate": %[1]s}]}`,
		first.action(), second.action(), first))
	s.runWith(killAt(faults.Summarizing), "pipeline", "-f", "pipeline.json", quickToGiveUp).exits(killed)
	second.requireRows(orders)

	again := s.run("pipeline", "-f", "pipeline.json", "--json", quickToGiveUp).exits(1, "Resuming run", "PostgreSQL has a VACUUM FULL of its own", "step 3 of 4")
	var result workflows.PipelineResult
	require.NoError(t, json.Unmarshal([]byte(again.stdout.String()), &result))
	for i, table := range []table{first, second} {
		var step workflows.Result
		require.NoError(t, json.Unmarshal(result.Steps[i].Result, &step))
		table.requireDeduplicated(step)
	}
	assert.Equal(t, workflows.StepNotRun, result.Steps[3].Status)
}

func TestTemporalsOwnCLIRunsTheExamplePipeline(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t)).onCluster()
	table := s.create("dwh/sales/orders", enginetest.Columns("order_id int"), enginetest.Rows("1", "2", "1"))
	s.store.Append(t, table.name, enginetest.Rows("3"))
	s.worker(nil)
	script := exec.Command(filepath.Join(testbed.Root(), "examples", "temporal-cli.sh"))
	script.Env = append(slices.Clone(s.env), "PATH="+filepath.Dir(testbed.Tool(t, "bin", "temporal"))+":/usr/bin:/bin")
	output, err := script.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, 2, strings.Count(string(output), `"status": "COMPLETED"`), "%s", output)
	assert.Contains(t, string(output), "2. Optimized 'orders': 2 files")
	table.requireRows(enginetest.Rows("1", "2", "3"))
}
