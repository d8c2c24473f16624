package rules

import (
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
)

// bindMerging checks the choices that change rows other than the losers, which only some engines can do.
func (r *Rule) bindMerging(table engines.Description) error {
	switch action := r.action; {
	case len(action.FillNulls) > 0 && !table.Capabilities.UpdatesRows:
		return fmt.Errorf("fill_nulls is for PostgreSQL: on %s a run only removes rows. Leave it out, and use --prefer to keep the fullest row", table.Engine)
	case len(action.AlsoRepoint) > 0 && !table.Capabilities.ForeignKeys:
		return fmt.Errorf("also_repoint is for PostgreSQL: on %s a run cannot change another table. Leave it out, and use --report to list what replaced what", table.Engine)
	case slices.Contains(action.FillNulls, engines.WholeRow):
		return nil
	}
	for _, name := range r.action.FillNulls {
		column, err := expr.FindColumn(name, table.Columns)
		if err != nil {
			return fmt.Errorf("fill_nulls: %w", err)
		} else if !r.mayFill(column.Name) {
			return fmt.Errorf("fill_nulls: the key or delete_when reads %s, so a new value could make the row another one. Leave it out", column)
		}
		r.FillNulls = append(r.FillNulls, column.Name)
	}
	return nil
}

// mayFill reports whether a survivor is still the same row if this column changes.
func (r Rule) mayFill(column string) bool {
	return !slices.ContainsFunc(slices.Concat(r.Keys, r.DeleteWhen), func(term expr.Expr) bool { return term.Reads(column) })
}

// Fills reports whether the action asks for this column's NULLs to be filled.
func (r Rule) Fills(column string) bool {
	return slices.Contains(r.FillNulls, column) || slices.Contains(r.action.FillNulls, engines.WholeRow) && r.mayFill(column)
}
