package enginetest

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var busyTests = []test{
	{"a conflict is settled without a second scan", testConflictNeedsNoScan},
	{"keys that never hold still are left and reported", testKeysLeft},
	{"optimize keeps the deletes that other writers make meanwhile", testOptimizeBesideDeletes},
	{"optimize ends beside a writer that always gets in first", testOptimizeOvertaken},
}

func testConflictNeedsNoScan(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.start(latestOrder)
	ctx := Meanwhile(t.Context(), t, faults.Ranked, func() { store.DeleteWhere(t, f.name, Cell{"id", "5"}) })
	ctx = Meanwhile(ctx, t, faults.BeforeCommit, func() { store.UpdateWhere(t, f.name, Cell{"id", "2"}, Cell{"version", "9"}) })
	require.NoError(t, driver.Finish(ctx))
	f.requireIDs("2 3 4")
	require.Equal(t, []int64{1, 2, 2, 0}, []int64{int64(driver.Scans), driver.Removal.RowsToRemove, driver.Removal.DuplicateKeys, driver.Removal.KeysLeft})
	f.undo(driver, 2)
	f.requireIDs("1 2 3 4 6")
}

// beforeEachCommit returns a context in which the writer acts before each of a run's first commits.
func beforeEachCommit(ctx context.Context, commits int, writer func(n int)) context.Context {
	n := 0
	return faults.With(ctx, func(point faults.Point) error {
		if point == faults.BeforeCommit && n < commits {
			n++
			writer(n)
		}
		return nil
	})
}

func testKeysLeft(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, Rows("1|calm|1", "2|calm|2"), Rows("3|hot|1"), Rows("4|hot|2"))
	driver := f.start(latestOrder)
	require.NoError(t, driver.Finish(beforeEachCommit(t.Context(), 14, func(n int) {
		store.UpdateWhere(t, f.name, Cell{"id", "4"}, Cell{"version", strconv.Itoa(2 + n)})
	})))
	f.requireIDs("2 3 4")
	require.Equal(t, []int64{1, 1, 1}, []int64{driver.Removal.RowsToRemove, driver.Removal.DuplicateKeys, driver.Removal.KeysLeft})

	require.Zero(t, f.deduplicate(latestOrder).Removal.KeysLeft)
	f.requireIDs("2 4")
}

func testOptimizeBesideDeletes(t *testing.T, store Store) {
	f := newNoise(t, store, 6, 5)
	done := f.optimize(beforeEachCommit(t.Context(), 2, func(n int) { store.DeleteWhere(t, f.name, Cell{"id", strconv.Itoa(7 * n)}) }),
		engines.Optimize{ZOrder: []string{"x"}})
	require.Zero(t, done.FilesSkipped)
	require.Less(t, done.FilesAfter, done.FilesBefore)
	f.model.Rows = slices.DeleteFunc(f.model.Rows, func(row Row) bool { return row[0] == "7" || row[0] == "14" })
	f.requireModelRows()

	f.optimize(t.Context(), engines.Optimize{})
	require.Zero(t, f.health().DeletedRows)
	f.requireModelRows()
}

func testOptimizeOvertaken(t *testing.T, store Store) {
	f := newNoise(t, store, 4, 3)
	f.optimize(beforeEachCommit(t.Context(), 8, func(n int) {
		f.model.Rows[n][1] = strconv.Itoa(-n)
		store.UpdateWhere(t, f.name, Cell{"id", strconv.Itoa(n)}, Cell{"x", f.model.Rows[n][1]})
	}), engines.Optimize{})
	f.requireModelRows()
}
