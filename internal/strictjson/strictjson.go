// Package strictjson decodes what users write, and explains what it does not accept.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/onerow/onerow/internal/nearest"
)

// Unmarshal is json.Unmarshal into a struct, except that an unknown or repeated field is an
// error, and that errors name the field as the user wrote it.
func Unmarshal[T any](data []byte, into *T) error {
	if err := checkFields(data, reflect.TypeFor[T](), ""); err != nil {
		return err
	}
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("expected %s, not a JSON %s", describe(mismatch.Type), mismatch.Value)
		}
		return &FieldError{mismatch.Field, fmt.Sprintf("%q must be %s, not a JSON %s",
			mismatch.Field, describe(mismatch.Type), mismatch.Value)}
	}
	return err
}

// FieldError is a mistake in one field, by which a caller that has the file can find the line.
type FieldError struct {
	// Field is the path to the field, such as survivor.mode.
	Field   string
	Message string
}

func (e *FieldError) Error() string { return e.Message }

// checkFields leaves malformed JSON to json.Unmarshal, whose errors have an offset.
func checkFields(data []byte, target reflect.Type, path string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, _ := decoder.Token(); first != json.Delim('{') || target.Kind() != reflect.Struct {
		return nil
	}
	names, types := fieldsOf(target)
	seen := map[string]bool{}
	for decoder.More() {
		token, _ := decoder.Token()
		written, isName := token.(string)
		var value json.RawMessage
		if wellFormed := isName && decoder.Decode(&value) == nil; !wellFormed {
			break
		}
		name := strings.ToLower(written)
		field, known := types[name]
		if !known {
			return &FieldError{path + written, fmt.Sprintf("unknown field %q. Did you mean %q?",
				path+written, path+nearest.Name(name, names))}
		}
		if seen[name] {
			return &FieldError{path + written, fmt.Sprintf("the field %q is given twice. Keep one", path+written)}
		}
		seen[name] = true
		if err := checkFields(value, field, path+name+"."); err != nil {
			return err
		}
	}
	return nil
}

func fieldsOf(target reflect.Type) (names []string, types map[string]reflect.Type) {
	types = map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(target) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
			types[name] = field.Type
		}
	}
	return names, types
}

func describe(target reflect.Type) string {
	if target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	switch target.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text in quotes"
	case reflect.Slice:
		return "a list in [ ]"
	case reflect.Struct, reflect.Map:
		return "an object in { }"
	default:
		return "a number"
	}
}
