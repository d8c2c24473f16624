package enginetest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var writerTests = []test{
	{"rows appended during the run all stay", testAppends},
	{"a key whose survivor is deleted keeps a row", withConcurrentWriter(testSurvivorDeleted)},
	{"a key whose survivor gets another key keeps a row", withConcurrentWriter(testSurvivorRekeyed)},
	{"a loser that is updated to win stays", withConcurrentWriter(testLoserUpdated)},
	{"compaction after the scan removes no wrong row", testCompaction},
	{"duplicates that have gone since the scan leave nothing to do", testDuplicatesGone},
	{"opposite runs at once leave one row for each key", testOppositeRuns},
}

// concurrentRun executes a run during which another writer acts once.
type runWithWriter func(f *fixture, action engines.Action, writer func()) *Driver

// withConcurrentWriter repeats a test with the other writer acting at each point between the scan and the
// commit.
func withConcurrentWriter(run func(*testing.T, Store, runWithWriter)) func(*testing.T, Store) {
	return func(t *testing.T, store Store) {
		t.Run("after the scan", func(t *testing.T) { run(t, store, afterScan) })
		points := []faults.Point{faults.Ranked}
		// On a database, the writer would block on the run's locks at this point.
		if store.Traits().Lakehouse {
			points = append(points, faults.BeforeCommit)
		}
		atEach(func(t *testing.T, store Store, point faults.Point) {
			run(t, store, func(f *fixture, action engines.Action, writer func()) *Driver {
				driver := f.start(action)
				require.NoError(t, driver.Finish(Meanwhile(t.Context(), t, point, writer)))
				return driver
			})
		}, points...)(t, store)
	}
}

func afterScan(f *fixture, action engines.Action, writer func()) *Driver {
	driver := f.scanned(action)
	writer()
	require.NoError(f.t, driver.Finish(f.t.Context()))
	return driver
}

func testAppends(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.scanned(latestOrder)
	f.append(Rows("7|d|1"))
	ctx := Meanwhile(t.Context(), t, faults.Ranked, func() { f.append(Rows("8|a|0", "9|e|1")) })
	ctx = Meanwhile(ctx, t, faults.BeforeCommit, func() { f.append(Rows("10|b|9")) })
	require.NoError(t, driver.Finish(ctx))
	f.requireIDs("3 5 6 7 8 9 10")
	require.EqualValues(t, 3, driver.Removal.RowsToRemove)
	require.Equal(t, 1, driver.Scans)
}

func testSurvivorDeleted(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newOrders(t, store)
	driver := runWithWriter(f, latestOrder, func() { store.DeleteWhere(t, f.name, Cell{"id", "5"}) })
	f.requireIDs("3 4 6")
	require.EqualValues(t, 2, driver.Removal.RowsToRemove)
}

func testSurvivorRekeyed(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newOrders(t, store)
	runWithWriter(f, latestOrder, func() { store.UpdateWhere(t, f.name, Cell{"id", "6"}, Cell{"key", "z"}) })
	require.ElementsMatch(t, Rows("2|b|1", "3|c|1", "5|a|3", "6|z|2"), f.rows())
}

func testLoserUpdated(t *testing.T, store Store, runWithWriter runWithWriter) {
	f := newOrders(t, store)
	driver := runWithWriter(f, withBackup(latestOrder), func() { store.UpdateWhere(t, f.name, Cell{"id", "1"}, Cell{"version", "9"}) })
	require.ElementsMatch(t, Rows("1|a|9", "3|c|1", "6|b|2"), f.rows())
	require.Subset(t, store.Rows(t, driver.Backup.Table), Rows("2|b|1", "4|a|2", "5|a|3"))
}

func testCompaction(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, Rows("10|gone|1", "11|gone|1"), ordersRows)
	store.DeleteWhere(t, f.name, Cell{"key", "gone"})
	driver := afterScan(f, latestOrder, func() { store.Compact(t, f.name) })
	requireOrdersRemoval(t, driver.Removal)
	f.requireIDs("3 5 6")
}

func testDuplicatesGone(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, Rows("1|a|1", "2|a|2"))
	driver := afterScan(f, latestOrder, func() { store.DeleteWhere(t, f.name, Cell{"id", "2"}) })
	require.True(t, driver.Removal == nil || driver.Removal.RowsToRemove == 0, "%+v", driver.Removal)
	f.requireIDs("1")
}

func testOppositeRuns(t *testing.T, store Store) {
	f := newOrders(t, store)
	first, second := f.scanned(latestOrder), f.scanned(Earliest(By("key"), "version"))
	wake := Freeze(t, faults.Ranked, func(ctx context.Context) error { return first.Finish(ctx) })

	// The second run overtakes the first, or says that it waits for it.
	stalled, stall := context.WithCancel(t.Context())
	second.Journal.OnReport = func(progress engines.Progress) {
		if strings.HasPrefix(progress.Doing, "waiting") {
			stall()
		}
	}
	ended := make(chan error, 1)
	go func() {
		defer stall()
		ended <- second.Finish(t.Context())
	}()
	<-stalled.Done()
	require.NoError(t, wake())
	require.NoError(t, <-ended)

	left := ids(f.rows())
	require.True(t, slices.Contains([]string{"3 5 6", "1 2 3"}, left), left)
}
