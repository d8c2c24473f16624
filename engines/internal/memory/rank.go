package memory

import (
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/rules"
)

// ranking is a table's duplicates under one rule.
type ranking struct {
	rule  rules.Rule
	stats engines.Stats
	// duplicates holds the rows of each key that has several, the survivor first.
	duplicates [][]*Row
	// deleted holds the rows of each key that keeps none.
	deleted [][]*Row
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
		if !table.matches(rule.Filter, row) {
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
	tombstones := table.tombstones(job, rule)
	for groupKey, rows := range groups {
		ranked.addKey(table, groupKey, rows, tombstones[groupKey])
	}
	return ranked, nil
}

// tombstones returns the markers that earlier runs have removed, by key. A run's record has them anyway, for its undo.
func (t Table) tombstones(job engines.Job, rule rules.Rule) map[key][]*Row {
	found, window := map[key][]*Row{}, job.Action.TombstoneWindow()
	for _, run := range t.runs {
		if min(window, run.tombstoneWindow) <= max(job.Now.Sub(run.committed), 0) || run.undoneBy != "" || run.rule.TombstoneID() != rule.TombstoneID() {
			continue
		}
		for _, row := range run.ofDeletedKeys {
			if t.matches(rule.DeleteWhen, row) {
				found[t.keyOf(rule, row)] = append(found[t.keyOf(rule, row)], row)
			}
		}
	}
	return found
}

func (r *ranking) addKey(table Table, shared key, rows, tombstones []*Row) {
	slices.SortStableFunc(rows, func(a, b *Row) int { return table.compare(r.rule, a, b) })
	isLate := slices.ContainsFunc(tombstones, func(marker *Row) bool { return table.compare(r.rule, marker, rows[0]) < 0 })
	isDeleted := isLate || r.rule.HasMarkers() && table.matches(r.rule.DeleteWhen, rows[0])
	r.stats.AddKey(int64(len(rows)), isDeleted, shared.isNull)
	if isDeleted {
		r.deleted = append(r.deleted, rows)
	} else if len(rows) > 1 {
		r.duplicates = append(r.duplicates, rows)
	}
	if r.rule.Mode != engines.Any && !isLate && len(rows) > 1 && table.compare(r.rule, rows[0], rows[1]) == 0 {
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
	for i, term := range rule.Order {
		first, second := t.evaluate(term, a), t.evaluate(term, b)
		var order int
		switch {
		case first.hasOrder() && second.hasOrder() && !rule.LowestWins[i]:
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
		if !term.IsJSONField() {
			continue
		}
		if field := t.evaluate(term, row); !field.isNull() && field.kind != datatype.Decimal {
			return engines.Invalid.Errorf("%s: %s is not a number in every row. Write text(%s) to order by its bytes.", t.Name, term, term)
		}
	}
	return nil
}
