package iceberg

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// The reserved columns of a position delete file.
const (
	pathField     = 2147483546
	positionField = 2147483545
)

var positionDeleteSchema = columns.Schema{ByName: true, Fields: []columns.Field{
	{ID: pathField, Name: "file_path", Aliases: []string{"file_path"}, Type: columns.Type{Kind: columns.Text, Name: "string"}},
	{ID: positionField, Name: "pos", Aliases: []string{"pos"}, Type: columns.Type{Kind: columns.Int, Name: "long"}},
}}

// positionDeletes is a position delete file.
type positionDeletes struct {
	iceberg.ManifestEntry
	sequence int64
	digest   deletesDigest
	// firstPath and lastPath are the lower and upper bounds of the file_path column, or nil if unknown.
	firstPath, lastPath []byte
	// referencedFile is set if the deletes apply to a single data file. Otherwise partition is set.
	referencedFile string
	partition      *partitionPositions

	loading sync.Mutex
	loaded  bool
}

// partitionPositions holds the partition-scoped position delete files, which may reference any data file in the
// partition. Each is read once, and merged into one bitmap for each data file.
type partitionPositions struct {
	files []*positionDeletes
	// byPath has more than one data file for a path that the table lists twice.
	byPath map[string][]*dataFile

	mu      sync.Mutex
	deleted map[*dataFile]*roaring.Bitmap
}

func (d *positionDeletes) appliesTo(path string, sequence int64) bool {
	return d.sequence >= sequence &&
		(d.referencedFile != "" || (d.firstPath == nil || string(d.firstPath) <= path) && (d.lastPath == nil || path <= string(d.lastPath)))
}

func (s *snapshot) applyPositions(ctx context.Context, data *dataFile, deleted *roaring.Bitmap) error {
	var mu sync.Mutex
	var shared *partitionPositions
	var unread []*positionDeletes
	for _, deletes := range data.positions {
		if deletes.referencedFile == "" {
			shared = deletes.partition
		}
		if !deletes.isLoaded() {
			unread = append(unread, deletes)
		}
	}
	store := s.limitedStore()
	err := parallel.Each(ctx, deleteReadConcurrency, unread, func(ctx context.Context, deletes *positionDeletes) error {
		if deletes.referencedFile == "" {
			return deletes.load(ctx, store)
		}
		return deletes.read(ctx, store, func(path string, positions []uint32) {
			mu.Lock()
			defer mu.Unlock()
			if path == deletes.referencedFile {
				deleted.AddMany(positions)
			}
		})
	})
	if err != nil || shared == nil {
		return err
	}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if positions := shared.deleted[data]; positions != nil {
		deleted.Or(positions)
	}
	return nil
}

// isLoaded does not block: it returns false for a file that is still being read.
func (d *positionDeletes) isLoaded() bool {
	if !d.loading.TryLock() {
		return false
	}
	defer d.loading.Unlock()
	return d.loaded
}

func (d *positionDeletes) load(ctx context.Context, store storage.Store) error {
	d.loading.Lock()
	defer d.loading.Unlock()
	if d.loaded {
		return nil
	}
	into := d.partition
	err := d.read(ctx, store, func(path string, positions []uint32) {
		into.mu.Lock()
		defer into.mu.Unlock()
		for _, data := range into.byPath[path] {
			if !d.appliesTo(path, data.SequenceNum()) {
				continue
			}
			if into.deleted[data] == nil {
				into.deleted[data] = roaring.New()
			}
			into.deleted[data].AddMany(positions)
		}
	})
	d.loaded = err == nil
	return err
}

// read calls visit with each batch of consecutive delete rows that reference the same data file.
func (d *positionDeletes) read(ctx context.Context, store storage.Store, visit func(path string, positions []uint32)) error {
	wanted := []columns.Column{{Path: positionDeleteSchema.FindID(pathField)}, {Path: positionDeleteSchema.FindID(positionField)}}
	var path string
	var positions []uint32
	return readAllBatches(ctx, store, d.DataFile().FilePath(), pqread.Source{Schema: positionDeleteSchema}, wanted, func(batch columns.Batch) error {
		for row, position := range batch.Vectors[1].Ints {
			if named := batch.Vectors[0].Bytes(row); string(named) != path {
				if len(positions) > 0 {
					visit(path, positions)
				}
				path, positions = string(named), positions[:0]
			}
			if position == int64(uint32(position)) {
				positions = append(positions, uint32(position))
			}
		}
		visit(path, positions)
		positions = positions[:0]
		return nil
	})
}
