package enginetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var guardTests = []test{
	{"guards warn a preview and stop a run", testGuards},
	{"a key that is wholly empty text is guarded like a NULL key", testEmptyKeys},
	{"a run that removes most rows can be undone by default", testMoreThanHalf},
	{"guards are checked again after another writer", testGuardsAgain},
	{"a backup is a whole table that outlives the original", testBackup},
	{"a backup that fails stops the run", testFailedBackup},
	{"a backup with a wrong count stops the run and is kept", testWrongBackupCount},
}

func withBackup(action engines.Action) engines.Action {
	action.Backup = true
	return action
}

func atMost(action engines.Action, fraction float64) engines.Action {
	action.MaxRemovedFraction = &fraction
	return action
}

func testGuards(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, Rows("1|␀|1", "2|␀|2", "3|a|1", "4|b|3"))
	before := f.version()
	for code, action := range map[string]engines.Action{
		engines.WarnNullKeys:           withBackup(By("key")),
		engines.WarnMaxRemovedFraction: withBackup(atMost(By("version"), 0.24)),
	} {
		warning := RequireWarning(t, f.preview(action).Warnings, code)
		require.True(t, warning.Refuses)
		RequireKind(t, engines.Refused, f.start(action).Finish(t.Context()), warning.Message)
	}
	require.Equal(t, before, f.version())
	require.Empty(t, f.backups())

	f.deduplicate(atMost(Latest(By("version"), "id"), 0.25))
	f.requireIDs("2 3 4")
}

func testEmptyKeys(t *testing.T, store Store) {
	layout := Columns("id int, email text, phone text, shop int, doc json")
	rows := Rows(`1|||1|{"k":""}`, `2|||1|{"k":""}`, `3| ||1|{"k":" "}`, `4||5|1|{"k":0}`, `5||5|1|{"k":0}`, `6|a||1|{"k":"a"}`)
	for _, example := range []struct {
		keys                []string
		empty, emptyToGo    int64
		ifDistinct, ifEqual string
	}{
		{[]string{"email"}, 4, 3, "1 2 3 4 5 6", "3 5 6"},
		{[]string{"trim(email)", "phone"}, 3, 2, "1 2 3 5 6", "3 5 6"},
		{[]string{"doc.k"}, 2, 1, "1 2 3 5 6", "2 3 5 6"},
	} {
		f, action := newFixture(t, store, layout, rows), Latest(By(example.keys...), "id")
		found := f.preview(action)
		require.Equal(t, []int64{example.empty, example.emptyToGo}, []int64{found.NullKeyRows, found.NullKeyRowsToRemove}, example.keys)
		RequireKind(t, engines.Refused, f.start(action).Finish(t.Context()), "empty text", "--null-keys")
		f.requireIDs("1 2 3 4 5 6")
		f.deduplicate(withNulls(action, engines.NullsDistinct))
		f.requireIDs(example.ifDistinct)
		f.deduplicate(withNulls(action, engines.NullsEqual))
		f.requireIDs(example.ifEqual)
	}

	// Empty text is an ordinary value if another key term is not empty, or if the key is the whole row.
	f := newFixture(t, store, layout, rows)
	f.deduplicate(Latest(wholeRow("id", "shop", "doc"), "id"))
	f.requireIDs("2 3 5 6")
	f.deduplicate(Latest(By("email", "shop"), "id"))
	f.requireIDs("3 5 6")
}

func testMoreThanHalf(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, Rows("1|a|1", "1|a|1", "1|a|1"))
	require.Empty(t, f.preview(wholeRow()).Warnings, "identical rows lose no information")
	found := f.preview(By("key"))
	require.False(t, RequireWarning(t, found.Warnings, engines.WarnMoreThanHalf).Refuses)
	require.True(t, found.Reversible)

	f.undo(f.deduplicate(By("key")), 2)
	f.requireIDs("1 1 1")
}

func testGuardsAgain(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.scanned(atMost(latestOrder, 0.5))
	store.UpdateWhere(t, f.name, Cell{"id", "3"}, Cell{"key", "a"})
	store.UpdateWhere(t, f.name, Cell{"id", "5"}, Cell{"version", "4"})
	RequireKind(t, engines.Refused, driver.Finish(t.Context()), "max_removed_fraction")
	f.requireIDs("1 2 3 4 5 6")
}

func testBackup(t *testing.T, store Store) {
	layout := Columns("id int, key text, region text, pair struct")
	layout.PartitionBy = "region"
	rows := Rows(`1|a|eu|{"n":1,"s":"x"}`, `2|a|us|␀`, `3|b|eu|␀`, `4|b|asia|␀`, `5|gone|eu|␀`)
	f := newFixture(t, store, layout, rows)
	store.DeleteWhere(t, f.name, Cell{"key", "gone"})

	driver := f.deduplicate(withBackup(where(Latest(By("key"), "id"), "region <> 'asia'")))
	f.requireIDs("2 3 4")
	require.Equal(t, engines.Backup{Table: f.name.Sibling(f.name.Name + "_backup_" + driver.Job.RunID), Rows: 4}, *driver.Backup)
	store.Drop(t, f.name)
	require.ElementsMatch(t, rows[:4], store.Rows(t, driver.Backup.Table))
}

func testFailedBackup(t *testing.T, store Store) {
	f := newOrders(t, store)
	ctx := faults.With(t.Context(), func(point faults.Point) error {
		if point == faults.BackingUp {
			return ErrInjected
		}
		return nil
	})
	require.ErrorContains(t, f.start(withBackup(latestOrder)).Finish(ctx), ErrInjected.Error())
	f.requireIDs("1 2 3 4 5 6")
	require.Empty(t, f.backups())
}

func testWrongBackupCount(t *testing.T, store Store) {
	f := newOrders(t, store)
	driver := f.start(withBackup(latestOrder))
	ctx := Meanwhile(t.Context(), t, faults.VerifyingBackup, func() { store.DeleteWhere(t, driver.Backup.Table, Cell{"key", "c"}) })
	RequireKind(t, engines.Failed, driver.Finish(ctx), "has 5 rows")
	f.requireIDs("1 2 3 4 5 6")
	require.Equal(t, []string{driver.Backup.Table.Name}, f.backups())
}
