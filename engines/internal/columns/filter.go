package columns

import (
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
	"github.com/onerow/onerow/internal/jsonkey"
)

// Condition is an expr.Expr, ready to test a column's values.
type Condition struct {
	Column   Column
	Operator expr.Op
	// literals are sorted. Those of IN and NOT IN are all exact.
	literals []literal
}

// literal is a constant converted to the column's type. If the type cannot represent it, as with 1.5 for an
// integer, Value is the nearest value and remainder is the sign of the constant minus Value.
type literal struct {
	Value
	remainder int
}

// compareTo is the sign of value minus the literal.
func (l literal) compareTo(value Value) int {
	if sign := value.Compare(l.Value); sign != 0 {
		return sign
	}
	return -l.remainder
}

// Condition prepares a bound condition for this schema's files.
func (s Schema) Condition(bound expr.Expr) Condition {
	condition := Condition{Column: s.Column(bound.Operand()), Operator: bound.Op}
	for _, value := range bound.Literals() {
		typed := typedLiteral(value, condition.Column)
		if typed.remainder == 0 || bound.Op != expr.In && bound.Op != expr.NotIn {
			condition.literals = append(condition.literals, typed)
		}
	}
	slices.SortFunc(condition.literals, func(a, b literal) int { return a.Compare(b.Value) })
	return condition
}

func typedLiteral(value expr.Literal, column Column) literal {
	as := column.Path.Leaf().Type
	truth := BoolAsInt(value.Text == "true")
	if len(column.JSONPath) > 0 {
		encoded := jsonkey.AppendSortableText(nil, value.Text)
		switch value.Kind {
		case datatype.Decimal:
			encoded = jsonkey.AppendSortableNumber(nil, []byte(value.Text))
		case datatype.Boolean:
			encoded = jsonkey.AppendSortableBoolean(nil, truth == 1)
		}
		return literal{Value: Value{Bytes: encoded}}
	}
	switch as.Kind {
	case Bool:
		return literal{Value: Value{Int: truth}}
	case Int:
		return intLiteral(value.Number)
	case Float32:
		number, _ := value.Number.Float32()
		return literal{Value: FloatValue(float64(number))}
	case Float64:
		number, _ := value.Number.Float64()
		return literal{Value: FloatValue(number)}
	case Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(as.Scale)), nil)
		largest := decimal128.GetMaxValue(38).BigInt()
		unscaled, remainder := floorWithin(new(big.Rat).Mul(value.Number, new(big.Rat).SetInt(unit)), new(big.Int).Neg(largest), largest)
		return literal{DecimalValue(decimal128.FromBigInt(unscaled)), remainder}
	case Date, Timestamp, TimestampTZ:
		tick := as.Instant(Value{Int: 1}).UnixNano()
		nanos := new(big.Int).Mul(big.NewInt(value.Time.Unix()), big.NewInt(1e9))
		return intLiteral(new(big.Rat).SetFrac(nanos.Add(nanos, big.NewInt(int64(value.Time.Nanosecond()))), big.NewInt(tick)))
	case UUID:
		id := uuid.MustParse(value.Text)
		return literal{Value: Value{Bytes: id[:]}}
	default:
		return literal{Value: Value{Bytes: []byte(value.Text)}}
	}
}

func intLiteral(number *big.Rat) literal {
	whole, remainder := floorWithin(number, big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64))
	return literal{Value{Int: whole.Int64()}, remainder}
}

func floorWithin(number *big.Rat, least, greatest *big.Int) (whole *big.Int, remainder int) {
	whole = new(big.Int).Div(number.Num(), number.Denom())
	if whole.Cmp(least) < 0 {
		whole = least
	} else if whole.Cmp(greatest) > 0 {
		whole = greatest
	}
	return whole, number.Cmp(new(big.Rat).SetInt(whole))
}

