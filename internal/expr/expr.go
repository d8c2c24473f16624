// Package expr parses the keys, order terms and filters that users write into expression trees, and binds
// those to a table's columns. Engines evaluate or translate the tree, so the user's text never reaches a
// database as SQL.
package expr

import (
	"fmt"
	"strings"
	"time"

	"github.com/onerow/onerow/engines/datatype"
)

// Expr is a node of an expression tree.
type Expr struct {
	Op Op
	// Args holds a function's argument, or a condition's operand followed by its constants.
	Args []Expr
	// Ref is set if Op is Column, and Value if Op is Constant.
	Ref   *ColumnRef
	Value *Literal
}

// Op says what a node is. Functions and operators have their SQL names.
type Op string

// The leaves of a tree.
const (
	Column   Op = "column"
	Constant Op = "constant"
)

// The functions.
const (
	Lower Op = "lower"
	Upper Op = "upper"
	// Trim removes TrimmedCharacters from both ends.
	Trim Op = "trim"
	// AsText orders a column by its bytes.
	AsText Op = "text"
)

// The operators of a condition. As in SQL, only IsNull is true of NULL.
const (
	Equal          Op = "="
	NotEqual       Op = "<>"
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
	In             Op = "IN"
	NotIn          Op = "NOT IN"
	IsNull         Op = "IS NULL"
	IsNotNull      Op = "IS NOT NULL"
)

// TrimmedCharacters are those that Trim removes.
const TrimmedCharacters = " \t\r\n"

// maxNesting limits both the functions around a column and the parts of its name.
const maxNesting = 32

// Whole returns the bound expression for a top-level column.
func Whole(column datatype.Column) Expr {
	return Expr{Op: Column, Ref: &ColumnRef{Path: []string{column.Name}, Leaf: column}}
}

// Source returns the column that the expression reads.
func (e Expr) Source() ColumnRef {
	if e.Op == Column {
		return *e.Ref
	}
	return e.Args[0].Source()
}

// IsCall reports whether a key or an order term applies a function to its column.
func (e Expr) IsCall() bool { return e.Op != Column }

// Functions lists those of a key or an order term in the order of evaluation, innermost first.
func (e Expr) Functions() []Op {
	if !e.IsCall() {
		return nil
	}
	return append(e.Args[0].Functions(), e.Op)
}

// Operand returns the value that a condition tests.
func (e Expr) Operand() Expr { return e.Args[0] }

// Literals returns the constants with which a condition compares its operand.
func (e Expr) Literals() (literals []Literal) {
	for _, constant := range e.Args[1:] {
		literals = append(literals, *constant.Value)
	}
	return literals
}

// String formats a bound key or order term so that ParseTerm can read it back. Undo records store this text.
func (e Expr) String() string {
	if e.Op == Column {
		return e.Ref.String()
	}
	if e.Op == Constant {
		return e.Value.Text
	}
	return string(e.Op) + "(" + strings.Join(Strings(e.Args), ", ") + ")"
}

// Strings formats each of the expressions.
func Strings(list []Expr) (texts []string) {
	for _, each := range list {
		texts = append(texts, each.String())
	}
	return texts
}

// Bind resolves the names in a parsed expression against a table's columns, and gives each constant
// the type of the column that it is compared with. now is the value of now().
func (e Expr) Bind(columns []datatype.Column, now time.Time) (Expr, error) {
	if e.Op == Column {
		ref, err := Resolve(e.Ref.written, columns)
		return Expr{Op: Column, Ref: &ref}, err
	}
	operand, err := e.Args[0].Bind(columns, now)
	if err != nil {
		return Expr{}, err
	}
	bound := Expr{Op: e.Op, Args: []Expr{operand}}
	for _, written := range e.Literals() {
		literal, err := written.bind(operand.Source(), now)
		if err != nil {
			return Expr{}, fmt.Errorf("%s cannot be compared with %.40s: %w", operand.Source().Leaf, written.Text, err)
		}
		bound.Args = append(bound.Args, Expr{Op: Constant, Value: &literal})
	}
	return bound, nil
}
