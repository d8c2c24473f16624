package columns

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// held is a physical column of some rows, in memory and as it was stored.
type held interface {
	sink
	addNulls(rows int)
	// bytes is about how much memory it takes.
	bytes() int64
	// writeRows writes these rows, in this order.
	writeRows(to *ChunkWriter, rows []int32) error
	reset()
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
		return &heldValues[parquet.FixedLenByteArray]{column: column, weigh: totalLength[parquet.FixedLenByteArray]}
	default:
		return &heldValues[parquet.ByteArray]{column: column, weigh: totalLength[parquet.ByteArray]}
	}
}

func totalLength[T ~[]byte](values []T) (bytes int64) {
	for _, value := range values {
		bytes += int64(len(value))
	}
	return bytes
}

type heldValues[T parquet.ColumnTypes] struct {
	column *schema.Column
	weigh  func([]T) int64

	// There is a value for every level, so that one index finds all three.
	values            []T
	defined, repeated []int16
	// starts holds each row's first level, in a column whose rows can have several.
	starts  []int
	outside int64
}

func (h *heldValues[T]) Type() parquet.Type { return h.column.PhysicalType() }

// WriteBatch keeps the values' bytes, which the caller must not use again.
func (h *heldValues[T]) WriteBatch(values []T, defined, repeated []int16) (int64, error) {
	if h.weigh != nil {
		h.outside += h.weigh(values)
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
		return 0, nil
	}
	for _, level := range defined {
		var value T
		if level == h.column.MaxDefinitionLevel() {
			value, values = values[0], values[1:]
		}
		h.values = append(h.values, value)
	}
	return 0, nil
}

func (h *heldValues[T]) addNulls(rows int) {
	zeros := make([]int16, rows)
	_, _ = h.WriteBatch(nil, zeros, zeros) // Holding cannot fail.
}

func (h *heldValues[T]) bytes() int64 {
	var value T
	return h.outside + int64(len(h.values)*int(unsafe.Sizeof(value))+2*len(h.defined)+2*len(h.repeated)+8*len(h.starts))
}

func (h *heldValues[T]) writeRows(to *ChunkWriter, rows []int32) error {
	const levelsPerBatch = 4096
	var values []T
	var defined, repeated []int16
	full, repeats := h.column.MaxDefinitionLevel(), h.column.MaxRepetitionLevel() > 0
	for i, row := range rows {
		first, end := int(row), int(row)+1
		if repeats {
			if first, end = h.starts[row], len(h.defined); int(row)+1 < len(h.starts) {
				end = h.starts[row+1]
			}
			repeated = append(repeated, h.repeated[first:end]...)
		}
		for level := first; level < end; level++ {
			if defined = append(defined, h.defined[level]); h.defined[level] == full {
				values = append(values, h.values[level])
			}
		}
		// Batches end where rows do, as a page index needs.
		if len(defined) >= levelsPerBatch || i == len(rows)-1 {
			if err := writeBatch(to, values, defined, repeated); err != nil {
				return err
			}
			values, defined, repeated = values[:0], defined[:0], repeated[:0]
		}
	}
	return nil
}

func (h *heldValues[T]) reset() {
	clear(h.values)
	h.values, h.defined, h.repeated, h.starts, h.outside = h.values[:0], h.defined[:0], h.repeated[:0], h.starts[:0], 0
}