// Select keeps the rows for which the condition is true.
func (c *Condition) Select(vector *Vector, rows []int32) []int32 {
	kept := rows[:0]
	for _, row := range rows {
		if null := vector.IsNull(int(row)); null && c.Operator == expr.IsNull || !null && c.matches(vector.Value(int(row))) {
			kept = append(kept, row)
		}
	}
	return kept
}

func (c *Condition) matches(value Value) bool {
	switch c.Operator {
	case expr.IsNull, expr.IsNotNull:
		return c.Operator == expr.IsNotNull
	case expr.In, expr.NotIn:
		_, found := slices.BinarySearchFunc(c.literals, value, literal.Compare)
		sameType := !slices.ContainsFunc(c.jsonLiterals(), func(l literal) bool { return l.Bytes[0] != value.Bytes[0] })
		return found && c.Operator == expr.In || !found && sameType && c.Operator == expr.NotIn
	}
	if len(c.Column.JSONPath) > 0 && value.Bytes[0] != c.literals[0].Bytes[0] {
		return false
	}
	switch sign := c.literals[0].compareTo(value); c.Operator {
	case expr.Less:
		return sign < 0
	case expr.LessOrEqual:
		return sign <= 0
	case expr.Greater:
		return sign > 0
	case expr.GreaterOrEqual:
		return sign >= 0
	case expr.NotEqual:
		return sign != 0
	default:
		return sign == 0
	}
}

// jsonLiterals returns the first and last literal of an IN list on a JSON field. The list is sorted by type
// first, so these two show whether all literals have the same type.
func (c *Condition) jsonLiterals() []literal {
	if len(c.Column.JSONPath) == 0 {
		return nil
	}
	return []literal{c.literals[0], c.literals[len(c.literals)-1]}
}

// Bounds is what statistics say about a column in some rows. The zero value means that nothing is known.
type Bounds struct {
	// Min and Max are a lower and an upper bound on the values other than NaN. Nil means unknown.
	Min, Max *Value
	NoNulls  bool
	AllNull  bool
}

// MayShareValue reports whether rows within the two bounds could have the same value, or both be NULL. It must not be
// given bounds on floats, which leave out NaN.
func (b Bounds) MayShareValue(other Bounds) bool {
	isBelow := func(low, high Bounds) bool {
		return low.Max != nil && high.Min != nil && low.Max.Compare(*high.Min) < 0
	}
	return !b.NoNulls && !other.NoNulls || !b.AllNull && !other.AllNull && !isBelow(b, other) && !isBelow(other, b)
}

// MayMatch reports whether any row within the bounds could match the condition.
func (c *Condition) MayMatch(bounds Bounds) bool {
	switch {
	case !c.Column.IsPlain():
		return true
	case c.Operator == expr.IsNull:
		return !bounds.NoNulls
	case bounds.AllNull:
		return false
	case c.Column.Kind().IsFloat():
		bounds.Max = nil // NaN sorts above every number, but statistics leave it out.
	}
	switch c.Operator {
	case expr.Less, expr.LessOrEqual:
		return bounds.Min == nil || c.matches(*bounds.Min)
	case expr.Greater, expr.GreaterOrEqual:
		return bounds.Max == nil || c.matches(*bounds.Max)
	case expr.Equal, expr.In:
		return slices.ContainsFunc(c.literals, func(l literal) bool {
			return (bounds.Min == nil || l.compareTo(*bounds.Min) <= 0) && (bounds.Max == nil || l.compareTo(*bounds.Max) >= 0)
		})
	default:
		return bounds.Min == nil || bounds.Max == nil || bounds.Min.Compare(*bounds.Max) != 0 || c.matches(*bounds.Min)
	}
}

// Candidates returns the only values that can match the condition. listed is false unless the condition is = or
// IN on a plain column.
func (c *Condition) Candidates() (values []Value, listed bool) {
	for _, candidate := range c.literals {
		values = append(values, candidate.Value)
	}
	return values, c.Column.IsPlain() && (c.Operator == expr.Equal || c.Operator == expr.In)
}
