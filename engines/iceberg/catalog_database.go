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
	"modernc.org/sqlite"
	_ "modernc.org/sqlite" // The driver for SQLite catalogs.
	sqlitelib "modernc.org/sqlite/lib"

	"github.com/onerow/onerow/engines"
)

const connectTimeout = 5 * time.Second

// sqliteOptions matches SQLAlchemy's ?name=value, and not a question mark in a folder's name.
var sqliteOptions = regexp.MustCompile(`\?\w+=[^/]*$`)

// openDatabase opens a SQLAlchemy URL, the format used in .pyiceberg.yaml. It never creates a database.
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

// classifySQLite assigns the kind Failed to the SQLite errors that a retry cannot fix.
func classifySQLite(err error) error {
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	if !isSQLite {
		return err
	}
	switch failure.Code() & 0xff { // The higher bits are the extended result code.
	case sqlitelib.SQLITE_READONLY, sqlitelib.SQLITE_CANTOPEN, sqlitelib.SQLITE_PERM:
		return engines.Failed.Codef(engines.CodeAccessDenied, "%w. Give the user that runs onerow the right to write to the file in catalog.uri, and to its folder.", err)
	case sqlitelib.SQLITE_FULL:
		return engines.Failed.Codef(engines.CodeDiskFull, "%w. Free some space for the file in catalog.uri, and run again.", err)
	case sqlitelib.SQLITE_CORRUPT, sqlitelib.SQLITE_NOTADB:
		return engines.Damaged("the file in catalog.uri", err)
	}
	return err
}
