package pqcopy

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// columnBuffer holds one physical column of some rows in memory. Its last row may be incomplete.
type columnBuffer interface {
	sink
	// bytes estimates the buffer's memory use, and longest returns the length of its longest value.
	bytes() int64
	longest() int64
	// writeRows writes these rows, in this order.
	writeRows(to *pqwrite.ChunkWriter, rows []int32) error
	// read fills a vector with rows from first, stopping at end or earlier. The column must not be repeated.
	// Text and binary values are truncated to maxBytes.
	read(into *columns.Vector, field columns.Field, first, end, maxBytes int) error
	// discard removes the given number of rows from the front.
	discard(rows int)
}

func newColumnBuffer(column *schema.Column) columnBuffer {
	switch column.PhysicalType() {
	case parquet.Types.Boolean:
		return &typedBuffer[bool]{column: column}
	case parquet.Types.Int32:
		return &typedBuffer[int32]{column: column}
	case parquet.Types.Int64:
		return &typedBuffer[int64]{column: column}
	case parquet.Types.Int96:
		return &typedBuffer[parquet.Int96]{column: column}
	case parquet.Types.Float:
		return &typedBuffer[float32]{column: column}
	case parquet.Types.Double:
		return &typedBuffer[float64]{column: column}
	case parquet.Types.FixedLenByteArray:
		return &typedBuffer[parquet.FixedLenByteArray]{column: column}
	default:
		return &typedBuffer[parquet.ByteArray]{column: column}
	}
}

// bufferBytesPerLevel returns the memory that a columnBuffer needs for each level, excluding the content of byte
// arrays.
func bufferBytesPerLevel(column *schema.Column) int64 {
	value := int64(column.PhysicalType().ByteSize())
	if column.PhysicalType() == parquet.Types.ByteArray || column.PhysicalType() == parquet.Types.FixedLenByteArray {
		value = int64(unsafe.Sizeof([]byte(nil)))
	}
	return value + 2 + 2*columns.BoolAsInt(column.MaxRepetitionLevel() > 0)
}

type typedBuffer[T parquet.ColumnTypes] struct {
	column *schema.Column

	// values has an entry for every level, including NULLs, so that all three slices share one index.
	values               []T
	defLevels, repLevels []int16
	// starts holds the index of each row's first level. It is only used for repeated columns.
	starts []int
	// The total and the greatest length of the byte arrays.
	contentBytes, longestValue int64
}

func (b *typedBuffer[T]) Descr() *schema.Column { return b.column }
func (b *typedBuffer[T]) longest() int64        { return b.longestValue }

func (b *typedBuffer[T]) bytes() int64 {
	return b.contentBytes + int64(len(b.defLevels))*bufferBytesPerLevel(b.column) + 8*int64(len(b.starts))
}

func (b *typedBuffer[T]) add(values []T, defLevels, repLevels []int16) {
	total, longest := pqfile.ByteArrayLengths(values)
	b.contentBytes, b.longestValue = b.contentBytes+total, max(b.longestValue, longest)
	switch typed := any(values).(type) {
	case []parquet.ByteArray:
		detach(typed, total)
	case []parquet.FixedLenByteArray:
		detach(typed, total)
	}
	if b.column.MaxRepetitionLevel() > 0 {
		for i, level := range repLevels {
			if level == 0 {
				b.starts = append(b.starts, len(b.defLevels)+i)
			}
		}
		b.repLevels = append(b.repLevels, repLevels...)
	}
	if needed := len(b.values) + len(defLevels); needed > cap(b.values) {
		b.values = slices.Grow(b.values, needed) // append alone grows by a quarter, and so copies everything five times.
	}
	b.defLevels = append(b.defLevels, defLevels...)
	if len(values) == len(defLevels) {
		b.values = append(b.values, values...)
		return
	}
	maxDefLevel := b.column.MaxDefinitionLevel()
	for _, level := range defLevels {
		var value T
		if level == maxDefLevel {
			value, values = values[0], values[1:]
		}
		b.values = append(b.values, value)
	}
}

