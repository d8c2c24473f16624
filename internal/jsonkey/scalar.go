package jsonkey

import (
	"bytes"
	"strconv"
)

// decimal is a number without rounding: its digits, times ten to the exponent. The digits have no
// zero at either end, so equal numbers are equal decimals.
type decimal struct {
	Negative bool
	Digits   []byte
	Exponent int64
}

// ParseDecimal reads a valid JSON number, and appends its digits to buffer. It fails for an
// exponent of more than 32 bits.
func ParseDecimal(text, buffer []byte) (number decimal, ok bool) {
	text, number.Negative = bytes.CutPrefix(text, []byte("-"))
	inFraction := false
	for i, c := range text {
		if c == '.' {
			inFraction = true
			continue
		}
		if !IsDigit(c) {
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 32)
			if err != nil {
				return number, false
			}
			number.Exponent += exponent
			break
		}
		buffer = append(buffer, c)
		if inFraction {
			number.Exponent--
		}
	}
	significant := bytes.TrimLeft(buffer, "0")
	if len(significant) == 0 {
		return decimal{}, true
	}
	number.Digits = bytes.TrimRight(significant, "0")
	number.Exponent += int64(len(significant) - len(number.Digits))
	return number, true
}

// AppendCanonical appends the canonical form of a string, number or boolean. Two values have the same form
// exactly when they are equal, however they were written. Stored hashes depend on this form, so it must not
// change.
func AppendCanonical(to, value []byte) []byte {
	if value[0] == '"' {
		return AppendUnescaped(append(to, '"'), value[1:len(value)-1])
	}
	if value[0] == '-' || IsDigit(value[0]) {
		var buffer [40]byte
		if number, ok := ParseDecimal(value, buffer[:0]); ok {
			to = append(to, '#')
			if number.Negative {
				to = append(to, '-')
			}
			return strconv.AppendInt(append(append(to, number.Digits...), 'e'), number.Exponent, 10)
		}
	}
	return append(to, value...)
}
