package columns

import (
	"math"

	"github.com/onerow/onerow/engines/internal/storage"
)

// Expect says that the columns of a row group will soon be read, so that an object store can
// fetch them meanwhile.
func (s Source) Expect(group RowGroup, columns []Column) {
	for _, column := range columns {
		if at, found, _ := s.locate(column.Path); found {
			for leaf := range at.leaves() {
				s.expect(group, at.column+leaf, 1)
			}
		}
	}
}

// expectAll is Expect for a copy, which reads all of a row group's columns one after another.
func (f *File) expectAll(group RowGroup) { f.expect(group, 0, math.MaxInt32) }

// expect takes some neighbouring chunks as one range.
func (f *File) expect(group RowGroup, first, count int) {
	start, end := int64(math.MaxInt64), int64(0)
	for i := first; i < f.parquet.MetaData().Schema.NumColumns() && i-first < count; i++ {
		offset, size := f.chunkRange(group, i)
		start, end = min(start, offset), max(end, offset+size)
	}
	storage.Expect(f.stored, start, end-start)
}
