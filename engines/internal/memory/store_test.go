package memory_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/memory"
)

// store implements enginetest.Store. It reaches the database directly, and never through the engine.
type store struct{ database *memory.Database }

func newStore() store { return store{database: new(memory.Database)} }

func (s store) Engine(t testing.TB) engines.Engine {
	engine := memory.Open(s.database)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Connection is empty, since no config can name this engine.
func (s store) Connection() string { return "" }

func (s store) Traits() enginetest.Traits { return enginetest.Traits{Identifiers: true} }

func (s store) Create(_ testing.TB, name engines.TableName, layout enginetest.Layout) {
	columns := layout.Describe().Columns
	for at := range columns {
		columns[at].Type = string(layout.Columns[at].Type)
	}
	s.database.Create(memory.Table{Name: name, Columns: columns, Identifier: layout.Identifier})
}

func (s store) Drop(_ testing.TB, name engines.TableName) { s.database.Drop(name) }

func (s store) Append(t testing.TB, name engines.TableName, rows []enginetest.Row) {
	s.update(t, name, func(table *memory.Table) {
		for _, row := range rows {
			stored := make(memory.Row, len(row))
			for at, text := range row {
				stored[at] = cellOf(text)
			}
			table.Rows = append(table.Rows, &stored)
		}
	})
}

func (s store) DeleteWhere(t testing.TB, name engines.TableName, match enginetest.Cell) {
	s.update(t, name, func(table *memory.Table) {
		table.Rows = slices.DeleteFunc(table.Rows, func(row *memory.Row) bool { return matches(table, row, match) })
	})
}

func (s store) UpdateWhere(t testing.TB, name engines.TableName, match, set enginetest.Cell) {
	s.update(t, name, func(table *memory.Table) {
		for at, row := range table.Rows {
			if matches(table, row, match) {
				updated := slices.Clone(*row)
				updated[columnIndex(table, set.Column)] = cellOf(set.Value)
				table.Rows[at] = &updated
			}
		}
	})
}

// Compact gives every row a new address.
func (s store) Compact(t testing.TB, name engines.TableName) {
	s.update(t, name, func(table *memory.Table) {
		for at, row := range table.Rows {
			table.Rows[at] = new(slices.Clone(*row))
		}
	})
}

func (s store) Rows(t testing.TB, name engines.TableName) (rows []enginetest.Row) {
	table := s.read(t, name)
	var layout enginetest.Layout
	for _, column := range table.Columns {
		layout.Columns = append(layout.Columns, enginetest.Column{Name: column.Name, Type: enginetest.Type(column.Type)})
	}
	for _, stored := range table.Rows {
		row := make(enginetest.Row, len(*stored))
		for at, cell := range *stored {
			row[at] = textOf(cell)
		}
		rows = append(rows, layout.Normalize(row))
	}
	return rows
}

func (s store) Tables(_ testing.TB, namespace []string) (names []string) {
	for _, name := range s.database.Names() {
		if slices.Equal(name.Namespace, namespace) {
			names = append(names, name.Name)
		}
	}
	return names
}

// Version lists the rows' addresses, which every write changes.
func (s store) Version(t testing.TB, name engines.TableName) string {
	return fmt.Sprint(s.read(t, name).Rows)
}

func (s store) read(t testing.TB, name engines.TableName) memory.Table {
	table, err := s.database.Read(name)
	require.NoError(t, err)
	return table
}

func (s store) update(t testing.TB, name engines.TableName, change func(*memory.Table)) {
	require.NoError(t, s.database.Update(name, func(table *memory.Table) error {
		change(table)
		return nil
	}))
}

func matches(table *memory.Table, row *memory.Row, match enginetest.Cell) bool {
	return textOf((*row)[columnIndex(table, match.Column)]) == match.Value
}

func columnIndex(table *memory.Table, name string) int {
	return slices.IndexFunc(table.Columns, func(column datatype.Column) bool { return column.Name == name })
}

func cellOf(text string) *string {
	if text == enginetest.Null {
		return nil
	}
	return &text
}

func textOf(cell *string) string {
	if cell == nil {
		return enginetest.Null
	}
	return *cell
}
