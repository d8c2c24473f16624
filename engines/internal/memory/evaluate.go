package memory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// evaluate computes a bound term. An engine for a SQL database translates the tree instead.
func (t Table) evaluate(term expr.Expr, row *Row) value {
	switch term.Op {
	case expr.Column:
		return t.lookUp(*term.Ref, row)
	case expr.Matches:
		return parseValue(datatype.Boolean, strconv.FormatBool(t.matches(term.Args, row)))
	case expr.Constant:
		return parseValue(term.Value.Kind, term.Value.Text)
	}
	arguments := make([]value, len(term.Args))
	for i, argument := range term.Args {
		if arguments[i] = t.evaluate(argument, row); term.Type().Kind == datatype.Text && !arguments[i].isNull() {
			arguments[i] = value{kind: datatype.Text, text: arguments[i].text}
		}
	}
	result := arguments[0]
	if term.Op == expr.Coalesce {
		return cmp.Or(arguments...)
	} else if result.isNull() || term.Op == expr.NullIf && result.encode() == arguments[1].encode() {
		return value{}
	}
	switch term.Op {
	case expr.Date:
		return parseValue(datatype.Date, time.UnixMicro(result.exact.Num().Int64()).UTC().Format(time.DateOnly))
	case expr.Lower:
		result.text = strings.ToLower(result.text)
	case expr.Upper:
		result.text = strings.ToUpper(result.text)
	case expr.Trim:
		result.text = strings.Trim(result.text, expr.TrimmedCharacters)
	case expr.Digits:
		result.text = strings.Join(strings.FieldsFunc(result.text, func(letter rune) bool { return letter < '0' || letter > '9' }), "")
	case expr.Replace:
		result.text = strings.ReplaceAll(result.text, arguments[1].text, arguments[2].text)
	}
	return result
}

func (t Table) matches(conditions []expr.Expr, row *Row) bool {
	return !slices.ContainsFunc(conditions, func(condition expr.Expr) bool { return !t.holds(condition, row) })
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
