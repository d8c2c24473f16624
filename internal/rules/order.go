package rules

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// directionPattern matches a term of "prefer" that ends with its direction.
var directionPattern = regexp.MustCompile(`(?is)^(.*\S)\s+(asc|desc)$`)

// OrderNames returns the order's terms, with the exact column names of the table's schema.
func (r Rule) OrderNames() []string {
	names := expr.Strings(r.Order)
	for i, term := range r.Order {
		switch {
		case r.Mode != engines.Prefer || term.Op == expr.Matches:
		case r.LowestWins[i]:
			names[i] += " asc"
		default:
			names[i] += " desc"
		}
	}
	return names
}

func (r *Rule) bindOrder(columns []datatype.Column, now time.Time) error {
	for _, text := range r.action.Survivor.OrderBy {
		var term expr.Expr
		var err error
		lowestWins := r.Mode == engines.Earliest
		if r.Mode == engines.Prefer {
			term, lowestWins, err = bindPreference(strings.TrimSpace(text), columns, now)
		} else if term, err = bindTerm(text, columns); err == nil {
			err = checkHasOrder(term, columns)
		}
		if err != nil {
			return fmt.Errorf("order_by: %w", err)
		}
		r.Order, r.LowestWins = append(r.Order, term), append(r.LowestWins, lowestWins)
	}
	return nil
}

// bindPreference binds a value with its direction, or conditions whose matching rows win.
func bindPreference(text string, columns []datatype.Column, now time.Time) (_ expr.Expr, lowestWins bool, _ error) {
	if parts := directionPattern.FindStringSubmatch(text); parts != nil {
		term, err := bindTerm(parts[1], columns)
		// Whoever writes a direction after text means its alphabetical order.
		if err == nil && term.Type().Kind != datatype.Text {
			err = checkHasOrder(term, columns)
		}
		return term, strings.EqualFold(parts[2], "asc"), err
	}
	term, termErr := bindTerm(text, columns)
	mayBeCondition := strings.ContainsAny(text, " =<>")
	switch {
	case termErr == nil && term.Type().Kind == datatype.Boolean:
		return term, false, nil
	case termErr == nil && !(mayBeCondition && term.IsJSONField()): // Any text can be the name of a JSON field.
		return term, false, fmt.Errorf(`write "%[1]s desc" to keep the row with the highest value, or "%[1]s asc" for the lowest`, term)
	case !mayBeCondition:
		return term, false, termErr
	}
	conditions, err := bindFilter(strconv.Quote(text)+" has no asc or desc, and so is a condition", text, columns, now)
	return expr.Expr{Op: expr.Matches, Args: conditions}, false, err
}

func checkHasOrder(term expr.Expr, columns []datatype.Column) error {
	result := term.Type()
	if term.IsJSONField() || result.HasOrder() || term.IsCall() && result.Kind == datatype.Text {
		return nil
	}
	ordered := expr.ListColumns(term.String(), columnsWhere(columns, datatype.Column.HasOrder))
	if result.Kind == datatype.Text {
		return fmt.Errorf("%s is text, where '10' sorts before '9'. Write text(%s) to order by its bytes, or use a column that has an order: %s",
			result, term, ordered)
	}
	return fmt.Errorf("%s has no order. Columns that have one: %s", result, ordered)
}
