package memory

import (
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
	"github.com/onerow/onerow/internal/rules"
)

// ranking is a table's duplicates under one rule.
type ranking struct {
	rule  rules.Rule
	stats engines.Stats
	// duplicates holds the rows of each key that has several, the survivor first.
	duplicates [][]*Row
}

// key is equal for rows that are copies of each other.
type key struct {
	encoded string
	// isNull means that some term is NULL, or that every term is empty text.
	isNull bool
}

func rank(job engines.Job, table Table) (ranking, error) {
	rule, err := rules.Bind(job, table.describe())
	if err != nil {
		return ranking{}, err
	}
	ranked, groups := ranking{rule: rule}, map[key][]*Row{}
	for _, row := range table.Rows {
		if slices.ContainsFunc(rule.Filter, func(condition expr.Expr) bool { return !table.holds(condition, row) }) {
			continue
		}
		if err := table.checkOrder(rule, row); err != nil {
			return ranking{}, err
		}
		rowKey := table.keyOf(rule, row)
		ranked.stats.Add(engines.Stats{Rows: 1, MaxCopies: 1})
		if rowKey.isNull {
			ranked.stats.NullKeyRows++
		}
		if !rowKey.isNull || !rule.NullsDistinct {
			groups[rowKey] = append(groups[rowKey], row)
		}
	}
	for groupKey, rows := range groups {
		if len(rows) > 1 {
			ranked.addDuplicates(table, groupKey, rows)
		}
	}
	return ranked, nil
}

func (r *ranking) addDuplicates(table Table, shared key, rows []*Row) {
	slices.SortStableFunc(rows, func(a, b *Row) int { return table.compare(r.rule, a, b) })
	r.duplicates = append(r.duplicates, rows)

	copies := int64(len(rows))
	r.stats.Add(engines.Stats{RowsToRemove: copies - 1, DuplicateKeys: 1, MaxCopies: copies})
	r.stats.Copies.Add(copies, 1)
	if shared.isNull {
		r.stats.NullKeyRowsToRemove += copies - 1
	}
	if r.rule.Mode != engines.Any && table.compare(r.rule, rows[0], rows[1]) == 0 {
		r.stats.Ties++
	}
}

func (t Table) keyOf(rule rules.Rule, row *Row) key {
	var encoded strings.Builder
	hasNull, allEmpty := false, true
	for _, term := range rule.Keys {
		part := t.evaluate(term, row)
		encoded.WriteString(part.encode())
		hasNull, allEmpty = hasNull || part.isNull(), allEmpty && part == value{kind: datatype.Text}
	}
	return key{encoded: encoded.String(), isNull: !rule.WholeRow && (hasNull || allEmpty)}
}

// compare puts the row that should stay first. NULL and NaN lose in either mode.
func (t Table) compare(rule rules.Rule, a, b *Row) int {
	for _, term := range rule.Order {
		first, second := t.evaluate(term, a), t.evaluate(term, b)
		var order int
		switch {
		case first.hasOrder() && second.hasOrder() && rule.Mode == engines.Latest:
			order = second.compare(first)
		case first.hasOrder() && second.hasOrder():
			order = first.compare(second)
		case first.hasOrder():
			order = -1
		case second.hasOrder():
			order = 1
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// checkOrder finds what rules.Bind cannot, since only a row shows the type of a JSON field.
func (t Table) checkOrder(rule rules.Rule, row *Row) error {
	for _, term := range rule.Order {
		if !term.Source().InJSON() || term.IsCall() {
			continue
		}
		if field := t.evaluate(term, row); !field.isNull() && field.kind != datatype.Decimal {
			return engines.Invalid.Errorf("%s: %s is not a number in every row. Write text(%s) to order by its bytes.", t.Name, term, term)
		}
	}
	return nil
}
