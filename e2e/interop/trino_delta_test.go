package interop

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// expectInTrino reads a Delta table of ids, and filters it on its other columns.
func (tb *table) expectInTrino(ids ...string) {
	tb.t.Helper()
	// Trino caches a table's log under its name, so each look gets a new one.
	name := newTableName()
	trino.query(tb.t, fmt.Sprintf("CALL delta.system.register_table('%s', '%s', 'file://%s')", namespace, name, filepath.Join(deltaRoot(), tb.name)))
	read := "SELECT id FROM delta." + namespace + "." + name
	for _, query := range []string{read, read + " WHERE k < 9 AND s >= 'row 0' AND x < 9 AND at < TIMESTAMP '1970-01-02' AND p IN ('a b', 'c')"} {
		require.ElementsMatch(tb.t, ids, lines(trino.query(tb.t, query)), query)
	}
}

// Trino cannot write Delta tables in a local folder, so Spark does.
func TestTrinoReadsDeltaTablesAfterEachCommand(t *testing.T) {
	eachFormat(t, map[string]format{"deletion vectors": deltaWithVectors, "rewritten files": sparkDelta}, func(t *testing.T, f format) {
		tb := f.with("delta.checkpointInterval=2").create(t, "id INT, k INT, s STRING, x DOUBLE, at TIMESTAMP, p STRING", "p")
		tb.exec("INSERT INTO $t SELECT id, id / 2, concat('row ', id), id, timestamp_seconds(id), IF(id < 3, 'a b', 'c') FROM range(0, 6, 1, 1)")
		all := []string{"0", "1", "2", "3", "4", "5"}

		action := latest("k")
		action.Backup = true
		run := tb.dedup(action)
		tb.expectInTrino("1", "3", "5")
		tb.sibling(run.Backup.Table.Name).expectInTrino(all...)

		tb.undo(run)
		tb.expectInTrino(all...)

		tb.dedup(latest("k"))
		tb.optimize(engines.Optimize{})
		tb.expectInTrino("1", "3", "5")

		require.Positive(t, tb.vacuum(engines.Vacuum{ReleaseUndo: true}, pastRetention).FilesDeleted)
		tb.expectInTrino("1", "3", "5")
	})
}
