// Package datatype describes a table's columns in terms that are the same for every engine.
package datatype

import "fmt"

// Column is a column, or a field of a struct.
type Column struct {
	Name string `json:"name"`
	// Type is the engine's own name for the type.
	Type string `json:"type"`
	Kind Kind   `json:"kind"`
	// NoEquality marks a type that cannot be named as a key, such as a map or PostgreSQL's json.
	NoEquality bool `json:"no_equality,omitempty"`
	// Sortable marks a type of kind Other or Text that has an order of its own, such as an interval or an enum.
	Sortable bool `json:"sortable,omitempty"`
	// MayHoldJSON marks a text column whose JSON fields can be referenced, on an engine that has no JSON type.
	MayHoldJSON bool     `json:"may_hold_json,omitempty"`
	Fields      []Column `json:"fields,omitempty"`
}

func (c Column) String() string { return fmt.Sprintf("%q (%s)", c.Name, c.Type) }

// HasOrder reports whether one value can be later than another. Plain text is left out, since '10' sorts before '9'.
func (c Column) HasOrder() bool {
	return c.Sortable || c.Kind.IsNumber() || c.Kind.IsTime() || c.Kind == Boolean || c.Kind == UUID
}

// Kind is a family of column types that a rule treats alike.
type Kind string

// IsNumber reports whether values of this kind are numbers.
func (k Kind) IsNumber() bool { return k == Integer || k == Float || k == Decimal }

// IsTime reports whether values of this kind are dates or timestamps.
func (k Kind) IsTime() bool { return k == Date || k == Timestamp || k == TimestampTZ }

// The kinds of column. Other is everything that a filter can only test for NULL.
const (
	Boolean     Kind = "boolean"
	Integer     Kind = "integer"
	Float       Kind = "float"
	Decimal     Kind = "decimal"
	Date        Kind = "date"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	Text        Kind = "text"
	UUID        Kind = "uuid"
	JSON        Kind = "json"
	Struct      Kind = "struct"
	Other       Kind = "other"
)
