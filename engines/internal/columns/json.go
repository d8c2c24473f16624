package columns

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/jsontext"
)

// A JSON value is held as one of these bytes and then its content, so that values of different
// types are never equal, and values of one type sort as they should.
const (
	jsonNumber = 'n'
	jsonText   = 's'
	jsonBool   = 'b'
	jsonNull   = '0'
	jsonArray  = '['
	jsonObject = '{'
)

const (
	// deepestJSON is how deep two values are compared by meaning.
	deepestJSON = 200
	// deepestDocument is encoding/json's limit. gjson has none, and would overflow the stack.
	deepestDocument = 10_000
)

// jsonField takes one field out of a text column that holds JSON.
type jsonField struct {
	column Column
	// indexes holds the number that each step of the path is in an array, or -1.
	indexes []int
	name    []byte
}

func newJSONField(column Column) *jsonField {
	field := &jsonField{column: column}
	for _, step := range column.JSONPath {
		index, err := strconv.ParseUint(step, 10, 31)
		if field.indexes = append(field.indexes, int(index)); err != nil {
			field.indexes[len(field.indexes)-1] = -1
		}
	}
	return field
}

func isValidJSON(document []byte) bool {
	if len(document) > deepestDocument && bytes.Count(document, []byte("["))+bytes.Count(document, []byte("{")) > deepestDocument {
		return json.Valid(document)
	}
	return gjson.Valid(asString(document))
}

// find follows the path as PostgreSQL does. Of a repeated member the last counts, where gjson's
// own paths take the first.
func (f *jsonField) find(document []byte) gjson.Result {
	value := gjson.Parse(asString(document))
	for step, wanted := range f.column.JSONPath {
		var found gjson.Result
		if value.IsObject() {
			value.ForEach(func(name, member gjson.Result) bool {
				if f.name = appendJSONString(f.name[:0], name); string(f.name) == wanted {
					found = member
				}
				return true
			})
		} else if value.IsArray() && f.indexes[step] >= 0 {
			found = value.Get(strconv.Itoa(f.indexes[step]))
		}
		value = found
	}
	return value
}

// appendJSONString keeps lone surrogates apart, which gjson turns into one character.
func appendJSONString(to []byte, text gjson.Result) []byte {
	if !strings.Contains(text.Raw, `\`) {
		return append(to, text.Str...)
	}
	return jsontext.AppendUnescaped(to, []byte(text.Raw[1:len(text.Raw)-1]))
}

func (f *jsonField) appendValue(to, document []byte) (_ []byte, present bool, err error) {
	holder, field := f.column.Path.Leaf().Name, f.column.JSONPath
	if !isValidJSON(document) {
		return nil, false, engines.Invalid.Errorf("The column %q holds text that is not JSON, or is nested over %d deep, so it has no field %q. "+
			"Check the name, or leave those rows out with --where.", holder, deepestDocument, field[0])
	}
	switch value := f.find(document); {
	case value.Type == gjson.Null:
		return to, false, nil
	case len(f.column.Funcs) > 0 && value.Type == gjson.String:
		return appendJSONString(to, value), true, nil
	case len(f.column.Funcs) > 0:
		return append(to, value.Raw...), true, nil
	case f.column.Numeric && value.Type != gjson.Number:
		name := holder + "." + strings.Join(field, ".")
		return nil, false, engines.Invalid.Errorf("%s is not a number in every row. Write text(%s) to order by its bytes.", name, name)
	default:
		return appendJSON(to, value, 0), true, nil
	}
}

func appendJSON(to []byte, value gjson.Result, depth int) []byte {
	// Parts carry their length, so that no two ways of cutting them up look alike.
	appendPart := func(part []byte) { to = append(binary.AppendUvarint(to, uint64(len(part))), part...) }
	switch {
	case value.Type == gjson.Number:
		return appendJSONNumber(to, value.Raw)
	case value.Type == gjson.String:
		return appendJSONString(append(to, jsonText), value)
	case value.IsBool():
		return append(to, jsonBool, byte(boolAsInt(value.Bool())))
	case value.Type == gjson.Null:
		return append(to, jsonNull)
	case depth == deepestJSON:
		// What lies deeper is equal only if it is written alike.
		return append(append(to, 0), value.Raw...)
	case value.IsArray():
		to = append(to, jsonArray)
		for _, element := range value.Array() {
			appendPart(appendJSON(nil, element, depth+1))
		}
	default:
		to = append(to, jsonObject)
		members := map[string]gjson.Result{}
		value.ForEach(func(name, member gjson.Result) bool {
			members[string(appendJSONString(nil, name))] = member
			return true
		})
		for _, name := range slices.Sorted(maps.Keys(members)) {
			appendPart([]byte(name))
			appendPart(appendJSON(nil, members[name], depth+1))
		}
	}
	return to
}

// appendJSONNumber keeps every digit, where a float would make 2^53 and 2^53+1 the same key.
// It writes the sign, the place of the first digit, and the digits without trailing zeros.
func appendJSONNumber(to []byte, written string) []byte {
	unsigned, negative := strings.CutPrefix(written, "-")
	mantissa, exponent := unsigned, int64(0)
	if at := strings.IndexAny(unsigned, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(unsigned[at+1:], 10, 48); err != nil {
			return append(append(to, 0), written...)
		}
		mantissa = unsigned[:at]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	exponent += int64(len(digits) - len(fraction))
	if digits = strings.TrimRight(digits, "0"); digits == "" {
		return append(to, jsonNumber, 2)
	}

	to = append(to, jsonNumber, 3)
	start := len(to)
	to = append(append(binary.BigEndian.AppendUint64(to, uint64(exponent)^1<<63), digits...), 0)
	if negative {
		to[start-1] = 1
		invert(to[start:])
	}
	return to
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
