package enginetest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// Run checks everything that must hold on every table engine. It works in the namespace "suite",
// one test at a time.
func Run(t *testing.T, store Store) {
	for _, example := range slices.Concat(equalityExamples, survivorExamples, preferenceExamples, derivedExamples, filterExamples) {
		t.Run(example.name, func(t *testing.T) { example.check(t, store) })
	}
	RunOnStorage(t, store)
}

// RunOnStorage leaves out the examples of keys, orders and filters. It is for another catalog or object store of an engine
// that passes Run, since their results do not depend on those.
func RunOnStorage(t *testing.T, store Store) {
	for _, test := range slices.Concat(tableTests, guardTests, crashTests, writerTests, undoTests, changeLogTests, mergeTests) {
		t.Run(test.name, func(t *testing.T) { test.run(t, store) })
	}
	t.Run("random tables agree with the model", func(t *testing.T) { RunProperty(t, store, 1, 6) })
}

type test struct {
	name string
	run  func(*testing.T, Store)
}

// Columns reads a list such as "id int, name text".
func Columns(list string) Layout {
	var layout Layout
	for column := range strings.SplitSeq(list, ", ") {
		name, columnType, _ := strings.Cut(column, " ")
		layout.Columns = append(layout.Columns, Column{name, Type(columnType)})
	}
	return layout
}

// Rows reads rows whose values are separated by "|".
func Rows(lines ...string) []Row {
	rows := make([]Row, len(lines))
	for i, line := range lines {
		rows[i] = strings.Split(line, "|")
	}
	return rows
}

// By is an action on these keys in which any row may stay.
func By(keys ...string) engines.Action { return engines.Action{Keys: keys} }

// Latest makes the action keep the latest row.
func Latest(action engines.Action, order ...string) engines.Action {
	action.Survivor = engines.Survivor{Mode: engines.Latest, OrderBy: order}
	return action
}

// Earliest makes the action keep the earliest row.
func Earliest(action engines.Action, order ...string) engines.Action {
	action.Survivor = engines.Survivor{Mode: engines.Earliest, OrderBy: order}
	return action
}

// Prefer makes the action keep the row that wins on these terms.
func Prefer(action engines.Action, terms ...string) engines.Action {
	action.Survivor = engines.Survivor{Mode: engines.Prefer, OrderBy: terms}
	return action
}

// fixture is a table under test. Its first column tells its rows apart.
type fixture struct {
	t      *testing.T
	store  Store
	engine engines.Engine
	name   engines.TableName
	model  Model
}

func newName() engines.TableName {
	return engines.TableName{Connection: "test", Namespace: []string{"suite"}, Name: "t" + NewRunID()}
}

func newFixture(t *testing.T, store Store, layout Layout, commits ...[]Row) *fixture {
	t.Helper()
	return newNamedFixture(t, store, newName(), layout, commits...)
}

func newNamedFixture(t *testing.T, store Store, name engines.TableName, layout Layout, commits ...[]Row) *fixture {
	t.Helper()
	f := &fixture{t: t, store: store, engine: store.Engine(t), name: name, model: Model{Layout: layout}}
	store.Create(t, name, layout)
	for _, rows := range commits {
		f.append(rows)
	}
	return f
}

// The orders fixture has three rows of key a, two of b and one of c, in two commits.
var (
	ordersLayout = Columns("id int, key text, version int")
	ordersRows   = Rows("1|a|1", "2|b|1", "3|c|1", "4|a|2", "5|a|3", "6|b|2")
	latestOrder  = Latest(By("key"), "version")
)

func newOrders(t *testing.T, store Store) *fixture {
	t.Helper()
	return newFixture(t, store, ordersLayout, ordersRows[:4], ordersRows[4:])
}

func (f *fixture) append(rows []Row) {
	f.t.Helper()
	f.store.Append(f.t, f.name, rows)
	f.model.Rows = append(f.model.Rows, rows...)
}

func (f *fixture) on(action engines.Action) engines.Action {
	action.Table = f.name.String()
	return action
}

func (f *fixture) start(action engines.Action) *Driver {
	f.t.Helper()
	driver, err := Start(f.t.Context(), f.engine, f.on(action))
	require.NoError(f.t, err)
	return driver
}

