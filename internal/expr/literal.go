package expr

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/datatype"
)

// Literal is a constant in a filter.
type Literal struct {
	// Kind is Decimal for any number and TimestampTZ for any time, or else Text, UUID or Boolean.
	// A JSON field matches only a literal of its own kind.
	Kind datatype.Kind
	// Text is the value as a string, whatever its kind. A time is RFC 3339, in UTC.
	Text   string
	Number *big.Rat
	// Time is the value of a time literal. In comparisons, a date counts as its midnight, and a timestamp
	// without a zone as UTC.
	Time time.Time
	// IsRelative marks a time that was written with now(), and so differs from run to run.
	IsRelative bool

	// afterNow is the offset of a relative time.
	afterNow time.Duration
}

// String formats the literal as it could be written in a filter.
func (l Literal) String() string {
	switch {
	case l.IsRelative && l.afterNow < 0:
		return "now() - " + (-l.afterNow).String()
	case l.IsRelative:
		return "now() + " + l.afterNow.String()
	case l.Kind == datatype.Decimal || l.Kind == datatype.Boolean:
		return l.Text
	}
	return "'" + strings.ReplaceAll(l.Text, "'", "''") + "'"
}

// bind converts a literal, as it was parsed, to the type of the column.
func (l Literal) bind(column ColumnRef, now time.Time) (Literal, error) {
	kind := column.Leaf.Kind
	if column.InJSON() {
		if l.IsRelative {
			return Literal{}, errors.New("JSON has no times. Compare it with a number or a 'text'")
		}
		kind = l.Kind
	}
	switch {
	case kind.IsTime() && l.IsRelative:
		literal := timeLiteral(now.Add(l.afterNow).Truncate(time.Microsecond))
		literal.IsRelative, literal.afterNow = true, l.afterNow
		return literal, nil
	case kind.IsTime():
		instant, err := parseTime(l.Text)
		return timeLiteral(instant), err
	case kind.IsNumber():
		if !number.MatchString(strings.TrimPrefix(l.Text, "-")) {
			return Literal{}, errors.New("write a number, such as 42 or 1.5")
		}
		exact, _ := new(big.Rat).SetString(l.Text)
		return Literal{Kind: datatype.Decimal, Text: l.Text, Number: exact}, nil
	case kind == datatype.Boolean:
		truth, err := strconv.ParseBool(l.Text)
		if err != nil {
			return Literal{}, errors.New("write true or false")
		}
		return Literal{Kind: datatype.Boolean, Text: strconv.FormatBool(truth)}, nil
	case kind == datatype.UUID:
		id, err := uuid.Parse(l.Text)
		return Literal{Kind: datatype.UUID, Text: id.String()}, err
	case kind == datatype.Text && l.Kind == datatype.Text:
		return Literal{Kind: datatype.Text, Text: l.Text}, nil
	case kind == datatype.Text:
		return Literal{}, errors.New("write the text in single quotes")
	}
	return Literal{}, errors.New("a column of this type takes only IS NULL and IS NOT NULL")
}

func timeLiteral(instant time.Time) Literal {
	instant = instant.UTC()
	return Literal{Kind: datatype.TimestampTZ, Text: instant.Format(time.RFC3339Nano), Time: instant}
}

// parseTime accepts only formats that begin with the year, because 03/04/2026 is ambiguous.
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
