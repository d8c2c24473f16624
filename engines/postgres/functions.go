package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

var dateType = valueType{base: pgtype.DateOID, kind: datatype.Date, sortable: true, hashable: true}

// value translates a key or an order term.
func (t *table) value(term expr.Expr) expression {
	switch {
	case term.Op == expr.Column:
		return t.field(*term.Ref)
	case term.Op == expr.Constant && term.Value.Number != nil:
		return expression{sql: term.Value.Number.Num().String()}
	case term.Op == expr.Constant:
		return expression{sql: quoteText(term.Value.Text), valueType: textType, deterministic: true}
	}
	arguments := each(term.Args, t.value)
	result := arguments[0]
	switch {
	case term.Op == expr.Date && result.kind == datatype.TimestampTZ:
		return expression{sql: "(" + result.sql + " AT TIME ZONE 'UTC')::date", valueType: dateType, deterministic: true}
	case term.Op == expr.Date:
		return expression{sql: result.sql + "::date", valueType: dateType, deterministic: true}
	case term.Type().Kind == datatype.Text:
		return textCall(term, arguments)
	}
	result.sql = fmt.Sprintf("%s(%s)", term.Op, commas(each(arguments, func(argument expression) string { return argument.sql })))
	return result
}

// textCall computes on plain text. The result is cast back to a type such as citext if all of its columns have that
// type, so that it keeps their equality.
func textCall(term expr.Expr, arguments []expression) expression {
	first, texts := arguments[0], each(arguments, func(argument expression) string { return argument.asText().sql })
	result, sameExtension := first.asText(), first.extension != ""
	for i, argument := range arguments {
		result.deterministic = result.deterministic && argument.deterministic
		sameExtension = sameExtension && (term.Args[i].Op == expr.Constant || argument.extension == first.extension)
	}
	switch term.Op {
	case expr.AsText:
		return result
	case expr.Trim:
		result.sql = fmt.Sprintf("btrim(%s, %s)", texts[0], quoteText(expr.TrimmedCharacters))
	case expr.Digits:
		result = result.searched("regexp_replace(%s, %s)", "'[^0-9]+', '', 'g'")
	case expr.Replace:
		result = result.searched("replace(%s, %s)", commas(texts[1:]))
	default:
		result.sql = fmt.Sprintf("%s(%s)", term.Op, commas(texts))
	}
	if sameExtension {
		result.sql, result.valueType = result.sql+"::"+first.extension, first.valueType
	}
	return result
}

// searched calls a function that searches text, which the server does not do under a nondeterministic collation.
func (e expression) searched(format, arguments string) expression {
	if e.deterministic {
		e.sql = fmt.Sprintf(format, e.sql, arguments)
		return e
	}
	e.sql = fmt.Sprintf(format, e.inCollation("C"), arguments)
	e.sql, e.deterministic = "("+e.inCollation("default")+")", true
	return e
}

func (e expression) inCollation(name string) string { return e.sql + " COLLATE " + quoteName(name) }
