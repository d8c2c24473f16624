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
	state  *deltalog.State
	schema *deltalog.Schema
	files  []*lake.File
	logged map[string]*deltalog.File
	// partitions holds each partition under every spelling of its values, and under our own.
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
	made := &snapshot{logged: map[string]*deltalog.File{}, partitions: map[string]*lake.Partition{}}
	if made.state, err = t.state.At(ctx, version); errors.Is(err, deltalog.ErrGone) {
		return nil, engines.Outdated.Errorf("%s: version %s is no longer in the log.", t.name, id)
	} else if err != nil {
		return nil, err
	}
	if made.schema, err = readableSchema(t.name, made.state); err != nil {
		return nil, err
	}
	if err := made.index(ctx); err != nil {
		return nil, err
	}
	if id == t.info.Current {
		t.current = made
	}
	return made, nil
}

func (s *snapshot) index(ctx context.Context) error {
	placed, err := s.state.Files(ctx)
	if err != nil {
		return err
	}
	for _, file := range placed {
		partition, err := s.partitionOf(file.PartitionValues)
		if err != nil {
			return engines.Refused.Errorf("%s cannot be read: %w. Rewrite it with the engine that wrote it.", file.Location, err)
		}
		s.files = append(s.files, &lake.File{
			Path: file.Location, Size: file.Size, Deletes: file.Vector.ID(), Partition: partition,
			Written: file.Written, Unordered: file.Unordered, Earliest: file.Earliest,
		})
		s.logged[file.Location] = file.File
	}
	return parallel.Each(ctx, requestsAtOnce, parallel.Indexes(len(placed)), func(ctx context.Context, i int) (err error) {
		s.files[i].Rows, err = s.state.Log.Rows(ctx, placed[i].File)
		return err
	})
}

// partitionOf takes 1.5 and 1.50 for one partition, as it does two spellings of a time.
func (s *snapshot) partitionOf(stored deltalog.Strings) (*lake.Partition, error) {
	spelt := stored.Key()
	if known := s.partitions[spelt]; known != nil {
		return known, nil
	}
	values, err := s.schema.PartitionValues(stored)
	if err != nil {
		return nil, err
	}
	made, meant := &lake.Partition{Values: values}, "="
	for _, column := range s.schema.Partitions {
		made.Sources, meant = append(made.Sources, column.ID), meant+fmt.Sprint(values[column.ID])
		if value := values[column.ID]; value != nil && column.Kind.IsFloat() && value.Int == 0 {
			meant += spelt // -0.0 and 0.0 are one value, and merging their files would lose the sign.
		}
	}
	made.Scheme = fmt.Sprint(made.Sources)
	if s.partitions[meant] == nil {
		s.partitions[meant] = made
	}
	s.partitions[spelt] = s.partitions[meant]
	return s.partitions[meant], nil
}

func (s *snapshot) Schema() columns.Schema { return s.schema.Schema }
func (s *snapshot) Files() []*lake.File    { return s.files }

func (s *snapshot) Deleted(ctx context.Context, file *lake.File) (*roaring.Bitmap, error) {
	return s.state.Log.Deleted(ctx, s.logged[file.Path], file.Rows)
}

func (s *snapshot) DeadRows() (rows int64) {
	for _, file := range s.logged {
		if file.Vector != nil {
			rows += file.Vector.Rows
		}
	}
	return rows
}

func (s *snapshot) Bounds(file *lake.File, field columns.Field) columns.Bounds {
	if value, shared := file.Partition.Values[field.ID]; shared {
		return columns.Bounds{Min: value, Max: value, NoNulls: value != nil, AllNull: value == nil}
	}
	return s.schema.Bounds(s.logged[file.Path].Add, field.ID)
}

// MayHold adds nothing to Bounds, since a partition value is always the column's own.
func (s *snapshot) MayHold(*lake.File, columns.Field, []columns.Value) bool { return true }
