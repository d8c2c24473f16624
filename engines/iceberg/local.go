package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// catalogTables are those of Iceberg's JDBC catalog, which PyIceberg shares.
const catalogTables = `
CREATE TABLE iceberg_tables (
	catalog_name TEXT NOT NULL, table_namespace TEXT NOT NULL, table_name TEXT NOT NULL,
	metadata_location TEXT, previous_metadata_location TEXT, iceberg_type TEXT,
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE iceberg_namespace_properties (
	catalog_name TEXT NOT NULL, namespace TEXT NOT NULL, property_key TEXT NOT NULL, property_value TEXT,
	PRIMARY KEY (catalog_name, namespace, property_key))`

// Local returns the config of a lakehouse in a folder, which it makes if there is none.
func Local(ctx context.Context, name, folder string) (Config, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return Config{}, err
	}
	database := filepath.Join(folder, "catalog.db")
	if _, err = os.Stat(database); errors.Is(err, fs.ErrNotExist) {
		err = createCatalog(ctx, database)
	}
	return Config{Name: name, Catalog: map[string]string{
		"type": "sql", "uri": "sqlite:///" + filepath.ToSlash(database), "warehouse": "file://" + filepath.ToSlash(folder),
	}}, err
}

// createCatalog links the database into place when it is whole, since several commands may start at once.
func createCatalog(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "catalog-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	database, err := openSQLite(draft.Name())
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	_, err = database.ExecContext(ctx, catalogTables)
	if err = errors.Join(err, database.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
