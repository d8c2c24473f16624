package enginetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Few values, and awkward ones, so that keys repeat and orders tie.
var randomColumns = []struct {
	Column
	values []string
}{
	{Column{"n", Int}, []string{"0", "1", "-1", "4294967296", "9007199254740992", "9007199254740993"}},
	{Column{"region", Text}, []string{"eu", "us", "asia"}},
	{Column{"name", Text}, []string{"", "a", "A", "a ", " A\t", "é", "É", "10", "9"}},
	{Column{"score", Float}, []string{"0", "-0", "NaN", "1.5", "-2"}},
	{Column{"amount", Decimal}, []string{"1", "1.50", "1.5", "-0.0001"}},
	{Column{"paid", Bool}, []string{"true", "false"}},
	{Column{"day", Date}, []string{"1969-12-31", "2026-03-04", "2026-03-09"}},
	{Column{"at", Timestamp}, []string{"2026-03-09T12:00:00Z", "2026-03-09T13:00:00+01:00", "2026-03-09T12:00:00.000001Z", "1960-01-01T00:00:00Z"}},
	{Column{"pair", Struct}, []string{`{"n":1,"s":"x"}`, `{"n":2,"s":"X"}`, `{"n":1,"s":null}`, `{"n":null,"s":null}`}},
	{Column{"list", IntList}, []string{"[]", "[1]", "[1,null]"}},
	{Column{"doc", JSON}, []string{`{"k":1,"v":2,"s":"x"}`, `{"k":1.0,"v":10,"s":"X"}`, `{"k":"1","v":-0.5}`, `{"k":null,"s":"y"}`, `{}`}},
}

var (
	randomKeys = []string{
		"n", "region", "name", "score", "amount", "paid", "day", "at", "pair", "list", "pair.n", "doc.k",
		"lower(name)", "upper(trim(name))", "trim(name)", "lower(pair.s)", "lower(doc.s)",
		"coalesce(pair.n, n)", "coalesce(n, pair.n, 1)", "coalesce(doc.k, doc.v)", "coalesce(doc.k, name, '10')", "nullif(n, 0)",
		"nullif(trim(name), '')", "digits(name)", "digits(doc.v)", "replace(name, ' ', '')", "date(at)", "date(day)",
	}
	randomOrders = []string{"id", "n", "score", "amount", "day", "at", "text(name)", "pair.n", "doc.v", "text(doc.s)",
		"coalesce(pair.n, n)", "date(at)", "lower(name)", "nullif(n, 1)", "paid",
	}
	randomFilters = []string{
		"n > 0", "n <> 9007199254740992 AND id > 10", "region IN ('eu', 'us')", "region = 'eu'", "name NOT IN ('a', '')", "amount < 1.5",
		"paid = true", "day >= now() - 7d", "at <= '2026-03-09 12:00'", "pair.s IS NULL", "pair IS NOT NULL", "doc.v >= 2", "doc.k = 1",
	}
)

// RunProperty checks random tables against the model, one for each seed from firstSeed on. Each table gets
// three rounds of appends and a run, which costs about a dozen calls to the store.
func RunProperty(t *testing.T, store Store, firstSeed uint64, tables int) {
	for seed := firstSeed; seed < firstSeed+uint64(tables); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkRandomTable(t, store, generator{Rand: rand.New(rand.NewPCG(seed, 0))}) })
	}
}

func checkRandomTable(t *testing.T, store Store, random generator) {
	f := newFixture(t, store, random.layout())
	table, err := f.engine.Describe(t.Context(), f.name)
	require.NoError(t, err)
	random.fillsNulls = table.Capabilities.UpdatesRows
	action, written := random.action(), 0
	for round := range 3 {
		if stateDir := store.Traits().StateDir; stateDir != "" {
			DamageIndexes(stateDir, rand.New(rand.NewPCG(uint64(written), uint64(round))))
		}
		for range 1 + random.IntN(2) {
			rows := random.rows(written, f.model.Rows)
			f.append(rows)
			written += len(rows)
		}
		// Most runs repeat the last action, as a nightly one does.
		if random.IntN(3) == 0 {
			action = random.action()
		}
		ctx := t.Context()
		if random.IntN(5) == 0 {
			ctx = faults.WithCollidingHashes(ctx)
		}
		if random.IntN(3) == 0 {
			f.checkReport(ctx, action)
		}
		driver, left := f.checkRun(ctx, action)
		if driver.Removal != nil && random.IntN(4) == 0 {
			f.undo(driver, driver.Removal.RowsToRemove)
			require.ElementsMatch(t, f.model.normalizedRows(), f.rows())
			// The rows that came back are no longer in the order in which they were written.
			return
		}
		if f.model.keepOnly(left); len(action.FillNulls) > 0 {
			f.model.Rows = left
		}
	}
}

