package enginetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var crashTests = []test{
	{"a run that dies in every step makes one commit and one backup", testCrashes},
	{"an attempt that wakes after its retry changes nothing", atEach(testFrozenAttempt, faults.Ranked, faults.BeforeCommit)},
	{"a frozen backup does not hold up its retry", testFrozenBackup},
	{"a cancelled run is unchanged or whole and says which", atEach(testCancel, faults.Ranked, faults.BeforeCommit, faults.AfterCommit)},
	{"an attempt that cannot save its checkpoint does not commit", testGivenUp},
	{"another table of the same name is not touched", testReplacedTable},
}

func atEach(run func(*testing.T, Store, faults.Point), points ...faults.Point) func(*testing.T, Store) {
	return func(t *testing.T, store Store) {
		for _, point := range points {
			t.Run(string(point), func(t *testing.T) { run(t, store, point) })
		}
	}
}

func fail() error { return ErrInjected }

func requireOrdersRemoval(t *testing.T, removal *engines.Removal) {
	t.Helper()
	require.NotNil(t, removal)
	require.Equal(t, []int64{6, 3, 2, 3}, []int64{removal.Rows, removal.RowsToRemove, removal.DuplicateKeys, removal.MaxCopies})
}

func testCrashes(t *testing.T, store Store) {
	for _, points := range [][]faults.Point{
		{faults.Scanning, faults.BackingUp, faults.Ranked},
		{faults.BackedUp, faults.BeforeCommit},
	} {
		f := newOrders(t, store)
		var committed string
		ctx := Once(t.Context(), t, faults.AfterCommit, func() error {
			// A retry that ranked again would find this copy, and commit a second time.
			f.append(Rows("7|a|0"))
			committed = f.version()
			return ErrInjected
		})
		for _, point := range points {
			ctx = Once(ctx, t, point, fail)
		}
		driver := f.start(withBackup(latestOrder))
		driver.Reopen = func() engines.Engine { return store.Engine(t) }
		require.NoError(t, driver.Finish(ctx))

		requireOrdersRemoval(t, driver.Removal)
		require.Equal(t, committed, f.version())
		f.requireIDs("3 5 6 7")
		require.Equal(t, []string{driver.Backup.Table.Name}, f.backups())
		require.ElementsMatch(t, ordersRows, store.Rows(t, driver.Backup.Table))
	}
}

// deleteAttempt returns a function that makes one attempt at the driver's Delete step.
func deleteAttempt(t *testing.T, driver *Driver) func(context.Context) error {
	require.NoError(t, driver.Prepare(t.Context()))
	engine, job, found, attempt := driver.Engine, driver.Job, driver.Found, driver.Journal.Attempt()
	return func(ctx context.Context) error {
		_, err := engine.Delete(ctx, job, found, attempt)
		return err
	}
}

func testFrozenAttempt(t *testing.T, store Store, point faults.Point) {
	f := newOrders(t, store)
	driver := f.scanned(keepingRemoved(latestOrder))
	wake := Freeze(t, point, deleteAttempt(t, driver))
	driver.Engine = store.Engine(t)
	require.NoError(t, driver.Finish(t.Context()))
	requireOrdersRemoval(t, driver.Removal)

	f.undo(driver, 3)
	before := f.version()
	t.Logf("the late attempt ended with: %v", wake())
	require.Equal(t, before, f.version())
	f.requireIDs("1 2 3 4 5 6")
}

func testFrozenBackup(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.scanned(withBackup(latestOrder))
	job, found, attempt := driver.Job, driver.Found, driver.Journal.Attempt()
	wake := Freeze(t, faults.BackingUp, func(ctx context.Context) error {
		_, err := f.engine.Backup(ctx, job, found, attempt)
		return err
	})
	driver.Engine = store.Engine(t)
	require.NoError(t, driver.Finish(t.Context()))
	t.Logf("the late attempt ended with: %v", wake())
	f.requireIDs("3 5 6")
	require.ElementsMatch(t, ordersRows, store.Rows(t, driver.Backup.Table))
}

func testCancel(t *testing.T, store Store, point faults.Point) {
	f := newOrders(t, store)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	driver := f.start(latestOrder)
	err := driver.Finish(Meanwhile(ctx, t, point, cancel))
	// Once the checkpoint is saved, an engine may finish the commit despite the cancellation.
	if point == faults.AfterCommit || point == faults.BeforeCommit && driver.Removal != nil {
		require.NoError(t, err)
		requireOrdersRemoval(t, driver.Removal)
		f.requireIDs("3 5 6")
		return
	}
	require.ErrorIs(t, err, context.Canceled)
	require.Nil(t, driver.Removal)
	f.requireIDs("1 2 3 4 5 6")
}

func testGivenUp(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.scanned(latestOrder)
	ctx := Meanwhile(t.Context(), t, faults.Ranked, func() { driver.Journal.Attempt() })
	require.ErrorContains(t, deleteAttempt(t, driver)(ctx), ErrSuperseded.Error())
	require.NoError(t, driver.Resolve(t.Context()))
	require.Nil(t, driver.Removal)
	f.requireIDs("1 2 3 4 5 6")
}

func testReplacedTable(t *testing.T, store Store) {
	f := newOrders(t, store)
	finished := f.deduplicate(keepingRemoved(where(latestOrder, "key = 'b'")))
	driver := f.scanned(withBackup(latestOrder))
	deleteOld := deleteAttempt(t, driver)
	store.Drop(t, f.name)
	f = newNamedFixture(t, store, f.name, ordersLayout, ordersRows)
	before := f.version()

	_, undoErr := finished.Undo(t.Context(), true)
	for _, err := range []error{undoErr, driver.BackUp(t.Context()), deleteOld(t.Context()), driver.Scan(t.Context())} {
		RequireKind(t, engines.Refused, err, "not the table that this run began with")
	}
	require.Equal(t, before, f.version())
	require.Empty(t, f.backups())
}
