package pqfile

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// PlainBatch is a LevelBatch whose values are in Parquet's PLAIN encoding, except that a boolean takes a whole byte.
// It has no type parameter and no pointer for each value, so it is cheap to keep and to copy. RepLevels may be nil if
// the column is not repeated.
type PlainBatch struct {
	Values               []byte
	DefLevels, RepLevels []int16
}

// PlainWidth is the number of bytes that each value of a column takes in a PlainBatch. It is zero for byte arrays, which
// start with their length.
func PlainWidth(column *schema.Column) int {
	switch column.PhysicalType() {
	case parquet.Types.ByteArray:
		return 0
	case parquet.Types.FixedLenByteArray:
		return column.TypeLength()
	}
	return column.PhysicalType().ByteSize()
}

// LengthBytes is the size of the length that starts a byte array in PLAIN encoding.
const LengthBytes = 4

// PlainSize returns the size of the first of some encoded values, given their PlainWidth.
func PlainSize(values []byte, width int) int {
	if width > 0 {
		return width
	}
	return LengthBytes + int(binary.LittleEndian.Uint32(values))
}

// AppendPlain encodes values for a PlainBatch. Like arrow-go's decoders, it relies on a little-endian machine.
func AppendPlain[T parquet.ColumnTypes](to []byte, values []T) []byte {
	switch typed := any(values).(type) {
	case []parquet.ByteArray:
		for _, value := range typed {
			to = append(binary.LittleEndian.AppendUint32(to, uint32(len(value))), value...)
		}
	case []parquet.FixedLenByteArray:
		for _, value := range typed {
			to = append(to, value...)
		}
	default:
		to = append(to, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))...)
	}
	return to
}

// AsNumbers returns fixed-width PLAIN values as a slice of their type, without copying them.
func AsNumbers[T bool | int32 | int64 | uint32 | uint64 | float32 | float64 | parquet.Int96](plain []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(plain))), len(plain)/int(unsafe.Sizeof(*new(T))))
}
