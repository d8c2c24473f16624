package engines

import (
	"errors"
	"fmt"
	"slices"
)

// Rule is an action bound to one table's columns. Engines bind anew in every step, so that
// "*" takes in a column that was added during the run.
type Rule struct {
	// Keys holds every compared column, also where the action says "*".
	Keys     []Term
	WholeRow bool
	// NullsDistinct means that a row equals no other if its key holds a NULL or is wholly empty text.
	NullsDistinct bool
	Mode          Mode
	// Order is empty for Any. Each later term breaks the ties of those before it.
	Order []Term
	// Filter admits the rows for which every condition is true.
	Filter []Condition

	action     Action
	identifier []string
}

// Bind checks that the table is the job's own, and resolves the action's names against it.
func (j Job) Bind(table Description) (Rule, error) {
	if err := table.Is(j.TableID); err != nil {
		return Rule{}, err
	}
	if err := j.Action.Validate(); err != nil {
		return Rule{}, err
	}
	rule := Rule{
		WholeRow:      slices.Contains(j.Action.Keys, WholeRow),
		NullsDistinct: j.Action.NullKeys == NullsDistinct,
		Mode:          j.Action.Survivor.Mode,
		action:        j.Action,
		identifier:    table.Identifier,
	}
	if rule.Mode == "" {
		rule.Mode = Any
	}
	var keysErr, orderErr, filterErr error
	if rule.WholeRow {
		rule.Keys, keysErr = bindWholeRow(j.Action.Except, table.Columns)
	} else {
		rule.Keys, keysErr = bindKeys(j.Action.Keys, table)
	}
	rule.Order, orderErr = bindOrder(j.Action.Survivor.OrderBy, table.Columns)
	rule.Filter, filterErr = bindWhere(j.Action.Where, table.Columns, j.Now)
	for _, err := range []error{keysErr, orderErr, filterErr} {
		if err != nil {
			return Rule{}, Invalid.Errorf("%s: %v.", table.Table, err)
		}
	}
	return rule, nil
}

// Lossless reports whether every removed row is a full copy of one that stays.
func (r Rule) Lossless() bool { return r.WholeRow && len(r.action.Except) == 0 }

// KeyNames spells the key as the table does.
func (r Rule) KeyNames() []string {
	if r.WholeRow {
		return []string{WholeRow}
	}
	return termNames(r.Keys)
}

func bindKeys(names []string, table Description) ([]Term, error) {
	if len(names) == 0 {
		names = table.Identifier
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the table declares no identifier fields, so name the key with --keys. Its columns: %s",
			listColumns("", table.Columns))
	}
	var keys []Term
	for _, name := range names {
		key, err := bindTerm(name, table.Columns, Lower, Upper, Trim)
		switch {
		case err != nil:
			return nil, fmt.Errorf("keys: %w", err)
		case len(key.Funcs) > 0 && key.Leaf.Kind != KindText && !key.InJSON():
			return nil, fmt.Errorf("keys: %s() takes text, and %s is not", key.Funcs[0], key.Leaf)
		case key.Leaf.NoEquality:
			return nil, fmt.Errorf("keys: %s has a type without equality. Columns that can be a key: %s", key.Leaf,
				listColumns(name, columnsWhere(table.Columns, func(c Column) bool { return !c.NoEquality })))
		}
		if !slices.Contains(termNames(keys), key.String()) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func bindWholeRow(except []string, columns []Column) ([]Term, error) {
	left := map[string]bool{}
	for _, name := range except {
		column, err := findColumn(name, columns)
		if err != nil {
			return nil, fmt.Errorf("except: %w", err)
		}
		left[column.Name] = true
	}
	var keys []Term
	for _, column := range columns {
		if !left[column.Name] {
			keys = append(keys, Term{Path: []string{column.Name}, Leaf: column})
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("except leaves no column to compare")
	}
	return keys, nil
}

func bindOrder(names []string, columns []Column) ([]Term, error) {
	orders := func(c Column) bool { return c.Kind.IsNumber() || c.Kind.IsTime() }
	var order []Term
	for _, name := range names {
		term, err := bindTerm(name, columns, AsText)
		asText := len(term.Funcs) > 0
		switch {
		case err != nil:
			return nil, fmt.Errorf("order_by: %w", err)
		case term.InJSON():
		case asText && term.Leaf.Kind != KindText:
			return nil, fmt.Errorf("order_by: text() takes a text column, and %s is not one", term.Leaf)
		case !asText && term.Leaf.Kind == KindText:
			return nil, fmt.Errorf("order_by: %s is text, where '10' sorts before '9'. "+
				"Write text(%s) to order by its bytes, or use a date, timestamp or numeric column: %s",
				term.Leaf, term, listColumns(name, columnsWhere(columns, orders)))
		case !asText && !orders(term.Leaf):
			return nil, fmt.Errorf("order_by: %s has no order. Use a date, timestamp or numeric column: %s",
				term.Leaf, listColumns(name, columnsWhere(columns, orders)))
		}
		order = append(order, term)
	}
	return order, nil
}

func columnsWhere(columns []Column, keep func(Column) bool) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !keep(c) })
}
