package interop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// model is a table of random rows, and what it must hold. Its columns are id, k and the typed ones.
type model struct {
	*table
	random  *rand.Rand
	columns []*column
	records []record
	lastID  int
}

type column struct {
	name string
	*columnType
	// transform is the one by which the table is partitioned, or was until partitionDropped.
	transform        string
	partitionDropped bool
	// byGroup has a partition column's value for each group of rows. There are few groups, so that
	// rows share partitions.
	byGroup []string
}

type record struct {
	id, key int
	// values holds a constant SQL expression for each column that the row was written with.
	values map[*column]string
}

const (
	groups        = 4
	keys          = 12
	rowsPerInsert = 14
)

func newModel(t *testing.T, f format, random *rand.Rand, columns []*column) *model {
	t.Helper()
	m := &model{random: random, columns: columns}
	definitions, partitioning := []string{"id BIGINT", "k INT"}, []string(nil)
	for _, c := range columns {
		definitions = append(definitions, c.name+" "+c.sql)
		if c.transform != "" {
			partitioning = append(partitioning, f.partitionField(c.transform, c.name))
		}
	}
	m.table = f.create(t, strings.Join(definitions, ", "), partitioning...)
	t.Log("partitioned by", partitioning)
	return m
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (m *model) randomValue(c *column, group int) string {
	values := append(slices.Clone(c.values), "NULL")
	if c.transform == "" {
		return c.cast(pick(m.random, values))
	}
	if c.byGroup == nil {
		c.byGroup = slices.DeleteFunc(values, func(value string) bool { return !m.format.canPartitionBy(value) })
		m.random.Shuffle(len(c.byGroup), func(i, j int) { c.byGroup[i], c.byGroup[j] = c.byGroup[j], c.byGroup[i] })
		for i, value := range c.byGroup {
			c.byGroup[i] = c.cast(value)
		}
	}
	return c.cast(c.byGroup[group%len(c.byGroup)])
}

func (m *model) newRecord() record {
	m.lastID++
	made, group := record{id: m.lastID, key: m.random.IntN(keys), values: map[*column]string{}}, m.random.IntN(groups)
	for _, c := range m.columns {
		made.values[c] = m.randomValue(c, group)
	}
	return made
}

func (m *model) names() []string {
	names := []string{"id", "k"}
	for _, c := range m.columns {
		names = append(names, c.name)
	}
	return names
}

// expressions returns each record as a row of SQL constants.
func (m *model) expressions(records []record) []row {
	rows := make([]row, len(records))
	for i, r := range records {
		rows[i] = row{strconv.Itoa(r.id), strconv.Itoa(r.key)}
		for _, c := range m.columns {
			value, written := r.values[c]
			if !written {
				value = c.cast("NULL")
			}
			rows[i] = append(rows[i], value)
		}
	}
	return rows
}

func (m *model) valuesClause(records []record) string {
	var tuples []string
	for _, values := range m.expressions(records) {
		tuples = append(tuples, "("+strings.Join(values, ", ")+")")
	}
	return "VALUES " + strings.Join(tuples, ", ")
}

// insert appends random rows, and a newer copy of one of them so that any key has a duplicate.
func (m *model) insert() {
	var added []record
	for range rowsPerInsert {
		added = append(added, m.newRecord())
	}
	m.lastID++
	added = append(added, record{id: m.lastID, key: added[0].key, values: maps.Clone(added[0].values)})
	m.exec(fmt.Sprintf("INSERT INTO $t (%s) %s", strings.Join(m.names(), ", "), m.valuesClause(added)))
	m.records = append(m.records, added...)
}

func (m *model) deleteSome() {
	remainder := m.random.IntN(5)
	m.exec(fmt.Sprintf("DELETE FROM $t WHERE id %% 5 = %d", remainder))
	m.records = slices.DeleteFunc(m.records, func(r record) bool { return r.id%5 == remainder })
}

func (m *model) updateSome() {
	remainder, c := m.random.IntN(4), pick(m.random, m.columns)
	value := m.randomValue(c, m.random.IntN(groups))
	m.exec(fmt.Sprintf("UPDATE $t SET %s = %s WHERE id %% 4 = %d", c.name, value, remainder))
	for _, r := range m.records {
		if r.id%4 == remainder {
			r.values[c] = value
		}
	}
}

// mergeSome deletes a row, gives another a new key, and inserts a third.
func (m *model) mergeSome() {
	at := m.random.IntN(len(m.records) - 1)
	m.records[at+1].key = m.random.IntN(keys)
	source := []record{m.records[at], m.records[at+1], m.newRecord()}
	names := strings.Join(m.names(), ", ")
	m.exec(fmt.Sprintf("MERGE INTO $t t USING (SELECT * FROM (%s) AS v (%s)) s ON t.id = s.id "+
		"WHEN MATCHED AND s.id = %d THEN DELETE WHEN MATCHED THEN UPDATE SET k = s.k WHEN NOT MATCHED THEN INSERT (%[2]s) VALUES (s.%[4]s)",
		m.valuesClause(source), names, source[0].id, strings.Join(m.names(), ", s.")))
	m.records = append(slices.Delete(m.records, at, at+1), source[2])
}

// randomFilter returns a condition on the column that engines can answer from statistics.
func (m *model) randomFilter(c *column) string {
	value := pick(m.random, m.records).values[c]
	if c.nested || value == "" || strings.Contains(value, "(NULL AS") {
		return c.name + pick(m.random, []string{" IS NULL", " IS NOT NULL"})
	}
	if !c.float {
		return c.name + pick(m.random, []string{" = ", " = ", " <= ", " >= "}) + value
	}
	// Even on their own files, the engines' statistics disagree with their SQL on the order of
	// NaN and of the two zeros.
	if strings.Contains(value, "NaN") || strings.Contains(value, "0.0'") {
		return c.name + " < " + c.cast("10")
	}
	return c.name + pick(m.random, []string{" = ", " <= "}) + value
}

// verifyRows checks every value of the table. It returns the ids that each filter should find,
// from a scan that skips nothing.
func (m *model) verifyRows(filters ...string) [][]string {
	m.t.Helper()
	names := m.names()
	expected := map[string]row{}
	for _, values := range m.format.engine.evaluate(m.t, m.expressions(m.records)) {
		expected[values[0]] = values
	}
	matches := make([][]string, len(filters))
	for _, values := range m.query("SELECT " + strings.Join(slices.Concat(names, filters), ", ") + " FROM $t") {
		id := values[0]
		require.Contains(m.t, slices.Collect(maps.Keys(expected)), id, "the table has a row too many")
		for i, name := range names {
			require.Equal(m.t, expected[id][i], values[i], "column %s of row %s", name, id)
		}
		delete(expected, id)
		for i, matched := range values[len(names):] {
			if matched == "true" {
				matches[i] = append(matches[i], id)
			}
		}
	}
	require.Empty(m.t, slices.Sorted(maps.Keys(expected)), "the table has lost these rows")
	return matches
}

// verify checks every value, and a filter on every column. It returns the filters, and the ids that each found.
func (m *model) verify() (filters []string, matches [][]string) {
	m.t.Helper()
	some := pick(m.random, m.records)
	filters = []string{fmt.Sprintf("id >= %d AND k <= %d", some.id, some.key)}
	for _, c := range m.columns {
		filters = append(filters, m.randomFilter(c))
	}
	matches = m.verifyRows(filters...)

	var scans []string
	for i, filter := range filters {
		scans = append(scans, fmt.Sprintf("SELECT %d, id FROM $t WHERE %s", i, filter))
	}
	found := map[string][]string{}
	for _, values := range m.query(strings.Join(scans, " UNION ALL ")) {
		found[values[0]] = append(found[values[0]], values[1])
	}
	for i, filter := range filters {
		require.ElementsMatch(m.t, matches[i], found[strconv.Itoa(i)], "WHERE %.200s", filter)
	}
	return filters, matches
}

// useAndMaintain does what a table's users do after onerow has been there: they read it, filter it,
// delete from it and maintain it.
func (m *model) useAndMaintain() {
	m.t.Helper()
	filters, matches := m.verify()
	for _, i := range m.random.Perm(len(filters)) {
		if len(matches[i]) > 0 && len(matches[i]) <= len(m.records)/2 {
			m.exec("DELETE FROM $t WHERE " + filters[i])
			m.records = slices.DeleteFunc(m.records, func(r record) bool { return slices.Contains(matches[i], strconv.Itoa(r.id)) })
			break
		}
	}
	m.maintain()
	m.verifyRows()
}

// keepLatest keeps the row with the greatest id for each value of k and of the column, if there is one.
func (m *model) keepLatest(c *column) {
	latest := map[string]int{}
	for i, values := range m.format.engine.evaluate(m.t, m.expressions(m.records)) {
		key := values[1]
		if c != nil {
			value := values[slices.Index(m.names(), c.name)]
			if c.float && value == "-0.0" {
				value = "0.0"
			}
			key += " " + value
		}
		latest[key] = max(latest[key], m.records[i].id)
	}
	survivors := slices.Collect(maps.Values(latest))
	m.records = slices.DeleteFunc(m.records, func(r record) bool { return !slices.Contains(survivors, r.id) })
}
