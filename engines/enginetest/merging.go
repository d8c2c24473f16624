package enginetest

import (
	"bytes"
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

const customerColumns = "id int, email text, verified bool, source text, city text, spent decimal"

var customers = []string{
	"1|a|false|erp|␀|9", "2|a|true|web|␀|␀", "3|a|␀|erp|Bonn|1", "4|b|␀|web|Ulm|␀", "5|b|␀|␀|Kiel|3", "--",
	"6|b|␀|erp|␀|␀", "7|b|␀|erp|=1+1|-2", "8|c|true|web|␀|␀", "9|a|false|web|Jena|␀",
}

var preferenceExamples = []example{{
	name: "each preference breaks the ties of those before it", columns: customerColumns, rows: customers,
	action: Prefer(By("email"), "verified desc", " source = 'erp'", "id ASC"), stay: "2 6 8",
}, {
	name: "NULL loses in either direction", columns: customerColumns, rows: customers,
	action: Prefer(By("email"), "spent asc"), stay: "3 7 8",
}, {
	name: "a row that fails a condition ties with one for which it is unknown", columns: customerColumns, rows: customers,
	action: Prefer(By("email"), "source IN ('shop', 'crm') AND spent > 0", "city desc"), stay: "4 8 9",
}, {
	name: "one condition or one boolean is enough", columns: "id int, key int, paid bool",
	rows: []string{"1|1|false", "2|1|true", "3|1|␀", "4|2|false", "5|2|␀"}, action: Prefer(By("key"), "paid"), stay: "2 4",
}, {
	name: "a boolean can be the latest", columns: "id int, key int, paid bool",
	rows: []string{"1|1|true", "2|1|false", "3|1|␀"}, action: Latest(By("key"), "paid"), stay: "1",
}}

var mergeTests = []test{{"a report lists every row of every duplicated key", func(t *testing.T, store Store) {
	f := newFixture(t, store, Columns(customerColumns), Rows(customers[:5]...), Rows(customers[6:]...))
	before := f.version()
	lines := f.checkReport(t.Context(), Prefer(By("email"), "verified desc", "id desc"))
	if lines == nil {
		return
	}
	require.Equal(t, before, f.version())
	require.Equal(t, []string{"onerow_group", "onerow_outcome", "id", "email", "verified", "source", "city", "spent"}, lines[0])
	seventh := lines[slices.IndexFunc(lines, func(line []string) bool { return line[2] == "7" })]
	require.Equal(t, []string{"kept", "7", "b", "", "erp", "'=1+1"}, seventh[1:7])
	require.Regexp(t, `^-2(\.0+)?$`, seventh[7])
	require.Len(t, f.checkReport(t.Context(), By("id")), 1)
}}, {"a survivor's NULLs are filled and undone, or else the choice is refused by name", func(t *testing.T, store Store) {
	f := newFixture(t, store, Columns(customerColumns), Rows(customers[:5]...), Rows(customers[6:]...))
	action := keepingRemoved(Prefer(By("email"), "verified desc", "source = 'erp'", "id asc"))
	action.FillNulls = engines.Names{"City", "spent"}
	table, err := f.engine.Describe(t.Context(), f.name)
	require.NoError(t, err)
	if !table.Capabilities.UpdatesRows {
		_, err := Deduplicate(t.Context(), f.engine, f.on(action))
		RequireKind(t, engines.Invalid, err, "fill_nulls is for PostgreSQL", table.Engine)
		action.FillNulls, action.AlsoRepoint = nil, engines.Names{"public.notes.customer_id"}
		_, err = Deduplicate(t.Context(), f.engine, f.on(action))
		RequireKind(t, engines.Invalid, err, "also_repoint is for PostgreSQL")
		return
	}
	driver, left := f.checkRun(t.Context(), action)
	require.ElementsMatch(t, Rows("2|a|true|web|Jena|9", "6|b|␀|erp|=1+1|-2", "8|c|true|web|␀|␀"), left)
	require.EqualValues(t, 2, driver.Removal.RowsFilled)
	store.UpdateWhere(t, f.name, Cell{"id", "2"}, Cell{"city", "Rome"})
	f.undo(driver, 6)
	want := f.model.normalizedRows()
	want[1][4], want[1][5] = "Rome", "9" // With no primary key, a row that has changed cannot be told from any other.
	require.ElementsMatch(t, want, f.rows())
}}}

// checkReport compares a report with the model, and returns its lines. It returns nil if the engine writes no reports.
func (f *fixture) checkReport(ctx context.Context, action engines.Action) [][]string {
	t := f.t
	t.Helper()
	reporter, canReport := f.engine.(engines.Reporter)
	if !canReport {
		return nil
	}
	expected, err := f.model.Expect(f.on(action))
	require.NoError(t, err)
	driver, path := f.start(action), filepath.Join(t.TempDir(), "report.csv")
	driver.Job.Preview = true
	require.NoError(t, driver.Scan(ctx))
	count, err := reporter.WriteReport(ctx, driver.Job, driver.Found, path, driver.Journal.Attempt())
	require.NoError(t, err)
	lines := must(csv.NewReader(bytes.NewReader(must(os.ReadFile(path)))).ReadAll())
	require.Len(t, lines, int(count)+1)

	var groups [][]Row
	kept := map[string]string{}
	for _, line := range lines[1:] {
		if line[0] != strconv.Itoa(len(groups)) {
			groups = append(groups, nil)
		}
		require.Equal(t, strconv.Itoa(len(groups)), line[0], "groups are numbered in order")
		if groups[len(groups)-1] = append(groups[len(groups)-1], line[2:]); line[1] == "kept" {
			require.Len(t, groups[len(groups)-1], 1, "the row that is kept comes first")
		}
	}
	for i, line := 0, 1; i < len(groups); i, line = i+1, line+len(groups[i]) {
		if kept[ids(groups[i])] = "none"; lines[line][1] == "kept" {
			kept[ids(groups[i])] = lines[line][2]
		}
	}
	for _, group := range expected.Groups {
		if group.IsDeleted {
			require.Equal(t, "none", kept[ids(group.Rows)], "%+v", action)
		} else if len(group.Rows) > 1 {
			require.Contains(t, strings.Fields(ids(group.Best)), kept[ids(group.Rows)], "%+v", action)
		}
	}
	require.Len(t, groups, int(expected.Stats.DuplicateKeys+expected.Stats.KeysDeleted))
	return lines
}
