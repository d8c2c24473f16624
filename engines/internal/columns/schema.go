// Package columns holds the types of a lakehouse table's columns, their values in batches, and what is
// computed from those values: keys, sort keys, filters and bounds. It knows nothing of any file format.
package columns

import (
	"slices"

	"github.com/onerow/onerow/engines/datatype"
)

// Kind is a family of types whose values have the same representation in memory.
type Kind int

// Values of the kinds up to TimestampTZ are stored in Vector.Ints, and the rest as bytes. In both cases, two
// values are equal exactly when their representations are. For the kinds up to UUID, the representations also
// sort like the values.
const (
	Bool Kind = iota + 1
	Int
	// Float32 and Float64 are encoded by FloatValue.
	Float32
	Float64
	// Date counts days, and Time microseconds.
	Date
	Time
	// Timestamp and TimestampTZ count microseconds, or nanoseconds if the type says so.
	Timestamp
	TimestampTZ
	// Decimal is encoded by DecimalValue.
	Decimal
	Text
	Binary
	UUID
	// Struct, List and Map are encoded as text that looks like JSON.
	Struct
	List
	Map
	// Opaque is a type that we can copy but not compare, such as variant.
	Opaque
)

// IsInt reports whether values of this kind are stored in Vector.Ints.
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
	// Nanos means that a timestamp counts nanoseconds instead of microseconds.
	Nanos bool
}

// HasUnitsOf reports whether the two types give the same meaning to the same Value.
func (t Type) HasUnitsOf(other Type) bool {
	return (t.Kind == other.Kind || t.Kind.IsFloat() && other.Kind.IsFloat()) && t.Scale == other.Scale && t.Nanos == other.Nanos
}

// Field is a top-level column, or a field nested inside one.
type Field struct {
	// ID is unique in the schema, and stays the same when the field is renamed.
	ID   int
	Name string
	// ParquetID is the field id to write in new files. If it is nil, they keep the id from the source file.
	ParquetID *int32
	// Aliases are the names to look for where a file has no field ids.
	Aliases []string
	Type
	// Children holds a struct's fields, a list's element, or a map's key and value.
	Children []Field
	// Default is the value to use for files that lack the field. Nil is NULL.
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

// Primitives returns the paths to all primitive fields that are not inside a list or map.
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

// ContainsKind reports whether the field is of this kind, or has one inside it.
func (f Field) ContainsKind(kind Kind) bool {
	return f.Kind == kind || slices.ContainsFunc(f.Children, func(child Field) bool { return child.ContainsKind(kind) })
}

var datatypeKinds = map[Kind]datatype.Kind{
	Bool: datatype.Boolean, Int: datatype.Integer, Float32: datatype.Float, Float64: datatype.Float,
	Date: datatype.Date, Timestamp: datatype.Timestamp, TimestampTZ: datatype.TimestampTZ,
	Decimal: datatype.Decimal, Text: datatype.Text, UUID: datatype.UUID, Struct: datatype.Struct,
}

// Describe returns the columns in the engine-independent form that an action is bound against.
func (s Schema) Describe() []datatype.Column {
	described := make([]datatype.Column, len(s.Fields))
	for i, field := range s.Fields {
		kind, known := datatypeKinds[field.Kind]
		if !known {
			kind = datatype.Other
		}
		described[i] = datatype.Column{
			Name: field.Name, Type: field.Type.Name, Kind: kind,
			NoEquality: field.ContainsKind(Map) || field.ContainsKind(Opaque), MayHoldJSON: field.Kind == Text,
			Sortable: field.Kind == Time || field.Kind == Binary,
		}
		if field.Kind == Struct {
			described[i].Fields = Schema{Fields: field.Children}.Describe()
		}
	}
	return described
}
