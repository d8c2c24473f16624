package iceberg

import (
	"math"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
)

// beforeSequenceNumbers puts the files of version 1, which are ordered by time, before any that has a sequence number.
const beforeSequenceNumbers = math.MinInt64 / 2

// setWriteOrder says when each file's rows were written, given its entry. The files are in the order of the manifests.
func (t *loadedTable) setWriteOrder(files []*lake.File, entries []iceberg.ManifestEntry) {
	snapshots, oldest := map[int64]*table.Snapshot{}, int64(math.MaxInt64/4)
	for _, each := range t.metadata.Snapshots() {
		snapshots[each.SnapshotID], oldest = &each, min(oldest, each.TimestampMs)
	}
	for i, file := range files {
		entry := entries[i]
		addedBy := snapshots[entry.SnapshotID()]
		file.Written, file.Earliest = entry.SequenceNum(), math.MinInt64
		// A compaction keeps the sequence number that it started from, which shows after its snapshot has expired.
		file.Unordered = rewroteRows(addedBy) || entry.FileSequenceNum() != nil && *entry.FileSequenceNum() > entry.SequenceNum()
		switch {
		case file.Written > 0:
		case addedBy != nil:
			file.Written = beforeSequenceNumbers + addedBy.TimestampMs
		default:
			// All that is left to go by is the order of the manifests.
			file.Written, file.Unordered = beforeSequenceNumbers+oldest-int64(len(files)-i), true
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
