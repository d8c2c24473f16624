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
	// Conditions are those of the filter.
	Conditions, markerConditions []columns.Condition
	Layout                       rank.Layout
	WriteOrder                   WriteOrder
	// isTextKey means that a row's key can be all empty text. The guard for NULL keys covers such keys too.
	isTextKey bool
	// MatchDigest is equal for two rules that find the same tables clean. RankDigest is equal for two rules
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
		if key.IsPlain() && key.Path.Leaf().ContainsKind(columns.Opaque) {
			return BoundRule{}, engines.Invalid.Errorf("%s: values of %q (%s) cannot be compared. Leave it out with --except.",
				job.Table, key.Path.Leaf().Name, key.Type().Name)
		}
		rule.keyColumns = append(rule.keyColumns, key)
	}
	for _, term := range bound.Order {
		rule.orderColumns = append(rule.orderColumns, info.Schema.OrderColumn(term))
	}
	if at := slices.IndexFunc(rule.RankedColumns(), columns.Column.HasMixedUnits); at >= 0 {
		return BoundRule{}, engines.Invalid.Errorf("%s: the columns in %s differ in scale or precision. Give them one type.",
			job.Table, slices.Concat(bound.Keys, bound.Order)[at])
	}
	for _, condition := range bound.Filter {
		rule.Conditions = append(rule.Conditions, info.Schema.Condition(condition))
	}
	for _, condition := range bound.DeleteWhen {
		rule.markerConditions = append(rule.markerConditions, info.Schema.Condition(condition))
	}
	isNarrow := func(list []columns.Column) bool { return len(list) == 0 || len(list) == 1 && list[0].Kind().IsInt() }
	rule.Layout = rank.Layout{
		WideKey: !isNarrow(rule.keyColumns) || !isNarrow(rule.orderColumns), WideOrder: !isNarrow(rule.orderColumns),
		Ordered: len(rule.orderColumns) > 0, FirstWins: bound.Mode == engines.Earliest,
	}
	isNoText := func(key columns.Column) bool { return key.Kind() != columns.Text }
	rule.isTextKey = !bound.WholeRow && !slices.ContainsFunc(rule.keyColumns, isNoText)
	rule.MatchDigest = lake.Digest(info.ID, lake.AsJSON(rule.keyColumns), lake.AsJSON(bound.NullsDistinct), lake.AsJSON(rule.Conditions), lake.AsJSON(bound.Filter))
	rule.RankDigest = lake.Digest(rule.MatchDigest, lake.AsJSON(rule.orderColumns), string(bound.Mode))
	if bound.Mode == engines.Prefer {
		rule.RankDigest = lake.Digest(rule.RankDigest, lake.AsJSON(bound.Order), lake.AsJSON(bound.LowestWins))
	}
	if bound.HasMarkers() {
		// Whether a key is deleted depends on which of its rows wins.
		rule.RankDigest = lake.Digest(rule.RankDigest, lake.AsJSON(rule.markerConditions), lake.AsJSON(bound.DeleteWhen), job.Action.TombstoneWindow().String())
		rule.MatchDigest = rule.RankDigest
	}
	return rule, nil
}

// UseWriteOrder makes the ranking compare rows by their origins wherever it would otherwise compare row numbers.
func (r *BoundRule) UseWriteOrder(order WriteOrder) {
	r.WriteOrder, r.Layout.TieBreak = order, len(order) > 0 && r.Layout.Ordered
}

// RankedColumns lists the key columns, and then the order columns.
func (r BoundRule) RankedColumns() []columns.Column {
	return slices.Concat(r.keyColumns, r.orderColumns)
}

// columns lists the columns to read: the RankedColumns, then those of the filter, then those that mark a delete.
func (r BoundRule) columns() []columns.Column {
	all := r.RankedColumns()
	for _, condition := range slices.Concat(r.Conditions, r.markerConditions) {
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
