package columns

import (
	"slices"

	"github.com/onerow/onerow/internal/expr"
)

// Column is a value to read from each row: a field, a constant, or a function of other Columns.
type Column struct {
	// Path and JSONPath are set for a field. A JSON field is read in its sortable form, unless AsText is set.
	Path     Path
	JSONPath []string
	AsText   bool
	// Numeric makes it an error for the JSON field to be anything but a number.
	Numeric bool

	Constant *Value

	Function expr.Op
	Args     []Column
	// Conditions are set for expr.Matches. Args then holds their columns.
	Conditions []Condition `json:",omitempty"`
}

// IsPlain reports whether the column reads the field unchanged, so that the field's min and max statistics apply
// to it.
func (c Column) IsPlain() bool { return len(c.Path) > 0 && len(c.JSONPath) == 0 }

// Type returns the type of the column's values. It must not be called on a constant.
func (c Column) Type() Type {
	switch c.Function {
	case "":
		return c.Path.Leaf().Type
	case expr.Matches:
		return Type{Kind: Bool, Name: "boolean"}
	case expr.Date:
		return Type{Kind: Date, Name: "date"}
	}
	return c.Args[0].Type()
}

// Kind returns the kind of the column's values.
func (c Column) Kind() Kind { return c.Type().Kind }

// Paths lists the fields that the column reads.
func (c Column) Paths() (paths []Path) {
	if len(c.Path) > 0 {
		return []Path{c.Path}
	}
	for _, argument := range c.Args {
		paths = append(paths, argument.Paths()...)
	}
	return paths
}

// HoldsJSON reports whether the values are JSON fields in their sortable form.
func (c Column) HoldsJSON() bool {
	return len(c.JSONPath) > 0 && !c.AsText || c.Function == expr.Coalesce && c.Args[0].HoldsJSON()
}

// HasMixedUnits reports whether a function takes values whose representations cannot stand for each other, such as
// decimals of two scales.
func (c Column) HasMixedUnits() bool {
	return c.Function != expr.Matches && slices.ContainsFunc(c.Args, func(argument Column) bool {
		return argument.Constant == nil && (argument.HasMixedUnits() || !argument.Type().HasUnitsOf(c.Args[0].Type()))
	})
}

// Column returns the column that a bound key, or the operand of a condition, reads.
func (s Schema) Column(term expr.Expr) Column { return s.column(term, Column{}) }

// OrderColumn is Column for an order term, in which a JSON field must be a number.
func (s Schema) OrderColumn(term expr.Expr) Column { return s.column(term, Column{Numeric: true}) }

// column reads a JSON field in the way that the flags of field say.
func (s Schema) column(term expr.Expr, field Column) Column {
	switch {
	case term.Op == expr.Column:
		field.Path, field.JSONPath = s.Find(term.Ref.Path), term.Ref.JSONPath
		return field
	case term.Op == expr.Constant && term.Value.Number != nil:
		return Column{Constant: &Value{Int: term.Value.Number.Num().Int64()}}
	case term.Op == expr.Constant:
		return Column{Constant: &Value{Bytes: []byte(term.Value.Text)}}
	case term.Op == expr.Matches:
		matches := Column{Function: term.Op}
		for i, condition := range term.Args {
			matches.Conditions = append(matches.Conditions, s.Condition(condition))
			matches.Args = append(matches.Args, matches.Conditions[i].Column)
		}
		return matches
	case !term.IsJSONField():
		field = Column{AsText: true}
	}
	call := Column{Function: term.Op}
	for _, argument := range term.Args {
		call.Args = append(call.Args, s.column(argument, field))
	}
	return call
}

// Readable returns the top-level columns whose values can be read and compared.
func (s Schema) Readable() (readable []Column) {
	for _, field := range s.Fields {
		if !field.ContainsKind(Opaque) {
			readable = append(readable, Column{Path: Path{field}})
		}
	}
	return readable
}

// Batch is some consecutive rows of a file. It is valid until the next one.
type Batch struct {
	// First is the position of the first row in the file.
	First int64
	Rows  int
	// Vectors has one entry for each column that was asked for.
	Vectors []*Vector
}
