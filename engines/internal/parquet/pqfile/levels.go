package pqfile

import (
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/onerow/onerow/engines/internal/columns"
)

// PageReader is what arrow-go's typed column readers have in common.
type PageReader[T any] interface {
	ReadBatchInPage(size int64, values []T, defined, repeated []int16) (levels int64, read int, err error)
}

func Count(levels []int16, full int16) int {
	found := 0
	for _, level := range levels {
		if level == full {
			found++
		}
	}
	return found
}

// LevelBatch is a run of levels, and the values of those that have one.
type LevelBatch[T parquet.ColumnTypes] struct {
	Values            []T
	Defined, Repeated []int16
}

// Within returns how much of the batch takes the given bytes. With finishRow, that is at least a row.
func (b LevelBatch[T]) Within(full int16, levelBytes, bytes int64, finishRow bool) (levels, values int) {
	for ; levels < len(b.Defined); levels++ {
		finishRow = finishRow && (levels == 0 || b.Repeated[levels] > 0)
		hasValue := b.Defined[levels] == full && values < len(b.Values)
		if bytes -= levelBytes; hasValue {
			length, _ := LengthsOf(b.Values[values : values+1])
			bytes -= length
		}
		if bytes < 0 && !finishRow {
			break
		}
		values += int(columns.BoolAsInt(hasValue))
	}
	return levels, values
}

// LengthsOf measures byte arrays. It returns zeros for other values.
func LengthsOf[T parquet.ColumnTypes](values []T) (total, longest int64) {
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
