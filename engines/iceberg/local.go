package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// catalogTables creates the tables of Iceberg's JDBC catalog, which PyIceberg also uses.
const catalogTables = `
CREATE TABLE iceberg_tables (
	catalog_name TEXT NOT NULL, table_namespace TEXT NOT NULL, table_name TEXT NOT NULL,
	metadata_location TEXT, previous_metadata_location TEXT, iceberg_type TEXT,
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE iceberg_namespace_properties (
	catalog_name TEXT NOT NULL, namespace TEXT NOT NULL, property_key TEXT NOT NULL, property_value TEXT,
	PRIMARY KEY (catalog_name, namespace, property_key))`

// Local returns the config of a SQLite catalog and warehouse in a folder. It creates them if they do not exist.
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

// createCatalog builds the database in a temporary file and then hard-links it into place, because several
// commands may start at once.
func createCatalog(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	tempFile, err := os.CreateTemp(filepath.Dir(path), "catalog-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	database, err := openSQLite(tempFile.Name())
	if err = errors.Join(err, tempFile.Close()); err != nil {
		return err
	}
	_, err = database.ExecContext(ctx, catalogTables)
	if err = errors.Join(err, database.Close()); err != nil {
		return err
	}
	if err := os.Link(tempFile.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
