package e2e

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

type printedFailure struct {
	Kind, Code string
	Changed    bool
}

// failureOf waits for a command with --json to fail. The message must be the one on stderr.
func failureOf(p *process, code int, said ...string) printedFailure {
	p.t.Helper()
	var printed struct {
		Error struct {
			printedFailure
			Message string
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(p.exits(code, said...).stdout.String()), &printed))
	require.NotEmpty(p.t, printed.Error.Message)
	require.Contains(p.t, p.stderr.String(), printed.Error.Message)
	return printed.Error.printedFailure
}

func TestAFailureIsJSONAndDamageIsNotRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.orders()
	require.Equal(t, printedFailure{Kind: "Invalid", Code: "usage"}, failureOf(s.run("dedup", "--nonsense", "--json"), 2))
	require.Equal(t, printedFailure{Kind: "Refused", Code: "max_removed_fraction"}, failureOf(s.run(table.dedup("--max-removed-fraction", "0")...), 3))

	files, err := filepath.Glob(s.store.(enginetest.LakeStore).Folder(t, table.name) + "/data/*.parquet")
	require.NoError(t, err)
	require.NoError(t, os.Truncate(files[0], 40))
	truncated := s.run(table.dedup()...)
	require.Equal(t, printedFailure{Kind: "Failed", Code: "damaged_file"}, failureOf(truncated, 1, files[0]))
	require.NoError(t, os.Remove(files[0]))
	missing := s.run(table.dedup()...)
	require.Equal(t, printedFailure{Kind: "Failed", Code: "missing_file"}, failureOf(missing, 1, files[0]))
	require.NotContains(t, truncated.stderr.String()+missing.stderr.String(), "Trying again")
}

func TestARetrySaysWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.orders()
	var recovered atomic.Bool
	run := s.runWith(func(_ *process, point faults.Point) error {
		if point == faults.Scanning && !recovered.Load() {
			return errors.New("the network is down")
		}
		return nil
	}, table.dedup("--log-level", "warn")...)
	run.says("Trying again after: the network is down.").says(`"Error":"the network is down`)
	recovered.Store(true)
	table.requireDeduplicated(resultOf(run))
}

func TestADamagedHistoryIsNamed(t *testing.T) {
	t.Parallel()
	const pageSize = 4096
	s := newSite(t, icebergKind(2).open(t))
	table, path := s.orders(), filepath.Join(s.home, "temporal", "history.db")
	s.run(table.dedup()...).exits(0)
	checkpointHistory(t, path)
	healthy, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, kept := range []int{0, pageSize, len(healthy) / pageSize / 2 * pageSize} {
		for _, journal := range []string{"-wal", "-shm"} {
			require.NoError(t, os.RemoveAll(path+journal))
		}
		require.NoError(t, os.WriteFile(path, append(healthy[:kept:kept], make([]byte, len(healthy)-kept)...), 0o600))
		s.run(table.dedup()...).exits(1, path+" is damaged")
	}
}

// checkpointHistory moves what is in SQLite's journal into the file itself.
func checkpointHistory(t *testing.T, path string) {
	database, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath())
	require.NoError(t, err)
	defer database.Close()
	_, err = database.ExecContext(t.Context(), "PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, err)
}
