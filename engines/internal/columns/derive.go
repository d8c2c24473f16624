package columns

import (
	"bytes"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/onerow/onerow/internal/expr"
)

// Derive applies a column's JSON path and functions to the text that read returns.
func Derive(column Column, read ReadFunc) ReadFunc {
	if len(column.JSONPath) > 0 {
		read = mapText(read, newJSONField(column).appendValue)
	}
	for _, function := range column.Funcs {
		switch function {
		case expr.Lower:
			read = mapText(read, changeCase(unicode.ToLower))
		case expr.Upper:
			read = mapText(read, changeCase(unicode.ToUpper))
		case expr.Trim:
			read = mapText(read, func(to, text []byte) ([]byte, bool, error) {
				return append(to, bytes.Trim(text, expr.TrimmedCharacters)...), true, nil
			})
		case expr.AsText:
			// Text already sorts by its bytes.
		}
	}
	return read
}

// textFunc appends the transformed text. present is false if the result is NULL.
type textFunc func(to, text []byte) (_ []byte, present bool, err error)

func mapText(read ReadFunc, change textFunc) ReadFunc {
	var result Vector
	var text []byte
	return func(rows int) (*Vector, error) {
		source, err := read(rows)
		if err != nil {
			return nil, err
		}
		result.Reset()
		result.Unreadable = append(result.Unreadable[:0], source.Unreadable...)
		for row := range rows {
			present := !source.IsNull(row)
			if present {
				if text, present, err = change(text[:0], source.Bytes(row)); err != nil {
					result.Unreadable = append(result.Unreadable, Unreadable{int32(row), err})
				}
			}
			if present {
				result.Append(Text, &Value{Bytes: text})
			} else {
				result.Append(Text, nil)
			}
		}
		return &result, nil
	}
}

// changeCase leaves invalid UTF-8 bytes unchanged. bytes.ToLower would replace them all with U+FFFD, and so make
// different values equal.
func changeCase(change func(rune) rune) textFunc {
	return func(to, text []byte) ([]byte, bool, error) {
		for len(text) > 0 {
			letter, size := utf8.DecodeRune(text)
			if letter == utf8.RuneError {
				to = append(to, text[:size]...)
			} else {
				to = utf8.AppendRune(to, change(letter))
			}
			text = text[size:]
		}
		return to, true, nil
	}
}

// AsString converts bytes to a string without copying. The bytes must not change while the string is in use.
func AsString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// ReadFunc returns a column's next rows.
type ReadFunc func(rows int) (*Vector, error)
