package jsonkey

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// parseUnicodeEscape returns the UTF-16 code unit of the \uXXXX that the text starts with, or -1.
func parseUnicodeEscape(text []byte) rune {
	var unit [2]byte
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// AppendUnescaped appends the decoded content of a valid JSON string, which is given without its quotes.
func AppendUnescaped(to, text []byte) []byte {
	for {
		escape := bytes.IndexByte(text, '\\')
		if escape < 0 {
			return append(to, text...)
		}
		to, text = append(to, text[:escape]...), text[escape:]
		unit := parseUnicodeEscape(text)
		if unit < 0 {
			to, text = append(to, "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), text[2:]
			continue
		}
		text = text[6:]
		if !utf16.IsSurrogate(unit) {
			to = utf8.AppendRune(to, unit)
		} else if pair := utf16.DecodeRune(unit, parseUnicodeEscape(text)); pair != utf8.RuneError {
			to, text = utf8.AppendRune(to, pair), text[6:]
		} else {
			// Keep a lone surrogate. A standard decoder would replace each with U+FFFD, and so make different
			// ids equal.
			to = append(to, 0xE0|byte(unit>>12), 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
		}
	}
}
