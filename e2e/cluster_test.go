package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
)

func TestTemporalsOwnCLIRunsTheExampleActions(t *testing.T) {
	const monday, tuesday, wednesday = "2026-03-02T08:00:00Z", "2026-03-03T08:00:00Z", "2026-03-04T08:00:00Z"
	examples := []struct {
		file, table, columns string
		stay, goes           []enginetest.Row
		backups              int
	}{
		{"orders.json", "dwh/sales/orders", "order_id int, item text", enginetest.Rows("1|tea", "2|jam"), enginetest.Rows("1|tea", "1|tea"), 0},
		{"customers.json", "dwh/crm/customers", "customer_id int, updated_at timestamp",
			enginetest.Rows("1|"+wednesday, "2|"+monday), enginetest.Rows("1|"+monday, "1|"+tuesday), 1},
		{"measurements.json", "dwh/telemetry/measurements", "sensor_id int, measured_at timestamp, ingested_at timestamp",
			enginetest.Rows("1|"+monday+"|"+monday, "1|"+tuesday+"|"+tuesday), enginetest.Rows("1|" + monday + "|" + wednesday), 1},
	}
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store).onCluster()
		s.worker(nil)
		for _, example := range examples {
			table := s.create(example.table, enginetest.Columns(example.columns), example.stay)
			store.Append(t, table.name, example.goes)

			execute := exec.Command(testbed.Tool(t, "bin", "temporal"), "workflow", "execute", "--task-queue", s.queue, "--type", "Deduplicate",
				"--input-file", filepath.Join(testbed.Root(), "examples", "actions", example.file), "--output", "json")
			execute.Env = s.env
			printed, err := execute.Output()
			require.NoError(t, err, "%s", printed)
			var execution struct{ Result workflows.Result }
			require.NoError(t, json.Unmarshal(printed, &execution))

			assert.EqualValues(t, len(example.goes), execution.Result.RowsRemoved)
			table.requireRows(example.stay)
			backups := table.copies("backup")
			require.Len(t, backups, example.backups)
			for _, backup := range backups {
				assert.Equal(t, backup.String(), execution.Result.BackupTable)
				backup.requireRows(example.stay, example.goes)
			}
			assert.Contains(t, s.run("runs", execution.Result.RunID).exits(0).stdout.String(), execution.Result.Summary)
		}
	})
}

func TestRunThatNoWorkerTakesUpIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).onCluster()
	s.run("dedup", "dwh/sales/orders").exits(1, "No worker", s.queue, "Nothing was changed.", "onerow worker")
	assert.Equal(t, client.Failed, s.runs()[0].Status)
}

func TestMistakesAboutTheClusterAreNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	s.env = append(s.env, "TEMPORAL_ADDRESS="+address)
	s.run("runs").exits(1, address, "TEMPORAL_ADDRESS")
	s.run("dedup", "orders", "--url", "postgres://"+address).exits(2, "--url cannot be used")
	s.write("onerow.yaml", "connections:\n  shop:\n    engine: postgress\n")
	s.run("worker").exits(2, "line 3", `"postgres"`)
}

func TestWorkerFinishesItsStepOnSIGTERM(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgrestest.NewStore(t)).onCluster()
	table, ranked := s.orders(), gateAt(faults.Ranked)
	draining := s.worker(ranked.hook)
	dedup := s.run(table.dedup()...)
	ranked.await(t)
	draining.signal(syscall.SIGTERM)
	draining.says("Worker draining")
	ranked.open()
	draining.exits(0)
	table.requireRows(latestOrders)
	assert.Empty(t, s.processFolders(), "scratch files are left")

	s.worker(at(faults.Ranked, func(*process) error {
		t.Error("the step was repeated")
		return nil
	}))
	table.requireDeduplicated(resultOf(dedup))
}

func TestStepThatOutlastsTheDrainIsRepeatedElsewhere(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgrestest.NewStore(t)).onCluster()
	table, ranked := s.orders(), gateAt(faults.Ranked)
	draining := s.worker(ranked.hook, "--drain-timeout", "0s", quickToGiveUp)
	dedup := s.run(table.dedup()...)
	ranked.await(t)
	draining.signal(syscall.SIGTERM)
	draining.exits(0)
	table.requireRows(orders)
	s.worker(nil)
	table.requireDeduplicated(resultOf(dedup))
}

func TestComposeFileIsValidAndOnLoopback(t *testing.T) {
	t.Parallel()
	config := exec.Command(testbed.Tool(t, "bin", "docker-compose"), "config", "--format", "json")
	config.Dir, config.Stderr = testbed.Root(), os.Stderr
	printed, err := config.Output()
	require.NoError(t, err)
	var compose struct {
		Services map[string]struct {
			Image       string
			Healthcheck struct{ Test []string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(printed, &compose))
	require.Contains(t, compose.Services, "worker")
	for name, service := range compose.Services {
		assert.Regexp(t, `^$|:\d+\.\d+`, service.Image, "%s is not pinned", name)
		assert.NotEmpty(t, service.Healthcheck.Test, name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
}

func TestComposeConfigAndSampleWork(t *testing.T) {
	t.Parallel()
	store, examples := postgrestest.NewStore(t), filepath.Join(testbed.Root(), "examples", "compose")
	sample, err := os.ReadFile(filepath.Join(examples, "orders.sql"))
	require.NoError(t, err)
	store.Exec(t, string(sample))
	s := newSite(t, nil).onCluster()
	s.env = append(s.env, "SHOP_URL="+store.URL, "AWS_REGION=r", "AWS_ACCESS_KEY_ID=k", "AWS_SECRET_ACCESS_KEY=s")
	s.worker(nil, "--config", filepath.Join(examples, "onerow.yaml")) // It opens no connection until a run needs it.
	s.run("dedup", "shop/public/orders", "--keys", "order_id", "--latest", "updated_at").exits(0)
	assert.Equal(t, []string{"1000|20"}, store.Query(t, "SELECT count(*), count(*) FILTER (WHERE status = 'shipped') FROM orders"))
}
