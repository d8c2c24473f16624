package memory

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onerow/onerow/engines/datatype"
)

// value is what a term evaluates to. The zero value is NULL.
type value struct {
	// kind is Decimal for any number and TimestampTZ for any time, as in an expr.Literal.
	kind datatype.Kind
	text string
	// exact is set for finite numbers and for times, so that 1.0 equals 1 and -0 equals 0.
	exact *big.Rat
}

func parseValue(kind datatype.Kind, text string) value {
	switch {
	case kind.IsNumber():
		exact, _ := new(big.Rat).SetString(text) // Nil for NaN.
		return value{kind: datatype.Decimal, text: text, exact: exact}
	case kind.IsTime():
		for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
			if instant, err := time.Parse(layout, text); err == nil {
				return value{kind: datatype.TimestampTZ, text: text, exact: big.NewRat(instant.UnixMicro(), 1)}
			}
		}
	}
	return value{kind: kind, text: text}
}

// jsonValue follows a path into a document. A missing field is NULL.
func jsonValue(document json.RawMessage, path []string) value {
	for _, name := range path {
		document = jsonChild(document, name)
	}
	if len(document) == 0 {
		return value{}
	}
	switch document[0] {
	case 'n':
		return value{}
	case 't', 'f':
		return parseValue(datatype.Boolean, string(document))
	case '{', '[':
		return parseValue(datatype.JSON, string(document))
	case '"':
		var text string
		// Decoding turns every lone surrogate into one character, which would merge different keys.
		if err := json.Unmarshal(document, &text); err != nil || strings.ContainsRune(text, utf8.RuneError) {
			text = string(document)
		}
		return parseValue(datatype.Text, text)
	}
	return parseValue(datatype.Decimal, string(document))
}

func jsonChild(document json.RawMessage, name string) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(document, &object) == nil {
		return object[name]
	}
	var array []json.RawMessage
	index, err := strconv.Atoi(name)
	if err != nil || json.Unmarshal(document, &array) != nil || index < 0 || index >= len(array) {
		return nil
	}
	return array[index]
}

func (v value) isNull() bool { return v.kind == "" }

// hasOrder is false for NULL and NaN.
func (v value) hasOrder() bool { return !v.isNull() && (v.kind != datatype.Decimal || v.exact != nil) }

// compare orders two values of one kind.
func (v value) compare(other value) int {
	if v.exact != nil && other.exact != nil {
		return v.exact.Cmp(other.exact)
	}
	return strings.Compare(v.text, other.text)
}

// encode is the same for equal values. The quotes keep ("ab", "c") apart from ("a", "bc").
func (v value) encode() string {
	if v.exact != nil {
		return fmt.Sprintf("%s%q", v.kind, v.exact.RatString())
	}
	return fmt.Sprintf("%s%q", v.kind, v.text)
}
