package iceberg

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/semaphore"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/internal/parallel"
)

// equalityDeletes is a group of equality delete files with the same equality field ids and the same scope: one
// partition, or the whole table.
type equalityDeletes struct {
	fields    []int
	partition *lake.Partition
	// files are sorted by sequence number. digests[i] is the digest of files[i:].
	files   []iceberg.ManifestEntry
	digests []deletesDigest
	// targets are the data files to which at least one of the delete files applies.
	targets []*lake.File
	memory  *equalityMemory
	// suffixes caches the groups that hold only files[i:], by i.
	suffixes sync.Map

	// After loading, exactly one of keys and deleted is set. keys holds the deleted keys if they fit in memory.
	// Otherwise deleted holds the deleted row positions of each target, by file ID.
	loading sync.Mutex
	keys    *deletedKeys
	deleted map[string]*roaring.Bitmap
}

// equalityMemory limits the memory for a snapshot's equality delete keys. The limit applies separately to the keys
// being loaded and to the keys that stay cached.
type equalityMemory struct {
	once    sync.Once
	limit   int64
	loading *semaphore.Weighted
	cached  atomic.Int64
}

// probeEquality adds the rows of a file that the group deletes. Only the group's files from this index on need to be applied.
func (s *snapshot) probeEquality(ctx context.Context, deletes *equalityDeletes, from int, file *lake.File, deleted *roaring.Bitmap) error {
	var wanted []columns.Column
	for _, id := range deletes.fields {
		path := s.table.findField(id)
		if path == nil {
			return engines.Refused.Errorf("%s has equality deletes on field %d, which none of its schemas has.", s.table.name, id)
		}
		wanted = append(wanted, columns.Column{Path: path})
	}
	if len(wanted) == 0 {
		return engines.Refused.Errorf("%s has equality deletes that name no field.", s.table.name)
	}
	if !s.mayDeleteFrom(file, deletes.files[from:], wanted) {
		return nil
	}
	join := equalityJoin{snapshot: s, equalityDeletes: deletes, wanted: wanted}
	if err := join.load(ctx); err != nil {
		return err
	}
	if deletes.keys == nil {
		deleted.Or(deletes.deleted[file.ID()])
		return nil
	}
	return join.probe(ctx, deletes.keys, file, deleted)
}

// equalityJoin finds the rows that one group of equality deletes removes.
type equalityJoin struct {
	*equalityDeletes
	snapshot *snapshot
	wanted   []columns.Column
}

