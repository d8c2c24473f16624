package e2e

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows/workflowtest"
)

const rowValue = "ada.lovelace@example.org"

// exercise takes a table that holds rowValue through a scan, a refusal, a retry, a run and its undo.
func exercise(s *site, onFault hook, flags ...string) (logs string, table table) {
	table = s.create(newTableName(), enginetest.Columns("email text, n int"), enginetest.Rows(rowValue+"|1", rowValue+"|2", "other|1"))
	run := func(code int, args ...string) *process {
		p := s.runWith(onFault, append(args, flags...)...).exits(code)
		logs += p.stdout.String() + p.stderr.String()
		return p
	}
	run(0, "scan", table.String(), "--keys", "email")
	run(3, "dedup", table.String(), "--keys", "email", "--max-removed-fraction", "0")
	result := resultOf(run(0, "dedup", table.String(), "--keys", "email", "--backup", "--json"))
	if store, ok := s.store.(*postgrestest.Store); ok {
		// The server's own message for this has the row's key in it.
		namespace := table.name.Namespace[0]
		store.Exec(s.t, "CREATE UNIQUE INDEX one ON "+namespace+".orders (email)")
		run(3, "undo", result.RunID)
		store.Exec(s.t, "DROP INDEX "+namespace+".one")
	}
	run(0, "undo", result.RunID)
	return logs, table
}

func loseFirstReply() hook {
	return at(faults.AfterCommit, func(*process) error { return errors.New("reply lost") })
}

func requireNoSecret(t *testing.T, store enginetest.Store, where, text string) {
	t.Helper()
	require.False(t, strings.Contains(text, rowValue), "a row value is in %s", where)
	if postgres, ok := store.(*postgrestest.Store); ok {
		require.False(t, strings.Contains(text, postgres.Server.Password), "the password is in %s", where)
	}
}

func TestClusterHistoryAndLogsHoldNoPasswordOrRowValue(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store).onCluster()
		worker := s.worker(loseFirstReply(), "--log-level", "debug")
		logs, table := exercise(s, nil)
		worker.signal(syscall.SIGTERM)
		logs += worker.exits(0, "Removed 1 duplicate row").stderr.String()
		requireNoSecret(t, store, "the logs", logs)

		var events strings.Builder
		for _, history := range workflowtest.Shared(t).Histories(t, s.queue) {
			events.WriteString(history.String())
		}
		require.Contains(t, events.String(), table.String(), "payloads must be readable for the search to mean anything")
		requireNoSecret(t, store, "the history", events.String())
	})
}

func TestHomeHoldsNoPasswordAndRowValuesOnlyOnRequest(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		logs, table := exercise(s, loseFirstReply(), "--log-level", "debug")
		requireNoSecret(t, store, "the logs", logs)
		requireNoSecret(t, store, "the home", filesIn(t, s.home))

		sampled := s.run("scan", table.String(), "--keys", "email", "--samples", "1", "--log-level", "debug").exits(0)
		assert.Contains(t, sampled.stdout.String(), rowValue)
		requireNoSecret(t, store, "the logs of a scan with samples", sampled.stderr.String())
		assert.True(t, strings.Contains(filesIn(t, s.home), rowValue), "the search must find a value that is there")
	})
}

// filesIn returns the bytes of all the files under a folder.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			all.Write(data)
		}
		return err
	}))
	return all.String()
}

func execSQLite(t *testing.T, path, statement string) {
	t.Helper()
	database, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath())
	require.NoError(t, err)
	defer database.Close()
	_, err = database.Exec(statement)
	require.NoError(t, err)
}
