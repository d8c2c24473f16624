package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

func TestDataChangeDataAndCheckpointsHavePageChecksums(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.enableChangeDataFeed": "true", "delta.checkpointInterval": "2"})
	f.deduplicate(latestOrder)
	// The checkpoint of version 1 is from delta-rs.
	require.Equal(t, []int{2, 1, 1}, deltatest.Python[[]int](t, f.store, f.name,
		enginetest.CountChecksummedFiles+`result = checksummed(path, "onerow-*.parquet", "*-removed.parquet", "*2.checkpoint.parquet")`))
}

func TestFilesFromBeforeColumnMappingAndNewFieldsPackIntoOneWithIDs(t *testing.T) {
	f := byHand(t, `
def mapped(name, kind, id): return column(name.upper(), kind, {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": name})
item = {"type": "struct", "fields": [mapped("a", "long", 3), mapped("b", "string", 4)]}
define(path, [mapped("id", "long", 1), mapped("items", {"type": "array", "elementType": item, "containsNull": True}, 2)],
       {"minReaderVersion": 2, "minWriterVersion": 5}, columnMapping_mode="name", columnMapping_maxColumnId="4")
commit(path, [new_file(path, pa.table({"id": [1], "items": [[{"a": 1}, None]]}))])
commit(path, [new_file(path, pa.table({"id": [2], "items": [[{"b": "x", "a": 2}]]}))])`)
	done, err := enginetest.Optimize(t.Context(), f.engine, engines.Optimize{Table: f.name.String()})
	require.NoError(t, err)
	require.EqualValues(t, 1, done.FilesAfter)
	f.python(`
(add,) = live_files(commits(path))
rows = pq.read_table(f"{path}/{add['path']}")
assert [int(field.metadata[b"PARQUET:field_id"]) for field in [*rows.schema, *rows["items"].type.value_type]] == [1, 2, 3, 4]
assert rows["items"].to_pylist() == [[{"a": 1, "b": None}, None], [{"a": 2, "b": "x"}]]`)
}
