package interop

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// eachFormat runs the test on each of the formats, side by side.
func eachFormat(t *testing.T, formats map[string]format, test func(*testing.T, format)) {
	t.Parallel()
	for name, f := range formats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

var everyEngine = map[string]format{"Spark Iceberg": sparkIcebergV2, "Spark Delta": sparkDelta, "Trino Iceberg": trinoIceberg}

// Parquet writers leave out a maximum of more than 4,096 bytes, and keep the minimum.
func TestFiltersHoldBesideVeryLongText(t *testing.T) {
	eachFormat(t, everyEngine, func(t *testing.T, f format) {
		tb := f.create(t, "id INT, s "+f.textType)
		tb.exec("INSERT INTO $t VALUES (1, 'apple'), (2, 'kiwi'), (3, '"+strings.Repeat("z", 5000)+"')", "INSERT INTO $t VALUES (4, 'fig')")

		require.EqualValues(t, 1, tb.optimize(engines.Optimize{}).FilesAfter)

		tb.expect("SELECT id FROM $t WHERE s = 'kiwi'", "2")
		tb.exec("DELETE FROM $t WHERE s < 'b'")
		tb.expect("SELECT id FROM $t", "2", "3", "4")
	})
}

// Iceberg drops a whole file when its bounds match a delete, unless its counts say that it holds NaN.
func TestDeleteByRangeKeepsNaN(t *testing.T) {
	eachFormat(t, everyEngine, func(t *testing.T, f format) {
		tb := f.create(t, "id INT, x DOUBLE")
		tb.exec("INSERT INTO $t VALUES (1, 1E0), (2, CAST('NaN' AS DOUBLE))", "INSERT INTO $t VALUES (3, 2E0)")

		require.EqualValues(t, 1, tb.optimize(engines.Optimize{}).FilesAfter)

		tb.exec("DELETE FROM $t WHERE x < 10")
		tb.expect("SELECT id FROM $t", "2")
	})
}

// Spark writes timestamps to Delta Lake and plain Parquet as INT96, for which Parquet has no statistics.
func TestFiltersOnTimestampsAndFloatsSkipFilesAfterOptimize(t *testing.T) {
	eachFormat(t, map[string]format{"Iceberg": sparkIcebergV2, "Delta": sparkDelta}, func(t *testing.T, f format) {
		const rows = "SELECT timestamp_seconds(id * 86400) AS at, double(id) AS x, int(id / 2) AS p FROM range(0, 6, 1, 1)"
		tb := f.create(t, "at TIMESTAMP, x DOUBLE, p INT", "p")
		for range 2 {
			if f.isDelta {
				tb.exec("INSERT INTO $t " + rows)
			} else {
				tb.addFiles(writeParquet(t, rows, "PARTITIONED BY (p)"))
			}
		}

		require.EqualValues(t, 3, tb.optimize(engines.Optimize{}).FilesAfter)

		// A query that does not skip these files fails.
		for _, path := range lines(tb.query("SELECT DISTINCT input_file_name() FROM $t WHERE p <> 1")) {
			location, err := url.Parse(path)
			require.NoError(t, err)
			hide(t, location.Path)
		}
		tb.expect("SELECT x FROM $t WHERE at = TIMESTAMP '1970-01-03'", "2.0", "2.0")
		tb.expect("SELECT x FROM $t WHERE x = 3", "3.0", "3.0")
	})
}

// hide moves a file away until the test ends.
func hide(t *testing.T, path string) {
	require.NoError(t, os.Rename(path, path+".hidden"))
	t.Cleanup(func() { require.NoError(t, os.Rename(path+".hidden", path)) })
}

// Java orders UUIDs as two signed numbers, and other readers as bytes. Trino can make such a column,
// and skips no file by it.
func TestFiltersOnUUIDsFindTheirRows(t *testing.T) {
	t.Parallel()
	for name, partitioning := range map[string][]string{"partitioned": {"u"}, "unpartitioned": nil} {
		t.Run(name, func(t *testing.T) {
			tb := trinoIceberg.create(t, "id INT, u UUID", partitioning...)
			for i, value := range uuids {
				tb.exec(fmt.Sprintf("INSERT INTO $t VALUES (%d, UUID '%[3]s'), (%[2]d, UUID '%[3]s')", i, 10+i, value))
			}
			tb.format = sparkIceberg
			expectEach := func(files int) {
				for i, value := range uuids {
					require.Equal(t, files, tb.filesPlannedByOldIceberg("u", value), value)
					tb.expect("SELECT id FROM $t WHERE u = '"+value+"'", fmt.Sprint(10+i))
				}
			}

			tb.dedup(latest("u"))
			expectEach(2)
			require.EqualValues(t, len(uuids), tb.optimize(engines.Optimize{}).FilesRewritten)
			expectEach(1)
		})
	}
}
