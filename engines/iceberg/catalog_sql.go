package iceberg

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/nearest"
)

// sqlCatalog is the JDBC catalog that PyIceberg and Spark share: a row for each table, naming its
// metadata file. iceberg-go has one too, but it reads locations as URLs: it cannot load a table
// with a "%" in its path, and commits one with a space into a folder that has "%20" instead.
type sqlCatalog struct {
	connection, name string
	properties       map[string]string
	database         *sql.DB
	// inProcess databases cannot commit after they have returned an error.
	inProcess bool
	// hasTypes is set where the catalog can also hold views.
	hasTypes bool

	mu     sync.Mutex
	stores map[string]storage.Store
}

func openSQLCatalog(ctx context.Context, connection string, properties map[string]string) (_ *sqlCatalog, err error) {
	c := &sqlCatalog{connection: connection, name: properties["name"], properties: properties, stores: map[string]storage.Store{}}
	if c.database, c.inProcess, err = openDatabase(connection, properties["uri"]); err != nil {
		return nil, err
	}
	names, err := c.query(ctx, "SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties")
	// One database can hold many catalogs, and under the wrong name it would merely look empty.
	if len(names) > 0 && !slices.Contains(names, c.name) {
		err = engines.Invalid.Errorf("The database of connection %q holds no catalog named %q. Set catalog.name to one of: %s.",
			connection, c.name, nearest.List(c.name, names))
	}
	if err == nil {
		c.hasTypes, err = c.findTypes(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *sqlCatalog) close() error { return c.database.Close() }

func (c *sqlCatalog) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the catalog of connection %q: %w", c.connection, err)
}

func (c *sqlCatalog) findTypes(ctx context.Context) (bool, error) {
	rows, err := c.database.QueryContext(ctx, "SELECT * FROM iceberg_tables LIMIT 0")
	if err != nil {
		return false, c.explain(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	return slices.Contains(names, "iceberg_type"), c.explain(err)
}

// query returns the text values of all rows, one after another.
func (c *sqlCatalog) query(ctx context.Context, statement string, arguments ...any) ([]string, error) {
	rows, err := c.database.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, c.explain(err)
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
	return values, c.explain(errors.Join(err, rows.Err()))
}

// ownTables is the condition for this catalog's tables. It takes the catalog's name as $1.
func (c *sqlCatalog) ownTables() string {
	if c.hasTypes {
		return " WHERE catalog_name = $1 AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'"
	}
	return " WHERE catalog_name = $1"
}

const oneTable = " AND table_namespace = $2 AND table_name = $3"

func namespaceOf(id table.Identifier) string { return strings.Join(id[:len(id)-1], ".") }

func (c *sqlCatalog) list(ctx context.Context) ([]table.Identifier, error) {
	values, err := c.query(ctx, "SELECT table_namespace, table_name FROM iceberg_tables"+c.ownTables(), c.name)
	var tables []table.Identifier
	for row := range slices.Chunk(values, 2) {
		tables = append(tables, append(strings.Split(row[0], "."), row[1]))
	}
	return tables, err
}

func (c *sqlCatalog) storeAt(ctx context.Context, location string) (storage.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if store := c.stores[storage.BucketOf(location)]; store != nil {
		return store, nil
	}
	store, err := storeAt(location, func(bucket string) (icebergio.IO, error) {
		return icebergio.LoadFS(context.WithoutCancel(ctx), c.properties, bucket)
	})
	if err == nil && !storage.IsLocal(location) {
		c.stores[storage.BucketOf(location)] = store
	}
	return store, err
}

func (c *sqlCatalog) load(ctx context.Context, id table.Identifier) (entry catalogEntry, err error) {
	paths, err := c.query(ctx, "SELECT metadata_location FROM iceberg_tables"+c.ownTables()+oneTable, c.name, namespaceOf(id), id[len(id)-1])
	if err != nil {
		return entry, err
	} else if len(paths) == 0 {
		return entry, lake.ErrNoTable
	}
	if entry.store, err = c.storeAt(ctx, paths[0]); err != nil {
		return entry, err
	}
	text, err := storage.ReadMaybeCompressed(ctx, entry.store, paths[0])
	if err != nil {
		return entry, err
	}
	if entry.metadata, err = table.ParseMetadataBytes(text); err != nil {
		return entry, engines.Failed.Errorf("%s is not table metadata that onerow can read: %v.", paths[0], err)
	}
	entry.store, err = c.storeAt(ctx, entry.metadata.Location())
	entry.path, entry.text = paths[0], text
	return entry, err
}

// writeMetadata numbers the file after the one that it follows, as other writers do.
func writeMetadata(ctx context.Context, store storage.Store, metadata table.Metadata, follows catalogEntry) (path string, err error) {
	number, _, _ := strings.Cut(storage.Base(follows.path), "-")
	version, err := strconv.Atoi(number)
	if err == nil {
		version++
	}
	encoded, err := json.Marshal(metadata)
	if err == nil && follows.text != nil {
		encoded, err = keepSchemas(encoded, follows.text)
	}
	if err != nil {
		return "", err
	}
	path = storage.Join(metadataFolder(metadata), fmt.Sprintf("%05d-%s.metadata.json", version, uuid.New()))
	return path, storage.CreateFrom(ctx, store, path, encoded)
}

func (c *sqlCatalog) create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, location string) error {
	metadata, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, properties)
	if err != nil {
		return err
	}
	store, err := c.storeAt(ctx, location)
	if err != nil {
		return err
	}
	path, err := writeMetadata(ctx, store, metadata, catalogEntry{})
	if err != nil {
		return err
	}
	columns, values := "catalog_name, table_namespace, table_name, metadata_location", "$1, $2, $3, $4"
	if c.hasTypes {
		columns, values = columns+", iceberg_type", values+", 'TABLE'"
	}
	_, err = c.database.ExecContext(ctx, "INSERT INTO iceberg_tables ("+columns+") VALUES ("+values+") ON CONFLICT DO NOTHING",
		c.name, namespaceOf(id), id[len(id)-1], path)
	return c.explain(err)
}

func (c *sqlCatalog) commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error {
	current, err := c.load(ctx, id)
	if err != nil {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	}
	for _, requirement := range required {
		if err := requirement.Validate(current.metadata); err != nil {
			return fmt.Errorf("%w: %w", lake.ErrConflict, err)
		}
	}
	if removesReferenced(current.metadata, updates) {
		return lake.ErrConflict
	}
	var nextPath string
	next, err := table.UpdateTableMetadata(current.metadata, updates, current.path)
	if err == nil {
		nextPath, err = writeMetadata(ctx, current.store, next, current)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	}

	var swapped int64
	result, err := c.database.ExecContext(ctx, "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4"+
		c.ownTables()+oneTable+" AND metadata_location = $4", c.name, namespaceOf(id), id[len(id)-1], current.path, nextPath)
	if err == nil {
		swapped, err = result.RowsAffected()
	}
	switch {
	case err != nil && c.inProcess:
		return fmt.Errorf("%w: %w", lake.ErrNotSent, c.explain(err))
	case err == nil && swapped == 0:
		_ = current.store.Remove(ctx, nextPath) // Nothing names the file, so to leave it does no harm.
		return lake.ErrConflict
	}
	return c.explain(err)
}

// removesReferenced finds a tag or branch that was made, after an expiry was planned, on a snapshot
// that it removes. No requirement can say that there must be no new ones.
func removesReferenced(current table.Metadata, updates []table.Update) bool {
	if !slices.ContainsFunc(updates, func(update table.Update) bool { return update.Action() == table.UpdateRemoveSnapshots }) {
		return false
	}
	onlyRefs := slices.DeleteFunc(slices.Clone(updates), func(update table.Update) bool { return update.Action() == table.UpdateRemoveSnapshots })
	before, beforeErr := table.UpdateTableMetadata(current, onlyRefs, "")
	after, afterErr := table.UpdateTableMetadata(current, updates, "")
	return beforeErr != nil || afterErr != nil || len(maps.Collect(before.Refs())) != len(maps.Collect(after.Refs()))
}
