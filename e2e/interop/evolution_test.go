package interop

import (
	"fmt"
	"slices"
	"strings"
)

// An evolution changes a table's definition through Spark. It does nothing where no column fits it.
type evolution func(*model)

var (
	schemaEvolutions    = []evolution{(*model).addColumn, (*model).replaceColumn, (*model).renameColumn, (*model).widenColumns}
	partitionEvolutions = []evolution{(*model).addPartitionField, (*model).dropPartitionField}
)

// someColumn returns a random column that fits, or nil.
func (m *model) someColumn(fits func(*column) bool) *column {
	for _, i := range m.random.Perm(len(m.columns)) {
		if fits(m.columns[i]) {
			return m.columns[i]
		}
	}
	return nil
}

func neverPartitioned(c *column) bool { return c.transform == "" }

func (m *model) addColumnNamed(name string) {
	added := &column{name: name, columnType: pick(m.random, m.format.types)}
	m.exec("ALTER TABLE $t ADD COLUMN " + added.name + " " + added.sql)
	m.columns = append(m.columns, added)
}

func (m *model) addColumn() { m.addColumnNamed(fmt.Sprint("added_", m.lastID, "_", len(m.columns))) }

// replaceColumn drops a column and adds one of the same name, which must not show the old values.
func (m *model) replaceColumn() {
	if dropped := m.someColumn(neverPartitioned); dropped != nil {
		m.exec("ALTER TABLE $t DROP COLUMN " + dropped.name)
		m.columns = slices.DeleteFunc(m.columns, func(c *column) bool { return c == dropped })
		m.addColumnNamed(dropped.name)
	}
}

func (m *model) renameColumn() {
	c := pick(m.random, m.columns)
	m.exec(fmt.Sprintf("ALTER TABLE $t RENAME COLUMN %s TO %[1]s_renamed", c.name))
	c.name += "_renamed"
}

// widenColumns widens each number that can be, and gives each struct a further field.
func (m *model) widenColumns() {
	for _, c := range m.columns {
		// Delta Lake keeps a partition's value as text, and 0.1 is another number as a double than as a float.
		if c.wider == nil || c.float && m.format.isDelta && !neverPartitioned(c) {
			continue
		}
		widen := c.wider.cast
		if c.columnType == sparkStructType {
			m.exec("ALTER TABLE $t ADD COLUMN " + c.name + ".added DOUBLE")
			widen = func(old string) string {
				return c.wider.cast(strings.ReplaceAll("IF($v IS NULL, NULL, struct($v.n, $v.s, NULL))", "$v", old))
			}
		} else {
			m.exec("ALTER TABLE $t ALTER COLUMN " + c.name + " TYPE " + c.wider.sql)
		}
		for _, r := range m.records {
			if old, written := r.values[c]; written {
				r.values[c] = widen(old)
			}
		}
		// Old and new files go on sharing partitions.
		for i, old := range c.byGroup {
			c.byGroup[i] = widen(old)
		}
		c.columnType = c.wider
	}
}

func (m *model) addPartitionField() {
	if c := m.someColumn(func(c *column) bool { return neverPartitioned(c) && !c.nested && !m.holdsLongValue(c) }); c != nil {
		c.transform = pick(m.random, c.transforms)
		m.exec("ALTER TABLE $t ADD PARTITION FIELD " + m.format.partitionField(c.transform, c.name))
	}
}

func (m *model) holdsLongValue(c *column) bool {
	return slices.ContainsFunc(c.values, func(value string) bool { return !m.format.canPartitionBy(value) })
}

func (m *model) dropPartitionField() {
	if c := m.someColumn(func(c *column) bool { return !neverPartitioned(c) && !c.partitionDropped }); c != nil {
		m.exec("ALTER TABLE $t DROP PARTITION FIELD " + m.format.partitionField(c.transform, c.name))
		c.partitionDropped = true
	}
}

func (m *model) upgradeToVersion3() {
	m.exec("ALTER TABLE $t SET TBLPROPERTIES ('format-version' = '3')")
}
