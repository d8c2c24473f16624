package pqcopy

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// parquetType is how a primitive value is stored.
type parquetType struct {
	physical parquet.Type
	logical  schema.LogicalType
	length   int
}

// integerBits gives the width of the integer types below 64 bits, by their Iceberg and Delta Lake names.
var integerBits = map[string]int8{"byte": 8, "short": 16, "int": 32, "integer": 32}

// sizeIn returns the first number in a name such as decimal(9,2) or fixed[16], or 0.
func sizeIn(t columns.Type, format string) (size int) {
	_, _ = fmt.Sscanf(t.Name, format, &size) // Another name leaves it 0.
	return size
}

// tableTypeOf returns the Parquet type that Iceberg and Spark write for a primitive field.
func tableTypeOf(field columns.Field) parquetType {
	unit := schema.TimeUnitMicros
	if field.Nanos {
		unit = schema.TimeUnitNanos
	}
	switch bits, fixed := integerBits[field.Type.Name], sizeIn(field.Type, "fixed[%d"); {
	case field.Kind == columns.Bool:
		return parquetType{physical: parquet.Types.Boolean}
	case field.Kind == columns.Int && bits == 0:
		return parquetType{physical: parquet.Types.Int64}
	case field.Kind == columns.Int && bits == 32:
		return parquetType{physical: parquet.Types.Int32}
	case field.Kind == columns.Int:
		return parquetType{physical: parquet.Types.Int32, logical: schema.NewIntLogicalType(bits, true)}
	case field.Kind == columns.Float32:
		return parquetType{physical: parquet.Types.Float}
	case field.Kind == columns.Float64:
		return parquetType{physical: parquet.Types.Double}
	case field.Kind == columns.Date:
		return parquetType{physical: parquet.Types.Int32, logical: schema.DateLogicalType{}}
	case field.Kind == columns.Time:
		return parquetType{physical: parquet.Types.Int64, logical: schema.NewTimeLogicalType(false, unit)}
	case field.Kind == columns.Timestamp || field.Kind == columns.TimestampTZ:
		return parquetType{physical: parquet.Types.Int64, logical: schema.NewTimestampLogicalType(field.Kind == columns.TimestampTZ, unit)}
	case field.Kind == columns.Decimal:
		return decimalType(sizeIn(field.Type, "decimal(%d"), field.Scale)
	case field.Kind == columns.Text:
		return parquetType{physical: parquet.Types.ByteArray, logical: schema.StringLogicalType{}}
	case field.Kind == columns.UUID:
		return parquetType{physical: parquet.Types.FixedLenByteArray, logical: schema.UUIDLogicalType{}, length: 16}
	case fixed > 0:
		return parquetType{physical: parquet.Types.FixedLenByteArray, length: fixed}
	}
	return parquetType{physical: parquet.Types.ByteArray}
}

func decimalType(precision, scale int) parquetType {
	const digitsIn32Bits, digitsIn64Bits = 9, 18
	logical := schema.NewDecimalLogicalType(int32(precision), int32(scale))
	switch {
	case precision <= digitsIn32Bits:
		return parquetType{physical: parquet.Types.Int32, logical: logical}
	case precision <= digitsIn64Bits:
		return parquetType{physical: parquet.Types.Int64, logical: logical}
	}
	length := int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	return parquetType{physical: parquet.Types.FixedLenByteArray, logical: logical, length: length}
}

// fitsTableType reports whether every value of a stored column can be written as tableTypeOf says.
func fitsTableType(column *schema.Column, field columns.Field) bool {
	if _, err := pqread.ConversionFor(column, field); err != nil {
		return false
	}
	physical := column.PhysicalType()
	integer, isInteger := column.LogicalType().(schema.IntLogicalType)
	isUnsigned := isInteger && !integer.IsSigned()
	switch field.Kind {
	case columns.Int:
		bits := integerBits[field.Type.Name]
		return physical == parquet.Types.Int32 && (bits == 0 || !isUnsigned || integer.BitWidth() < bits) || bits == 0 && !isUnsigned
	case columns.Float32:
		return physical == parquet.Types.Float
	case columns.Float64:
		return !isUnsigned
	case columns.Decimal:
		return !isUnsigned && wholeDigits(column) <= sizeIn(field.Type, "decimal(%d")-field.Scale
	case columns.Time, columns.Timestamp, columns.TimestampTZ:
		timed, hasUnit := column.LogicalType().(interface{ TimeUnit() schema.TimeUnitType })
		if field.Nanos {
			return physical != parquet.Types.Int96 // INT96 has a much wider range than 64-bit nanoseconds.
		}
		return !hasUnit || timed.TimeUnit() != schema.TimeUnitNanos
	case columns.Binary, columns.UUID:
		length := tableTypeOf(field).length
		return length == 0 || physical == parquet.Types.FixedLenByteArray && column.TypeLength() == length
	}
	return true
}

// wholeDigits is how many digits a stored number can have before its point.
func wholeDigits(column *schema.Column) int {
	if decimal, isDecimal := column.LogicalType().(schema.DecimalLogicalType); isDecimal {
		return int(decimal.Precision() - decimal.Scale())
	} else if column.PhysicalType() == parquet.Types.Int32 {
		return len(fmt.Sprint(math.MaxInt32))
	}
	return len(fmt.Sprint(int64(math.MaxInt64)))
}

// putVector writes values of the table's type, with no NULLs among them, as tableTypeOf says.
func putVector(to sink, kind columns.Kind, values *columns.Vector, defLevels, repLevels []int16) error {
	whole := func(value columns.Value) int64 {
		if kind == columns.Decimal {
			return int64(value.Decimal().LowBits())
		}
		return value.Int
	}
	switch to.Descr().PhysicalType() {
	case parquet.Types.Boolean:
		return put(to, mapValues(values, func(value columns.Value) bool { return value.Int != 0 }), defLevels, repLevels)
	case parquet.Types.Int32:
		return put(to, mapValues(values, func(value columns.Value) int32 { return int32(whole(value)) }), defLevels, repLevels)
	case parquet.Types.Int64:
		return put(to, mapValues(values, whole), defLevels, repLevels)
	case parquet.Types.Float:
		return put(to, mapValues(values, func(value columns.Value) float32 { return float32(value.Float()) }), defLevels, repLevels)
	case parquet.Types.Double:
		return put(to, mapValues(values, columns.Value.Float), defLevels, repLevels)
	case parquet.Types.Int96:
		return put[parquet.Int96](to, nil, defLevels, repLevels) // No table type is written as INT96, so these are all NULL.
	case parquet.Types.ByteArray:
		return put(to, mapValues(values, func(value columns.Value) parquet.ByteArray { return value.Bytes }), defLevels, repLevels)
	}
	return put(to, mapValues(values, func(value columns.Value) parquet.FixedLenByteArray {
		if kind != columns.Decimal {
			return value.Bytes
		}
		twosComplement := append([]byte{value.Bytes[0] ^ 0x80}, value.Bytes[1:]...)
		return twosComplement[len(twosComplement)-to.Descr().TypeLength():]
	}), defLevels, repLevels)
}

func mapValues[T parquet.ColumnTypes](values *columns.Vector, convert func(columns.Value) T) []T {
	converted := make([]T, values.Len())
	for i := range converted {
		converted[i] = convert(values.Value(i))
	}
	return converted
}
