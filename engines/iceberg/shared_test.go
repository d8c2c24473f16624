package iceberg_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/testbed"
)

// The tables are test data of duckdb/duckdb-iceberg (MIT), most of them written by Spark.
var othersTables = map[string]string{
	"defaults":             "add_columns_with_defaults/default.db/add_columns_with_defaults/metadata/00003-*",
	"column mapping":       "column_mapping/warehouse/default.db/my_table/metadata/00001-*",
	"equality deletes":     "equality_deletes/warehouse/mydb/mytable/metadata/v7.*",
	"partitioned equality": "equality_deletes/warehouse/mydb/mytable_partitioned/metadata/v6.*",
	"hive partitions":      "hive_partitioned_table/metadata/v4.*",
	"upgraded":             "iceberg_v1_repro/repro/merch_v1/metadata/00004-*",
	"name mapping":         "name_mapping/warehouse_1/mydb/t1/metadata/v7.*",
	"timestamp partitions": "partition_timestamptz/default.db/partition_timestamptz/metadata/00001-*",
	"uuid":                 "uuid/metadata/00001-*",
}

// Their paths are relative, so this test changes the working directory of both processes, and runs alone.
func TestTablesThatOthersWrote(t *testing.T) {
	shared := testbed.SharedData(t, "iceberg")
	for name, pattern := range othersTables {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			require.NoError(t, os.CopyFS(folder, os.DirFS(shared)))
			t.Chdir(folder)
			metadata, err := filepath.Glob("data/persistent/" + pattern)
			require.NoError(t, err)
			require.Len(t, metadata, 1)
			f := newStoreFixture(t, icebergtest.Options{})
			f.python(`
os.chdir("` + folder + `")
catalog.create_namespace("sales")
table = catalog.register_table(name, "` + metadata[0] + `")
# PyIceberg fills in a partition column that the files lack only if it is optional.
if "partition_col" in table.schema().column_names:
    table.update_schema().make_column_optional("partition_col").commit()`)
			t.Cleanup(func() { f.store.Run(t, f.name.Sibling("none"), `os.chdir("/")`) })
			f.checkEveryKey()
		})
	}
}

// anyReadersRows reads with PyIceberg, or with iceberg-go where there are equality deletes.
func (f *fixture) anyReadersRows(name engines.TableName, useLibrary bool) []enginetest.Row {
	if useLibrary {
		return libraryRows(f.t, f.store.Load(f.t, name))
	}
	return f.store.Rows(f.t, name)
}

// checkEveryKey deduplicates by each column in turn, and undoes it.
func (f *fixture) checkEveryKey() {
	t := f.t
	useLibrary := icebergtest.Python[bool](t, f.store, f.name, `result = int(table.current_snapshot().summary["total-equality-deletes"] or 0) > 0`)
	all := f.anyReadersRows(f.name, useLibrary)
	schemas := func() string {
		return icebergtest.Python[string](t, f.store, f.name, `result = repr(table.metadata.schemas)`)
	}
	defer func(before string) { require.Equal(t, before, schemas()) }(schemas())
	described, err := f.engine.Describe(t.Context(), f.name)
	require.NoError(t, err)
	for i, column := range described.Columns {
		values := map[string]bool{}
		for _, row := range all {
			values[row[i]] = true
		}
		action := engines.Action{Keys: []string{column.Name}, NullKeys: engines.NullsEqual, Backup: true}
		if column.NoEquality {
			others := slices.Delete(slices.Clone(described.Columns), i, i+1)
			action.Keys = []string{engines.WholeRow}
			for _, other := range others {
				action.Except = append(action.Except, other.Name)
			}
		}
		run := f.deduplicate(action)
		require.Equal(t, []int{len(all), len(all) - len(values)}, []int{int(run.Found.Rows), int(run.Found.RowsToRemove)}, column.Name)
		if run.Removal == nil {
			continue
		}
		left := f.anyReadersRows(f.name, useLibrary)
		require.Len(t, left, len(values), column.Name)
		for _, row := range left {
			require.Contains(t, all, row)
			delete(values, row[i])
		}
		require.Empty(t, values, column.Name)
		require.ElementsMatch(t, all, f.anyReadersRows(run.Backup.Table, useLibrary))
		f.undo(run)
	}

	f.optimize(engines.Optimize{ReadOrder: new(true)})
	_, err = f.vacuumAll(30 * engines.Day)
	require.NoError(t, err)
	require.ElementsMatch(t, all, f.anyReadersRows(f.name, useLibrary))
	require.Len(t, f.store.Rows(t, f.name), len(all), "PyIceberg can read it once the equality deletes are folded in")
}
