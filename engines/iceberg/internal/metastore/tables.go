package metastore

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// ErrNoTable means that a table or its database does not exist.
var ErrNoTable = errors.New("no such table")

// The fields of a Table, and of its StorageDescriptor.
const (
	tableName, tableDatabase, tableOwner, tableStorage, tablePartitionKeys, tableParameters, tableType = 1, 2, 3, 7, 8, 9, 12
	storageColumns, storageLocation, storageInputFormat, storageOutputFormat, storageSerDe             = 1, 2, 3, 4, 7
)

// Table is a table's definition.
type Table struct{ fields record }

// Column is a name and a Hive type.
type Column struct{ Name, Type string }

// Name is in lower case.
func (t Table) Name() string { return t.fields[tableName].text }

// Database is in lower case.
func (t Table) Database() string { return t.fields[tableDatabase].text }

// Parameters returns a copy of the table's parameters.
func (t Table) Parameters() map[string]string {
	parameters := map[string]string{}
	for entry := range slices.Chunk(t.fields[tableParameters].items, 2) {
		parameters[entry[0].text] = entry[1].text
	}
	return parameters
}

// SetParameters changes some parameters. An empty value removes one.
func (t Table) SetParameters(changes map[string]string) {
	parameters := t.Parameters()
	for key, changed := range changes {
		if parameters[key] = changed; changed == "" {
			delete(parameters, key)
		}
	}
	t.fields[tableParameters] = textMap(parameters)
}

// SetColumns replaces the columns.
func (t Table) SetColumns(columns []Column) {
	list := listOf(thrift.STRUCT)
	for _, column := range columns {
		list.items = append(list.items, structOf(record{1: text(column.Name), 2: text(column.Type)}))
	}
	if descriptor := t.fields[tableStorage].fields; descriptor != nil {
		descriptor[storageColumns] = list
	}
}

// NewExternalTable returns a definition with the placeholder formats that Java Iceberg gives a table.
func (c *Client) NewExternalTable(database, name, location string) Table {
	return Table{record{
		tableName: text(name), tableDatabase: text(database), tableOwner: text(c.user), tableType: text("EXTERNAL_TABLE"),
		tablePartitionKeys: listOf(thrift.STRUCT), tableParameters: textMap(map[string]string{"EXTERNAL": "TRUE"}),
		tableStorage: structOf(record{
			storageLocation:     text(location),
			storageInputFormat:  text("org.apache.hadoop.mapred.FileInputFormat"),
			storageOutputFormat: text("org.apache.hadoop.mapred.FileOutputFormat"),
			storageSerDe:        structOf(record{2: text("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"), 3: textMap(nil)}),
		}),
	}}
}

// CreateIfAbsent creates a table, unless one has its name.
func (c *Client) CreateIfAbsent(ctx context.Context, table Table) error {
	const alreadyExists = 1
	s, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err = s.call(ctx, "create_table", structOf(table.fields)); isException(err, alreadyExists) {
		return nil
	}
	return err
}

// GetTable returns one table.
func (c *Client) GetTable(ctx context.Context, database, name string) (Table, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return Table{}, err
	}
	defer s.Close()
	return s.getTable(ctx, database, name)
}

func (s *session) getTable(ctx context.Context, database, name string) (Table, error) {
	const noSuchObject = 2
	reply, err := s.call(ctx, "get_table_req", structOf(record{1: text(database), 2: text(name)}))
	if isException(err, noSuchObject) {
		err = ErrNoTable
	}
	return Table{reply.fields[1].fields}, err
}

// EachTable visits the tables of all databases.
func (c *Client) EachTable(ctx context.Context, visit func(Table)) error {
	s, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	databases, err := s.call(ctx, "get_all_databases")
	for i := 0; err == nil && i < len(databases.items); i++ {
		err = s.eachTableIn(ctx, databases.items[i], visit)
	}
	return err
}

func (s *session) eachTableIn(ctx context.Context, database value, visit func(Table)) error {
	const tablesPerCall = 100
	// A client that does not claim to know insert-only tables gets an error for a whole batch that has one.
	knowsInsertOnly := structOf(record{1: listOf(thrift.I32, int32Of(2))})
	names, err := s.call(ctx, "get_all_tables", database)
	for some := range slices.Chunk(names.items, tablesPerCall) {
		reply, err := s.call(ctx, "get_table_objects_by_name_req", structOf(record{1: database, 2: listOf(thrift.STRING, some...), 3: knowsInsertOnly}))
		if err != nil {
			return err
		}
		for _, stored := range reply.fields[1].items {
			visit(Table{stored.fields})
		}
	}
	return err
}
