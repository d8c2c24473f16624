package delta

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// snapshot implements lake.Snapshot.
type snapshot struct {
	state       *deltalog.State
	schema      *deltalog.Schema
	files       []*lake.File
	filesByPath map[string]*deltalog.File
	// partitions indexes each partition by every serialized form of its values, and by a canonical form.
	partitions map[string]*lake.Partition
}

func (t *table) Snapshot(ctx context.Context, id string) (lake.Snapshot, error) {
	return t.snapshot(ctx, id)
}

func (t *table) snapshot(ctx context.Context, id string) (*snapshot, error) {
	if id == t.info.Current && t.current != nil {
		return t.current, nil
	}
	version, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil, err
	}
	result := &snapshot{filesByPath: map[string]*deltalog.File{}, partitions: map[string]*lake.Partition{}}
	if result.state, err = t.state.At(ctx, version); errors.Is(err, deltalog.ErrCleanedUp) {
		return nil, engines.Outdated.Errorf("%s: version %s is no longer in the log.", t.name, id)
	} else if err != nil {
		return nil, err
	}
	if result.schema, err = readableSchema(t.name, result.state); err != nil {
		return nil, err
	}
	if err := result.index(ctx); err != nil {
		return nil, err
	}
	if id == t.info.Current {
		t.current = result
	}
	return result, nil
}

func (s *snapshot) index(ctx context.Context) error {
	ordered, err := s.state.Files(ctx)
	if err != nil {
		return err
	}
	isClustered := len(s.schema.ClusterBy(s.state)) > 0
	idColumn, versionColumn, tracksRows := s.state.RowTrackingColumns()
	for _, file := range ordered {
		var inherited []columns.Inherited
		if tracksRows && file.BaseRowID != nil && file.RowCommitVersion != nil {
			inherited = []columns.Inherited{{ID: -1, Name: idColumn, First: *file.BaseRowID, Step: 1}, {ID: -1, Name: versionColumn, First: *file.RowCommitVersion}}
		}
		partition, err := s.partitionOf(file.PartitionValues)
		if err != nil {
			return engines.Refused.Errorf("%s cannot be read: %w. Rewrite it with the engine that wrote it.", file.Location, err)
		}
		s.files = append(s.files, &lake.File{
			Path: file.Location, Size: file.Size, Deletes: file.DeletionVector.UniqueID(), Partition: partition,
			Written: file.Written, Unordered: file.Unordered, Earliest: file.Earliest,
			Inherited: inherited, IsClustered: isClustered && file.ClusteringProvider != "",
		})
		s.filesByPath[file.Location] = file.File
	}
	return parallel.Each(ctx, requestConcurrency, parallel.Indexes(len(ordered)), func(ctx context.Context, i int) (err error) {
		s.files[i].Rows, err = s.state.Log.Rows(ctx, ordered[i].File)
		return err
	})
}

// partitionOf compares parsed values, so 1.5 and 1.50, or two formats of one timestamp, are the same partition.
func (s *snapshot) partitionOf(stored deltalog.StringMap) (*lake.Partition, error) {
	serializedKey := stored.Key()
	if known := s.partitions[serializedKey]; known != nil {
		return known, nil
	}
	values, err := s.schema.PartitionValues(stored)
	if err != nil {
		return nil, err
	}
	result, canonicalKey := &lake.Partition{Values: values}, "="
	for _, column := range s.schema.Partitions {
		result.Sources, canonicalKey = append(result.Sources, column.ID), canonicalKey+fmt.Sprint(values[column.ID])
		if value := values[column.ID]; value != nil && column.Kind.IsFloat() && value.Int == 0 {
			canonicalKey += serializedKey // -0.0 and 0.0 are one value, and merging their files would lose the sign.
		}
	}
	result.Scheme = fmt.Sprint(result.Sources)
	if s.partitions[canonicalKey] == nil {
		s.partitions[canonicalKey] = result
	}
	s.partitions[serializedKey] = s.partitions[canonicalKey]
	return s.partitions[canonicalKey], nil
}

func (s *snapshot) Schema() columns.Schema { return s.schema.Schema }
func (s *snapshot) Files() []*lake.File    { return s.files }

func (s *snapshot) Deleted(ctx context.Context, file *lake.File) (*roaring.Bitmap, error) {
	return s.state.Log.Deleted(ctx, s.filesByPath[file.Path], file.Rows)
}

func (s *snapshot) DeletedRows() (rows int64) {
	for _, file := range s.filesByPath {
		if file.DeletionVector != nil {
			rows += file.DeletionVector.Cardinality
		}
	}
	return rows
}

func (s *snapshot) Bounds(file *lake.File, field columns.Field) columns.Bounds {
	if value, shared := file.Partition.Values[field.ID]; shared {
		return columns.Bounds{Min: value, Max: value, NoNulls: value != nil, AllNull: value == nil}
	}
	return s.schema.Bounds(s.filesByPath[file.Path].Add, field.ID)
}

// PartitionMayContain always returns true. Delta Lake has no partition transforms, so Bounds already covers partition values.
func (s *snapshot) PartitionMayContain(*lake.File, columns.Field, []columns.Value) bool { return true }
