package columns

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
)

// conversion turns values as a file stores them into values of the table's type, in place.
type conversion func(*Vector) error

func asStored(*Vector) error { return nil }

const (
	nanosPerMicro = 1000
	nanosPerDay   = secondsPerDay * 1e9
)

// conversionFor covers every widening that Iceberg and Delta Lake allow, and refuses the rest.
func conversionFor(column *schema.Column, field Field) (conversion, error) {
	physical, kind := column.PhysicalType(), field.Kind
	whole := physical == parquet.Types.Int32 || physical == parquet.Types.Int64
	bytes := physical == parquet.Types.ByteArray || physical == parquet.Types.FixedLenByteArray
	decimal, isDecimal := column.LogicalType().(schema.DecimalLogicalType)
	switch {
	case kind == Decimal && isDecimal && int(decimal.Scale()) <= field.Scale:
		return toDecimal(whole, int32(field.Scale)-decimal.Scale()), nil
	case isDecimal:
	case kind == Decimal && whole:
		return toDecimal(whole, int32(field.Scale)), nil
	case kind == Bool && physical == parquet.Types.Boolean,
		kind.IsFloat() && (physical == parquet.Types.Float || physical == parquet.Types.Double),
		kind >= Text && kind <= UUID && bytes,
		kind == Date && physical == parquet.Types.Int32,
		(kind == Timestamp || kind == TimestampTZ) && physical == parquet.Types.Int96:
		return asStored, nil
	case kind == Int && whole && isUnsigned32(column):
		return eachInt(func(number int64) int64 { return int64(uint32(number)) }), nil
	case kind == Int && whole:
		return asStored, nil
	case kind == Float64 && physical == parquet.Types.Int32:
		return eachInt(func(number int64) int64 { return FloatValue(float64(number)).Int }), nil
	case kind >= Time && kind <= TimestampTZ && whole:
		return rescale(column, field), nil
	}
	return nil, engines.Refused.Errorf("The column %q is %s in the table, and a file stores it as %s (%s). "+
		"Rewrite that file, or leave the column out of the action.", field.Name, field.Type.Name, physical, column.LogicalType())
}

func isUnsigned32(column *schema.Column) bool {
	integer, isInteger := column.LogicalType().(schema.IntLogicalType)
	return isInteger && !integer.IsSigned() && integer.BitWidth() == 32
}

func eachInt(change func(int64) int64) conversion {
	return func(vector *Vector) error {
		for i, number := range vector.Ints {
			vector.Ints[i] = change(number)
		}
		return nil
	}
}

func toDecimal(fromInts bool, moreDigits int32) conversion {
	var spare Vector
	return func(vector *Vector) error {
		spare.reset()
		for i := range vector.Len() {
			var unscaled decimal128.Num
			if fromInts {
				unscaled = decimal128.FromI64(vector.Ints[i])
			} else {
				unscaled = DecimalFromBytes(vector.Bytes(i))
			}
			spare.data = appendDecimal(spare.data, unscaled.IncreaseScaleBy(moreDigits))
			spare.end()
		}
		*vector, spare = spare, *vector
		return nil
	}
}

// rescale changes the unit of a time. A finer unit is rounded down, as other readers do.
func rescale(column *schema.Column, field Field) conversion {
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
		return asStored
	case from < to:
		return eachInt(func(ticks int64) int64 { return floorDiv(ticks, to/from) })
	}
	factor := from / to
	return func(vector *Vector) error {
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
