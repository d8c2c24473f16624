package iceberg

import (
	"math"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
)

// v1OrderOffset sorts format version 1 files, which are ordered by timestamp, before every file that has a
// sequence number.
const v1OrderOffset = math.MinInt64 / 2

// setWriteOrder sets when each file's rows were written, from its manifest entry. The files must be in manifest
// order.
func (t *loadedTable) setWriteOrder(files []*lake.File, entries []iceberg.ManifestEntry) {
	snapshots, oldest := map[int64]*table.Snapshot{}, int64(math.MaxInt64/4)
	for _, each := range t.metadata.Snapshots() {
		snapshots[each.SnapshotID], oldest = &each, min(oldest, each.TimestampMs)
	}
	for i, file := range files {
		entry := entries[i]
		addedBy := snapshots[entry.SnapshotID()]
		file.Written, file.Earliest = entry.SequenceNum(), math.MinInt64
		// A compacted file keeps the data sequence number that the compaction started from. That is lower than its
		// file sequence number, which identifies it even after its snapshot has expired.
		file.Unordered = rewroteRows(addedBy) || entry.FileSequenceNum() != nil && *entry.FileSequenceNum() > entry.SequenceNum()
		switch {
		case file.Written > 0:
		case addedBy != nil:
			file.Written = v1OrderOffset + addedBy.TimestampMs
		default:
			// The snapshot has expired, so fall back to the manifest order.
			file.Written, file.Unordered = v1OrderOffset+oldest-int64(len(files)-i), true
		}
	}
}

// rewroteRows reports whether the files that a snapshot added may hold older rows, as after a
// compaction or a copy-on-write MERGE.
func rewroteRows(snapshot *table.Snapshot) bool {
	if snapshot == nil || snapshot.Summary == nil {
		return false
	}
	return snapshot.Summary.Operation == table.OpReplace || snapshot.Summary.Properties.Get("deleted-data-files", "0") != "0"
}
