package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// expression is the SQL for a value of a row. Its names come from the catalog, not from the user.
type expression struct {
	sql string
	valueType
	deterministic bool
	// escaped marks a JSON field whose strings were rewritten by escapeJSON.
	escaped bool
}

var (
	textType  = valueType{base: pgtype.TextOID, kind: datatype.Text, sortable: true, hashable: true}
	jsonbType = valueType{base: pgtype.JSONBOID, kind: datatype.JSON, sortable: true, hashable: true}

	escapeText = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\t", `\t`, "\r", `\r`, "\n", `\n`, "\x00", `\000`)
)

// quoteText makes a literal that means the same whatever standard_conforming_strings says.
func quoteText(text string) string {
	escaped := escapeText.Replace(text)
	if strings.Contains(escaped, `\`) {
		return "E'" + escaped + "'"
	}
	return "'" + escaped + "'"
}

func commas(items []string) string { return strings.Join(items, ", ") }

// field follows a path through composite types and into JSON.
func (t *table) field(ref expr.ColumnRef) expression {
	var value expression
	attributes := t.attributes
	for i, name := range ref.Path {
		found := attributes[slices.IndexFunc(attributes, func(a attribute) bool { return a.Name == name })]
		if i > 0 {
			found.SQL = "(" + value.sql + ")." + found.SQL
		}
		value, attributes = expression{sql: found.SQL, valueType: found.valueType, deterministic: found.Deterministic}, found.fields
	}
	if !ref.InJSON() {
		return value
	}
	return value.member(ref.JSONPath, t.escapesJSON)
}

func (e expression) asText() expression {
	switch {
	case e.base == pgtype.JSONBOID:
		e.sql = "(" + e.sql + " #>> '{}')"
	case e.base != pgtype.TextOID:
		e.sql += "::text"
	}
	e.valueType = textType
	return e
}

// key is the value that is compared for a term.
func (t *table) key(term expr.Expr) expression {
	value := t.value(term)
	if !value.sortable {
		// Only a whole-row key can include a type without an equality operator, such as json. It is compared
		// as exact text.
		return value.asText()
	}
	return value
}

// grouped returns the SQL to group or sort by. It adds COLLATE "C", which sorts faster, where that
// does not change which values are equal.
func (e expression) grouped() string {
	if e.plainText() && e.deterministic {
		return "(" + e.sql + `) COLLATE "C"`
	}
	return e.sql
}

func (e expression) isNull() string {
	// IS NULL is also true of a composite value whose fields are all NULL.
	if e.kind == datatype.Struct {
		return "num_nulls(" + e.sql + ") = 1"
	}
	return e.sql + " IS NULL"
}

// isEmptyText returns a condition that is true for empty text, or "" for a type that cannot hold text.
// It compares under the column's collation, so it is true for all of a key's rows or for none.
func (e expression) isEmptyText() string {
	switch {
	case e.base == pgtype.JSONBOID:
		return e.sql + ` = '""'`
	case e.kind == datatype.Text:
		return e.asText().sql + " = ''"
	}
	return ""
}

// order is the value that rows are ranked by. NaN would sort above every number, so it becomes NULL.
func (t *table) order(term expr.Expr) string {
	if term.Op == expr.Matches {
		return t.matches(term.Args)
	}
	value := t.value(term)
	switch {
	case term.IsJSONField():
		return value.sql + "::numeric"
	case value.kind == datatype.Text && value.enum == "":
		return value.asText().inCollation("C")
	case value.kind == datatype.Float || value.kind == datatype.Decimal:
		return "nullif(" + value.sql + ", 'NaN')"
	}
	return value.sql
}

// matches is true for the rows that meet all of the conditions, and false for all others.
func (t *table) matches(conditions []expr.Expr) string {
	return "((" + strings.Join(t.conditions(conditions, quoteText), " AND ") + ") IS TRUE)"
}

// conditions renders a filter. Each value is written by literal, as a parameter or in quotes.
func (t *table) conditions(filter []expr.Expr, literal func(string) string) []string {
	return each(filter, func(condition expr.Expr) string {
		field := t.field(*condition.Operand().Ref)
		switch condition.Op {
		case expr.IsNull:
			return field.isNull()
		case expr.IsNotNull:
			return "NOT (" + field.isNull() + ")"
		}
		if condition.Operand().IsJSONField() {
			return field.compareJSON(condition, literal)
		}
		return field.compare(condition.Op, condition.Literals(), literal)
	})
}

func (e expression) compare(operator expr.Op, literals []expr.Literal, literal func(string) string) string {
	values := commas(each(literals, func(value expr.Literal) string { return literal(value.Text) + e.castFor(value) }))
	if e.enum != "" {
		e.sql += "::" + e.enum
	}
	switch {
	case e.extension != "" && operator == expr.In:
		return fmt.Sprintf("%s OPERATOR(%s.=) ANY (ARRAY[%s])", e.sql, e.extensionSchema, values)
	case e.extension != "" && operator == expr.NotIn:
		return fmt.Sprintf("%s OPERATOR(%s.<>) ALL (ARRAY[%s])", e.sql, e.extensionSchema, values)
	case e.extension != "":
		return fmt.Sprintf("%s OPERATOR(%s.%s) %s", e.sql, e.extensionSchema, operator, values)
	case operator == expr.In || operator == expr.NotIn:
		values = "(" + values + ")"
	}
	return fmt.Sprintf("%s %s %s", e.sql, operator, values)
}

// castFor returns the cast for a literal. Where possible there is none, so that the literal takes the
// column's type and partition pruning works.
func (e expression) castFor(value expr.Literal) string {
	switch {
	case e.extension != "":
		return "::" + e.extension
	case e.kind == datatype.Date:
		return "::timestamp"
	case e.kind != datatype.Integer:
		return ""
	case strings.ContainsAny(value.Text, ".eE") || !value.Number.Num().IsInt64():
		return "::numeric"
	}
	return "::bigint"
}

// compareJSON compares a JSON field only with the literals of the same JSON type.
func (e expression) compareJSON(condition expr.Expr, literal func(string) string) string {
	var tests []string
	for _, as := range []struct {
		kind      datatype.Kind
		name, sql string
	}{
		{datatype.Decimal, "number", e.sql + "::numeric"},
		{datatype.Boolean, "boolean", e.sql + "::boolean"},
		{datatype.Text, "string", e.asText().sql + ` COLLATE "C"`},
	} {
		values := slices.DeleteFunc(condition.Literals(), func(value expr.Literal) bool { return value.Kind != as.kind })
		if len(values) > 0 {
			test := expression{sql: as.sql}.compare(condition.Op, values, func(text string) string { return literal(e.escapeLiteral(text)) })
			tests = append(tests, fmt.Sprintf("WHEN '%s' THEN %s", as.name, test))
		}
	}
	return fmt.Sprintf("CASE jsonb_typeof(%s) %s END", e.sql, strings.Join(tests, " "))
}

func whereClause(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}
