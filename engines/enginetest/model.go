package enginetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/rules"
)

// Model is an in-memory reference implementation that computes the expected result of an action.
type Model struct {
	Layout Layout
	// Rows are in the order in which they were written.
	Rows []Row
	// Tombstones holds the delete markers that runs have removed, by the rule's TombstoneID.
	Tombstones map[string][]Row
}

// Expectation is the right answer for one action, at Now.
type Expectation struct {
	Rule  rules.Rule
	Stats engines.Stats
	// Groups has the rows of each key.
	Groups []Group
	// Untouched rows are left out by the filter, or by a NULL or empty key.
	Untouched []Row
}

// Group is the rows of one key.
type Group struct {
	Rows []Row
	// Best holds the rows that tie for survivor, in write order.
	Best []Row
	// IsDeleted means that no row stays. The model takes it that a marker ties only with other markers.
	IsDeleted bool
}

// Describe is the definition that an engine should find for the layout.
func (l Layout) Describe() engines.Description {
	kinds := map[Type]datatype.Kind{
		Int: datatype.Integer, Float: datatype.Float, Decimal: datatype.Decimal, Text: datatype.Text,
		Bool: datatype.Boolean, Date: datatype.Date, Timestamp: datatype.TimestampTZ, JSON: datatype.JSON,
		Struct: datatype.Struct, IntList: datatype.Other, NoEquality: datatype.Other,
	}
	description := engines.Description{Identifier: l.Identifier, Capabilities: engines.Capabilities{UpdatesRows: true}}
	for _, column := range l.Columns {
		described := datatype.Column{Name: column.Name, Kind: kinds[column.Type], NoEquality: column.Type == NoEquality}
		if column.Type == Struct {
			described.Fields = []datatype.Column{{Name: "n", Kind: datatype.Integer}, {Name: "s", Kind: datatype.Text}}
		}
		description.Columns = append(description.Columns, described)
	}
	return description
}

// Expect groups and ranks the rows, and returns the expected result of the action.
func (m Model) Expect(action engines.Action) (Expectation, error) {
	rule, err := rules.Bind(engines.Job{Action: action, Now: Now}, m.Layout.Describe())
	if err != nil {
		return Expectation{}, err
	}
	expected := Expectation{Rule: rule}
	groupOf := map[string]int{}
	for _, row := range m.Rows {
		row = m.Layout.Normalize(row)
		if !m.Layout.matches(row, rule.Filter) {
			expected.Untouched = append(expected.Untouched, row)
			continue
		}
		key, hasNull := m.Layout.Key(row, rule)
		expected.Stats.Add(engines.Stats{Rows: 1, MaxCopies: 1, NullKeyRows: oneIf(hasNull)})
		if hasNull && rule.NullsDistinct {
			expected.Untouched = append(expected.Untouched, row)
			continue
		}
		if _, known := groupOf[key]; !known {
			groupOf[key], expected.Groups = len(expected.Groups), append(expected.Groups, Group{})
		}
		expected.Groups[groupOf[key]].add(row, m.Layout, rule)
	}
	outranked := map[int]bool{}
	for _, tombstone := range m.Tombstones[rule.TombstoneID()] {
		key, _ := m.Layout.Key(tombstone, rule)
		if at, known := groupOf[key]; known && action.TombstoneWindow() > 0 && m.Layout.prefer(tombstone, expected.Groups[at].Best[0], rule) > 0 {
			outranked[at] = true
		}
	}
	for at := range expected.Groups {
		group := &expected.Groups[at]
		group.IsDeleted = outranked[at] || rule.HasMarkers() && m.Layout.matches(group.Best[0], rule.DeleteWhen)
		if outranked[at] {
			group.Best = nil
		}
		expected.count(*group, m.Layout)
		group.fillNulls(m.Layout, rule)
	}
	return expected, nil
}

func (e *Expectation) count(group Group, layout Layout) {
	copies := int64(len(group.Rows))
	counts := engines.Stats{RowsToRemove: copies, KeysDeleted: 1, DeletedKeyRows: copies}
	if !group.IsDeleted && copies == 1 {
		return
	} else if !group.IsDeleted {
		counts = engines.Stats{RowsToRemove: copies - 1, DuplicateKeys: 1, MaxCopies: copies}
		counts.Copies.Add(copies, 1)
	}
	_, hasNull := layout.Key(group.Rows[0], e.Rule)
	counts.NullKeyRowsToRemove, counts.Ties = oneIf(hasNull)*counts.RowsToRemove, oneIf(len(group.Best) > 1 && e.Rule.Mode != engines.Any)
	e.Stats.Add(counts)
}

