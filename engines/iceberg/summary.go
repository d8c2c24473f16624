package iceberg

import (
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
)

// fileCounts holds the counters of a snapshot summary.
type fileCounts struct {
	dataFiles, records, bytes           int64
	deleteFiles, positionFiles, vectors int64
	positionDeletes, equalityDeletes    int64
}

func (c *fileCounts) count(file iceberg.DataFile) {
	size := file.FileSizeBytes()
	switch {
	case file.ContentType() == iceberg.EntryContentData:
		c.dataFiles++
		c.records += file.Count()
	case file.ContentType() == iceberg.EntryContentEqDeletes:
		c.deleteFiles++
		c.equalityDeletes += file.Count()
	case file.FileFormat() == iceberg.PuffinFile:
		c.deleteFiles++
		c.vectors++
		c.positionDeletes += file.Count()
		size = orZero(file.ContentSizeInBytes())
	default:
		c.deleteFiles++
		c.positionFiles++
		c.positionDeletes += file.Count()
	}
	c.bytes += size
}

func summarize(change lake.Change, current *snapshot, entries entryChanges) *table.Summary {
	var added, removed, total fileCounts
	for _, file := range entries.added {
		added.count(file)
		total.count(file)
	}
	for _, each := range current.manifests {
		for _, entry := range each.entries {
			if entries.removed[entry] {
				removed.count(entry.DataFile())
			} else {
				total.count(entry.DataFile())
			}
		}
	}

	summary := &table.Summary{Operation: table.OpOverwrite, Properties: iceberg.Properties{
		"engine-name": "onerow", keyProperty: change.Key, recordProperty: change.Record,
	}}
	switch {
	case change.Compaction:
		summary.Operation = table.OpReplace
	case added.dataFiles == 0:
		summary.Operation = table.OpDelete
	case removed.dataFiles+added.deleteFiles == 0:
		summary.Operation = table.OpAppend
	}
	for name, count := range map[string]int64{
		"added-data-files": added.dataFiles, "deleted-data-files": removed.dataFiles,
		"added-records": added.records, "deleted-records": removed.records,
		"added-files-size": added.bytes, "removed-files-size": removed.bytes,
		"added-delete-files": added.deleteFiles, "removed-delete-files": removed.deleteFiles,
		"added-position-delete-files": added.positionFiles, "removed-position-delete-files": removed.positionFiles,
		"added-dvs": added.vectors, "removed-dvs": removed.vectors,
		"added-position-deletes": added.positionDeletes, "removed-position-deletes": removed.positionDeletes,
	} {
		if count > 0 {
			summary.Properties[name] = strconv.FormatInt(count, 10)
		}
	}
	for name, count := range map[string]int64{
		"total-data-files": total.dataFiles, "total-records": total.records, "total-files-size": total.bytes,
		"total-delete-files":     total.deleteFiles,
		"total-position-deletes": total.positionDeletes, "total-equality-deletes": total.equalityDeletes,
	} {
		summary.Properties[name] = strconv.FormatInt(count, 10)
	}
	return summary
}
