package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // The driver for SQLite catalogs.

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
)

const (
	createTablesKey = "init_catalog_tables"
	connectTimeout  = 5 * time.Second
)

// openSQL opens the database as it is: it neither creates one nor adds to its tables.
func (c *connection) openSQL(ctx context.Context, catalogName string, properties map[string]string) error {
	database, dialect, err := c.openDatabase(properties["uri"])
	if err != nil {
		return err
	}
	c.isSQL, c.inProcess, c.closer = true, dialect == sqlcatalog.SQLite, database
	properties[createTablesKey] = "false"
	if err = c.checkCatalogName(ctx, database, catalogName); err == nil {
		c.catalog, err = sqlcatalog.NewCatalog(catalogName, database, dialect, properties)
	}
	if err != nil {
		return errors.Join(err, database.Close())
	}
	return nil
}

// openDatabase reads SQLAlchemy's URLs, which is what .pyiceberg.yaml holds.
func (c *connection) openDatabase(uri string) (*sql.DB, sqlcatalog.SupportedDialect, error) {
	scheme, rest, _ := strings.Cut(uri, "://")
	switch product, _, _ := strings.Cut(scheme, "+"); product {
	case "sqlite":
		path, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "?")
		if _, err := os.Stat(path); err != nil {
			return nil, "", engines.Invalid.Errorf("Connection %q has no catalog at %s: %v. An absolute path takes four slashes, "+
				"as in sqlite:////srv/lake/catalog.db.", c.name, path, errors.Unwrap(err))
		}
		database, err := openSQLite(path)
		return database, sqlcatalog.SQLite, err
	case "postgres", "postgresql":
		config, err := pgx.ParseConfig("postgres://" + rest)
		if err != nil {
			// The parser's message may quote the password.
			return nil, "", engines.Invalid.Errorf("Connection %q has a catalog.uri that is not a PostgreSQL URL.", c.name)
		}
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = connectTimeout
		}
		return stdlib.OpenDB(*config), sqlcatalog.Postgres, nil
	}
	return nil, "", engines.Invalid.Errorf("Connection %q has a SQL catalog, whose uri must start with sqlite:/// or postgresql://.", c.name)
}

func openSQLite(path string) (*sql.DB, error) {
	escaped := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	return sql.Open("sqlite", "file:"+escaped+"?_pragma=busy_timeout(30000)")
}

// checkCatalogName catches the commonest slip: one database can hold many catalogs, and under
// the wrong name it merely looks empty.
func (c *connection) checkCatalogName(ctx context.Context, database *sql.DB, name string) error {
	if err := database.PingContext(ctx); err != nil {
		return err
	}
	rows, err := database.QueryContext(ctx,
		"SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties")
	if err != nil {
		return fmt.Errorf("its database cannot be read as an Iceberg catalog: %w", err)
	}
	defer rows.Close()
	var names []string
	for rows.Next() {
		names = append(names, "")
		if err := rows.Scan(&names[len(names)-1]); err != nil {
			return err
		}
	}
	if len(names) > 0 && !slices.Contains(names, name) {
		return engines.Invalid.Errorf("The database of connection %q holds no catalog named %q. Set catalog.name to one of: %s.",
			c.name, name, nearest.List(name, names))
	}
	return rows.Err()
}
