package engines

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Operator is a test in a filter, spelt as in SQL.
type Operator string

// The operators. As in SQL, only IsNull is true of NULL.
const (
	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	In             Operator = "IN"
	NotIn          Operator = "NOT IN"
	IsNull         Operator = "IS NULL"
	IsNotNull      Operator = "IS NOT NULL"
)

// Condition is one test of a filter.
type Condition struct {
	Term     Term
	Operator Operator
	Values   []Literal
}

// Literal is a value in a filter, checked against its column.
type Literal struct {
	// Kind is KindDecimal for any number and KindTimestampTZ for any time, or else KindText,
	// KindUUID or KindBoolean. A JSON field matches only a literal of its own kind.
	Kind Kind
	// Text spells the value, whatever its kind. A time is RFC 3339, in UTC.
	Text   string
	Number *big.Rat
	// Time is compared with a date as with its midnight, and with a zoneless timestamp as UTC.
	Time time.Time
	// Moves marks a time that was written with now(), and so differs from run to run.
	Moves bool
}

func bindWhere(text string, columns []Column, now time.Time) ([]Condition, error) {
	clauses, err := parseWhere(text)
	if err != nil {
		return nil, err
	}
	var filter []Condition
	for _, clause := range clauses {
		term, err := bindPath(clause.name, columns)
		if err != nil {
			return nil, fmt.Errorf("where: %w", err)
		}
		condition := Condition{Term: term, Operator: clause.operator}
		for _, value := range clause.values {
			literal, err := bindLiteral(value, term, now)
			if err != nil {
				return nil, fmt.Errorf("where: %s cannot be compared with %.40s: %w", term.Leaf, value.text, err)
			}
			condition.Values = append(condition.Values, literal)
		}
		filter = append(filter, condition)
	}
	return filter, nil
}

func bindLiteral(value written, term Term, now time.Time) (Literal, error) {
	kind := term.Leaf.Kind
	if term.InJSON() {
		if value.kind == KindTimestampTZ {
			return Literal{}, errors.New("JSON has no times. Compare it with a number or a 'text'")
		}
		kind = value.kind
	}
	switch {
	case kind.IsTime() && value.kind == KindTimestampTZ:
		literal := timeLiteral(now.Add(value.afterNow).Truncate(time.Microsecond))
		literal.Moves = true
		return literal, nil
	case kind.IsTime():
		instant, err := parseTime(value.text)
		return timeLiteral(instant), err
	case kind.IsNumber():
		if !number.MatchString(strings.TrimPrefix(value.text, "-")) {
			return Literal{}, errors.New("write a number, such as 42 or 1.5")
		}
		exact, _ := new(big.Rat).SetString(value.text)
		return Literal{Kind: KindDecimal, Text: value.text, Number: exact}, nil
	case kind == KindBoolean:
		truth, err := strconv.ParseBool(value.text)
		if err != nil {
			return Literal{}, errors.New("write true or false")
		}
		return Literal{Kind: KindBoolean, Text: strconv.FormatBool(truth)}, nil
	case kind == KindUUID:
		id, err := uuid.Parse(value.text)
		return Literal{Kind: KindUUID, Text: id.String()}, err
	case kind == KindText && value.kind == KindText:
		return Literal{Kind: KindText, Text: value.text}, nil
	case kind == KindText:
		return Literal{}, errors.New("write the text in single quotes")
	}
	return Literal{}, errors.New("a column of this type takes only IS NULL and IS NOT NULL")
}

func timeLiteral(instant time.Time) Literal {
	instant = instant.UTC()
	return Literal{Kind: KindTimestampTZ, Text: instant.Format(time.RFC3339Nano), Time: instant}
}

// parseTime takes only spellings that begin with the year, since 03/04/2026 is two different days.
func parseTime(text string) (time.Time, error) {
	text = strings.NewReplacer("/", "-", "T", " ", "t", " ").Replace(strings.TrimSuffix(strings.TrimSpace(text), " UTC"))
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			if instant, err := time.Parse("2006-1-2"+clock+zone, strings.ToUpper(text)); err == nil {
				return instant, nil
			}
		}
	}
	return time.Time{}, errors.New("write a time in quotes with the year first, such as '2026-03-04' or '2026-03-04 12:30:00+01:00'")
}
