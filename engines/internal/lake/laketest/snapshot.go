package laketest

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
)

// snapshot implements lake.Snapshot and lake.AuditedSnapshot.
type snapshot struct {
	schema  columns.Schema
	files   []*lake.File
	entries map[string]dataFile
}

func newSnapshot(layout enginetest.Layout, of state) *snapshot {
	made := &snapshot{schema: schemaOf(layout), entries: map[string]dataFile{}}
	// The lake packages tell partitions apart by their addresses.
	partitions := map[string]*lake.Partition{}
	for _, entry := range of.files {
		if partitions[entry.partition] == nil {
			partitions[entry.partition] = newPartition(made.schema, layout.PartitionBy, entry.partition)
		}
		entry.Partition = partitions[entry.partition]
		made.files, made.entries[entry.Path] = append(made.files, &entry.File), entry
	}
	return made
}

func newPartition(schema columns.Schema, column, text string) *lake.Partition {
	if column == "" {
		return new(lake.Partition)
	}
	field := schema.Find([]string{column}).Leaf()
	return &lake.Partition{Scheme: column, Sources: []int{field.ID}, Values: map[int]*columns.Value{field.ID: valueOf(field, text)}}
}

// Schema implements lake.Snapshot.
func (s *snapshot) Schema() columns.Schema { return s.schema }

// Files implements lake.Snapshot.
func (s *snapshot) Files() []*lake.File { return s.files }

// Deleted implements lake.Snapshot.
func (s *snapshot) Deleted(_ context.Context, file *lake.File) (*roaring.Bitmap, error) {
	return readDeletes(file.Deletes)
}

// DeletedRows implements lake.Snapshot.
func (s *snapshot) DeletedRows() (rows int64) {
	for _, entry := range s.entries {
		rows += entry.deadRows
	}
	return rows
}

// Bounds implements lake.Snapshot.
func (s *snapshot) Bounds(file *lake.File, field columns.Field) columns.Bounds {
	return s.entries[file.Path].bounds[field.ID]
}

// PartitionMayContain implements lake.Snapshot.
func (s *snapshot) PartitionMayContain(file *lake.File, field columns.Field, values []columns.Value) bool {
	shared, isPartitionColumn := file.Partition.Values[field.ID]
	if !isPartitionColumn {
		return true
	}
	return shared != nil && slices.ContainsFunc(values, func(value columns.Value) bool { return value.Compare(*shared) == 0 })
}

// StatisticsProblem implements lake.AuditedSnapshot.
func (s *snapshot) StatisticsProblem(file *lake.File, actual lake.MeasuredField) string {
	return actual.ProblemWith(s.Bounds(file, actual.Field))
}

// MetadataFaults implements lake.AuditedSnapshot.
func (s *snapshot) MetadataFaults() []lake.Fault { return nil }