// remember adds the tombstones that a run leaves.
func (m *Model) remember(run Expectation) {
	if m.Tombstones == nil {
		m.Tombstones = map[string][]Row{}
	}
	for _, group := range run.Groups {
		if group.IsDeleted {
			m.Tombstones[run.Rule.TombstoneID()] = append(m.Tombstones[run.Rule.TombstoneID()], group.Best...)
		}
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (g *Group) add(row Row, layout Layout, rule rules.Rule) {
	g.Rows = append(g.Rows, row)
	better := 1
	if len(g.Best) > 0 {
		better = layout.prefer(row, g.Best[0], rule)
	}
	if better > 0 {
		g.Best = nil
	}
	if better >= 0 {
		g.Best = append(g.Best, row)
	}
}

// fillNulls gives the best row, for each NULL, the value of the best other row that has one. The order must have no ties.
func (g *Group) fillNulls(layout Layout, rule rules.Rule) {
	ranked := slices.SortedFunc(slices.Values(g.Rows), func(a, b Row) int { return layout.prefer(b, a, rule) })
	for i, column := range layout.Columns {
		if at := slices.IndexFunc(ranked, func(row Row) bool { return row[i] != Null }); at > 0 && !g.IsDeleted && rule.Fills(column.Name) {
			g.Best[0] = slices.Clone(g.Best[0])
			g.Best[0][i] = ranked[at][i]
		}
	}
}

// Key encodes a row's key so that equal keys give equal strings. hasNull is also true if every term of the key
// is empty text.
func (l Layout) Key(row Row, rule rules.Rule) (key string, hasNull bool) {
	allEmpty := !rule.WholeRow
	for _, term := range rule.Keys {
		value := l.value(row, term)
		key, hasNull = key+value.identity(), hasNull || value.null
		allEmpty = allEmpty && value.kind == datatype.Text && value.text == ""
	}
	return key, hasNull || allEmpty
}

// prefer is positive if a should stay rather than b, and zero for a tie.
func (l Layout) prefer(a, b Row, rule rules.Rule) int {
	for i, term := range rule.Order {
		x, y := l.value(a, term), l.value(b, term)
		order := int(oneIf(x.isOrdered()) - oneIf(y.isOrdered()))
		if x.isOrdered() && y.isOrdered() {
			order = x.compare(y)
			if rule.LowestWins[i] {
				order = -order
			}
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// Refuses reports whether a guard stops the run.
func (e Expectation) Refuses() bool {
	return slices.ContainsFunc(e.Rule.Warnings(e.Stats), func(w engines.Warning) bool { return w.Refuses })
}

// Verify returns an error if the rows left by a run are not the expected ones. If knowsOrder is set, write
// order must break ties.
func (e Expectation) Verify(left []Row, knowsOrder bool) error {
	remaining := map[string]int{}
	for _, row := range left {
		remaining[row.String()]++
	}
	take := func(row Row) bool {
		if remaining[row.String()] == 0 {
			return false
		}
		remaining[row.String()]--
		return true
	}
	for _, row := range e.Untouched {
		if !take(row) {
			return fmt.Errorf("the row %s should not have been touched, and is gone", row)
		}
	}
	for _, group := range e.Groups {
		if group.IsDeleted {
			continue
		}
		best := group.Best
		if knowsOrder && e.Rule.Mode == engines.Earliest {
			best = best[:1]
		} else if knowsOrder {
			best = best[len(best)-1:]
		}
		if !slices.ContainsFunc(best, take) {
			return fmt.Errorf("of the rows %s, one of %s should have stayed", group.Rows, best)
		}
	}
	for row, extra := range remaining {
		if extra > 0 {
			return fmt.Errorf("the table has %d too many of the row %s", extra, row)
		}
	}
	return nil
}

func (r Row) String() string {
	return strings.ReplaceAll(fmt.Sprintf("%q", []string(r)), `"`+Null+`"`, "NULL")
}
