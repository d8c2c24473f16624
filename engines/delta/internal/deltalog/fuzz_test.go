package deltalog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

const sampleCommit = `{"commitInfo":{"operationParameters":{"mode":"Append"},"operationMetrics":{"numOutputRows":"2"}}}
{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["columnMapping"],"writerFeatures":["columnMapping","rowTracking"]}}
{"metaData":{"id":"a","format":{"provider":"parquet"},"partitionColumns":["d"],"configuration":{"delta.checkpoint.writeStatsAsJson":"false",` +
	`"delta.dataSkippingStatsColumns":"s.t,n","delta.logRetentionDuration":"interval 1 day","delta.columnMapping.mode":"name"},"schemaString":` +
	`"{\"fields\":[{\"name\":\"d\",\"type\":\"date\"},{\"name\":\"n\",\"type\":\"decimal(5,2)\"},{\"name\":\"s\",\"type\":{\"type\":\"struct\",` +
	`\"fields\":[{\"name\":\"t\",\"type\":\"timestamp\"},{\"name\":\"l\",\"type\":{\"type\":\"array\",\"elementType\":\"long\"}}]}}]}"}}
{"add":{"path":"a%20b","partitionValues":{"d":"2026-03-04"},"size":1,"stats":"{\"numRecords\":2,\"minValues\":{\"n\":1.5,` +
	`\"s\":{\"t\":\"2026-03-04T00:00:00Z\"}},\"nullCount\":{\"n\":0}}","deletionVector":{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^"}}}
{"remove":{"path":"s3://b/c","deletionTimestamp":9999999999999}}
{"domainMetadata":{"domain":"delta.clustering","configuration":"{\"clusteringColumns\":[[\"n\"]]}"}}
{"txn":{"appId":"a","version":1}}`

// A commit is either refused as damaged, or gives a state that can be used and that a checkpoint keeps.
func FuzzCommit(f *testing.F) {
	f.Add([]byte(sampleCommit))
	f.Fuzz(func(t *testing.T, data []byte) {
		actions, err := decodeLines("0.json", data)
		if err != nil {
			require.Equal(t, engines.CodeDamagedFile, engines.CodeOf(err))
			return
		}
		commit, state := Commit{Actions: actions}, Log{Location: "s3://b/t"}.empty()
		state.applyCommit(commit)
		schema, err := state.Schema()
		if err != nil || commit.checkComplete(data) != nil || state.checkDefined() != nil {
			return
		}
		_, _ = state.Retention()
		_, _ = state.TargetSize(), state.RowTrackingEnabled()
		for _, file := range state.files {
			_, _ = schema.PartitionValues(file.PartitionValues)
			_, _ = state.Log.VectorFile(file.DeletionVector)
			for id := range schema.byID {
				schema.Bounds(file.Add, id)
			}
		}
		var encoded bytes.Buffer
		if _, err := state.encodeCheckpoint(t.Context(), &encoded); err != nil {
			return // A commit stands without a checkpoint.
		}
		read := state.Log.empty()
		require.NoError(t, decodeRows(t.Context(), encoded.Bytes(), read.apply))
		require.Equal(t, []int64{int64(len(state.files)), state.bytes}, []int64{int64(len(read.files)), read.bytes})
		for key := range state.files {
			require.Contains(t, read.files, key)
		}
	})
}

// A vector is either refused, or is a set of positions on which every operation agrees.
func FuzzDeletionVector(f *testing.F) {
	run := roaring.New()
	run.AddRange(5, 70_000)
	for _, deleted := range []*roaring.Bitmap{roaring.New(), roaring.BitmapOf(1, 7, 9, 1<<20), run} {
		data, err := encodeBitmap(deleted)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = (&DeletionVector{StorageType: inline, PathOrInlineDV: string(data)}).decode(nil)
		_, _ = Log{}.VectorFile(&DeletionVector{StorageType: relative, PathOrInlineDV: string(data)})
		deleted, err := decodeBitmap(data)
		if err != nil || deleted.IsEmpty() {
			return
		}
		positions := deleted.ToArray()
		require.True(t, slices.IsSorted(positions) && len(slices.Compact(slices.Clone(positions))) == len(positions))
		require.EqualValues(t, len(positions), deleted.GetCardinality())
		require.Equal(t, positions[len(positions)-1], deleted.Maximum())
		encoded, err := encodeBitmap(roaring.Or(deleted, roaring.BitmapOf(positions[0])))
		require.NoError(t, err)
		again, err := decodeBitmap(encoded)
		require.NoError(t, err)
		require.True(t, slices.Equal(positions, again.ToArray()))
	})
}
