package deltalog

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/storage"
)

// manyFiles returns a table whose files were all added in version 1.
func manyFiles(t testing.TB, files int, properties map[string]string) *State {
	log := Log{Store: storage.Local{}, Location: t.TempDir()}
	require.NoError(t, log.Create(t.Context(), Protocol{MinReaderVersion: 1, MinWriterVersion: 3}, Metadata{
		ID: "id", Format: Format{Provider: "parquet"}, PartitionColumns: []string{"day"}, Configuration: properties,
		SchemaString: `{"type":"struct","fields":[{"name":"id","type":"long"},{"name":"day","type":"date"}]}`,
	}))
	state, err := log.Latest(t.Context(), nil)
	require.NoError(t, err)
	var adds Transaction
	for i := range files {
		adds.Actions = append(adds.Actions, Action{Add: &Add{
			Path: fmt.Sprintf("part-%d.parquet", i), PartitionValues: StringMap{"day": []*string{nil, new("2026-03-04")}[i%2]}, Size: int64(i),
			Stats:          fmt.Sprintf(`{"maxValues":{"id":%d},"minValues":{"id":%d},"nullCount":{"id":0},"numRecords":9}`, 1<<62+i, -i),
			DeletionVector: []*DeletionVector{nil, nil, {StorageType: inline, PathOrInlineDV: "00000", SizeInBytes: 4, Cardinality: 1}}[i%3],
		}})
	}
	require.NoError(t, state.Commit(t.Context(), adds))
	state, err = log.Latest(t.Context(), state)
	require.NoError(t, err)
	return state
}

func TestACheckpointOfSeveralBatchesGivesTheSameState(t *testing.T) {
	for _, properties := range []map[string]string{
		{}, {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false"},
		{"delta.checkpoint.writeStatsAsJson": "false"},
	} {
		state := manyFiles(t, 2*checkpointBatch+1, properties)
		require.NoError(t, state.writeCheckpoint(t.Context()))
		require.NoError(t, state.Log.Store.Remove(t.Context(), state.Log.commitPath(0)))
		read, err := state.Log.Latest(t.Context(), nil)
		require.NoError(t, err)
		require.Len(t, read.files, len(state.files))
		for key, file := range state.files {
			require.Equal(t, file.Add, read.files[key].Add)
		}
	}
}

func BenchmarkLogOf200000Files(b *testing.B) {
	state := manyFiles(b, 200_000, map[string]string{})
	load := func(b *testing.B) {
		for b.Loop() {
			read, err := state.Log.Latest(b.Context(), nil)
			require.NoError(b, err)
			require.Len(b, read.files, len(state.files))
		}
	}
	b.Run("replay", load)
	b.Run("write a checkpoint", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, state.Log.Store.Remove(b.Context(), state.Log.path("00000000000000000001.checkpoint.parquet")))
			require.NoError(b, state.writeCheckpoint(b.Context()))
		}
	})
	b.Run("read the checkpoint", load)
}
