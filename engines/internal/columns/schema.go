// Package columns holds the types of a lakehouse table's columns, their values in batches, and what is
// computed from those values: keys, sort keys, filters and bounds. It knows nothing of any file format.
package columns

import (
	"slices"

	"github.com/onerow/onerow/engines/datatype"
)

// Kind is a family of types whose values are held alike.
type Kind int

// Values of the kinds up to TimestampTZ are held in Vector.Ints, and the rest as bytes. Either
// way, values are equal exactly when what is held is, and up to UUID they sort as it does.
const (
	Bool Kind = iota + 1
	Int
	// Float32 and Float64 are held as FloatValue makes them.
	Float32
	Float64
	// Date counts days, and Time microseconds.
	Date
	Time
	// Timestamp and TimestampTZ count microseconds, or nanoseconds if the type says so.
	Timestamp
	TimestampTZ
	// Decimal is held as DecimalValue makes it.
	Decimal
	Text
	Binary
	UUID
	// Struct, List and Map are held as text that looks like JSON.
	Struct
	List
	Map
	// Opaque is a type that we can copy but not compare, such as variant.
	Opaque
)

// IsInt reports whether values of this kind are held in Vector.Ints.
func (k Kind) IsInt() bool { return k <= TimestampTZ }

// IsFloat reports whether values of this kind can be NaN.
func (k Kind) IsFloat() bool { return k == Float32 || k == Float64 }

// IsNested reports whether values of this kind are made of other values.
func (k Kind) IsNested() bool { return k == Struct || k == List || k == Map }

// Type is a column's type.
type Type struct {
	Kind Kind
	// Name is the table format's own name for the type.
	Name string
	// Scale is a Decimal's number of digits after the point.
	Scale int
	Nanos bool
}

// Field is a column, or a part of one.
type Field struct {
	// ID is unique in the schema, and stays the same when the field is renamed.
	ID   int
	Name string
	// ParquetID is the id that new files give the field. Without one, they keep that of the old file.
	ParquetID *int32
	// Aliases are the names to look for where a file has no field ids.
	Aliases []string
	Type
	// Children holds a struct's fields, a list's element, or a map's key and value.
	Children []Field
	// Default stands in where a file lacks the field. Nil is NULL.
	Default *Value
}

// Schema is a table's columns.
type Schema struct {
	Fields []Field
	// ByName finds fields by their aliases alone, ignoring letter case and any ids in a file.
	ByName bool
}

// Path leads from a column, through struct fields, to a value.
type Path []Field

// Leaf is the field at the end of the path.
func (p Path) Leaf() Field { return p[len(p)-1] }

// Find returns the path with these exact names, or nil.
func (s Schema) Find(names []string) Path {
	var path Path
	fields := s.Fields
	for _, name := range names {
		at := slices.IndexFunc(fields, func(field Field) bool { return field.Name == name })
		if at < 0 {
			return nil
		}
		path, fields = append(path, fields[at]), fields[at].Children
	}
	return path
}

// FindID returns the path to a field that is not inside a list or map, or nil.
func (s Schema) FindID(id int) Path {
	for _, field := range s.Fields {
		if field.ID == id {
			return Path{field}
		}
		if field.Kind == Struct {
			if rest := (Schema{Fields: field.Children}).FindID(id); rest != nil {
				return append(Path{field}, rest...)
			}
		}
	}
	return nil
}

// Primitives returns the paths to all plain values that are not inside a list or map.
func (s Schema) Primitives() []Path {
	var paths []Path
	for _, field := range s.Fields {
		if field.Kind == Struct {
			for _, rest := range (Schema{Fields: field.Children}).Primitives() {
				paths = append(paths, append(Path{field}, rest...))
			}
		} else if field.Kind <= UUID {
			paths = append(paths, Path{field})
		}
	}
	return paths
}

// Holds reports whether the field is of this kind, or has one inside it.
func (f Field) Holds(kind Kind) bool {
	return f.Kind == kind || slices.ContainsFunc(f.Children, func(child Field) bool { return child.Holds(kind) })
}

var ruleKinds = map[Kind]datatype.Kind{
	Bool: datatype.Boolean, Int: datatype.Integer, Float32: datatype.Float, Float64: datatype.Float,
	Date: datatype.Date, Timestamp: datatype.Timestamp, TimestampTZ: datatype.TimestampTZ,
	Decimal: datatype.Decimal, Text: datatype.Text, UUID: datatype.UUID, Struct: datatype.Struct,
}

// Describe gives the columns as an action is bound against them.
func (s Schema) Describe() []datatype.Column {
	described := make([]datatype.Column, len(s.Fields))
	for i, field := range s.Fields {
		kind, known := ruleKinds[field.Kind]
		if !known {
			kind = datatype.Other
		}
		described[i] = datatype.Column{
			Name: field.Name, Type: field.Type.Name, Kind: kind,
			NoEquality: field.Holds(Map) || field.Holds(Opaque), MayHoldJSON: field.Kind == Text,
		}
		if field.Kind == Struct {
			described[i].Fields = Schema{Fields: field.Children}.Describe()
		}
	}
	return described
}
