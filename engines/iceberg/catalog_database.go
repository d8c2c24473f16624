package iceberg

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // The driver for SQLite catalogs.

	"github.com/onerow/onerow/engines"
)

const connectTimeout = 5 * time.Second

// sqliteOptions matches SQLAlchemy's ?name=value, and not a question mark in a folder's name.
var sqliteOptions = regexp.MustCompile(`\?\w+=[^/]*$`)

// openDatabase reads SQLAlchemy's URLs, which is what .pyiceberg.yaml holds. It creates no database.
func openDatabase(connection, uri string) (_ *sql.DB, inProcess bool, _ error) {
	scheme, rest, _ := strings.Cut(uri, "://")
	switch product, _, _ := strings.Cut(scheme, "+"); product {
	case "sqlite":
		path := sqliteOptions.ReplaceAllString(strings.TrimPrefix(rest, "/"), "")
		if _, err := os.Stat(path); err != nil {
			return nil, false, engines.Invalid.Errorf("Connection %q has no catalog at %s: %v. An absolute path takes four slashes, "+
				"as in sqlite:////srv/lake/catalog.db.", connection, path, errors.Unwrap(err))
		}
		database, err := openSQLite(path)
		return database, true, err
	case "postgres", "postgresql":
		config, err := pgx.ParseConfig("postgres://" + rest)
		if err != nil {
			// The parser's message may quote the password.
			return nil, false, engines.Invalid.Errorf("Connection %q has a catalog.uri that is not a PostgreSQL URL.", connection)
		}
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = connectTimeout
		}
		return stdlib.OpenDB(*config), false, nil
	}
	return nil, false, engines.Invalid.Errorf("Connection %q has a SQL catalog, whose uri must start with sqlite:/// or postgresql://.", connection)
}

func openSQLite(path string) (*sql.DB, error) {
	escaped := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	return sql.Open("sqlite", "file:"+escaped+"?_pragma=busy_timeout(30000)")
}
