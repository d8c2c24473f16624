// Package rules binds a request to one table: it resolves the keys, the order and the filter against
// the table's columns, and derives the warnings that hold on every engine.
package rules

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// Rule is an action bound to one table's columns. Engines bind again in every step, so that "*" includes a
// column that was added during the run.
type Rule struct {
	// Keys holds every compared column, also where the action says "*".
	Keys     []expr.Expr
	WholeRow bool
	// NullsDistinct means that a row equals no other if its key holds a NULL or is wholly empty text.
	NullsDistinct bool
	Mode          engines.Mode
	// Order is empty for Any. Each later term breaks the ties of those before it.
	Order []expr.Expr
	// LowestWins has an entry for each term of Order.
	LowestWins []bool
	// FillNulls names the columns in which a survivor's NULL takes a loser's value. It is empty if the action says "*".
	FillNulls []string
	// Filter matches the rows for which every condition is true.
	Filter []expr.Expr
	// DeleteWhen matches the delete markers, in the same way. If it is empty, no row is one.
	DeleteWhen []expr.Expr

	action     engines.Action
	identifier []string
}

// Bind checks that the table is the job's own, and resolves the action's names against it.
func Bind(job engines.Job, table engines.Description) (Rule, error) {
	action := job.Action
	if err := cmp.Or(table.Is(job.TableID), action.Validate()); err != nil {
		return Rule{}, err
	}
	rule := Rule{
		WholeRow:      slices.Contains(action.Keys, engines.WholeRow),
		NullsDistinct: action.NullKeys == engines.NullsDistinct,
		Mode:          cmp.Or(action.Survivor.Mode, engines.Any),
		action:        action,
		identifier:    table.Identifier,
	}
	var keysErr, orderErr, filterErr, markerErr error
	if rule.WholeRow {
		rule.Keys, keysErr = bindWholeRow(action.Except, table.Columns)
	} else {
		rule.Keys, keysErr = bindKeys(action.Keys, table)
	}
	orderErr = rule.bindOrder(table.Columns, job.Now)
	rule.Filter, filterErr = bindFilter("where", action.Where, table.Columns, job.Now)
	rule.DeleteWhen, markerErr = bindFilter("delete_when", action.DeleteWhen, table.Columns, job.Now)
	if err := cmp.Or(keysErr, orderErr, filterErr, markerErr, rule.bindMerging(table)); err != nil {
		return Rule{}, engines.Invalid.Errorf("%s: %w.", table.Table, err)
	}
	return rule, nil
}

// BindAction is Bind for an action that belongs to no run, such as one that is about to be saved.
func BindAction(action engines.Action, table engines.Description) (Rule, error) {
	return Bind(engines.Job{Run: engines.Run{TableID: table.ID}, Action: action, Now: time.Now()}, table)
}

// Lossless reports whether every removed row is a full copy of one that stays.
func (r Rule) Lossless() bool { return r.WholeRow && len(r.action.Except) == 0 && !r.HasMarkers() }

// HasMarkers reports whether a row can say that its key is deleted.
func (r Rule) HasMarkers() bool { return len(r.DeleteWhen) > 0 }

// TombstoneID is equal for the rules that share their remembered deletes. It includes the filter, because equal keys
// under two filters can be different things. It is stored with the table, so its value must never change.
func (r Rule) TombstoneID() string {
	text := fmt.Sprintf("%q %q %q %q %q", expr.Strings(r.Keys), r.Mode, r.OrderNames(), expr.Strings(r.Filter), expr.Strings(r.DeleteWhen))
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
}

// KeyNames returns the key, with the exact column names of the table's schema.
func (r Rule) KeyNames() []string {
	if r.WholeRow {
		return []string{engines.WholeRow}
	}
	return expr.Strings(r.Keys)
}

func bindKeys(names []string, table engines.Description) ([]expr.Expr, error) {
	if len(names) == 0 {
		names = table.Identifier
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the table declares no identifier fields, so name the key with --keys. Its columns: %s",
			expr.ListColumns("", table.Columns))
	}
	var keys []expr.Expr
	for _, name := range names {
		key, err := bindTerm(name, table.Columns)
		if err != nil {
			return nil, fmt.Errorf("keys: %w", err)
		}
		if key.Type().NoEquality {
			return nil, fmt.Errorf("keys: %s has a type without equality. Columns that can be a key: %s", key.Type(),
				expr.ListColumns(name, columnsWhere(table.Columns, func(c datatype.Column) bool { return !c.NoEquality })))
		}
		if !slices.Contains(expr.Strings(keys), key.String()) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func bindWholeRow(except []string, columns []datatype.Column) ([]expr.Expr, error) {
	left := map[string]bool{}
	for _, name := range except {
		column, err := expr.FindColumn(name, columns)
		if err != nil {
			return nil, fmt.Errorf("except: %w", err)
		}
		left[column.Name] = true
	}
	var keys []expr.Expr
	for _, column := range columns {
		if !left[column.Name] {
			keys = append(keys, expr.Whole(column))
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("except leaves no column to compare")
	}
	return keys, nil
}

func columnsWhere(columns []datatype.Column, keep func(datatype.Column) bool) []datatype.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c datatype.Column) bool { return !keep(c) })
}

func bindTerm(text string, columns []datatype.Column) (expr.Expr, error) {
	term, err := expr.ParseTerm(text, columns)
	if err != nil {
		return term, err
	}
	return term.Bind(columns, time.Time{})
}

func bindFilter(field, text string, columns []datatype.Column, now time.Time) ([]expr.Expr, error) {
	filter, err := expr.ParseFilter(field, text)
	if err != nil {
		return nil, err
	}
	for i, condition := range filter {
		if filter[i], err = condition.Bind(columns, now); err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
	}
	return filter, nil
}
