package keyscan

import (
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/rules"
)

// BoundRule is a rules.Rule whose columns are resolved against a table's schema.
type BoundRule struct {
	rules.Rule

	keyColumns, orderColumns []columns.Column
	Conditions               []columns.Condition
	Layout                   rank.Layout
	WriteOrder               WriteOrder
	// isTextKey means that a row's key can be all empty text. The guard for NULL keys covers such keys too.
	isTextKey bool
	// MatchDigest is equal for two rules that treat the same rows as duplicates. RankDigest is equal for two rules
	// that also choose the same survivors.
	MatchDigest, RankDigest string
}

// NewRule resolves a job's key, order and filter against the table's schema.
func NewRule(job engines.Job, info lake.Info) (BoundRule, error) {
	bound, err := rules.Bind(job, lake.Describe(job.Table, info))
	if err != nil {
		return BoundRule{}, err
	}
	rule := BoundRule{Rule: bound}
	for _, term := range bound.Keys {
		key := info.Schema.Column(term)
		if field := key.Path.Leaf(); field.ContainsKind(columns.Opaque) {
			return BoundRule{}, engines.Invalid.Errorf("%s: values of %q (%s) cannot be compared. Leave it out with --except.",
				job.Table, field.Name, field.Type.Name)
		}
		rule.keyColumns = append(rule.keyColumns, key)
	}
	for _, term := range bound.Order {
		column := info.Schema.Column(term)
		column.Numeric = term.Source().InJSON()
		rule.orderColumns = append(rule.orderColumns, column)
	}
	var filtered []columns.Column
	for _, condition := range bound.Filter {
		rule.Conditions = append(rule.Conditions, info.Schema.Condition(condition))
		filtered = append(filtered, info.Schema.Column(condition.Operand()))
	}

	isNarrow := func(list []columns.Column) bool { return len(list) == 0 || len(list) == 1 && list[0].Kind().IsInt() }
	rule.Layout = rank.Layout{
		WideKey: !isNarrow(rule.keyColumns) || !isNarrow(rule.orderColumns), WideOrder: !isNarrow(rule.orderColumns),
		Ordered: len(rule.orderColumns) > 0, FirstWins: bound.Mode == engines.Earliest,
	}
	isNoText := func(key columns.Column) bool { return key.Kind() != columns.Text && len(key.JSONPath) == 0 }
	rule.isTextKey = !bound.WholeRow && !slices.ContainsFunc(rule.keyColumns, isNoText)
	rule.MatchDigest = lake.Digest(info.ID, lake.AsJSON(rule.keyColumns), lake.AsJSON(bound.NullsDistinct), lake.AsJSON(filtered), lake.AsJSON(bound.Filter))
	rule.RankDigest = lake.Digest(rule.MatchDigest, lake.AsJSON(rule.orderColumns), string(bound.Mode))
	return rule, nil
}

// UseWriteOrder makes the ranking compare rows by their origins wherever it would otherwise compare row numbers.
func (r *BoundRule) UseWriteOrder(order WriteOrder) {
	r.WriteOrder, r.Layout.TieBreak = order, len(order) > 0 && r.Layout.Ordered
}

// columns lists the columns to read: the key columns, then the order columns, then the filter's columns.
func (r BoundRule) columns() []columns.Column {
	all := slices.Concat(r.keyColumns, r.orderColumns)
	for _, condition := range r.Conditions {
		all = append(all, condition.Column)
	}
	return all
}

// PartitionsHaveDisjointKeys reports whether rows in different partitions of this partition's scheme always have
// different keys.
func (r BoundRule) PartitionsHaveDisjointKeys(partition *lake.Partition) bool {
	for _, source := range partition.Sources {
		// Floats do not qualify: 0.0 and -0.0 are the same key but different partitions.
		isSourceColumn := func(key columns.Column) bool {
			return key.IsPlain() && key.Path.Leaf().ID == source && !key.Kind().IsFloat()
		}
		if !slices.ContainsFunc(r.keyColumns, isSourceColumn) {
			return false
		}
	}
	return true
}