func (f *fixture) scanned(action engines.Action) *Driver {
	f.t.Helper()
	driver := f.start(action)
	require.NoError(f.t, driver.Scan(f.t.Context()))
	return driver
}

func (f *fixture) deduplicate(action engines.Action) *Driver {
	f.t.Helper()
	driver := f.start(action)
	require.NoError(f.t, driver.Finish(f.t.Context()))
	return driver
}

func (f *fixture) preview(action engines.Action) engines.ScanResult {
	f.t.Helper()
	found, err := Preview(f.t.Context(), f.engine, f.on(action), 0)
	require.NoError(f.t, err)
	return found
}

func (f *fixture) rows() []Row { return f.store.Rows(f.t, f.name) }

func (f *fixture) version() string { return f.store.Version(f.t, f.name) }

func ids(rows []Row) string {
	first := make([]string, len(rows))
	for i, row := range rows {
		first[i] = row[0]
	}
	slices.SortFunc(first, func(a, b string) int { return parse(a, Int).compare(parse(b, Int)) })
	return strings.Join(first, " ")
}

func (f *fixture) requireIDs(want string) {
	f.t.Helper()
	require.Equal(f.t, want, ids(f.rows()))
}

func (f *fixture) backups() []string {
	return slices.DeleteFunc(f.store.Tables(f.t, f.name.Namespace), func(name string) bool {
		return !strings.HasPrefix(name, f.name.Name+"_backup_")
	})
}

// checkRun compares a preview and a run with the model, and returns the rows that are left.
func (f *fixture) checkRun(ctx context.Context, action engines.Action) (*Driver, []Row) {
	t := f.t
	t.Helper()
	action = f.on(action)
	expected, err := f.model.Expect(action)
	require.NoError(t, err)
	found, err := Preview(ctx, f.engine, action, 0)
	require.NoError(t, err)
	expected.requireStats(t, found.Stats, "the preview of %+v", action)

	driver, err := Deduplicate(ctx, f.engine, action)
	left := f.rows()
	if expected.Refuses() {
		RequireKind(t, engines.Refused, err)
		require.Len(t, left, len(f.model.Rows))
		return driver, left
	}
	require.NoError(t, err)
	// Write order is unknown among the files of one commit, and a partitioned table writes several per commit.
	require.NoError(t, expected.Verify(left, f.store.Traits().Lakehouse && f.model.Layout.PartitionBy == ""), "%+v", action)
	if action.TombstoneWindow() > 0 {
		f.model.remember(expected)
	}
	// Outside a preview, an engine may count ties in Delete instead of in Scan.
	driver.Found.Ties = expected.Stats.Ties
	// It may also leave it to Delete to compare the keys whose hashes are equal.
	require.GreaterOrEqual(t, driver.Found.RowsToRemove, expected.Stats.RowsToRemove)
	if f.store.Traits().Lakehouse {
		expected.requireStats(t, driver.Found.Stats, "the scan of %+v", action)
	}
	if expected.Stats.RowsToRemove > 0 {
		expected.requireStats(t, driver.Removal.Stats, "the removal of %+v", action)
	}
	return driver, left
}

func (e Expectation) requireStats(t testing.TB, got engines.Stats, message ...any) {
	t.Helper()
	want := e.Stats
	if e.Rule.WholeRow {
		// In a whole row NULL is a value like any other, so these two mean nothing.
		want.NullKeyRows, want.NullKeyRowsToRemove = got.NullKeyRows, got.NullKeyRowsToRemove
	}
	if len(got.Copies) == 0 {
		got.Copies = nil
	}
	require.Equal(t, want, got, message...)
}

// RequireKind checks an error's kind, and that its message has each of the parts.
func RequireKind(t testing.TB, kind engines.ErrorKind, err error, parts ...string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, kind, engines.KindOf(err), "%v", err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

// RequireWarning returns the first warning with this code.
func RequireWarning(t testing.TB, warnings []engines.Warning, code string) engines.Warning {
	t.Helper()
	at := slices.IndexFunc(warnings, func(w engines.Warning) bool { return w.Code == code })
	require.GreaterOrEqual(t, at, 0, "no warning %q among %v", code, warnings)
	return warnings[at]
}
