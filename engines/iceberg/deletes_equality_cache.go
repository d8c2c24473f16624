package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
)

// equalityCache remembers which rows of each data file equality deletes have removed. When a commit is retried on a
// newer snapshot, only the delete files that were added since then are applied.
type equalityCache struct {
	mutex   sync.Mutex
	applied map[equalityTarget]appliedDeletes
}

// equalityTarget identifies a data file and one group of equality deletes, in any snapshot.
type equalityTarget struct {
	file, fields string
	sequence     int64
	isGlobal     bool
}

type appliedDeletes struct {
	// digest identifies the delete files that were applied, of which the last had the sequence number through.
	digest  deletesDigest
	through int64
	deleted *roaring.Bitmap
}

func (c *equalityCache) get(target equalityTarget) (appliedDeletes, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, known := c.applied[target]
	return found, known
}

func (c *equalityCache) put(target equalityTarget, applied appliedDeletes) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.applied == nil {
		c.applied = map[equalityTarget]appliedDeletes{}
	}
	c.applied[target] = applied
}

func (s *snapshot) applyEquality(ctx context.Context, group *equalityDeletes, file *lake.File, deleted *roaring.Bitmap) error {
	target := equalityTarget{file.ID(), fmt.Sprint(group.fields), s.data[file.ID()].SequenceNum(), len(group.partition.Sources) == 0}
	first := group.firstAfter(target.sequence)
	now := appliedDeletes{digest: group.digests[first], through: group.files[len(group.files)-1].SequenceNum(), deleted: roaring.New()}
	if earlier, known := s.table.equality.get(target); known {
		if next := group.firstAfter(earlier.through); group.digests[next].plus(earlier.digest) == now.digest {
			group, first = group.suffix(next), 0
			now.deleted.Or(earlier.deleted)
		}
	}
	if err := s.probeEquality(ctx, group, first, file, now.deleted); err != nil {
		return err
	}
	s.table.equality.put(target, now)
	deleted.Or(now.deleted)
	return nil
}

// firstAfter returns the index of the first delete file with a higher sequence number.
func (d *equalityDeletes) firstAfter(sequence int64) int {
	at, _ := slices.BinarySearchFunc(d.files, sequence+1, func(each iceberg.ManifestEntry, sequence int64) int {
		return cmp.Compare(each.SequenceNum(), sequence)
	})
	return at
}

func (d *equalityDeletes) suffix(from int) *equalityDeletes {
	suffix, _ := d.suffixes.LoadOrStore(from, &equalityDeletes{
		fields: d.fields, partition: d.partition, files: d.files[from:], targets: d.targets, memory: d.memory,
	})
	return suffix.(*equalityDeletes)
}

// mayDeleteFrom is false if the bounds show that none of the delete files has a key of the data file.
func (s *snapshot) mayDeleteFrom(file *lake.File, deletes []iceberg.ManifestEntry, key []columns.Column) bool {
	bounds := make([]columns.Bounds, len(key))
	for i, column := range key {
		bounds[i] = s.Bounds(file, column.Path.Leaf())
	}
	return slices.ContainsFunc(deletes, func(entry iceberg.ManifestEntry) bool {
		for i, column := range key {
			if field := column.Path.Leaf(); field.Kind <= columns.UUID && !field.Kind.IsFloat() &&
				!bounds[i].MayShareValue(recordedBounds(entry.DataFile(), field)) {
				return false
			}
		}
		return true
	})
}
