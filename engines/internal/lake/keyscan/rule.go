package keyscan

import (
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/rules"
)

// BoundRule is an rules.Rule in terms of a table's fields.
type BoundRule struct {
	rules.Rule

	keyColumns, orderColumns []columns.Column
	Conditions               []columns.Condition
	Layout                   rank.Layout
	WriteOrder               WriteOrder
	// isTextKey means that a row's key can be all empty text, which is guarded as a NULL is.
	isTextKey bool
	// Scope is the same for two rules that find the same rows equal, and choice for two that
	// also keep the same ones.
	Scope, Choice string
}

func NewRule(job engines.Job, info lake.Info) (BoundRule, error) {
	bound, err := rules.Bind(job, lake.Describe(job.Table, info))
	if err != nil {
		return BoundRule{}, err
	}
	made := BoundRule{Rule: bound}
	for _, term := range bound.Keys {
		key := info.Schema.Column(term)
		if field := key.Path.Leaf(); field.Holds(columns.Opaque) {
			return BoundRule{}, engines.Invalid.Errorf("%s: values of %q (%s) cannot be compared. Leave it out with --except.",
				job.Table, field.Name, field.Type.Name)
		}
		made.keyColumns = append(made.keyColumns, key)
	}
	for _, term := range bound.Order {
		column := info.Schema.Column(term)
		column.Numeric = term.Source().InJSON()
		made.orderColumns = append(made.orderColumns, column)
	}
	var filtered []columns.Column
	for _, condition := range bound.Filter {
		made.Conditions = append(made.Conditions, info.Schema.Condition(condition))
		filtered = append(filtered, info.Schema.Column(condition.Operand()))
	}

	isNarrow := func(list []columns.Column) bool { return len(list) == 0 || len(list) == 1 && list[0].Kind().IsInt() }
	made.Layout = rank.Layout{
		WideKey: !isNarrow(made.keyColumns) || !isNarrow(made.orderColumns), WideOrder: !isNarrow(made.orderColumns),
		Ordered: len(made.orderColumns) > 0, FirstWins: bound.Mode == engines.Earliest,
	}
	isNoText := func(key columns.Column) bool { return key.Kind() != columns.Text && len(key.JSONPath) == 0 }
	made.isTextKey = !bound.WholeRow && !slices.ContainsFunc(made.keyColumns, isNoText)
	made.Scope = lake.Digest(info.ID, lake.AsJSON(made.keyColumns), lake.AsJSON(bound.NullsDistinct), lake.AsJSON(filtered), lake.AsJSON(bound.Filter))
	made.Choice = lake.Digest(made.Scope, lake.AsJSON(made.orderColumns), string(bound.Mode))
	return made, nil
}

// UseWriteOrder has rows ranked by their origins, where they would be by their numbers.
func (r *BoundRule) UseWriteOrder(order WriteOrder) {
	r.WriteOrder, r.Layout.TieBreak = order, len(order) > 0 && r.Layout.Ordered
}

// columns lists what must be read: the keys, then the order, then what the filter tests.
func (r BoundRule) columns() []columns.Column {
	all := slices.Concat(r.keyColumns, r.orderColumns)
	for _, condition := range r.Conditions {
		all = append(all, condition.Column)
	}
	return all
}

// KeepsApart reports whether rows in different partitions of this scheme have different keys.
func (r BoundRule) KeepsApart(partition *lake.Partition) bool {
	for _, source := range partition.Sources {
		// 0.0 and -0.0 are one key and two partitions.
		decides := func(key columns.Column) bool {
			return key.IsPlain() && key.Path.Leaf().ID == source && !key.Kind().IsFloat()
		}
		if !slices.ContainsFunc(r.keyColumns, decides) {
			return false
		}
	}
	return true
}
