package stream

import (
	"bytes"
	"strconv"

	"github.com/onerow/onerow/engines/internal/jsontext"
)

// decimal is a number without rounding: its digits, times ten to the exponent. The digits have no
// zero at either end, so equal numbers are equal decimals.
type decimal struct {
	negative bool
	digits   []byte
	exponent int64
}

// parseDecimal reads a valid JSON number, and appends its digits to buffer. It fails for an
// exponent of more than 32 bits.
func parseDecimal(text, buffer []byte) (number decimal, ok bool) {
	text, number.negative = bytes.CutPrefix(text, []byte("-"))
	inFraction := false
	for i, c := range text {
		if c == '.' {
			inFraction = true
			continue
		}
		if !isDigit(c) {
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 32)
			if err != nil {
				return number, false
			}
			number.exponent += exponent
			break
		}
		if buffer = append(buffer, c); inFraction {
			number.exponent--
		}
	}
	significant := bytes.TrimLeft(buffer, "0")
	if len(significant) == 0 {
		return decimal{}, true
	}
	number.digits = bytes.TrimRight(significant, "0")
	number.exponent += int64(len(significant) - len(number.digits))
	return number, true
}

// appendCanonical appends a form of a string, number or boolean that is the same for all
// spellings of one value, and differs between values. Stored hashes depend on it.
func appendCanonical(to, value []byte) []byte {
	if value[0] == '"' {
		return jsontext.AppendUnescaped(append(to, '"'), value[1:len(value)-1])
	}
	if value[0] == '-' || isDigit(value[0]) {
		var buffer [40]byte
		if number, ok := parseDecimal(value, buffer[:0]); ok {
			if to = append(to, '#'); number.negative {
				to = append(to, '-')
			}
			return strconv.AppendInt(append(append(to, number.digits...), 'e'), number.exponent, 10)
		}
	}
	return append(to, value...)
}
