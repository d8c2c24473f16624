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

func TestRowsKeepTheirIDsOnDeltaLake(t *testing.T) {
	tracked := sparkDelta.with("delta.enableRowTracking=true")
	eachFormat(t, map[string]format{"by name": tracked.with("delta.enableChangeDataFeed=true"), "by id": tracked.with("delta.columnMapping.mode=id")}, func(t *testing.T, f format) {
		tb := withOneDuplicate(t, f)
		// The update makes Spark store the ids of the rows that it copies.
		tb.exec("INSERT INTO $t VALUES (4, 4), (5, 5), (6, 4)", "UPDATE $t SET k = 7 WHERE id = 5")
		const ids = "SELECT id, _metadata.row_id, _metadata.row_commit_version FROM $t"
		survivors := lines(tb.query(ids + " WHERE id NOT IN (1, 4)"))
		run := tb.dedup(latest("k"))
		tb.expect(ids, survivors...)
		require.EqualValues(t, 1, tb.optimize(engines.Optimize{ZOrder: engines.Names{"k"}}).FilesAfter)
		tb.expect(ids, survivors...)
		tb.undo(run)
		tb.expect("SELECT count(*), count(DISTINCT _metadata.row_id) FROM $t", "6 6")
	})
}

func TestSparkOptimizesATableThatOnerowClusteredAndWhoseLogItCleaned(t *testing.T) {
	t.Parallel()
	tb := &table{t: t, format: sparkDelta, name: newTableName()}
	tb.exec("CREATE TABLE $t (id INT, s STRUCT<k: INT>) USING delta CLUSTER BY (s.k) "+
		"TBLPROPERTIES ('delta.enableRowTracking' = 'true', 'delta.columnMapping.mode' = 'name', 'delta.checkpointInterval' = '2')",
		"INSERT INTO $t VALUES (1, struct(30)), (2, struct(10))", "INSERT INTO $t VALUES (3, struct(20))")
	tb.onerow = openDelta(t)
	const ids = "SELECT id, _metadata.row_id, _metadata.row_commit_version FROM $t"
	before := lines(tb.query(ids))
	require.EqualValues(t, 1, tb.optimize(engines.Optimize{}).FilesAfter)
	tb.expect("SELECT _metadata.row_index, s.k FROM $t", "0 10", "1 20", "2 30")
	require.Positive(t, tb.vacuum(engines.Vacuum{}, 2*pastRetention).LogFilesDeleted)

	tb.exec("INSERT INTO $t VALUES (4, struct(15))", "OPTIMIZE $t")
	tb.expect("SELECT count(DISTINCT _metadata.file_path) FROM $t", "1")
	tb.expect(ids+" WHERE id < 4", before...)
	require.Zero(t, tb.optimize(engines.Optimize{}).FilesRewritten)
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
