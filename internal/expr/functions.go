package expr

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/onerow/onerow/engines/datatype"
)

// Functions lists those that a key or an order term can call.
var Functions = []Op{Lower, Upper, Trim, Digits, Replace, NullIf, Coalesce, Date, AsText}

// usage shows a call of each function that takes more than one argument.
var usage = map[Op]string{Replace: "replace(phone, '-', '')", NullIf: "nullif(email, '')", Coalesce: "coalesce(after.id, before.id)"}

// Type describes the values of a bound key or order term. Its Name is the term's text.
func (e Expr) Type() datatype.Column {
	switch {
	case e.Op == Column:
		return e.Ref.Leaf
	case e.Op == Matches:
		return datatype.Column{Name: e.String(), Type: "boolean", Kind: datatype.Boolean}
	case e.Op == Date:
		return datatype.Column{Name: e.String(), Type: "date", Kind: datatype.Date}
	case e.Op == Coalesce && e.IsJSONField(), (e.Op == Coalesce || e.Op == NullIf) && !e.Args[0].isText():
		result := e.Args[0].Type()
		result.Name = e.String()
		return result
	}
	return datatype.Column{Name: e.String(), Type: "text", Kind: datatype.Text}
}

// IsJSONField reports whether the values are fields inside JSON, and so have a type of their own in each row.
// A function that takes text gets such a field's text.
func (e Expr) IsJSONField() bool {
	if e.Op == Coalesce {
		return !slices.ContainsFunc(e.Args, func(argument Expr) bool { return !argument.IsJSONField() })
	}
	return e.Op == Column && e.Ref.InJSON()
}

func (e Expr) isText() bool { return e.IsJSONField() || e.Type().Kind == datatype.Text }

func (e Expr) bindCall(columns []datatype.Column) (Expr, error) {
	bound := Expr{Op: e.Op, Args: slices.Clone(e.Args)}
	for i, argument := range e.Args {
		if argument.Op == Constant {
			continue
		}
		var err error
		if bound.Args[i], err = argument.Bind(columns, time.Time{}); err != nil {
			return Expr{}, err
		}
	}
	if !bound.hasValidShape() {
		return Expr{}, fmt.Errorf("%s() is written as in %s", e.Op, cmp.Or(usage[e.Op], string(e.Op)+"(name)"))
	}
	return bound, bound.checkTypes()
}

// hasValidShape checks the number of a call's arguments, and which of them are constants.
func (e Expr) hasValidShape() bool {
	isConstant := func(i int) bool { return e.Args[i].Op == Constant }
	switch {
	case isConstant(0):
		return false
	case e.Op == Coalesce:
		return len(e.Args) > 1
	case e.Op == NullIf:
		return len(e.Args) == 2 && isConstant(1)
	case e.Op == Replace:
		return len(e.Args) == 3 && isConstant(1) && isConstant(2) && e.Args[1].Value.Text != ""
	}
	return len(e.Args) == 1
}

func (e Expr) checkTypes() error {
	first := e.Args[0]
	switch {
	case e.Op == Date && !first.Type().Kind.IsTime():
		return fmt.Errorf("date() takes a date or a timestamp, and %s is not one", first.Type())
	case e.Op != Date && e.Op != Coalesce && e.Op != NullIf && !first.isText():
		return fmt.Errorf("%s() takes text, and %s is not", e.Op, first.Type())
	case !first.isText() && slices.Contains([]datatype.Kind{datatype.Struct, datatype.JSON, datatype.Other}, first.Type().Kind):
		return fmt.Errorf("%s() takes text, numbers, times, booleans, UUIDs or JSON fields, and %s is none of those", e.Op, first.Type())
	}
	for _, other := range e.Args[1:] {
		if err := first.checkSameType(other); err != nil {
			return fmt.Errorf("in %s(): %w", e.Op, err)
		}
	}
	return nil
}

func (e Expr) checkSameType(other Expr) error {
	switch kind := e.Type().Kind; {
	case other.Op != Constant && (e.isText() && other.isText() || kind == other.Type().Kind):
		return nil
	case other.Op != Constant:
		return fmt.Errorf("%s and %s have different types", e.Type(), other.Type())
	case e.isText() && other.Value.Kind != datatype.Text:
		return fmt.Errorf("write %s in single quotes, since %s is text", other, e.Type())
	case !e.isText() && (kind != datatype.Integer || other.Value.Kind == datatype.Text):
		return fmt.Errorf("%s cannot stand for a value of %s. A constant is 'text' beside text, or a whole number beside an integer", other, e.Type())
	}
	return nil
}
