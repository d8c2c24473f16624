package iceberg_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
)

func (f *fixture) deleteByPosition(id string) {
	f.store.Replace(f.t, f.name, &enginetest.Cell{Column: "id", Value: id}, nil)
}

func (f *fixture) setProperty(key, value string) {
	f.store.Transact(f.t, f.name, func(_ *table.Table, transaction *table.Transaction) {
		require.NoError(f.t, transaction.SetProperties(iceberg.Properties{key: value}))
	})
}

func TestDeletedRowsNeitherCountNorWinNorReturn(t *testing.T) {
	t.Parallel()
	for name, upgrades := range map[string]bool{"version 2": false, "version 3 over version 2": true} {
		for _, mode := range []string{"merge-on-read", "copy-on-write"} {
			t.Run(name+" "+mode, func(t *testing.T) {
				f := newFixture(t, icebergtest.Options{Properties: mergeOnRead}, orders,
					"1|a|1 2|a|9 3|b|1 4|b|9 5|c|1 6|c|9 7|d|1", "8|a|2 9|b|2 10|c|2")
				f.deleteByPosition("2")
				f.deleteByEquality(t.Context(), "id", `[{"id": 4}, {"id": 11}]`)
				f.append("11|e|1")
				f.deleteByPosition("6")
				if upgrades {
					f.store.UpgradeToVersion3(t, f.name)
				}
				f.setProperty("write.delete.mode", mode)

				run := f.deduplicate(withBackup(latestByKey))
				require.Equal(t, []int64{8, 3}, []int64{run.Removal.Rows, run.Removal.RowsToRemove})
				f.requireLibraryIDs("7 8 9 10 11")
				require.Equal(t, "1 3 5 7 8 9 10 11", idsOf(f.store.Rows(t, run.Backup.Table)))
				f.undo(run)
				f.requireLibraryIDs("1 3 5 7 8 9 10 11")

				f.optimize(engines.Optimize{})
				require.Equal(t, table.OpReplace, f.summary().Operation)
				require.Equal(t, "0", f.summary().Properties["total-delete-files"])
				f.requireIDs("1 3 5 7 8 9 10 11")
			})
		}
	}
}

func TestSecondRunOnAFileKeepsTheFirstsDeletes(t *testing.T) {
	t.Parallel()
	for _, version := range []int{2, 3} {
		f := newFixture(t, icebergtest.Options{FormatVersion: version}, orders, "1|a|1 2|b|1 3|c|1 4|a|2")
		f.deduplicate(latestByKey)
		f.append("5|b|2")
		f.deduplicate(latestByKey)
		f.requireIDs("3 4 5")
		require.Equal(t, table.OpDelete, f.summary().Operation)

		f.append("6|a|3 7|c|2")
		f.deduplicate(latestByKey)
		f.requireIDs("5 6 7")
		require.Equal(t, "0", f.summary().Properties["total-delete-files"], "a file that is dropped takes its deletes along")
	}
}

func TestSurvivorDeletedByEqualityDuringRunKeepsKey(t *testing.T) {
	t.Parallel()
	for _, point := range []faults.Point{faults.Ranked, faults.BeforeCommit} {
		f := newFixture(t, icebergtest.Options{Properties: map[string]string{"commit.retry.num-retries": "4"}}, orders, "1|a|1 2|a|2", "3|a|3")
		ctx := enginetest.Meanwhile(t.Context(), t, point, func() { f.deleteByEquality(t.Context(), "id", `[{"id": 3}]`) })
		run, err := enginetest.Deduplicate(ctx, f.engine, f.on(latestByKey))
		require.NoError(t, err)
		require.Equal(t, 1, run.Scans)
		f.requireLibraryIDs("2")
	}
}

func TestEqualityDeletesOnADroppedColumnStillApply(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{}, enginetest.Columns("id int, key text, version int, old text"), "1|a|1|x 2|a|2|x 3|a|3|␀")
	f.deleteByEquality(t.Context(), "old", `[{"old": null}]`)
	f.python(`table.update_schema().delete_column("old").commit()`)
	require.EqualValues(t, 1, f.deduplicate(latestByKey).Removal.RowsToRemove)
	f.optimize(engines.Optimize{})
	f.requireIDs("2")
}

func TestRewrittenRowsKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{FormatVersion: 3, Properties: copyOnWrite}, orders, "1|a|1 2|b|1 3|c|1", "4|a|2")
	lineage := func() []enginetest.Row { return libraryRows(t, f.store.Load(t, f.name), table.WithRowLineage()) }
	before := lineage()
	require.Len(t, before[0], 5)
	f.deduplicate(latestByKey)
	require.Equal(t, table.OpOverwrite, f.summary().Operation)
	after := lineage()
	require.Len(t, after, 3)
	require.Subset(t, before, after)

	require.EqualValues(t, 1, f.optimize(engines.Optimize{}).FilesAfter)
	require.ElementsMatch(t, after, lineage())
}

func TestRewritingAFileDoesNotMakeItsRowsTheNewest(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		f := newFixture(t, icebergtest.Options{FormatVersion: version, Properties: copyOnWrite}, orders, "1|a|1 2|a|1 3|b|1")
		ctx := enginetest.Meanwhile(t.Context(), t, faults.Ranked, func() { f.append("4|b|1") })
		first, err := enginetest.Deduplicate(ctx, f.engine, f.on(enginetest.By("key")))
		require.NoError(t, err)
		f.undo(first)
		f.deduplicate(enginetest.By("key"))
		f.requireIDs("2 4")
	}
}

func TestEqualityDeletesApplyWhenTheirKeysDoNotFitInMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, icebergtest.Options{MemoryLimit: 8 << 20}, orders, "1|a|1 2|b|1 3|c|1 40000|d|1", "4|e|1 5|f|1 6|g|1")
	keys := func(format string, first, end int, others ...string) string {
		for key := first; key < end; key++ {
			others = append(others, fmt.Sprintf(format, key))
		}
		return "[" + strings.Join(others, ",") + "]"
	}
	// The ids spill to disk. The keys and the versions each fit, but only one of the two can be kept.
	f.deleteByEquality(t.Context(), "id", keys(`{"id": %d}`, 10, 50000, `{"id": 1}`, `{"id": 7}`))
	f.deleteByEquality(t.Context(), "key", keys(`{"key": "%d"}`, 0, 12000, `{"key": "b"}`, `{"key": "h"}`))
	f.append("7|h|1 8|i|2 9|j|1 20|k|1")
	f.deleteByEquality(t.Context(), "version", keys(`{"version": %d}`, 2, 12000))
	f.deleteByEquality(t.Context(), "id", `[{"id": 5}, {"id": 20}]`)
	f.optimize(engines.Optimize{})
	require.Equal(t, "0", f.summary().Properties["total-delete-files"])
	f.requireIDs("3 4 6 7 9")
}
