package pqfile

import (
	"bytes"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/onerow/onerow/engines/internal/columns"
)

// BatchReader is the method that arrow-go's typed column readers have in common.
type BatchReader[T any] interface {
	ReadBatchInPage(size int64, values []T, defLevels, repLevels []int16) (levels int64, read int, err error)
}

// CountLevel returns how many of the levels equal target.
func CountLevel(levels []int16, target int16) int {
	if AllEqual(levels, target) {
		return len(levels)
	}
	found := 0
	for _, level := range levels {
		if level == target {
			found++
		}
	}
	return found
}

// AllEqual reports whether every level equals target, as most do. It compares the levels with themselves, shifted by one,
// which is many times as fast as a loop.
func AllEqual(levels []int16, target int16) bool {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(levels))), 2*len(levels))
	return len(levels) == 0 || levels[0] == target && bytes.Equal(raw[2:], raw[:len(raw)-2])
}

// LevelBatch is a batch of definition and repetition levels, with their values. Values is dense: it has no
// entries for NULLs.
type LevelBatch[T parquet.ColumnTypes] struct {
	Values               []T
	DefLevels, RepLevels []int16
}

// PrefixWithin returns how many of the batch's first levels and values fit in the given bytes, where each level
// costs levelBytes plus the length of its byte array. With finishRow, the first row is included whatever its
// size.
func (b LevelBatch[T]) PrefixWithin(maxDefLevel int16, levelBytes, bytes int64, finishRow bool) (levels, values int) {
	for ; levels < len(b.DefLevels); levels++ {
		finishRow = finishRow && (levels == 0 || b.RepLevels[levels] > 0)
		hasValue := b.DefLevels[levels] == maxDefLevel && values < len(b.Values)
		bytes -= levelBytes
		if hasValue {
			length, _ := ByteArrayLengths(b.Values[values : values+1])
			bytes -= length
		}
		if bytes < 0 && !finishRow {
			break
		}
		values += int(columns.BoolAsInt(hasValue))
	}
	return levels, values
}

// ByteArrayLengths returns the total and the greatest length of byte arrays. It returns zeros for other types.
func ByteArrayLengths[T parquet.ColumnTypes](values []T) (total, longest int64) {
	switch typed := any(values).(type) {
	case []parquet.ByteArray:
		for _, value := range typed {
			total, longest = total+int64(len(value)), max(longest, int64(len(value)))
		}
	case []parquet.FixedLenByteArray:
		if len(typed) > 0 {
			longest = int64(len(typed[0]))
		}
		total = longest * int64(len(typed))
	}
	return total, longest
}
