package pqread

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
)

// Conversion turns values as a file stores them into values of the table's type, in place.
type Conversion func(*columns.Vector) error

func noConversion(*columns.Vector) error { return nil }

const (
	nanosPerMicro = 1000
	nanosPerDay   = columns.SecondsPerDay * 1e9
)

// ConversionFor returns the conversion from a stored column to the field's type. It supports every type widening
// that Iceberg and Delta Lake allow, and returns an error for any other difference.
func ConversionFor(column *schema.Column, field columns.Field) (Conversion, error) {
	physical, kind := column.PhysicalType(), field.Kind
	isInteger := physical == parquet.Types.Int32 || physical == parquet.Types.Int64
	isByteArray := physical == parquet.Types.ByteArray || physical == parquet.Types.FixedLenByteArray
	decimal, isDecimal := column.LogicalType().(schema.DecimalLogicalType)
	switch {
	case kind == columns.Decimal && isDecimal && int(decimal.Scale()) <= field.Scale:
		return toDecimal(isInteger, int32(field.Scale)-decimal.Scale()), nil
	case isDecimal:
	case kind == columns.Decimal && isInteger:
		return toDecimal(isInteger, int32(field.Scale)), nil
	case kind == columns.Bool && physical == parquet.Types.Boolean,
		kind.IsFloat() && (physical == parquet.Types.Float || physical == parquet.Types.Double),
		kind >= columns.Text && kind <= columns.UUID && isByteArray,
		kind == columns.Date && physical == parquet.Types.Int32,
		(kind == columns.Timestamp || kind == columns.TimestampTZ) && physical == parquet.Types.Int96:
		return noConversion, nil
	case kind == columns.Int && isInteger && isUnsigned32(column):
		return eachInt(func(number int64) int64 { return int64(uint32(number)) }), nil
	case kind == columns.Int && isInteger:
		return noConversion, nil
	case kind == columns.Float64 && physical == parquet.Types.Int32:
		return eachInt(func(number int64) int64 { return columns.FloatValue(float64(number)).Int }), nil
	case kind >= columns.Time && kind <= columns.TimestampTZ && isInteger:
		return rescale(column, field), nil
	}
	return nil, engines.Refused.Errorf("The column %q is %s in the table, and a file stores it as %s (%s). "+
		"Rewrite that file, or leave the column out of the action.", field.Name, field.Type.Name, physical, column.LogicalType())
}

func isUnsigned32(column *schema.Column) bool {
	integer, isInteger := column.LogicalType().(schema.IntLogicalType)
	return isInteger && !integer.IsSigned() && integer.BitWidth() == 32
}

func eachInt(change func(int64) int64) Conversion {
	return func(vector *columns.Vector) error {
		for i, number := range vector.Ints {
			vector.Ints[i] = change(number)
		}
		return nil
	}
}

func toDecimal(fromInts bool, moreDigits int32) Conversion {
	var spare columns.Vector
	return func(vector *columns.Vector) error {
		spare.Reset()
		for i := range vector.Len() {
			var unscaled decimal128.Num
			if fromInts {
				unscaled = decimal128.FromI64(vector.Ints[i])
			} else {
				unscaled = columns.DecimalFromBytes(vector.Bytes(i))
			}
			if moreDigits > 0 { // This allocates, even to multiply by one.
				unscaled = unscaled.IncreaseScaleBy(moreDigits)
			}
			spare.Data = columns.AppendDecimal(spare.Data, unscaled)
			spare.EndValue()
		}
		*vector, spare = spare, *vector
		return nil
	}
}

// rescale converts a time or timestamp to the field's unit. Going to a coarser unit rounds down, as other
// readers do.
func rescale(column *schema.Column, field columns.Field) Conversion {
	to := int64(nanosPerMicro)
	if field.Nanos {
		to = 1
	}
	from := to
	switch logical := column.LogicalType().(type) {
	case schema.DateLogicalType:
		from = nanosPerDay
	case interface{ TimeUnit() schema.TimeUnitType }:
		from = map[schema.TimeUnitType]int64{schema.TimeUnitMillis: 1e6, schema.TimeUnitMicros: 1e3, schema.TimeUnitNanos: 1}[logical.TimeUnit()]
	}
	switch {
	case from == to:
		return noConversion
	case from < to:
		return eachInt(func(ticks int64) int64 { return floorDiv(ticks, to/from) })
	}
	factor := from / to
	return func(vector *columns.Vector) error {
		for i, ticks := range vector.Ints {
			if ticks > math.MaxInt64/factor || ticks < math.MinInt64/factor {
				return fmt.Errorf("a value in %q is out of range for %s", field.Name, field.Type.Name)
			}
			vector.Ints[i] = ticks * factor
		}
		return nil
	}
}

func floorDiv(number, by int64) int64 {
	if number%by < 0 {
		return number/by - 1
	}
	return number / by
}

// int96Ticks reads the timestamps of Hive and older Spark: nanoseconds into a Julian day.
func int96Ticks(stamp parquet.Int96, nanos bool) int64 {
	const julianDayOfEpoch = 2440588
	days := int64(int32(binary.LittleEndian.Uint32(stamp[8:]))) - julianDayOfEpoch
	intoDay := int64(binary.LittleEndian.Uint64(stamp[:8]))
	if nanos {
		return days*nanosPerDay + intoDay
	}
	return days*(nanosPerDay/nanosPerMicro) + floorDiv(intoDay, nanosPerMicro)
}

// AppendStored appends values of a physical type to a vector, in the form that a Conversion takes as input.
func AppendStored[T parquet.ColumnTypes](into *columns.Vector, values []T, as columns.Type) {
	switch typed := any(values).(type) {
	case []bool:
		storeInts(columns.BoolAsInt)(into, typed)
	case []int32:
		storeInts(func(number int32) int64 { return int64(number) })(into, typed)
	case []int64:
		into.Ints = append(into.Ints, typed...)
	case []parquet.Int96:
		storeInts(func(stamp parquet.Int96) int64 { return int96Ticks(stamp, as.Nanos) })(into, typed)
	case []float32:
		storeInts(func(number float32) int64 { return columns.FloatValue(float64(number)).Int })(into, typed)
	case []float64:
		storeInts(func(number float64) int64 { return columns.FloatValue(number).Int })(into, typed)
	case []parquet.ByteArray:
		storeBytes(into, typed)
	case []parquet.FixedLenByteArray:
		storeBytes(into, typed)
	}
}