// detach copies byte arrays out of the page buffer that they point into, which will be reused.
func detach[T ~[]byte](values []T, total int64) {
	block := make([]byte, 0, total)
	for i, value := range values {
		block = append(block, value...)
		values[i] = block[len(block)-len(value):]
	}
}

// levelsOf returns where a row's levels start and end.
func (b *typedBuffer[T]) levelsOf(row int) (first, end int) {
	switch {
	case b.column.MaxRepetitionLevel() == 0:
		return row, row + 1
	case row+1 < len(b.starts):
		return b.starts[row], b.starts[row+1]
	}
	return b.starts[row], len(b.defLevels)
}

const levelsPerBatch = 4096

func (b *typedBuffer[T]) writeRows(to *pqwrite.ChunkWriter, rows []int32) error {
	size := min(len(rows), levelsPerBatch)
	values, defLevels := make([]T, 0, size), make([]int16, 0, size)
	var repLevels []int16
	maxDefLevel, repeats := b.column.MaxDefinitionLevel(), b.column.MaxRepetitionLevel() > 0
	for i, row := range rows {
		first, end := int(row), int(row)+1
		if repeats {
			first, end = b.levelsOf(first)
			repLevels = append(repLevels, b.repLevels[first:end]...)
		}
		for level := first; level < end; level++ {
			defLevels = append(defLevels, b.defLevels[level])
			if b.defLevels[level] == maxDefLevel {
				values = append(values, b.values[level])
			}
		}
		// End batches on row boundaries, which the page index requires.
		if len(defLevels) >= levelsPerBatch || i == len(rows)-1 {
			if err := pqwrite.WriteBatch(to, values, defLevels, repLevels); err != nil {
				return err
			}
			values, defLevels, repLevels = values[:0], defLevels[:0], repLevels[:0]
		}
	}
	return nil
}

func (b *typedBuffer[T]) read(into *columns.Vector, field columns.Field, first, end, maxBytes int) error {
	convert, err := pqread.ConversionFor(b.column, field)
	if err != nil {
		return err
	}
	end = min(end, first+int(min(levelsPerBatch, pqwrite.PageBytes/(min(b.longestValue, int64(maxBytes))+1)+1)))
	maxDefLevel, values := b.column.MaxDefinitionLevel(), make([]T, 0, end-first)
	for row := first; row < end; row++ {
		if b.defLevels[row] == maxDefLevel {
			values = append(values, b.values[row])
		}
	}
	if texts, isBytes := any(values).([]parquet.ByteArray); isBytes && b.longestValue > int64(maxBytes) {
		for i, text := range texts {
			texts[i] = text[:min(len(text), maxBytes)]
		}
	}
	into.Reset()
	pqread.AppendStored(into, values, field.Type)
	if err := convert(into); err != nil {
		return err
	}
	if len(values) < end-first {
		into.InsertNulls(field.Kind, b.defLevels[first:end], maxDefLevel)
	}
	return nil
}

func (b *typedBuffer[T]) discard(rows int) {
	if rows == 0 {
		return
	}
	_, levels := b.levelsOf(rows - 1)
	b.values, b.defLevels = keepFrom(b.values, levels), keepFrom(b.defLevels, levels)
	if b.column.MaxRepetitionLevel() > 0 {
		b.repLevels, b.starts = keepFrom(b.repLevels, levels), keepFrom(b.starts, rows)
		for i := range b.starts {
			b.starts[i] -= levels
		}
	}
	b.contentBytes, b.longestValue = pqfile.ByteArrayLengths(b.values)
}

// keepFrom drops the elements before first. It reuses the backing array, unless that was less than half full.
func keepFrom[S ~[]E, E any](slice S, first int) S {
	if cap(slice) > 2*len(slice) {
		return append(S(nil), slice[first:]...)
	}
	return slices.Delete(slice, 0, first)
}
