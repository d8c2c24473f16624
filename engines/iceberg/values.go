package iceberg

import (
	"encoding/binary"
	"math"
	"reflect"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/internal/columns"
)

// valueOf converts one of iceberg-go's untyped values. It returns nil for NULL.
func valueOf(untyped any, as columns.Type) *columns.Value {
	switch value := untyped.(type) {
	case nil:
		return nil
	case bool:
		if value {
			return &columns.Value{Int: 1}
		}
		return &columns.Value{}
	case float32:
		return new(columns.FloatValue(float64(value)))
	case float64:
		return new(columns.FloatValue(value))
	case string:
		return &columns.Value{Bytes: []byte(value)}
	case uuid.UUID:
		return &columns.Value{Bytes: value[:]}
	case iceberg.Decimal:
		return new(columns.DecimalValue(value.Val))
	case iceberg.DecimalLiteral:
		return new(columns.DecimalValue(value.Val))
	case iceberg.Date:
		if as.Kind == columns.Timestamp {
			return new(instantValue(value.ToTime(), as))
		}
	}
	// The remaining types are named integer types, byte slices and byte arrays.
	reflected := reflect.ValueOf(untyped)
	if reflected.CanInt() {
		return &columns.Value{Int: reflected.Int()}
	}
	stored := make([]byte, reflected.Len())
	reflect.Copy(reflect.ValueOf(stored), reflected)
	if as.Kind == columns.Decimal {
		return new(columns.DecimalValue(columns.DecimalFromBytes(stored)))
	}
	return &columns.Value{Bytes: stored}
}

// instantValue converts a time to the date or timestamp that contains it.
func instantValue(instant time.Time, as columns.Type) columns.Value {
	switch {
	case as.Kind == columns.Date:
		return columns.Value{Int: instant.Truncate(24*time.Hour).Unix() / (24 * 60 * 60)}
	case as.Nanos:
		return columns.Value{Int: instant.UnixNano()}
	default:
		return columns.Value{Int: instant.UnixMicro()}
	}
}

// applyTransform returns nil where the transform has no result for the value.
func applyTransform(transform iceberg.Transform, value columns.Value, as columns.Type) *columns.Value {
	var literal iceberg.Literal
	switch {
	case as.Kind == columns.Int:
		literal = iceberg.Int64Literal(value.Int)
	case as.Kind == columns.Decimal:
		literal = iceberg.DecimalLiteral{Val: value.Decimal(), Scale: as.Scale}
	case as.Kind == columns.Date:
		literal = iceberg.DateLiteral(value.Int)
	case as.Kind == columns.Time:
		literal = iceberg.TimeLiteral(value.Int)
	case as.Nanos:
		literal = iceberg.TimestampNsLiteral(value.Int)
	case as.Kind == columns.Timestamp || as.Kind == columns.TimestampTZ:
		literal = iceberg.TimestampLiteral(value.Int)
	case as.Kind == columns.Text:
		literal = iceberg.StringLiteral(value.Bytes)
	case as.Kind == columns.Binary:
		literal = iceberg.BinaryLiteral(value.Bytes)
	case as.Kind == columns.UUID && len(value.Bytes) == len(uuid.Nil):
		literal = iceberg.UUIDLiteral(value.Bytes)
	default:
		return nil
	}
	result := transform.Apply(iceberg.Optional[iceberg.Literal]{Val: literal, Valid: true})
	if !result.Valid {
		return nil
	}
	return valueOf(result.Val.Any(), columns.Type{})
}

// decodeBound reads a bound in a manifest, or returns nil if it cannot be relied on. A bound
// keeps the width that its column had when the file was written.
func decodeBound(stored []byte, as columns.Type) *columns.Value {
	switch kind := as.Kind; {
	case stored == nil:
	case kind == columns.Text || kind == columns.Binary:
		return &columns.Value{Bytes: stored}
	case kind == columns.Decimal:
		return new(columns.DecimalValue(columns.DecimalFromBytes(stored)))
	case kind.IsFloat():
		// Early writers let NaN into these, and Java compares UUIDs with a sign, so neither is used.
	case kind == columns.Bool && len(stored) == 1:
		return valueOf(stored[0] != 0, as)
	case (kind == columns.Int || kind == columns.Date) && len(stored) == 4:
		return &columns.Value{Int: int64(int32(binary.LittleEndian.Uint32(stored)))}
	case kind.IsInt() && len(stored) == 8:
		return &columns.Value{Int: int64(binary.LittleEndian.Uint64(stored))}
	}
	return nil
}

// encodeBound writes a bound for a manifest.
func encodeBound(value columns.Value, of iceberg.Type, isLower bool) []byte {
	switch as := convertType(of); {
	case as.Kind.IsFloat():
		number := value.Float()
		if number == 0 && isLower {
			number = math.Copysign(0, -1)
		}
		if as.Kind == columns.Float32 {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number))
	case as.Kind == columns.Bool:
		return []byte{byte(value.Int)}
	case as.Kind == columns.Date || of.Equals(iceberg.Int32Type{}):
		return binary.LittleEndian.AppendUint32(nil, uint32(value.Int))
	case as.Kind.IsInt():
		return binary.LittleEndian.AppendUint64(nil, uint64(value.Int))
	case as.Kind == columns.Decimal:
		return shortestDecimal(value.Decimal())
	}
	return append([]byte{}, value.Bytes...)
}

func shortestDecimal(unscaled decimal128.Num) []byte {
	stored := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(unscaled.HighBits())), unscaled.LowBits())
	for len(stored) > 1 && int8(stored[0]) == int8(stored[1])>>7 {
		stored = stored[1:]
	}
	return stored
}
