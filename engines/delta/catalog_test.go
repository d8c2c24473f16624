package delta_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/budget"
)

func open(t *testing.T, config delta.Config) engines.Engine {
	config.Name = "test"
	engine, err := delta.Open(t.Context(), config, engines.Resources{Memory: budget.NewMemory(1 << 30), ScratchDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func listed(t *testing.T, engine engines.Engine) (names []string) {
	tables, err := engine.ListTables(t.Context(), "", 100)
	require.NoError(t, err)
	for _, table := range tables {
		names = append(names, table.String())
	}
	return names
}

func TestTablesAreTheFoldersWithALog(t *testing.T) {
	f := byHand(t, `
root = os.path.dirname(os.path.dirname(path))
for folder in ["top", "dbo/orders", "dbo/orders/inner", "a/b/c", ".trash/old"]:
    define(f"{root}/{folder}", fields)
    commit(f"{root}/{folder}", [new_file(f"{root}/{folder}", orders)])
new_file(f"{root}/plain", orders)
os.symlink(f"{root}/top", f"{root}/dbo/shortcut")`)
	require.Equal(t, []string{"test/a/b/c", "test/dbo/orders", "test/dbo/shortcut", "test/top"}, listed(t, f.engine))

	f.name = engines.TableName{Connection: "test", Name: "top"}
	driver := f.deduplicate(withBackup(latestOrder))
	f.requireIDs("3 5 6")
	require.Equal(t, "test/top_backup_"+driver.Job.RunID, driver.Backup.Table.String())
}

func TestNoNameLeadsOutOfTheRoot(t *testing.T) {
	f := newOrders(t, nil)
	inner := filepath.Join(f.store.Root, "dbo", "inner")
	require.NoError(t, os.Mkdir(inner, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(inner, "file"), nil, 0o600))
	engine := open(t, delta.Config{Root: inner})
	for _, text := range []string{"test/../orders", "test/..%2Forders", "test/file", "test/file/orders"} {
		name, err := engines.ParseTableName(text)
		require.NoError(t, err)
		_, err = engine.Describe(t.Context(), name)
		enginetest.RequireKind(t, engines.Invalid, err, "no such table")
	}
}

func TestEquivalentRootPathsAreTheSameAndACopyIsNot(t *testing.T) {
	f := newOrders(t, nil)
	driver := f.deduplicate(latestOrder)
	copied, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.CopyFS(copied, os.DirFS(f.store.Root)))
	require.NoError(t, os.Symlink(f.store.Root, link))

	driver.Engine = open(t, delta.Config{Root: copied})
	_, err := driver.Undo(t.Context(), false)
	enginetest.RequireKind(t, engines.Refused, err, "not the table that this run began with")
	driver.Engine = open(t, delta.Config{Root: "file://" + link + "/"})
	f.undo(driver)
}

func TestABadRootIsExplained(t *testing.T) {
	for root, advice := range map[string]string{
		"":                              "is empty",
		filepath.Join(t.TempDir(), "x"): "not a folder",
		"hdfs://name/tables":            "s3://, abfss:// or gs://",
		"s3://key:secret@lake/tables":   "no password or token",
		"abfss://c@a.dfs.test/?secret":  "no password or token",
	} {
		_, err := delta.Open(t.Context(), delta.Config{Root: root}, engines.Resources{})
		enginetest.RequireKind(t, engines.Invalid, err, advice)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestABackupOutlivesAVacuumAndIsNoMoreOpenThanTheOriginal(t *testing.T) {
	f := newOrders(t, nil)
	require.NoError(t, os.Chmod(f.store.Path(f.name), 0o700))
	driver := f.deduplicate(withBackup(latestOrder))
	f.python(`assert DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)`)
	require.ElementsMatch(t, ordersRows, f.store.Rows(t, driver.Backup.Table))
	folder, err := os.Stat(f.store.Path(driver.Backup.Table))
	require.NoError(t, err)
	require.EqualValues(t, 0o700, folder.Mode().Perm())
}

func TestARefreshedBackupFollowsNewColumns(t *testing.T) {
	f := newOrders(t, nil)
	driver := f.start(withBackup(latestOrder))
	require.NoError(t, driver.Scan(t.Context()))
	require.NoError(t, driver.BackUp(t.Context()))
	f.python(`write_deltalake(path, pa.table({"id": [7, 8], "key": ["a", "a"], "more": [1, 2]}), mode="overwrite", schema_mode="overwrite")`)
	require.NoError(t, driver.Finish(t.Context()))
	require.ElementsMatch(t, enginetest.Rows("7|a|1", "8|a|2"), f.store.Rows(t, driver.Backup.Table))
}

func TestAnotherTableIsNeverTakenForTheBackup(t *testing.T) {
	f := newOrders(t, nil)
	driver := f.start(withBackup(latestOrder))
	f.store.Create(t, f.name.Sibling("orders_backup_"+driver.Job.RunID), ordersLayout)
	f.requireRefusal(func() error { return driver.Finish(t.Context()) }, "is not this run's backup")
}
