package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/nearest"
)

// sqlPointerStore is the JDBC catalog that PyIceberg and Spark share. It has one row for each table.
type sqlPointerStore struct {
	connection, name string
	database         *sql.DB
	// inProcess is true for SQLite, where an error means that the update was definitely not committed.
	inProcess bool
	// hasTypeColumn is true if iceberg_tables has the iceberg_type column, so that it may also list views.
	hasTypeColumn bool
}

func openSQLPointerStore(ctx context.Context, connection string, settings storage.Settings) (_ *sqlPointerStore, err error) {
	c := &sqlPointerStore{connection: connection, name: settings["name"]}
	if c.database, c.inProcess, err = openDatabase(connection, settings["uri"]); err != nil {
		return nil, err
	}
	names, err := c.query(ctx, "SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties")
	// One database can hold many catalogs, and under the wrong name it would merely look empty.
	if len(names) > 0 && !slices.Contains(names, c.name) {
		err = engines.Invalid.Errorf("The database of connection %q holds no catalog named %q. Set catalog.name to one of: %s.",
			connection, c.name, nearest.List(c.name, names))
	}
	if err == nil {
		c.hasTypeColumn, err = c.detectTypeColumn(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *sqlPointerStore) close() error { return c.database.Close() }

func (c *sqlPointerStore) classifyError(err error) error {
	const denied, noSuchTable = "42501", "42P01"
	switch server, answered := errors.AsType[*pgconn.PgError](err); {
	case answered && server.Code == denied:
		return engines.Failed.Errorf("The catalog of connection %q denied access (%s). Grant its role SELECT, INSERT and UPDATE "+
			"on iceberg_tables, and SELECT on iceberg_namespace_properties.", c.connection, server.Message)
	case answered && server.Code == noSuchTable:
		return engines.Invalid.Errorf("The database of connection %q holds no Iceberg catalog (%s). Check the database's name "+
			"in catalog.uri, and the role's search_path.", c.connection, server.Message)
	case answered && (strings.HasPrefix(server.Code, "28") || strings.HasPrefix(server.Code, "3D")):
		return engines.Invalid.Errorf("The catalog of connection %q refused the login: %s. Check catalog.uri.", c.connection, server.Message)
	}
	return wrapCatalogError(c.connection, classifySQLite(err))
}

func (c *sqlPointerStore) detectTypeColumn(ctx context.Context) (bool, error) {
	rows, err := c.database.QueryContext(ctx, "SELECT * FROM iceberg_tables LIMIT 0")
	if err != nil {
		return false, c.classifyError(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	return slices.Contains(names, "iceberg_type"), c.classifyError(err)
}

// query returns the text values of all rows, flattened into one slice.
func (c *sqlPointerStore) query(ctx context.Context, statement string, arguments ...any) ([]string, error) {
	rows, err := c.database.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, c.classifyError(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	row, targets := make([]string, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = &row[i]
	}
	var values []string
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		values = append(values, row...)
	}
	return values, c.classifyError(errors.Join(err, rows.Err()))
}

// catalogFilter returns the WHERE clause that selects this catalog's tables. It takes the catalog's name as $1.
func (c *sqlPointerStore) catalogFilter() string {
	if c.hasTypeColumn {
		return " WHERE catalog_name = $1 AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'"
	}
	return " WHERE catalog_name = $1"
}

const tableNameFilter = " AND table_namespace = $2 AND table_name = $3"

func namespaceOf(id table.Identifier) string { return strings.Join(id[:len(id)-1], ".") }

func (c *sqlPointerStore) list(ctx context.Context) ([]table.Identifier, error) {
	values, err := c.query(ctx, "SELECT table_namespace, table_name FROM iceberg_tables"+c.catalogFilter(), c.name)
	var tables []table.Identifier
	for row := range slices.Chunk(values, 2) {
		tables = append(tables, append(strings.Split(row[0], "."), row[1]))
	}
	return tables, err
}

func (c *sqlPointerStore) find(ctx context.Context, id table.Identifier) (metadataPointer, error) {
	paths, err := c.query(ctx, "SELECT metadata_location FROM iceberg_tables"+c.catalogFilter()+tableNameFilter, c.name, namespaceOf(id), id[len(id)-1])
	if err != nil {
		return metadataPointer{}, err
	} else if len(paths) == 0 {
		return metadataPointer{}, lake.ErrNoTable
	}
	return metadataPointer{path: paths[0], swap: func(ctx context.Context, from, to catalogEntry) error { return c.swap(ctx, id, from, to) }}, nil
}

func (c *sqlPointerStore) insert(ctx context.Context, id table.Identifier, first catalogEntry) error {
	columns, values := "catalog_name, table_namespace, table_name, metadata_location", "$1, $2, $3, $4"
	if c.hasTypeColumn {
		columns, values = columns+", iceberg_type", values+", 'TABLE'"
	}
	_, err := c.database.ExecContext(ctx, "INSERT INTO iceberg_tables ("+columns+") VALUES ("+values+") ON CONFLICT DO NOTHING",
		c.name, namespaceOf(id), id[len(id)-1], first.path)
	return c.classifyError(err)
}

func (c *sqlPointerStore) swap(ctx context.Context, id table.Identifier, from, to catalogEntry) error {
	var swapped int64
	result, err := c.database.ExecContext(ctx, "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4"+
		c.catalogFilter()+tableNameFilter+" AND metadata_location = $4", c.name, namespaceOf(id), id[len(id)-1], from.path, to.path)
	if err == nil {
		swapped, err = result.RowsAffected()
	}
	switch {
	case err != nil && c.inProcess:
		return fmt.Errorf("%w: %w", lake.ErrNotSent, c.classifyError(err))
	case err == nil && swapped == 0:
		_ = to.store.Remove(ctx, to.path) // Nothing references the file, so it is harmless if this fails.
		return lake.ErrConflict
	}
	return c.classifyError(err)
}

// checkCommit tests the permission to commit by running an UPDATE that matches no row.
func (c *sqlPointerStore) checkCommit(ctx context.Context) error {
	_, err := c.database.ExecContext(ctx, "UPDATE iceberg_tables SET metadata_location = '', previous_metadata_location = '' WHERE 1 = 0")
	if err != nil && c.inProcess {
		return engines.Failed.Errorf("The catalog of connection %q cannot be updated: %v. Run the worker as a user who may "+
			"write to its file and to the folder that holds it.", c.connection, err)
	}
	return c.classifyError(err)
}
