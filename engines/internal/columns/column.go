package columns

import "github.com/onerow/onerow/internal/expr"

// Column is a value to read from each row.
type Column struct {
	Path Path
	// JSONPath and Funcs are those of an expr.Expr.
	JSONPath []string
	Funcs    []expr.Op
	// Numeric makes it an error for the JSON field to be anything but a number.
	Numeric bool
}

// IsPlain reports whether the column reads the field unchanged, so that the field's min and max statistics apply
// to it.
func (c Column) IsPlain() bool { return len(c.JSONPath) == 0 && len(c.Funcs) == 0 }

// Kind returns the kind of the field that the column reads.
func (c Column) Kind() Kind { return c.Path.Leaf().Kind }

// Column returns the column that a bound expression reads.
func (s Schema) Column(term expr.Expr) Column {
	return Column{Path: s.Find(term.Source().Path), JSONPath: term.Source().JSONPath, Funcs: term.Functions()}
}

// Batch is some consecutive rows of a file. It is valid until the next one.
type Batch struct {
	// First is the position of the first row in the file.
	First int64
	Rows  int
	// Vectors has one entry for each column that was asked for.
	Vectors []*Vector
}
