package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func TestRowsKeepTheirLineageInVersion3(t *testing.T) {
	eachFormat(t, map[string]format{"merge-on-read": sparkIcebergV3, "copy-on-write": copyOnWrite.with("format-version=3")}, func(t *testing.T, f format) {
		tb := withOneDuplicate(t, f)
		tb.exec("INSERT INTO $t VALUES (4, 4), (5, 5)", "UPDATE $t SET k = 6 WHERE id = 5")
		const lineage = "SELECT id, _row_id, _last_updated_sequence_number FROM $t"
		survivors := lines(tb.query(lineage + " WHERE id > 1"))

		tb.dedup(latest("k"))
		tb.expect(lineage, survivors...)
		require.EqualValues(t, 1, tb.optimize(engines.Optimize{}).FilesAfter)
		tb.expect(lineage, survivors...)

		tb.exec("INSERT INTO $t VALUES (7, 7)")
		tb.expect("SELECT count(*), count(DISTINCT _row_id) FROM $t", "5 5")
	})
}

func TestLatestCommitWinsAfterOptimize(t *testing.T) {
	eachFormat(t, map[string]format{"Iceberg": sparkIcebergV2, "Delta": sparkDelta}, func(t *testing.T, f format) {
		tb := f.create(t, "k INT, version INT, p INT", "p")
		// The keys move between partitions, in opposite directions.
		tb.exec("INSERT INTO $t VALUES (1, 1, 1), (2, 1, 2)", "INSERT INTO $t VALUES (1, 2, 2), (2, 2, 1)")
		require.EqualValues(t, 2, tb.optimize(engines.Optimize{ZOrder: engines.Names{"k"}}).FilesAfter)

		tb.dedup(engines.Action{Keys: engines.Names{"k"}})

		tb.expect("SELECT k, version FROM $t", "1 2", "2 2")
	})
}
