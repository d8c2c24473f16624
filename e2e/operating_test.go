package e2e

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func statusAndBody(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestWorkerServesMetricsAndProbesAndLogsEachRunsID(t *testing.T) {
	t.Parallel()
	s, address := newSite(t, postgresKind.open(t)).onCluster(), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	table, backingUp := s.orders(), gateAt(faults.BackingUp)
	worker := s.worker(backingUp.hook, "--metrics-listen", address, "--json")
	assert.Equal(t, "200 ok\n", statusAndBody(t, "http://"+address+"/readyz"))
	s.run(table.dedup("--max-removed-fraction", "0")...).exits(3)
	result := resultOf(s.run(table.dedup("--keep-removed")...))

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		metrics := statusAndBody(t, "http://"+address+"/metrics")
		for _, want := range []string{
			`onerow_runs_total{status="completed",table="` + table.String() + `",workflow="Deduplicate"} 1`,
			`onerow_runs_total{status="refused",table="` + table.String() + `",workflow="Deduplicate"} 1`,
			`onerow_last_failure_timestamp_seconds{table="` + table.String(), `onerow_duplicate_rows{table="` + table.String() + `"} 0`,
			`onerow_rows_removed_total{table="` + table.String() + `"} 3`, `onerow_rows_scanned_total{table="` + table.String() + `"} 7`,
			`onerow_run_duration_seconds_count{workflow="Deduplicate"} 2`, "temporal_activity_execution_latency_seconds_bucket{", "temporal_request_total{",
		} {
			assert.Contains(c, metrics, want)
		}
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)

	logged := map[string]string{}
	for line := range strings.Lines(worker.stderr.String()) {
		var entry struct {
			Message       string `json:"msg"`
			RunID         string `json:"run_id"`
			TemporalRunID string `json:"RunID"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		assert.Equal(t, entry.TemporalRunID == "", entry.RunID == "", line)
		logged[entry.Message] = entry.RunID
	}
	assert.Equal(t, result.RunID, logged["Run finished"])
	assert.Equal(t, s.runs()[1].RunID, logged["Run stopped"])

	s.run(s.orders().dedup("--backup")...)
	backingUp.await(t)
	worker.signal(syscall.SIGTERM)
	require.Eventually(t, func() bool { return statusAndBody(t, "http://"+address+"/readyz") == "503 draining\n" }, workflowtest.WaitTimeout, workflowtest.PollInterval)
	assert.Equal(t, "200 ok\n", statusAndBody(t, "http://"+address+"/healthz"))
	backingUp.open()
	worker.exits(0)
}

func TestReadOnlyConnectionIsScannedAndNeverChanged(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store).onCluster()
		s.write("onerow.yaml", "connections:\n  rw: &rw "+store.Connection()+"\n  dwh: {<<: *rw, read_only: yes}\n")
		s.worker(nil)
		table := s.orders()
		writable := strings.Replace(table.String(), "dwh/", "rw/", 1)
		removal := resultOf(s.run("dedup", writable, "--keys", "id", "--latest", "version", "--keep-removed", "--json"))
		store.Append(t, table.name, firstOrders)
		version := table.version()

		scan := printed[workflows.ScanResult](s.run("scan", table.String(), "--keys", "id", "--json"))
		assert.EqualValues(t, 4, scan.RowsToRemove)
		assert.Equal(t, "read_only", scan.Warnings[len(scan.Warnings)-1].Code)
		changes := [][]string{table.dedup("--backup"), {"undo", removal.RunID, "--table", table.String()}, {"optimize", table.String()}, {"vacuum", table.String()}}
		for _, change := range changes {
			s.run(change...).exits(3, "dwh is read_only", "Nothing was changed.")
		}
		if store.Traits().Lakehouse {
			s.run("vacuum", table.String(), "--dry-run").exits(0)
		}
		assert.Equal(t, version, table.version())
		assert.Empty(t, table.copies("backup"))
	})
}

func TestDoctorChecksEachConnectionAndOneThatIsDownHidesNoOther(t *testing.T) {
	t.Parallel()
	s, closed := newSite(t, postgresKind.open(t)), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	s.write("onerow.yaml", configOf(s.store)+"  bus: "+kafkatest.NewFake(t).Connection()+"\n")
	table := s.orders()
	assert.Contains(t, s.run("doctor", "bus", table.String()).exits(0).stdout.String(), table.String()+"\n  ok")
	s.run("tables").exits(0)

	s.write("onerow.yaml", configOf(s.store)+fmt.Sprintf("  down: {engine: postgres, url: 'postgres://me:s3cret@%s/x'}\n"+
		"  mute: {engine: kafka, brokers: ['%[1]s']}\n  typo: {engine: delta, rot: /srv}\n", closed))
	doctor := s.run("doctor", "--json").exits(1, "3 checks failed.")
	var diagnoses []client.Diagnosis
	require.NoError(t, json.Unmarshal([]byte(doctor.stdout.String()), &diagnoses))
	failures := map[string]string{}
	for _, diagnosis := range diagnoses {
		if !diagnosis.OK {
			failures[diagnosis.Subject] = diagnosis.Message
		}
	}
	assert.Contains(t, failures["down"], "127.0.0.1")
	assert.Contains(t, failures["mute"], "Check brokers")
	assert.Contains(t, failures["typo"], `line 5: connection typo has the unknown key "rot"`)
	assert.NotContains(t, doctor.stdout.String(), "s3cret")
}

func TestHomeIsItsOwnersAloneAndOneFromANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.run("demo").exits(0)
	// The lakehouses' own files are as any table's, inside a folder that nobody else can enter.
	require.NoError(t, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		if entry.Name() == "demo" {
			return fs.SkipDir
		}
		return err
	}))

	history := url.URL{Scheme: "file", Path: filepath.Join(s.home, "temporal", "history.db")}
	database, err := sql.Open("sqlite", history.String())
	require.NoError(t, err)
	_, err = database.Exec("PRAGMA user_version = 99")
	require.NoError(t, errors.Join(err, database.Close()))
	s.run("runs").exits(2, "history.db was written by a newer onerow")

	require.NoError(t, os.WriteFile(filepath.Join(s.home, "home.json"), []byte(`{"format": 99, "secret": {}}`), 0o600))
	s.run("runs").exits(2, s.home+" was written by a newer onerow")
}
