package pqfile

import (
	"math"

	"github.com/onerow/onerow/engines/internal/storage"
)

// ExpectAll is Expect for a copy, which reads all of a row group's columns one after another.
func (f *File) ExpectAll(group RowGroup) { f.PrefetchChunks(group, 0, math.MaxInt32) }

// PrefetchChunks takes some neighbouring chunks as one range.
func (f *File) PrefetchChunks(group RowGroup, first, count int) {
	start, end := int64(math.MaxInt64), int64(0)
	for i := first; i < f.Parquet.MetaData().Schema.NumColumns() && i-first < count; i++ {
		offset, size := f.ChunkRange(group, i)
		start, end = min(start, offset), max(end, offset+size)
	}
	storage.Expect(f.Stored, start, end-start)
}
