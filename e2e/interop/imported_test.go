package interop

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// writeParquet has Spark write a query's rows as plain Parquet, which has no field ids, and returns the folder.
func writeParquet(t *testing.T, query, clauses string) string {
	name := newTableName()
	folder := filepath.Join(home, "parquet", name)
	spark.query(t, fmt.Sprintf("CREATE TABLE %s USING parquet %s LOCATION '%s' AS %s", name, clauses, folder, query))
	return folder
}

// addFiles imports a folder into an Iceberg table, which then finds its columns by a name mapping.
func (tb *table) addFiles(folder string) {
	tb.t.Helper()
	tb.exec("CALL " + catalogName + ".system.add_files(table => '$t', source_table => '`parquet`.`" + folder + "`', check_duplicate_files => false)")
}

// Java uses the name mapping only for a file without any field id, and version 3 adds columns that have one.
func TestRewrittenImportsKeepTheirColumns(t *testing.T) {
	formats := map[string]format{"v2": sparkIcebergV2, "v3": sparkIcebergV3, "v3 copy-on-write": copyOnWrite.with("format-version=3")}
	eachFormat(t, formats, func(t *testing.T, f format) {
		tb := f.create(t, "id INT, k INT, pair STRUCT<s: STRING>, list ARRAY<STRUCT<n: INT>>, names MAP<STRING, INT>")
		tb.addFiles(writeParquet(t, "SELECT int(id), int(id / 2) AS k, named_struct('s', string(id)) AS pair, "+
			"array(named_struct('n', int(id))) AS list, map('a', int(id)) AS names FROM range(0, 4, 1, 1)", ""))
		const read = "SELECT id, k, pair.s, list[0].n, names['a'] FROM $t"
		all := []string{"0 0 0 0 0", "1 0 1 1 1", "2 1 2 2 2", "3 1 3 3 3"}

		action := latest("k")
		action.Backup = true
		run := tb.dedup(action)
		tb.optimize(engines.Optimize{})
		tb.expect(read, all[1], all[3])
		tb.sibling(run.Backup.Table.Name).expect(read, all...)

		tb.undo(run)
		tb.expect(read, all...)
	})
}

func TestOneCopyStaysOfAFileImportedTwice(t *testing.T) {
	t.Parallel()
	tb := sparkIcebergV2.create(t, "id BIGINT")
	folder := writeParquet(t, "SELECT id FROM range(0, 3, 1, 1)", "")
	tb.addFiles(folder)
	tb.addFiles(folder)
	tb.expect("SELECT id FROM $t", "0", "0", "1", "1", "2", "2")

	tb.dedup(engines.Action{Keys: engines.Names{engines.WholeRow}})

	tb.expect("SELECT id FROM $t", "0", "1", "2")
	// Expiry deletes a file that a commit removed, even if the table still lists it.
	tb.exec("INSERT INTO $t VALUES (3)")
	tb.expireInOldIceberg()
	tb.maintain()
	tb.expect("SELECT id FROM $t", "0", "1", "2", "3")
}

func TestOptimizePacksFilesFromBeforeAStructGainedAField(t *testing.T) {
	eachFormat(t, map[string]format{"Iceberg": sparkIcebergV2, "Delta": sparkDelta}, func(t *testing.T, f format) {
		tb := f.create(t, "id INT, pair STRUCT<a: INT>")
		tb.exec("INSERT INTO $t VALUES (1, named_struct('a', 10)), (2, NULL)",
			"ALTER TABLE $t ADD COLUMN pair.b STRING",
			"INSERT INTO $t VALUES (3, named_struct('a', 30, 'b', 'x'))")

		require.EqualValues(t, 1, tb.optimize(engines.Optimize{}).FilesAfter)

		tb.expect("SELECT id, pair FROM $t", "1 [10,null]", "2 null", "3 [30,x]")
		tb.expect("SELECT id FROM $t WHERE pair.b IS NULL", "1", "2")
	})
}
