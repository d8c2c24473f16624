package enginetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

var tableTests = []test{
	{"an empty table has nothing to remove", testEmptyTable},
	{"a table without duplicates gets no commit and no backup", testNoDuplicates},
	{"odd names work as names", testOddNames},
	{"wrong names are answered with the right ones", testWrongNames},
	{"tables are listed in pages", testListing},
	{"the identifier fields are the default key", testIdentifierKey},
	{"samples show the worst keys with the survivor first", testSamples},
	{"a second run sees what was written since the first", testSecondRun},
}

func testEmptyTable(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout)
	require.Equal(t, engines.Stats{}, f.deduplicate(latestOrder).Found.Stats)

	f.append(Rows("1|a|1", "2|a|2"))
	store.DeleteWhere(t, f.name, Cell{"key", "a"})
	driver := f.deduplicate(latestOrder)
	require.Equal(t, engines.Stats{}, driver.Found.Stats)
	require.Nil(t, driver.Removal)
}

func testNoDuplicates(t *testing.T, store Store) {
	f := newOrders(t, store)
	before := f.version()
	driver := f.deduplicate(withBackup(By("key", "version")))
	require.Equal(t, engines.Stats{Rows: 6, MaxCopies: 1}, driver.Found.Stats)
	require.EqualValues(t, 3, f.preview(withBackup(latestOrder)).RowsToRemove)
	require.Equal(t, before, f.version())
	require.Empty(t, f.backups())
}

func testOddNames(t *testing.T, store Store) {
	name := newName()
	if !store.Traits().PlainNames {
		name.Namespace, name.Name = []string{"Suite's é"}, `Order "Items".é;-- %s $1 `+name.Name
	}
	layout := Layout{Columns: []Column{{"id", Int}, {`Key "é";--`, Text}, {"a.b c", Int}, {"select", Int}, {`it's 100%d \`, Text}}}
	f := newNamedFixture(t, store, name, layout, Rows("1|a|1|1|x", "2|a|2|1|x", "3|b|1|1|x", "4|a|3|2|x"))

	driver, left := f.checkRun(t.Context(), withBackup(where(Latest(By(`key "É";--`, `it's 100%d \`), "a.b c"), `"select" = 1`)))
	require.Equal(t, "2 3 4", ids(left))
	require.Equal(t, []string{`Key "é";--`, `it's 100%d \`}, driver.Found.Keys)
	require.ElementsMatch(t, f.model.Rows, store.Rows(t, driver.Backup.Table))
	f.undo(driver, 1)
	require.ElementsMatch(t, f.model.Rows, f.rows())
}

func testWrongNames(t *testing.T, store Store) {
	f := newFixture(t, store, Columns("id int, name text, tags no-equality, doc json"),
		Rows(`1|a|{"a":1}|{"at":"noon"}`, `1|a|{"a":1}|{"at":"dusk"}`))
	before := f.version()
	_, err := f.engine.Describe(t.Context(), f.name.Sibling(f.name.Name+"s"))
	RequireKind(t, engines.Invalid, err, "no such table", f.name.String()+`"`)
	_, err = f.engine.Describe(t.Context(), engines.TableName{Connection: "test", Namespace: []string{"nowhere"}, Name: "orders"})
	RequireKind(t, engines.Invalid, err, "no such table")

	for _, wrong := range []struct {
		action engines.Action
		parts  []string
	}{
		{By("nane"), []string{`no column "nane"`, `"name"`}},
		{By(), []string{"--keys", `"id"`}},
		{By("tags"), []string{"without equality", `"id"`}},
		{By("lower(id)"), []string{"takes text"}},
		{Latest(By("id"), "name"), []string{"text(name)", `"id"`}},
		{Latest(By("id"), "doc.at"), []string{"text(doc.at)"}},
		{where(By("id"), "di = 1"), []string{`no column "di"`}},
	} {
		_, err := Deduplicate(t.Context(), f.engine, f.on(wrong.action))
		RequireKind(t, engines.Invalid, err, wrong.parts...)
		require.NotRegexp(t, "noon|dusk", err.Error())
	}
	require.Equal(t, before, f.version())
}

func testListing(t *testing.T, store Store) {
	first, second := newFixture(t, store, ordersLayout), newFixture(t, store, ordersLayout)
	const pageSize = 25
	var paths []string
	for after := ""; ; after = paths[len(paths)-1] {
		page, err := first.engine.ListTables(t.Context(), after, pageSize)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page), pageSize)
		if len(page) == 0 {
			break
		}
		for _, table := range page {
			require.Greater(t, table.Path(), after)
			paths = append(paths, table.Path())
		}
	}
	require.True(t, slices.IsSorted(paths))
	require.Subset(t, paths, []string{first.name.Path(), second.name.Path()})
}

func testIdentifierKey(t *testing.T, store Store) {
	layout := ordersLayout
	layout.Identifier = []string{"key"}
	f := newFixture(t, store, layout, ordersRows)
	if !store.Traits().Identifiers {
		_, err := Deduplicate(t.Context(), f.engine, f.on(By()))
		RequireKind(t, engines.Invalid, err, "declares no identifier fields")
		return
	}
	RequireWarning(t, f.preview(By("version")).Warnings, engines.WarnKeyDiffers)
	driver, left := f.checkRun(t.Context(), Latest(By(), "version"))
	require.Equal(t, []string{"key"}, driver.Found.Keys)
	require.Equal(t, "3 5 6", ids(left))
}

func testSamples(t *testing.T, store Store) {
	long := strings.Repeat("é", engines.MaxSampleLength)
	f := newFixture(t, store, Columns("id int, key text, note text"),
		Rows("1|few|x", "2|many|x", "3|some|"+long+"a", "4|few|x", "5|some|␀", "6|once|x"),
		Rows("7|some|"+long+"b", "8|many|x", "9|many|x", "10|many|x", "11|many|x", "12|many|x", "13|many|x"))
	require.Empty(t, f.preview(By("key")).Samples)
	found, err := Preview(t.Context(), f.engine, f.on(Latest(By("key"), "id")), 2)
	require.NoError(t, err)

	require.Len(t, found.Samples, 2)
	many, some := found.Samples[0], found.Samples[1]
	require.Equal(t, []int64{7, 3}, []int64{many.Copies, some.Copies})
	require.Len(t, many.Columns[0].Values, engines.MaxSampleRows)
	require.Equal(t, []string{"13", "7"}, []string{*many.Columns[0].Values[0], *some.Columns[0].Values[0]})
	require.Equal(t, engines.SampleColumn{Name: "key", Values: []*string{new("some"), new("some"), new("some")}}, some.Columns[1])
	require.True(t, some.Columns[2].Differs)
	require.False(t, many.Columns[2].Differs)
	require.Contains(t, some.Columns[2].Values, (*string)(nil))
	require.Len(t, []rune(*some.Columns[2].Values[0]), engines.MaxSampleLength)
}

func testSecondRun(t *testing.T, store Store) {
	f := newOrders(t, store)
	f.deduplicate(latestOrder)
	require.Nil(t, f.deduplicate(latestOrder).Removal)
	f.append(Rows("7|a|0", "8|c|2", "9|d|1"))
	require.EqualValues(t, 2, f.deduplicate(latestOrder).Removal.RowsToRemove)
	f.requireIDs("5 6 8 9")
}
