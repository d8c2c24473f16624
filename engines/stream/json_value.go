package stream

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// codeUnit reads the \uXXXX that the text starts with, or returns -1.
func codeUnit(text []byte) rune {
	var unit [2]byte
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// appendUnescaped appends what the inside of a valid JSON string stands for.
func appendUnescaped(to, text []byte) []byte {
	for {
		escape := bytes.IndexByte(text, '\\')
		if escape < 0 {
			return append(to, text...)
		}
		to, text = append(to, text[:escape]...), text[escape:]
		unit := codeUnit(text)
		if unit < 0 {
			to, text = append(to, "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), text[2:]
			continue
		}
		text = text[6:]
		if !utf16.IsSurrogate(unit) {
			to = utf8.AppendRune(to, unit)
		} else if pair := utf16.DecodeRune(unit, codeUnit(text)); pair != utf8.RuneError {
			to, text = utf8.AppendRune(to, pair), text[6:]
		} else {
			// A decoder would turn every half of a pair into U+FFFD, and so make different ids equal.
			to = append(to, 0xE0|byte(unit>>12), 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
		}
	}
}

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
		return appendUnescaped(append(to, '"'), value[1:len(value)-1])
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
