package lake

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/rank"
)

// rule is an engines.Rule in terms of a table's fields.
type rule struct {
	engines.Rule

	keys, order []columns.Column
	filter      []columns.Condition
	layout      rank.Layout
	writeOrder  writeOrder
	// isTextKey means that a row's key can be all empty text, which is guarded as a NULL is.
	isTextKey bool
	// scope is the same for two rules that find the same rows equal, and choice for two that
	// also keep the same ones.
	scope, choice string
}

func bind(job engines.Job, info Info) (rule, error) {
	bound, err := job.Bind(describe(job.Table, info))
	if err != nil {
		return rule{}, err
	}
	made := rule{Rule: bound}
	for _, term := range bound.Keys {
		key := info.Schema.Column(term)
		if field := key.Path.Leaf(); field.Holds(columns.Opaque) {
			return rule{}, engines.Invalid.Errorf("%s: values of %q (%s) cannot be compared. Leave it out with --except.",
				job.Table, field.Name, field.Type.Name)
		}
		made.keys = append(made.keys, key)
	}
	for _, term := range bound.Order {
		column := info.Schema.Column(term)
		column.Numeric = term.InJSON()
		made.order = append(made.order, column)
	}
	var filtered []columns.Column
	for _, condition := range bound.Filter {
		made.filter = append(made.filter, info.Schema.Condition(condition))
		filtered = append(filtered, info.Schema.Column(condition.Term))
	}

	isNarrow := func(list []columns.Column) bool { return len(list) == 0 || len(list) == 1 && list[0].Kind().IsInt() }
	made.layout = rank.Layout{
		WideKey: !isNarrow(made.keys) || !isNarrow(made.order), WideOrder: !isNarrow(made.order),
		Ordered: len(made.order) > 0, FirstWins: bound.Mode == engines.Earliest,
	}
	isNoText := func(key columns.Column) bool { return key.Kind() != columns.Text && len(key.JSONPath) == 0 }
	made.isTextKey = !bound.WholeRow && !slices.ContainsFunc(made.keys, isNoText)
	made.scope = digest(info.ID, asJSON(made.keys), asJSON(bound.NullsDistinct), asJSON(filtered), asJSON(bound.Filter))
	made.choice = digest(made.scope, asJSON(made.order), string(bound.Mode))
	return made, nil
}

// useWriteOrder has rows ranked by their origins, where they would be by their numbers.
func (r *rule) useWriteOrder(order writeOrder) {
	r.writeOrder, r.layout.TieBreak = order, len(order) > 0 && r.layout.Ordered
}

// columns lists what must be read: the keys, then the order, then what the filter tests.
func (r rule) columns() []columns.Column {
	all := slices.Concat(r.keys, r.order)
	for _, condition := range r.filter {
		all = append(all, condition.Column)
	}
	return all
}

// mayAdmit reports whether the filter can be true of any row of the file.
func (r rule) mayAdmit(snapshot Snapshot, file *File) bool {
	for _, condition := range r.filter {
		field := condition.Column.Path.Leaf()
		if !condition.MayAdmit(snapshot.Bounds(file, field)) {
			return false
		}
		if values, listed := condition.Candidates(); listed && !snapshot.MayHold(file, field, values) {
			return false
		}
	}
	return true
}

// keepsApart reports whether rows in different partitions of this scheme have different keys.
func (r rule) keepsApart(partition *Partition) bool {
	for _, source := range partition.Sources {
		// 0.0 and -0.0 are one key and two partitions.
		decides := func(key columns.Column) bool {
			return key.IsPlain() && key.Path.Leaf().ID == source && !key.Kind().IsFloat()
		}
		if !slices.ContainsFunc(r.keys, decides) {
			return false
		}
	}
	return true
}

// asJSON is for plain data, which always encodes.
func asJSON[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
