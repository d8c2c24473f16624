// Package strictjson decodes JSON that users write, and rejects unknown fields with errors that name the
// field.
package strictjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/onerow/onerow/internal/nearest"
)

// SchemaField names a file's JSON Schema for an editor. Unmarshal ignores it.
const SchemaField = "$schema"

// Unmarshal is json.Unmarshal into a struct, but stricter. An unknown or repeated field is an error, and so is
// a blank string in a field tagged blank:"refuse". Errors name the field as the user wrote it.
func Unmarshal[T any](data []byte, into *T) error {
	if json.Valid(data) { // Otherwise json.Unmarshal has an error with an offset.
		if err := check(document(data), reflect.TypeFor[T](), ""); err != nil {
			return err
		}
	}
	return json.Unmarshal(data, into)
}

// FieldError is a validation error in one field.
type FieldError struct {
	// Field is the path to the field, such as survivor.mode or steps[0].vacuum.retain.
	Field string
	// Offset is where the field is in the text.
	Offset  int
	Message string
}

func (e *FieldError) Error() string { return e.Message }

func check(given value, target reflect.Type, path string) error {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	switch {
	case given.isObject() && target.Kind() == reflect.Struct:
		return checkFields(given, target, path)
	case given.isObject() && target.Kind() == reflect.Map && target.Elem().Kind() == reflect.Struct:
		return checkEntries(given, target.Elem(), path)
	case given.isList() && target.Kind() == reflect.Slice && target.Elem().Kind() == reflect.Struct:
		for i, item := range given.members() {
			if err := check(item, target.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	}
	err := json.Unmarshal(given.text, reflect.New(target).Interface())
	if err == nil {
		return nil
	}
	message := err.Error()
	mismatch, mismatched := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mismatched && path == "":
		message = fmt.Sprintf("expected %s, not a JSON %s", describe(mismatch.Type), mismatch.Value)
	case mismatched:
		message = fmt.Sprintf("%q must be %s, not a JSON %s", path, describe(mismatch.Type), mismatch.Value)
	case path != "":
		message = fmt.Sprintf("%q: %s", path, message)
	}
	return &FieldError{path, given.at, message}
}

func checkFields(object value, target reflect.Type, path string) error {
	if path != "" {
		path += "."
	}
	names, fields := fieldsOf(target)
	seen := map[string]bool{}
	for _, member := range object.members() {
		name, written := strings.ToLower(member.name), path+member.name
		field, known := fields[name]
		switch {
		case written == SchemaField:
			continue
		case !known:
			return &FieldError{written, member.at, fmt.Sprintf("unknown field %q. %s", written, nearest.Suggestion(name, path, names))}
		case seen[name]:
			return &FieldError{written, member.at, fmt.Sprintf("the field %q is given twice. Keep one", written)}
		case field.Tag.Get("blank") == "refuse" && isBlankText(member):
			return &FieldError{written, member.at, fmt.Sprintf("%q is empty. Give it a value, or leave it out", written)}
		}
		seen[name] = true
		if err := check(member, field.Type, path+name); err != nil {
			return err
		}
	}
	return nil
}

func checkEntries(object value, target reflect.Type, path string) error {
	seen := map[string]bool{}
	for _, member := range object.members() {
		if seen[member.name] {
			return &FieldError{path + "." + member.name, member.at, fmt.Sprintf("%q is given twice in %s. Keep one", member.name, path)}
		}
		seen[member.name] = true
		if err := check(member, target, path+"."+member.name); err != nil {
			return err
		}
	}
	return nil
}

// MemberType returns the type of an object's field or a list's item, or nil if it is not known.
func MemberType(parent reflect.Type, name string) reflect.Type {
	for parent != nil && parent.Kind() == reflect.Pointer {
		parent = parent.Elem()
	}
	switch {
	case parent == nil:
	case parent.Kind() == reflect.Struct:
		_, fields := fieldsOf(parent)
		return fields[strings.ToLower(name)].Type
	case parent.Kind() == reflect.Map || parent.Kind() == reflect.Slice && parent.Elem().Kind() != reflect.Uint8:
		return parent.Elem()
	}
	return nil
}

func isBlankText(given value) bool {
	var text *string
	return json.Unmarshal(given.text, &text) == nil && text != nil && strings.TrimSpace(*text) == ""
}

func fieldsOf(target reflect.Type) (names []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
			fields[name] = field
		}
	}
	return names, fields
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
