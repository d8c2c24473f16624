// Package settings decodes a connection's keys into the struct that its engine defines.
//
// The keys are flattened, with nested ones joined by dots and lists by commas, because a YAML file, a
// .pyiceberg.yaml and environment variables can all be expressed that way. A field's json tag is its key. The
// field may be a string, a bool, a list of strings, a struct, or a map that takes any keys below its own.
package settings

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/onerow/onerow/internal/nearest"
)

// Flat is a connection's keys and their values.
type Flat map[string]string

// booleans are the ways to write true and false in YAML.
var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// ParseBool parses a YAML boolean, in any letter case.
func ParseBool(text string) (on, ok bool) {
	on, ok = booleans[strings.ToLower(text)]
	return on, ok
}

// Under returns the settings that are nested in a key.
func (f Flat) Under(key string) Flat {
	nested := Flat{}
	for path, value := range f {
		if rest, ok := strings.CutPrefix(path, key+"."); ok {
			nested[rest] = value
		}
	}
	return nested
}

// Key is a key that a struct takes.
type Key struct {
	// Path joins the keys of nested structs with dots.
	Path string
	Kind reflect.Kind
	// Required is set unless the field's tag has omitempty.
	Required bool

	index []int
}

// Keys lists the keys of a struct, and of the structs inside it. Where a nested struct has a field with the
// tag settings:"self", that field takes a plain value that is given for the struct itself, as in "tls: true".
func Keys(of reflect.Type) (keys []Key) {
	for _, field := range reflect.VisibleFields(of) {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		key := Key{Path: name, Kind: field.Type.Kind(), Required: !optional, index: field.Index}
		if key.Kind != reflect.Struct {
			keys = append(keys, key)
			continue
		}
		for _, inner := range reflect.VisibleFields(field.Type) {
			if inner.Tag.Get("settings") == "self" {
				key.index = slices.Concat(field.Index, inner.Index)
			}
		}
		keys = append(keys, key)
		for _, inner := range Keys(field.Type) {
			keys = append(keys, Key{Path: name + "." + inner.Path, Kind: inner.Kind, index: slices.Concat(field.Index, inner.index)})
		}
	}
	return keys
}

// Decode returns the settings as a T. Its errors quote no value, since any may be a secret.
func Decode[T any](flat Flat) (decoded T, err error) {
	var names []string
	unused := maps.Clone(flat)
	for _, key := range Keys(reflect.TypeFor[T]()) {
		field, text := reflect.ValueOf(&decoded).Elem().FieldByIndex(key.index), flat[key.Path]
		switch field.Kind() {
		case reflect.String:
			field.SetString(text)
		case reflect.Bool:
			on, _ := ParseBool(text) // The config's parser has refused any other text, with its line.
			field.SetBool(on)
		case reflect.Slice:
			field.Set(reflect.ValueOf(strings.Fields(strings.ReplaceAll(text, ",", " "))))
		case reflect.Map:
			field.Set(reflect.ValueOf(map[string]string(flat.Under(key.Path))))
			maps.DeleteFunc(unused, func(path, _ string) bool { return strings.HasPrefix(path, key.Path+".") })
		default:
			if text != "" {
				return decoded, fmt.Errorf(`%s must hold "key: value" lines, indented under it`, key.Path)
			}
		}
		delete(unused, key.Path)
		names = append(names, key.Path)
	}
	if unknown := slices.Sorted(maps.Keys(unused)); len(unknown) > 0 {
		return decoded, fmt.Errorf("unknown key %q. %s", unknown[0], nearest.Suggestion(unknown[0], "", names))
	}
	return decoded, nil
}