func (j equalityJoin) eachKey(ctx context.Context, path string, in *lake.Partition, visit func(key []byte, position uint32) error) error {
	var key []byte
	source := pqread.Source{Schema: j.snapshot.table.info.Schema, Partition: in.Values}
	return readAllBatches(ctx, j.snapshot.limitedStore(), path, source, j.wanted, func(batch columns.Batch) error {
		for row := range batch.Rows {
			key = columns.AppendFullKey(key[:0], batch.Vectors, row)
			if err := visit(key, uint32(batch.First+int64(row))); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j equalityJoin) sequenceOf(file *lake.File) int64 {
	return j.snapshot.data[file.ID()].SequenceNum()
}

func (j equalityJoin) probe(ctx context.Context, keys *deletedKeys, file *lake.File, deleted *roaring.Bitmap) error {
	written := j.sequenceOf(file)
	return j.eachKey(ctx, file.Path, file.Partition, func(key []byte, position uint32) error {
		if keys.isDeleted(key, written) {
			deleted.Add(position)
		}
		return nil
	})
}

func (j equalityJoin) load(ctx context.Context) error {
	j.loading.Lock()
	defer j.loading.Unlock()
	if j.keys != nil || j.deleted != nil {
		return nil
	}
	const minMemory, estimatedKeyBytes = 1 << 20, 256
	resources, memory := j.snapshot.table.connection.resources, j.memory
	memory.once.Do(func() {
		memory.limit = max(resources.Memory.Limit()/8, minMemory)
		memory.loading = semaphore.NewWeighted(memory.limit)
	})
	var count int64
	for _, file := range j.files {
		count += file.DataFile().Count()
	}
	if count > maxSpillFiles*memory.limit/keyOverhead {
		return engines.Refused.Errorf("%s has %d equality deletes in one partition, and --memory-limit allows for %d. Raise that limit.",
			j.snapshot.table.name, count, maxSpillFiles*memory.limit/keyOverhead)
	}
	allowed := min(max(count*estimatedKeyBytes, minMemory), memory.limit)
	if err := memory.loading.Acquire(ctx, allowed); err != nil {
		return err
	}
	defer memory.loading.Release(allowed)

	spill := &keySpill{folder: resources.ScratchDir}
	defer spill.close()
	keys, err := j.readKeys(ctx, count, allowed, spill)
	if err != nil {
		return err
	}
	if keys != nil && memory.cached.Add(keys.bytes) <= memory.limit {
		j.keys = keys
		return nil
	} else if keys != nil {
		memory.cached.Add(-keys.bytes)
	}
	return j.applyToAllTargets(ctx, keys, spill)
}

// readKeys returns nil if the keys needed more than allowed bytes. In that case all of them have been spilled to
// disk.
func (j equalityJoin) readKeys(ctx context.Context, count, allowed int64, spill *keySpill) (*deletedKeys, error) {
	var mu sync.Mutex
	keys := newDeletedKeys()
	err := parallel.Each(ctx, deleteReadConcurrency, j.files, func(ctx context.Context, file iceberg.ManifestEntry) error {
		sequence := file.SequenceNum()
		return j.eachKey(ctx, file.DataFile().FilePath(), j.partition, func(key []byte, _ uint32) error {
			mu.Lock()
			defer mu.Unlock()
			if keys == nil {
				return spill.add(key, sequence, deleteKeyMarker)
			}
			keys.add(key, sequence)
			if keys.bytes <= allowed {
				return nil
			}
			full := keys
			keys = nil
			return spill.start(full, int(count/int64(len(full.deletedAt)))*2+1)
		})
	})
	return keys, err
}

// applyToAllTargets applies the deletes to all of their data files now, so that the keys need not stay in memory.
func (j equalityJoin) applyToAllTargets(ctx context.Context, keys *deletedKeys, spill *keySpill) (err error) {
	deleted := make([]*roaring.Bitmap, len(j.targets))
	for i := 0; i < len(j.targets) && err == nil; i++ {
		file := j.targets[i]
		deleted[i] = roaring.New()
		if keys != nil {
			err = j.probe(ctx, keys, file, deleted[i])
			continue
		}
		written := j.sequenceOf(file)
		err = j.eachKey(ctx, file.Path, file.Partition, func(key []byte, position uint32) error {
			return spill.add(key, written, uint64(i)<<32|uint64(position))
		})
	}
	if err == nil && keys == nil {
		err = spill.join(ctx, func(row uint64) { deleted[row>>32].Add(uint32(row)) })
	}
	if err != nil {
		return err
	}
	j.deleted = map[string]*roaring.Bitmap{}
	for i, file := range j.targets {
		j.deleted[file.ID()] = deleted[i]
	}
	return nil
}

// deletedKeys holds the highest sequence number at which each key was deleted.
type deletedKeys struct {
	deletedAt map[string]int64
	bytes     int64
}

// keyOverhead is about what an entry of the map takes, apart from its key's bytes.
const keyOverhead = 56

func newDeletedKeys() *deletedKeys { return &deletedKeys{deletedAt: map[string]int64{}} }

func (k *deletedKeys) add(key []byte, sequence int64) {
	last, seen := k.deletedAt[string(key)]
	if !seen {
		k.bytes += keyOverhead + int64(len(key))
	}
	if !seen || sequence > last {
		k.deletedAt[string(key)] = sequence
	}
}

// isDeleted reports whether a row with this key, in a data file with this sequence number, is deleted.
func (k *deletedKeys) isDeleted(key []byte, written int64) bool {
	last, seen := k.deletedAt[string(key)]
	return seen && last > written
}
