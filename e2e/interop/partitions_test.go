package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// Manifests are Avro files, whose field names are narrower than a table's.
func TestPartitionFieldsMayHaveAnyName(t *testing.T) {
	t.Parallel()
	tb := sparkIcebergV2.create(t, "id INT, meta STRUCT<region: STRING>, `order date` INT, `a-b` INT, `1st` INT, `größe` INT, `日付` INT",
		"meta.region", "`order date`", "`a-b`", "`1st`", "`größe`", "bucket(2, `日付`)")
	tb.exec("INSERT INTO $t SELECT id, struct('eu'), 1, 2, 3, id % 2, 5 FROM range(0, 4, 1, 1)")
	const filtered = "SELECT id FROM $t WHERE meta.region = 'eu' AND `order date` = 1 AND `a-b` = 2 AND `1st` = 3 AND `größe` = 1 AND `日付` = 5"

	action := latest("größe")
	action.Backup = true
	run := tb.dedup(action)
	tb.expect(filtered, "3")
	tb.sibling(run.Backup.Table.Name).expect(filtered, "1", "3")

	require.EqualValues(t, 2, tb.optimize(engines.Optimize{}).FilesRewritten)
	tb.undo(run)
	tb.expect(filtered, "1", "3")
	require.ElementsMatch(t, []string{"1", "3"}, lines(trino.query(t, "SELECT id FROM "+tb.sqlName()+` WHERE "größe" = 1 AND "1st" = 3`)))

	tb.exec("CALL " + catalogName + ".system.rewrite_manifests('$t')")
	tb.maintain()
	tb.expect(filtered, "1", "3")
}

// A manifest whose summary has no lower bound holds only NULLs, and Java skips it.
func TestFiltersHoldBesideAnEmptyPartitionValue(t *testing.T) {
	t.Parallel()
	tb := sparkIcebergV2.create(t, "id INT, k INT, s STRING, b BINARY", "s", "b")
	tb.exec("INSERT INTO $t VALUES (1, 1, '', X''), (2, 1, '', X''), (3, 3, 'a', X'01'), (4, 3, 'a', X'01')")
	const filtered = "SELECT id FROM $t WHERE s = 'a' AND b = X'01' UNION ALL SELECT id FROM $t WHERE s = '' AND b = X''"

	tb.dedup(latest("k"))
	tb.expect(filtered, "2", "4")
	require.EqualValues(t, 2, tb.optimize(engines.Optimize{}).FilesRewritten)
	tb.expect(filtered, "2", "4")
}

func TestFilesOfADroppedPartitionColumnStayReadable(t *testing.T) {
	t.Parallel()
	tb := sparkIcebergV2.create(t, "id INT, k INT, old STRING", "old")
	tb.exec("INSERT INTO $t VALUES (1, 1, 'a'), (2, 1, 'a'), (3, 3, 'b')", "ALTER TABLE $t DROP PARTITION FIELD old",
		"ALTER TABLE $t DROP COLUMN old", "INSERT INTO $t VALUES (4, 3)")
	tb.expect(allIDs, "1", "2", "3", "4")

	action := latest("k")
	action.Backup = true
	run := tb.dedup(action)
	tb.expect(allIDs, "2", "4")
	tb.sibling(run.Backup.Table.Name).expect(allIDs, "1", "2", "3", "4")
	tb.optimize(engines.Optimize{})
	tb.undo(run)
	tb.expect(allIDs, "1", "2", "3", "4")
}

// A delete file applies only to the files of its own partition.
func TestTheTwoZerosAreDifferentPartitions(t *testing.T) {
	t.Parallel()
	tb := sparkIcebergV2.create(t, "id INT, k INT, x DOUBLE", "x")
	tb.exec("INSERT INTO $t VALUES (1, 1, 0.0D), (2, 1, 0.0D)", "INSERT INTO $t VALUES (3, 3, double('-0.0')), (4, 3, double('-0.0'))")

	tb.dedup(latest("k"))
	tb.expect("SELECT id, x FROM $t", "2 0.0", "4 -0.0")
	require.EqualValues(t, 2, tb.optimize(engines.Optimize{}).FilesAfter)
	tb.expect("SELECT id, x FROM $t", "2 0.0", "4 -0.0")
}
