package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onerow/onerow/engines"
)

const (
	// historyFormat is kept in the file, since Temporal neither records nor migrates the version
	// of its SQLite schema. Format 1 is Temporal's schema 0.11, with visibility schema 0.1.
	historyFormat = 1
	// retention outlasts the time for which tables usually keep what an undo needs.
	retention = 90 * engines.Day
)

// This stops compiling when Temporal's schema changes: raise historyFormat, and migrate old files.
var _ = map[bool]struct{}{false: {}, schema.Version == "0.11" && schema.VisibilityVersion == "0.1": {}}

// openHistory makes or checks the history file, and returns how the server opens it.
func openHistory(ctx context.Context, path string) (*config.SQL, error) {
	// SQLite would let others read the file, and gives its journals the file's permissions.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Close()

	name := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	format, err := ensureSchema(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("the history in %s cannot be opened: %w", path, err)
	}
	if format > historyFormat {
		return nil, engines.Invalid.Errorf("%s was written by a newer onerow (format %d, and this one reads %d). "+
			"Upgrade, or set ONEROW_HOME to another folder.", path, format, historyFormat)
	}

	database := &config.SQL{PluginName: sqlite.PluginName, DatabaseName: name, ConnectAttributes: map[string]string{
		// A checkpoint must outlive a power cut, since the commit that follows it does.
		"journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000",
	}}
	registered, err := schema.NewNamespaceConfig(clusterName, namespace, false, nil)
	if err != nil {
		return nil, err
	}
	registered.Detail.Config.Retention = durationpb.New(retention)
	return database, schema.CreateNamespaces(database, registered)
}

func openFile(name string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+name+"?_pragma=busy_timeout(10000)")
}

// ensureSchema makes the tables in one transaction, so that a kill leaves all of them or none.
func ensureSchema(ctx context.Context, name string) (format int, err error) {
	database, err := openFile(name)
	if err != nil {
		return 0, err
	}
	defer database.Close()
	if err := database.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format); err != nil || format != 0 {
		return format, err
	}
	transaction, err := database.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	writer := schemaWriter{transaction: transaction}
	if err := errors.Join(schema.SetupSchemaOnDB(writer), writer.Exec(fmt.Sprint("PRAGMA user_version = ", historyFormat))); err != nil {
		return 0, errors.Join(err, transaction.Rollback())
	}
	return historyFormat, transaction.Commit()
}

// schemaWriter is as much of an AdminDB as SetupSchemaOnDB uses.
type schemaWriter struct {
	sqlplugin.AdminDB

	transaction *sql.Tx
}

func (w schemaWriter) Exec(statement string, args ...any) error {
	_, err := w.transaction.Exec(statement, args...)
	return err
}
