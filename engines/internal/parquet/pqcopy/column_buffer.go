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

// held is a physical column of some rows, in memory. Its last row may be incomplete.
type held interface {
	sink
	// bytes is about how much memory it takes, and longest the length of its longest value.
	bytes() int64
	longest() int64
	// writeRows writes these rows, in this order.
	writeRows(to *pqwrite.ChunkWriter, rows []int32) error
	// read fills a vector with some of the rows from first up to end, in a column that does not repeat.
	// Text and bytes are cut to the given length.
	read(into *columns.Vector, field columns.Field, first, end, mostBytes int) error
	// discard forgets the first rows.
	discard(rows int)
}

func newHeld(column *schema.Column) held {
	switch column.PhysicalType() {
	case parquet.Types.Boolean:
		return &heldValues[bool]{column: column}
	case parquet.Types.Int32:
		return &heldValues[int32]{column: column}
	case parquet.Types.Int64:
		return &heldValues[int64]{column: column}
	case parquet.Types.Int96:
		return &heldValues[parquet.Int96]{column: column}
	case parquet.Types.Float:
		return &heldValues[float32]{column: column}
	case parquet.Types.Double:
		return &heldValues[float64]{column: column}
	case parquet.Types.FixedLenByteArray:
		return &heldValues[parquet.FixedLenByteArray]{column: column}
	default:
		return &heldValues[parquet.ByteArray]{column: column}
	}
}

// heldLevelBytes is what each level of a column takes to hold, apart from the content of a byte array.
func heldLevelBytes(column *schema.Column) int64 {
	value := int64(column.PhysicalType().ByteSize())
	if column.PhysicalType() == parquet.Types.ByteArray || column.PhysicalType() == parquet.Types.FixedLenByteArray {
		value = int64(unsafe.Sizeof([]byte(nil)))
	}
	return value + 2 + 2*columns.BoolAsInt(column.MaxRepetitionLevel() > 0)
}

type heldValues[T parquet.ColumnTypes] struct {
	column *schema.Column

	// There is a value for every level, so that one index finds all three.
	values            []T
	defined, repeated []int16
	// starts holds each row's first level, in a column whose rows can have several.
	starts []int
	// These measure the content of byte arrays.
	contentBytes, longestValue int64
}

func (h *heldValues[T]) Descr() *schema.Column { return h.column }
func (h *heldValues[T]) longest() int64        { return h.longestValue }

func (h *heldValues[T]) bytes() int64 {
	return h.contentBytes + int64(len(h.defined))*heldLevelBytes(h.column) + 8*int64(len(h.starts))
}

func (h *heldValues[T]) add(values []T, defined, repeated []int16) {
	total, longest := pqfile.LengthsOf(values)
	h.contentBytes, h.longestValue = h.contentBytes+total, max(h.longestValue, longest)
	switch typed := any(values).(type) {
	case []parquet.ByteArray:
		detach(typed, total)
	case []parquet.FixedLenByteArray:
		detach(typed, total)
	}
	if h.column.MaxRepetitionLevel() > 0 {
		for i, level := range repeated {
			if level == 0 {
				h.starts = append(h.starts, len(h.defined)+i)
			}
		}
		h.repeated = append(h.repeated, repeated...)
	}
	h.defined = append(h.defined, defined...)
	if len(values) == len(defined) {
		h.values = append(h.values, values...)
		return
	}
	full := h.column.MaxDefinitionLevel()
	for _, level := range defined {
		var value T
		if level == full {
			value, values = values[0], values[1:]
		}
		h.values = append(h.values, value)
	}
}

// detach moves values out of the page that they point into.
func detach[T ~[]byte](values []T, total int64) {
	block := make([]byte, 0, total)
	for i, value := range values {
		block = append(block, value...)
		values[i] = block[len(block)-len(value):]
	}
}

// levelsOf returns where a row's levels start and end.
func (h *heldValues[T]) levelsOf(row int) (first, end int) {
	switch {
	case h.column.MaxRepetitionLevel() == 0:
		return row, row + 1
	case row+1 < len(h.starts):
		return h.starts[row], h.starts[row+1]
	}
	return h.starts[row], len(h.defined)
}

const levelsPerBatch = 4096

func (h *heldValues[T]) writeRows(to *pqwrite.ChunkWriter, rows []int32) error {
	size := min(len(rows), levelsPerBatch)
	values, defined := make([]T, 0, size), make([]int16, 0, size)
	var repeated []int16
	full, repeats := h.column.MaxDefinitionLevel(), h.column.MaxRepetitionLevel() > 0
	for i, row := range rows {
		first, end := int(row), int(row)+1
		if repeats {
			first, end = h.levelsOf(first)
			repeated = append(repeated, h.repeated[first:end]...)
		}
		for level := first; level < end; level++ {
			if defined = append(defined, h.defined[level]); h.defined[level] == full {
				values = append(values, h.values[level])
			}
		}
		// Batches end where rows do, as a page index needs.
		if len(defined) >= levelsPerBatch || i == len(rows)-1 {
			if err := pqwrite.WriteBatch(to, values, defined, repeated); err != nil {
				return err
			}
			values, defined, repeated = values[:0], defined[:0], repeated[:0]
		}
	}
	return nil
}

func (h *heldValues[T]) read(into *columns.Vector, field columns.Field, first, end, mostBytes int) error {
	convert, err := pqread.ConversionFor(h.column, field)
	if err != nil {
		return err
	}
	end = min(end, first+int(min(levelsPerBatch, pqwrite.PageBytes/(min(h.longestValue, int64(mostBytes))+1)+1)))
	full, values := h.column.MaxDefinitionLevel(), make([]T, 0, end-first)
	for row := first; row < end; row++ {
		if h.defined[row] == full {
			values = append(values, h.values[row])
		}
	}
	if texts, isBytes := any(values).([]parquet.ByteArray); isBytes && h.longestValue > int64(mostBytes) {
		for i, text := range texts {
			texts[i] = text[:min(len(text), mostBytes)]
		}
	}
	into.Reset()
	pqread.AppendStored(into, values, field.Type)
	if err := convert(into); err != nil {
		return err
	}
	if len(values) < end-first {
		into.Spread(field.Kind, h.defined[first:end], full)
	}
	return nil
}

func (h *heldValues[T]) discard(rows int) {
	if rows == 0 {
		return
	}
	_, levels := h.levelsOf(rows - 1)
	h.values, h.defined = keepFrom(h.values, levels), keepFrom(h.defined, levels)
	if h.column.MaxRepetitionLevel() > 0 {
		h.repeated, h.starts = keepFrom(h.repeated, levels), keepFrom(h.starts, rows)
		for i := range h.starts {
			h.starts[i] -= levels
		}
	}
	h.contentBytes, h.longestValue = pqfile.LengthsOf(h.values)
}

// keepFrom drops a slice's first elements. It keeps their room for the next ones, if that was well used.
func keepFrom[S ~[]E, E any](slice S, first int) S {
	if cap(slice) > 2*len(slice) {
		return append(S(nil), slice[first:]...)
	}
	return slices.Delete(slice, 0, first)
}
