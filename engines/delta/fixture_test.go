package delta_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

var (
	withVectors = map[string]string{deltatest.DeletionVectors: "true"}

	ordersLayout = enginetest.Columns("id int, key text")
	ordersRows   = enginetest.Rows("1|a", "2|b", "3|c", "4|a", "5|a", "6|b")
	latestOrder  = enginetest.Latest(enginetest.By("key"), "id")
)

// ordersInPython gives a script the orders, for tables that delta-rs cannot make.
const ordersInPython = `
fields = [column("id", "long"), column("key", "string")]
orders = pa.table({"id": [1, 2, 3, 4, 5, 6], "key": list("abcaab")})
`

type fixture struct {
	t      *testing.T
	store  *deltatest.Store
	engine engines.Engine
	name   engines.TableName
}

// newFixture makes no table yet.
func newFixture(t *testing.T, properties map[string]string) *fixture {
	store := deltatest.NewStore(t, deltatest.Options{Properties: properties})
	return &fixture{t, store, store.Engine(t), engines.TableName{Connection: "test", Namespace: []string{"dbo"}, Name: "orders"}}
}

func newOrders(t *testing.T, properties map[string]string) *fixture {
	f := newFixture(t, properties)
	f.store.Create(t, f.name, ordersLayout)
	f.store.Append(t, f.name, ordersRows)
	return f
}

func byHand(t *testing.T, code string) *fixture {
	t.Helper()
	f := newFixture(t, nil)
	f.python(ordersInPython + code)
	return f
}

func (f *fixture) python(code string) {
	f.t.Helper()
	f.store.Run(f.t, f.name, code)
}

func (f *fixture) on(action engines.Action) engines.Action {
	action.Table = f.name.String()
	return action
}

func (f *fixture) start(action engines.Action) *enginetest.Driver {
	f.t.Helper()
	driver, err := enginetest.Start(f.t.Context(), f.engine, f.on(action))
	require.NoError(f.t, err)
	return driver
}

func (f *fixture) deduplicate(action engines.Action) *enginetest.Driver {
	f.t.Helper()
	driver := f.start(action)
	require.NoError(f.t, driver.Finish(f.t.Context()))
	return driver
}

func (f *fixture) undo(driver *enginetest.Driver) {
	f.t.Helper()
	restored, err := driver.Undo(f.t.Context(), false)
	require.NoError(f.t, err)
	require.Equal(f.t, driver.Removal.RowsToRemove, restored.RowsRestored)
}

func (f *fixture) rows() []enginetest.Row {
	f.t.Helper()
	return f.store.Rows(f.t, f.name)
}

// requireIDs goes by the first column, whose values are single digits.
func (f *fixture) requireIDs(want string) {
	f.t.Helper()
	var ids []string
	for _, row := range f.rows() {
		ids = append(ids, row[0])
	}
	slices.Sort(ids)
	require.Equal(f.t, want, strings.Join(ids, " "))
}

// stored lists all that is under the root.
func (f *fixture) stored() (paths []string) {
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.store.Root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (!entry.IsDir() || strings.Contains(entry.Name(), "onerow")) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// requireRefusal checks that an operation names its reason and leaves no trace.
func (f *fixture) requireRefusal(operation func() error, parts ...string) {
	f.t.Helper()
	before := f.stored()
	enginetest.RequireKind(f.t, engines.Refused, operation(), parts...)
	require.Equal(f.t, before, f.stored())
}

func (f *fixture) requireRunRefused(action engines.Action, parts ...string) {
	f.t.Helper()
	action.Backup = true
	f.requireRefusal(func() error {
		_, err := enginetest.Deduplicate(f.t.Context(), f.engine, f.on(action))
		return err
	}, parts...)
}

func (f *fixture) requireUndoRefused(driver *enginetest.Driver, parts ...string) {
	f.t.Helper()
	driver.Engine = f.store.Engine(f.t)
	f.requireRefusal(func() error {
		_, err := driver.Undo(f.t.Context(), true)
		return err
	}, parts...)
}

// feed returns the change data feed from a version on, as "version|change|id".
func (f *fixture) feed(from string) []enginetest.Row {
	f.t.Helper()
	return deltatest.Python[[]enginetest.Row](f.t, f.store, f.name, `
changes = pa.table(DeltaTable(path).load_cdf(starting_version=`+from+`).read_all())
result = to_rows(changes.select(["_commit_version", "_change_type", "id"]))`)
}

func where(action engines.Action, filter string) engines.Action {
	action.Where = filter
	return action
}

func withBackup(action engines.Action) engines.Action {
	action.Backup = true
	return action
}
