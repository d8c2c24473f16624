package memory

import (
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// evaluate computes a bound term. An engine for a SQL database translates the tree instead.
func (t Table) evaluate(term expr.Expr, row *Row) value {
	if !term.IsCall() {
		return t.lookUp(term.Source(), row)
	}
	argument := t.evaluate(term.Args[0], row)
	if argument.isNull() {
		return argument
	}
	text := argument.text
	switch term.Op {
	case expr.Lower:
		text = strings.ToLower(text)
	case expr.Upper:
		text = strings.ToUpper(text)
	case expr.Trim:
		text = strings.Trim(text, expr.TrimmedCharacters)
	}
	return value{kind: datatype.Text, text: text}
}

func (t Table) lookUp(ref expr.ColumnRef, row *Row) value {
	cell := (*row)[slices.IndexFunc(t.Columns, func(column datatype.Column) bool { return column.Name == ref.Path[0] })]
	if cell == nil {
		return value{}
	}
	if inside := slices.Concat(ref.Path[1:], ref.JSONPath); len(inside) > 0 {
		return jsonValue([]byte(*cell), inside)
	}
	return parseValue(ref.Leaf.Kind, *cell)
}

// holds follows SQL: no comparison is true of NULL, nor of a JSON field of another kind.
func (t Table) holds(condition expr.Expr, row *Row) bool {
	operand := t.evaluate(condition.Operand(), row)
	switch condition.Op {
	case expr.IsNull:
		return operand.isNull()
	case expr.IsNotNull:
		return !operand.isNull()
	}
	var less, equal, greater bool
	for _, literal := range condition.Literals() {
		if constant := parseValue(literal.Kind, literal.Text); operand.hasOrder() && operand.kind == constant.kind {
			order := operand.compare(constant)
			less, equal, greater = less || order < 0, equal || order == 0, greater || order > 0
		}
	}
	return map[expr.Op]bool{
		expr.Equal: equal, expr.In: equal,
		expr.NotEqual: less || greater, expr.NotIn: (less || greater) && !equal,
		expr.Less: less, expr.LessOrEqual: less || equal,
		expr.Greater: greater, expr.GreaterOrEqual: greater || equal,
	}[condition.Op]
}
