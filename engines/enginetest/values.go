package enginetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// value is what the model takes from a row. Numbers and times are held exactly in number, and
// all else in text.
type value struct {
	null   bool
	kind   datatype.Kind
	number *big.Rat
	text   string
}

// Normalize normalizes a row to the text format in which a Store returns it.
func (l Layout) Normalize(row Row) Row {
	row = slices.Clone(row)
	for i, column := range l.Columns {
		switch {
		case row[i] == Null:
		case column.Type == Decimal && strings.Contains(row[i], "."):
			row[i] = strings.TrimSuffix(strings.TrimRight(row[i], "0"), ".")
		case column.Type == Timestamp:
			row[i] = must(time.Parse(time.RFC3339Nano, row[i])).UTC().Format(time.RFC3339Nano)
		}
	}
	return row
}

// must panics on an error, which means that a test's own rows are malformed.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func (l Layout) value(row Row, term expr.Expr) value {
	switch term.Op {
	case expr.Column:
		return l.field(row, *term.Ref)
	case expr.Matches:
		return parse(strconv.FormatBool(l.matches(row, term.Args)), Bool)
	case expr.Constant:
		return value{kind: term.Value.Kind, number: term.Value.Number, text: term.Value.Text}
	}
	var arguments []value
	for _, argument := range term.Args {
		next := l.value(row, argument)
		if term.Type().Kind == datatype.Text {
			next.kind, next.number = datatype.Text, nil
		}
		arguments = append(arguments, next)
	}
	return call(term.Op, arguments)
}

func (l Layout) field(row Row, ref expr.ColumnRef) value {
	at := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Name == ref.Path[0] })
	if row[at] == Null {
		return value{null: true}
	}
	if steps := slices.Concat(ref.Path[1:], ref.JSONPath); len(steps) > 0 {
		return jsonField(row[at], steps)
	}
	return parse(row[at], l.Columns[at].Type)
}

var notDigits = regexp.MustCompile(`[^0-9]`)

func call(function expr.Op, arguments []value) value {
	result := arguments[0]
	switch {
	case function == expr.Coalesce && result.null && len(arguments) > 1:
		return call(function, arguments[1:])
	case result.null, function == expr.NullIf && result.identity() == arguments[1].identity():
		return value{null: true}
	case function == expr.Date:
		return parse(time.UnixMicro(result.number.Num().Int64()).UTC().Format(time.DateOnly), Date)
	case function == expr.Lower:
		result.text = strings.ToLower(result.text)
	case function == expr.Upper:
		result.text = strings.ToUpper(result.text)
	case function == expr.Trim:
		result.text = strings.Trim(result.text, expr.TrimmedCharacters)
	case function == expr.Digits:
		result.text = notDigits.ReplaceAllString(result.text, "")
	case function == expr.Replace:
		result.text = strings.ReplaceAll(result.text, arguments[1].text, arguments[2].text)
	}
	return result
}

func (l Layout) matches(row Row, conditions []expr.Expr) bool {
	return !slices.ContainsFunc(conditions, func(c expr.Expr) bool { return !l.value(row, c.Operand()).satisfies(c) })
}

func parse(text string, as Type) value {
	switch as {
	case Int, Float, Decimal:
		// NaN is left without a number.
		number, _ := new(big.Rat).SetString(text)
		return value{kind: datatype.Decimal, number: number, text: text}
	case Date:
		return instant(must(time.Parse(time.DateOnly, text)))
	case Timestamp:
		return instant(must(time.Parse(time.RFC3339Nano, text)))
	case Bool:
		return value{kind: datatype.Boolean, text: text}
	}
	return value{kind: datatype.Text, text: text}
}

func instant(at time.Time) value {
	return value{kind: datatype.TimestampTZ, number: big.NewRat(at.UnixMicro(), 1)}
}

// jsonField also reads a Struct, which is written as JSON.
func jsonField(document string, steps []string) value {
	for _, step := range steps {
		var fields map[string]json.RawMessage
		var elements []json.RawMessage
		index, err := strconv.ParseUint(step, 10, 31)
		switch {
		case json.Unmarshal([]byte(document), &fields) == nil && fields[step] != nil:
			document = string(fields[step])
		case err == nil && json.Unmarshal([]byte(document), &elements) == nil && int(index) < len(elements):
			document = string(elements[index])
		default:
			return value{null: true}
		}
	}
	var text string
	switch {
	case document == "null":
		return value{null: true}
	case document == "true" || document == "false":
		return parse(document, Bool)
	case json.Unmarshal([]byte(document), &text) == nil:
		if strings.ContainsRune(text, utf8.RuneError) {
			text = document // The decoder makes all lone surrogates alike.
		}
		return parse(text, Text)
	case document[0] == '{' || document[0] == '[':
		return value{kind: datatype.JSON, text: document}
	}
	return parse(document, Decimal)
}

func (v value) identity() string {
	switch {
	case v.null:
		return "NULL;"
	case v.number != nil:
		return v.number.String() + ";"
	}
	return fmt.Sprintf("%s %q;", v.kind, v.text)
}

// isOrdered is false for NULL and NaN.
func (v value) isOrdered() bool { return !v.null && (v.kind != datatype.Decimal || v.number != nil) }

func (v value) compare(other value) int {
	if v.number != nil {
		return v.number.Cmp(other.number)
	}
	return cmp.Compare(v.text, other.text)
}

func (v value) satisfies(condition expr.Expr) bool {
	if condition.Op == expr.IsNull || condition.Op == expr.IsNotNull {
		return v.null == (condition.Op == expr.IsNull)
	}
	var orders []int
	for _, literal := range condition.Literals() {
		given := value{kind: literal.Kind, number: literal.Number, text: literal.Text}
		if literal.Kind == datatype.TimestampTZ {
			given = instant(literal.Time)
		}
		if v.isOrdered() && v.kind == given.kind {
			orders = append(orders, v.compare(given))
		}
	}
	if len(orders) == 0 {
		return false
	}
	switch condition.Op {
	case expr.Equal, expr.In:
		return slices.Contains(orders, 0)
	case expr.NotEqual, expr.NotIn:
		return !slices.Contains(orders, 0)
	case expr.Less:
		return orders[0] < 0
	case expr.LessOrEqual:
		return orders[0] <= 0
	case expr.Greater:
		return orders[0] > 0
	}
	return orders[0] >= 0
}
