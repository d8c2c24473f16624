package enginetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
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
	at := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Name == term.Source().Path[0] })
	var found value
	switch steps := slices.Concat(term.Source().Path[1:], term.Source().JSONPath); {
	case row[at] == Null:
		return value{null: true}
	case len(steps) > 0:
		found = jsonField(row[at], steps)
	default:
		found = parse(row[at], l.Columns[at].Type)
	}
	for _, function := range term.Functions() {
		found.kind, found.number = datatype.Text, nil
		switch function {
		case expr.Lower:
			found.text = strings.ToLower(found.text)
		case expr.Upper:
			found.text = strings.ToUpper(found.text)
		case expr.Trim:
			found.text = strings.Trim(found.text, expr.TrimmedCharacters)
		}
	}
	return found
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
