package interop

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// These tests verify the claims in docs/downstream.md.

// stream is a Spark streaming query on a table.
type stream struct {
	*table
	checkpoint string
}

// next runs the query from its checkpoint until the table has no more rows for it.
func (s stream) next(options map[string]string) ([]string, error) {
	request := sparkRequest{Format: "iceberg", Stream: s.sqlName(), Options: options, Checkpoint: s.checkpoint}
	if s.format.isDelta {
		request.Format, request.Stream = "delta", filepath.Join(deltaRoot(), s.name)
	}
	rows, err := askSpark(s.t.Context(), sparkServer.url(s.t), request)
	return lines(rows), err
}

func (s stream) expectNext(options map[string]string, rows ...string) {
	s.t.Helper()
	read, err := s.next(options)
	require.NoError(s.t, err)
	require.ElementsMatch(s.t, rows, read)
}

// withOneDuplicate returns a table from which a run on k removes row 1.
func withOneDuplicate(t *testing.T, f format) *table {
	tb := f.create(t, "id INT, k INT")
	tb.exec("INSERT INTO $t SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 1), (2, 1), (3, 3)")
	return tb
}

func TestSparkStreamPassesARunWithTheDocumentedOptions(t *testing.T) {
	t.Parallel()
	skipOnIceberg := map[string]string{"streaming-skip-delete-snapshots": "true", "streaming-skip-overwrite-snapshots": "true"}
	skipOnDelta := map[string]string{"skipChangeCommits": "true"}
	for name, test := range map[string]struct {
		format  format
		stop    string
		options map[string]string
	}{
		"Iceberg merge-on-read": {sparkIcebergV2, "Cannot process delete snapshot", skipOnIceberg},
		"Iceberg copy-on-write": {copyOnWrite, "Cannot process overwrite snapshot", skipOnIceberg},
		"Delta":                 {deltaWithVectors, "DELTA_SOURCE_TABLE_IGNORE_CHANGES", skipOnDelta},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb, defaults := withOneDuplicate(t, test.format), map[string]string{}
			reader := stream{tb, t.TempDir()}
			reader.expectNext(defaults, "1 1", "2 1", "3 3")

			require.Positive(t, tb.optimize(engines.Optimize{RewriteAll: true}).FilesRewritten)
			tb.exec("INSERT INTO $t VALUES (4, 4)")
			reader.expectNext(defaults, "4 4")

			tb.undo(tb.dedup(latest("k")))
			_, err := reader.next(defaults)
			require.ErrorContains(t, err, test.stop)
			reader.expectNext(test.options, "1 1")
		})
	}
}

func TestIcebergChangelogShowsACopyOnWriteRun(t *testing.T) {
	t.Parallel()
	changes := func(tb *table) ([]row, error) {
		tb.exec(fmt.Sprintf("CALL %s.system.create_changelog_view(table => '$t', changelog_view => '%s_changes')", catalogName, tb.name))
		return spark.run(t, "SELECT _change_ordinal, _change_type, id FROM "+tb.name+"_changes WHERE _change_ordinal > 0")
	}

	tb := withOneDuplicate(t, sparkIcebergV2)
	tb.dedup(latest("k"))
	_, err := changes(tb)
	require.ErrorContains(t, err, "Delete files are currently not supported in changelog scans")

	tb = withOneDuplicate(t, sparkIcebergV2)
	action := latest("k")
	action.DeleteMode = engines.CopyOnWrite
	tb.undo(tb.dedup(action))
	require.Positive(t, tb.optimize(engines.Optimize{}).FilesRewritten)
	rows, err := changes(tb)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"1 DELETE 1", "2 INSERT 1"}, lines(rows))
}

func TestDeltaChangeFeedShowsARunAndItsUndo(t *testing.T) {
	eachFormat(t, map[string]format{"deletion vectors": deltaWithVectors, "rewritten files": sparkDelta}, func(t *testing.T, f format) {
		tb := withOneDuplicate(t, f.with("delta.enableChangeDataFeed=true"))
		tb.undo(tb.dedup(latest("k")))
		require.Positive(t, tb.optimize(engines.Optimize{}).FilesRewritten)

		tb.expect("SELECT _commit_version, _change_type, id FROM table_changes('$t', 2)", "2 delete 1", "3 insert 1")
		streamed, err := stream{tb, t.TempDir()}.next(map[string]string{"readChangeFeed": "true", "startingVersion": "2"})
		require.NoError(t, err)
		require.Len(t, streamed, 2)
		require.Regexp(t, "^1 1 delete 2 ", min(streamed[0], streamed[1]))
		require.Regexp(t, "^1 1 insert 3 ", max(streamed[0], streamed[1]))
	})
}
