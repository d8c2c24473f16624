package columns

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
)

// Value is one value that is not NULL, in Int or in Bytes as its Kind says.
type Value struct {
	Int   int64
	Bytes []byte
}

// Compare orders two values of one type.
func (v Value) Compare(other Value) int {
	if v.Int != other.Int {
		return cmp.Compare(v.Int, other.Int)
	}
	return bytes.Compare(v.Bytes, other.Bytes)
}

// NaN is the Value.Int of every NaN. It sorts after all numbers, as in SQL.
const NaN = math.MaxInt64

// FloatValue encodes a float as an integer that sorts the same way. -0 equals 0, and NaN equals NaN.
func FloatValue(number float64) Value {
	if math.IsNaN(number) {
		return Value{Int: NaN}
	}
	magnitude := int64(math.Float64bits(math.Abs(number)))
	if number < 0 {
		return Value{Int: -magnitude}
	}
	return Value{Int: magnitude}
}

// Float is the inverse of FloatValue.
func (v Value) Float() float64 {
	if v.Int < 0 {
		return -math.Float64frombits(uint64(-v.Int))
	}
	return math.Float64frombits(uint64(v.Int))
}

// DecimalValue encodes an unscaled decimal as 16 bytes that sort like the number.
func DecimalValue(unscaled decimal128.Num) Value { return Value{Bytes: AppendDecimal(nil, unscaled)} }

// AppendDecimal appends the 16 bytes of DecimalValue.
func AppendDecimal(to []byte, unscaled decimal128.Num) []byte {
	to = binary.BigEndian.AppendUint64(to, uint64(unscaled.HighBits())^1<<63)
	return binary.BigEndian.AppendUint64(to, unscaled.LowBits())
}

// Decimal is the inverse of DecimalValue.
func (v Value) Decimal() decimal128.Num {
	return decimal128.New(int64(binary.BigEndian.Uint64(v.Bytes)^1<<63), binary.BigEndian.Uint64(v.Bytes[8:]))
}

// DecimalFromBytes reads big-endian two's complement, the form that Parquet and Iceberg store.
func DecimalFromBytes(stored []byte) decimal128.Num {
	var high int64
	var low uint64
	if len(stored) > 0 && stored[0] >= 0x80 {
		high, low = -1, math.MaxUint64
	}
	for _, next := range stored {
		high, low = high<<8|int64(low>>56), low<<8|uint64(next)
	}
	return decimal128.New(high, low)
}

// SecondsPerDay converts between dates, which count days, and Unix time.
const SecondsPerDay = 24 * 60 * 60

// Instant is the time that a date or timestamp stands for, in UTC.
func (t Type) Instant(value Value) time.Time {
	switch {
	case t.Kind == Date:
		return time.Unix(value.Int*SecondsPerDay, 0).UTC()
	case t.Nanos:
		return time.Unix(0, value.Int).UTC()
	default:
		return time.UnixMicro(value.Int).UTC()
	}
}

// Format returns a value as text for display. Different values get different text.
func (t Type) Format(value Value) string {
	switch t.Kind {
	case Bool:
		return strconv.FormatBool(value.Int != 0)
	case Int:
		return strconv.FormatInt(value.Int, 10)
	case Float32:
		return strconv.FormatFloat(value.Float(), 'g', -1, 32)
	case Float64:
		return strconv.FormatFloat(value.Float(), 'g', -1, 64)
	case Date:
		return t.Instant(value).Format(time.DateOnly)
	case Time:
		return time.UnixMicro(value.Int).UTC().Format("15:04:05.999999")
	case Timestamp:
		return t.Instant(value).Format("2006-01-02 15:04:05.999999999")
	case TimestampTZ:
		return t.Instant(value).Format("2006-01-02 15:04:05.999999999Z")
	case Decimal:
		return formatDecimal(value.Decimal(), t.Scale)
	case UUID:
		if id, err := uuid.FromBytes(value.Bytes); err == nil {
			return id.String()
		}
		return hex.EncodeToString(value.Bytes)
	case Binary:
		return "0x" + hex.EncodeToString(value.Bytes)
	default:
		return string(value.Bytes)
	}
}

func formatDecimal(unscaled decimal128.Num, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.BigInt().String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
