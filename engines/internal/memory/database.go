package memory

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
)

// Database stands for the server that an engine connects to: it outlives every Engine, and other
// writers use it too. The zero value is empty and ready.
type Database struct {
	mutex  sync.Mutex
	tables map[string]Table
}

// Table is a table at one moment.
type Table struct {
	Name       engines.TableName
	Columns    []datatype.Column
	Identifier []string
	Rows       []*Row

	id string
	// runs is a part of the table, so that a run's record commits together with its rows.
	runs map[string]runRecord
}

// Row holds one text for each column, or nil for NULL. A struct is spelt as JSON.
// An update replaces the row, so its address identifies one version of it.
type Row []*string

// Create adds a table. It replaces any other of that name.
func (d *Database) Create(table Table) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.tables == nil {
		d.tables = map[string]Table{}
	}
	table.id, table.runs = rand.Text(), map[string]runRecord{}
	d.tables[table.Name.Path()] = table
}

// Drop removes a table.
func (d *Database) Drop(name engines.TableName) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	delete(d.tables, name.Path())
}

// Names lists the tables, in no particular order.
func (d *Database) Names() []engines.TableName {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.names()
}

// Read returns a copy of the table, which later writes do not change.
func (d *Database) Read(name engines.TableName) (Table, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.copyOf(name)
}

// Update is a transaction: it keeps what change did to the table, unless change fails.
func (d *Database) Update(name engines.TableName, change func(*Table) error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	table, err := d.copyOf(name)
	if err != nil {
		return err
	}
	if err := change(&table); err != nil {
		return err
	}
	d.tables[name.Path()] = table
	return nil
}

func (d *Database) names() (names []engines.TableName) {
	for _, table := range d.tables {
		names = append(names, table.Name)
	}
	return names
}

func (d *Database) copyOf(name engines.TableName) (Table, error) {
	table, exists := d.tables[name.Path()]
	if !exists {
		return Table{}, name.NotFound(d.names())
	}
	table.Rows, table.runs = slices.Clone(table.Rows), maps.Clone(table.runs)
	return table, nil
}
