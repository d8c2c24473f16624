package jsonkey

import "encoding/binary"

// The first byte of a sortable form names the value's type, so values of different types are never equal.
// A string, an object and a list start with their own first character.
const (
	numberTag  = 'n'
	booleanTag = 'b'
)

// AppendSortable appends the form in which a table's JSON value is compared. Two forms are equal exactly
// when the values are, and those of strings, numbers and booleans sort as the values do. The value must be
// valid JSON, and not null.
func (c *Canonicalizer) AppendSortable(to, value []byte) []byte {
	switch value[0] {
	case '"':
		return AppendCanonical(to, value)
	case 't', 'f':
		return AppendSortableBoolean(to, value[0] == 't')
	case '{', '[':
		c.exact = true
		to, _ = c.AppendNested(to, value, nil)
		c.exact = false
		return to
	}
	return AppendSortableNumber(to, value)
}

// AppendSortableText is AppendSortable for the string that has this text.
func AppendSortableText(to []byte, text string) []byte { return append(append(to, '"'), text...) }

// AppendSortableBoolean is AppendSortable for a boolean.
func AppendSortableBoolean(to []byte, truth bool) []byte {
	if truth {
		return append(to, booleanTag, 1)
	}
	return append(to, booleanTag, 0)
}

// AppendSortableNumber is AppendSortable for a number. It keeps every digit, where a float would make 2^53 and
// 2^53+1 the same key: it writes the sign, the position of the first digit, and then the digits.
func AppendSortableNumber(to, written []byte) []byte {
	const negative, zero, positive = 1, 2, 3
	var buffer [40]byte
	number, ok := ParseDecimal(written, buffer[:0])
	if !ok {
		return append(append(to, 0), written...)
	} else if len(number.Digits) == 0 {
		return append(to, numberTag, zero)
	}
	to = append(to, numberTag, positive)
	start := len(to)
	to = binary.BigEndian.AppendUint64(to, uint64(number.Exponent+int64(len(number.Digits)))^1<<63)
	to = append(append(to, number.Digits...), 0)
	if number.Negative {
		to[start-1] = negative
		for i := start; i < len(to); i++ {
			to[i] = ^to[i]
		}
	}
	return to
}

// IsNumber reports whether a valid JSON value is a number.
func IsNumber(value []byte) bool { return value[0] == '-' || IsDigit(value[0]) }
