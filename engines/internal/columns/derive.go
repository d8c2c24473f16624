package columns

import (
	"bytes"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/onerow/onerow/internal/expr"
)

// Derive returns the function that computes a column. It calls open for each field that the column reads.
func Derive(column Column, open func(Path) (ReadFunc, error)) (ReadFunc, error) {
	if column.Function == "" {
		read, err := open(column.Path)
		if len(column.JSONPath) > 0 {
			read = mapText(read, newJSONField(column).appendValue)
		}
		return read, err
	}
	arguments := make([]ReadFunc, len(column.Args))
	for i, argument := range column.Args {
		var err error
		if argument.Constant != nil {
			arguments[i] = repeat(column.Kind(), argument.Constant)
		} else if arguments[i], err = Derive(argument, open); err != nil {
			return nil, err
		}
	}
	return call(column, arguments), nil
}

func call(column Column, arguments []ReadFunc) ReadFunc {
	switch first := arguments[0]; column.Function {
	case expr.Lower:
		return mapText(first, changeCase(unicode.ToLower))
	case expr.Upper:
		return mapText(first, changeCase(unicode.ToUpper))
	case expr.Trim:
		return mapText(first, appendTrimmed)
	case expr.Digits:
		return mapText(first, appendDigits)
	case expr.Replace:
		return mapText(first, replace(column.Args[1].Constant.Bytes, column.Args[2].Constant.Bytes))
	case expr.NullIf:
		return mapValues(first, column.Kind(), func(value Value) (Value, bool) { return value, value.Compare(*column.Args[1].Constant) != 0 })
	case expr.Date:
		return mapValues(first, Date, dayOf(column.Args[0].Type()))
	case expr.Coalesce:
		return coalesce(arguments, column.Kind())
	case expr.Matches:
		return matchesAll(column.Conditions, arguments)
	default: // expr.AsText: text already sorts by its bytes.
		return first
	}
}

func repeat(kind Kind, value *Value) ReadFunc {
	var result Vector
	return func(rows int) (*Vector, error) {
		if result.Len() != rows {
			result.Reset()
			for range rows {
				result.Append(kind, value)
			}
		}
		return &result, nil
	}
}

func coalesce(arguments []ReadFunc, kind Kind) ReadFunc {
	var result Vector
	sources := make([]*Vector, len(arguments))
	return func(rows int) (_ *Vector, err error) {
		result.Reset()
		result.Unreadable = result.Unreadable[:0]
		for i, read := range arguments {
			if sources[i], err = read(rows); err != nil {
				return nil, err
			}
			result.Unreadable = append(result.Unreadable, sources[i].Unreadable...)
		}
		for row := range rows {
			if at := slices.IndexFunc(sources, func(source *Vector) bool { return !source.IsNull(row) }); at >= 0 {
				result.Append(kind, new(sources[at].Value(row)))
			} else {
				result.Append(kind, nil)
			}
		}
		return &result, nil
	}
}

func matchesAll(conditions []Condition, operands []ReadFunc) ReadFunc {
	var result Vector
	var matching []int32
	return func(rows int) (*Vector, error) {
		matching, result.Unreadable = matching[:0], result.Unreadable[:0]
		for row := range int32(rows) {
			matching = append(matching, row)
		}
		for i, read := range operands {
			operand, err := read(rows)
			if err != nil {
				return nil, err
			}
			matching, result.Unreadable = conditions[i].Select(operand, matching), append(result.Unreadable, operand.Unreadable...)
		}
		result.Ints = Resize(result.Ints, rows)
		clear(result.Ints)
		for _, row := range matching {
			result.Ints[row] = 1
		}
		return &result, nil
	}
}

func dayOf(as Type) func(Value) (Value, bool) {
	return func(value Value) (Value, bool) {
		return Value{Int: as.Instant(value).Truncate(SecondsPerDay*time.Second).Unix() / SecondsPerDay}, true
	}
}

// mapValues applies change to each value that is not NULL. Its result is NULL unless present is true.
func mapValues(read ReadFunc, kind Kind, change func(Value) (_ Value, present bool)) ReadFunc {
	var result Vector
	return func(rows int) (*Vector, error) {
		source, err := read(rows)
		if err != nil {
			return nil, err
		}
		result.Reset()
		result.Unreadable = source.Unreadable
		for row := range rows {
			if value, present := change(source.Value(row)); present && !source.IsNull(row) {
				result.Append(kind, &value)
			} else {
				result.Append(kind, nil)
			}
		}
		return &result, nil
	}
}

func appendTrimmed(to, text []byte) ([]byte, bool, error) {
	return append(to, bytes.Trim(text, expr.TrimmedCharacters)...), true, nil
}

func appendDigits(to, text []byte) ([]byte, bool, error) {
	for _, letter := range text {
		if '0' <= letter && letter <= '9' {
			to = append(to, letter)
		}
	}
	return to, true, nil
}

func replace(old, replacement []byte) textFunc {
	return func(to, text []byte) ([]byte, bool, error) {
		for {
			before, after, found := bytes.Cut(text, old)
			if !found {
				return append(to, text...), true, nil
			}
			to, text = append(append(to, before...), replacement...), after
		}
	}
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
	var ascii [utf8.RuneSelf]byte
	for letter := range ascii {
		ascii[letter] = byte(change(rune(letter)))
	}
	return func(to, text []byte) ([]byte, bool, error) {
		for len(text) > 0 && text[0] < utf8.RuneSelf {
			to, text = append(to, ascii[text[0]]), text[1:]
		}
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
