package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// BindOptimize checks that the table is the job's own, and resolves the request's names against it.
func BindOptimize(job engines.OptimizeJob, table engines.Description) (filter []expr.Expr, zorder []expr.ColumnRef, err error) {
	if err := cmp.Or(table.Is(job.TableID), job.Optimize.Validate()); err != nil {
		return nil, nil, err
	}
	if filter, err = bindFilter("where", job.Optimize.Where, table.Columns, job.Now); err != nil {
		return nil, nil, engines.Invalid.Errorf("%s: %w.", table.Table, err)
	}
	for _, name := range job.Optimize.ZOrder {
		column, err := expr.Resolve(name, table.Columns)
		if err == nil && slices.Contains([]datatype.Kind{datatype.JSON, datatype.Struct, datatype.Other}, column.Leaf.Kind) {
			err = fmt.Errorf("%s has no order. Name a number, text, date or timestamp", column.Leaf)
		}
		if err != nil {
			return nil, nil, engines.Invalid.Errorf("%s: zorder: %w.", table.Table, err)
		}
		zorder = append(zorder, column)
	}
	return filter, zorder, nil
}
