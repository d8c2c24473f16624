// Package expr parses the keys, order terms and filters that users write into expression trees, and binds
// those to a table's columns. Engines evaluate or translate the tree, so the user's text never reaches a
// database as SQL.
package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines/datatype"
)

// Expr is a node of an expression tree.
type Expr struct {
	Op Op
	// Args holds a function's arguments, or a condition's operand followed by its constants.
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
	// Coalesce is the first of its arguments that is not NULL.
	Coalesce Op = "coalesce"
	// NullIf is its first argument, or NULL where that equals the second.
	NullIf Op = "nullif"
	// Replace replaces every occurrence of its second argument in the first with the third.
	Replace Op = "replace"
	// Digits keeps only the characters 0 to 9.
	Digits Op = "digits"
	// Date is the day of a timestamp, in UTC.
	Date Op = "date"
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

// Matches is true where all of its arguments, which are conditions, are true. Elsewhere it is false, and never NULL.
const Matches Op = "matches"

// TrimmedCharacters are those that Trim removes.
const TrimmedCharacters = " \t\r\n"

// maxNesting limits both the functions around a column and the parts of its name.
const maxNesting = 32

// Whole returns the bound expression for a top-level column.
func Whole(column datatype.Column) Expr {
	return Expr{Op: Column, Ref: &ColumnRef{Path: []string{column.Name}, Leaf: column}}
}

// Columns lists the columns that the expression reads, from left to right.
func (e Expr) Columns() (refs []ColumnRef) {
	if e.Op == Column {
		return []ColumnRef{*e.Ref}
	}
	for _, argument := range e.Args {
		refs = append(refs, argument.Columns()...)
	}
	return refs
}

// Reads reports whether the expression reads the top-level column of this name, or a field in it.
func (e Expr) Reads(column string) bool {
	return slices.ContainsFunc(e.Columns(), func(ref ColumnRef) bool { return ref.Path[0] == column })
}

// IsCall reports whether the expression is a call of a function.
func (e Expr) IsCall() bool { return slices.Contains(Functions, e.Op) }

// Operand returns the value that a condition tests.
func (e Expr) Operand() Expr { return e.Args[0] }

// Literals returns the constants with which a condition compares its operand.
func (e Expr) Literals() (literals []Literal) {
	for _, constant := range e.Args[1:] {
		literals = append(literals, *constant.Value)
	}
	return literals
}

// String formats a bound expression. ParseTerm can read back the text of a key or an order term, which undo
// records store.
func (e Expr) String() string {
	switch {
	case e.Op == Column:
		return e.Ref.String()
	case e.Op == Constant:
		return e.Value.String()
	case e.Op == Matches:
		return strings.Join(Strings(e.Args), " AND ")
	case e.IsCall():
		return string(e.Op) + "(" + strings.Join(Strings(e.Args), ", ") + ")"
	}
	constants := strings.Join(Strings(e.Args[1:]), ", ")
	if e.Op == In || e.Op == NotIn {
		constants = "(" + constants + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Operand(), e.Op, constants))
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
	if e.IsCall() {
		return e.bindCall(columns)
	}
	operand, err := e.Args[0].Bind(columns, now)
	if err != nil {
		return Expr{}, err
	}
	bound := Expr{Op: e.Op, Args: []Expr{operand}}
	for _, written := range e.Literals() {
		literal, err := written.bind(*operand.Ref, now)
		if err != nil {
			return Expr{}, fmt.Errorf("%s cannot be compared with %.40s: %w", operand.Ref.Leaf, written.Text, err)
		}
		bound.Args = append(bound.Args, Expr{Op: Constant, Value: &literal})
	}
	return bound, nil
}
