package pqfile

import (
	"math"

	"github.com/onerow/onerow/engines/internal/storage"
)

// PrefetchRowGroup starts fetching a whole row group, for a caller that will read its column chunks in order.
func (f *File) PrefetchRowGroup(group RowGroup) { f.PrefetchChunks(group, 0, math.MaxInt32) }

// PrefetchChunks starts fetching count adjacent column chunks, from the column first, as one byte range.
func (f *File) PrefetchChunks(group RowGroup, first, count int) {
	start, end := int64(math.MaxInt64), int64(0)
	for i := first; i < f.Parquet.MetaData().Schema.NumColumns() && i-first < count; i++ {
		offset, size := f.ChunkRange(group, i)
		start, end = min(start, offset), max(end, offset+size)
	}
	storage.Prefetch(f.Stored, start, end-start)
}