func (m Model) normalizedRows() []Row {
	rows := make([]Row, len(m.Rows))
	for i, row := range m.Rows {
		rows[i] = m.Layout.Normalize(row)
	}
	return rows
}

// keepOnly updates the model to the rows that a run left, preserving their write order.
func (m *Model) keepOnly(left []Row) {
	remaining := map[string]int{}
	for _, row := range left {
		remaining[row.String()]++
	}
	m.Rows = slices.DeleteFunc(m.normalizedRows(), func(row Row) bool {
		remaining[row.String()]--
		return remaining[row.String()] < 0
	})
}

type generator struct {
	*rand.Rand
	fillsNulls bool
}

func (g generator) some(from []string, maxCount int) []string {
	var picked []string
	for _, at := range g.Perm(len(from))[:1+g.IntN(maxCount)] {
		picked = append(picked, from[at])
	}
	return picked
}

func (g generator) one(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) layout() Layout {
	layout := Layout{Columns: []Column{{"id", Int}}, PartitionBy: g.one("", "", "region")}
	for _, column := range randomColumns {
		layout.Columns = append(layout.Columns, column.Column)
	}
	return layout
}

// rows makes some rows at random, and some as near copies of earlier ones.
func (g generator) rows(lastID int, earlier []Row) []Row {
	rows := slices.Clone(earlier)
	for i := range 20 + g.IntN(100) {
		row := Row{strconv.Itoa(lastID + i + 1)}
		for _, column := range randomColumns {
			row = append(row, g.one(append(slices.Clone(column.values), Null)...))
		}
		if len(rows) > 0 && g.IntN(3) == 0 {
			from := 1 + g.IntN(2)
			copy(row[from:], rows[g.IntN(len(rows))][from:])
		}
		rows = append(rows, row)
	}
	return rows[len(earlier):]
}

func (g generator) action() engines.Action {
	action := withNulls(By(g.some(randomKeys, 4)...), engines.NullKeys(g.one("equal", "equal", "equal", "distinct", "distinct", "")))
	if g.IntN(5) == 0 {
		action = wholeRow(append(g.some([]string{"n", "doc", "pair", "score"}, 2), "id")...)
	}
	if mode := engines.Mode(g.one("any", "latest", "earliest", "prefer")); mode != engines.Any {
		action.Survivor = engines.Survivor{Mode: mode, OrderBy: g.some(randomOrders, 3)}
	}
	lastTerm := "id"
	for i, term := range action.Survivor.OrderBy {
		if action.Survivor.Mode == engines.Prefer {
			action.Survivor.OrderBy[i], lastTerm = g.one(term+" asc", term+" desc", "name desc", g.one(randomFilters...), g.one(randomFilters...)), "id asc"
		}
	}
	if action.Survivor.OrderBy != nil && g.IntN(2) == 0 && g.fillsNulls {
		action.FillNulls, action.Survivor.OrderBy = engines.Names{engines.WholeRow}, append(action.Survivor.OrderBy, lastTerm)
	}
	if g.IntN(2) == 0 {
		action.Where = g.one(randomFilters...)
	}
	if action.Survivor.OrderBy != nil && g.IntN(2) == 0 {
		// Where a marker ties with another row, engines may differ in which was written last.
		action.DeleteWhen, action.Survivor.OrderBy = g.one(randomFilters...), append(action.Survivor.OrderBy, lastTerm)
	}
	return keepingRemoved(action)
}
