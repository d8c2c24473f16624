// Package postgres deduplicates PostgreSQL tables in place, in one transaction.
//
// It keeps no session state and no idle connection: each step connects, does its work in a
// transaction, and disconnects. It therefore works through PgBouncer, and across a server restart.
package postgres

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines"
)

const (
	connectTimeout        = 5 * time.Second
	defaultLockWaitBudget = 2 * time.Minute
	minServerVersion      = 14
)

// Capabilities are those of every PostgreSQL connection.
var Capabilities = engines.Capabilities{KeepsRemovedRows: true, ForeignKeys: true, UpdatesRows: true, RetentionDays: int(defaultUndoWindow / engines.Day)}

// unescapedPassword matches a URL whose password contains an unescaped @ or /. Part of the password
// would be parsed as the host or the database, and so appear in error messages.
var unescapedPassword = regexp.MustCompile(`^\w+://[^?]*[@/][^?]*@`)

// Engine works on the tables of one database.
type Engine struct {
	config *pgx.ConnConfig
	// poolerConfig is config without its timeouts. The statements in setTimeouts set them in each
	// transaction instead.
	poolerConfig *pgx.ConnConfig
	setTimeouts  []string
	behindPooler atomic.Bool

	resources   engines.Resources
	hashFilters hashFilterCache
	// lockWaitBudget is the total time that one attempt may wait for locks.
	lockWaitBudget time.Duration
}

var _ engines.Engine = (*Engine)(nil)

// Open reads a connection URL, or libpq's keyword=value form. What it leaves out comes from
// the usual PG* variables and the password file. The first call that needs the server connects.
func Open(_ context.Context, url string, resources engines.Resources) (*Engine, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || unescapedPassword.MatchString(url) {
		return nil, engines.Invalid.Errorf("The PostgreSQL URL cannot be read%s. Write postgres://user:password@host:5432/database, "+
			"with any of @ / : ? # %% in the password percent-encoded, or leave the password to PGPASSWORD.", invalidSettingHint(err))
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "onerow"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	// Named statements are session state, which PgBouncer's transaction mode does not keep.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	engine := &Engine{config: config, resources: resources, lockWaitBudget: defaultLockWaitBudget}
	engine.poolerConfig, engine.setTimeouts = withoutTimeouts(config)
	return engine, nil
}

var (
	timeoutSettings = []string{"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout"}
	// timeoutOption matches one of them in libpq's "options".
	timeoutOption = regexp.MustCompile(`(?:-c\s*|--)(` + strings.Join(timeoutSettings, "|") + `)=(\w+)(?:\s+|$)`)
)

// withoutTimeouts removes the timeouts from the startup parameters, where PgBouncer rejects or ignores
// them, and returns SET LOCAL statements that apply them to one transaction.
func withoutTimeouts(config *pgx.ConnConfig) (_ *pgx.ConnConfig, statements []string) {
	config = config.Copy()
	settings := config.RuntimeParams
	for _, option := range timeoutOption.FindAllStringSubmatch(settings["options"], -1) {
		settings[option[1]] = cmp.Or(settings[option[1]], option[2])
	}
	settings["options"] = timeoutOption.ReplaceAllString(settings["options"], "")
	if settings["options"] == "" {
		delete(settings, "options")
	}
	for _, name := range timeoutSettings {
		if value, given := settings[name]; given {
			statements = append(statements, "SET LOCAL "+name+" = "+quoteText(value))
			delete(settings, name)
		}
	}
	return config, statements
}

// invalidSettingHint names the setting that a parse error is about. The error itself cannot be shown,
// because it quotes the URL.
func invalidSettingHint(err error) string {
	if err == nil {
		return ""
	}
	cause := err.Error()[strings.LastIndex(err.Error(), "`")+1:]
	for _, setting := range []string{"sslmode", "TLS", "connect_timeout", "target_session_attrs", "service", "port"} {
		if strings.Contains(cause, setting) {
			return " (check its " + setting + " setting)"
		}
	}
	return ""
}

// Connect opens a connection that the caller closes. Pass its errors through Explain.
func (e *Engine) Connect(ctx context.Context) (*pgx.Conn, error) {
	config := e.config
	if e.behindPooler.Load() {
		config = e.poolerConfig
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if config != e.poolerConfig && isStartupParameterError(err) {
		e.behindPooler.Store(true)
		conn, err = pgx.ConnectConfig(ctx, e.poolerConfig)
	}
	if err != nil {
		return nil, explainConnect(ctx, e.config, err)
	}
	return conn, nil
}

// Close implements engines.Engine. No connection outlives its step, so there is none to close.
func (e *Engine) Close() error { return nil }

// ListTables implements engines.Engine. It leaves out partitions, which can still be named.
func (e *Engine) ListTables(ctx context.Context, after string, limit int) ([]engines.TableName, error) {
	return withSession(ctx, e, engines.TableName{}, func(s *session) ([]engines.TableName, error) {
		tables, err := s.listTables(ctx)
		return engines.Page(tables, after, limit), err
	})
}

// Describe implements engines.Engine.
func (e *Engine) Describe(ctx context.Context, name engines.TableName) (engines.Description, error) {
	return withSession(ctx, e, name, func(s *session) (engines.Description, error) {
		found, err := s.find(ctx)
		if err != nil {
			return engines.Description{}, err
		}
		table, err := s.describe(ctx, found.OID)
		if err != nil {
			return engines.Description{}, err
		}
		return s.addDetails(ctx, table)
	})
}

// addDetails adds what a run does not need to know.
func (s *session) addDetails(ctx context.Context, table *table) (_ engines.Description, err error) {
	described := table.Description
	if described.PrimaryKey, err = s.primaryKey(ctx, table.root().OID); err != nil {
		return described, err
	}
	var rows *int64
	var bytes int64
	// reltuples is -1 until the first ANALYZE. relpages needs no lock, unlike the file's true size.
	err = s.QueryRow(ctx, `
		SELECT array_remove(ARRAY[pg_get_partkeydef($1)], NULL), sum(reltuples) FILTER (WHERE reltuples >= 0)::bigint,
			coalesce(sum(relpages), 0) * current_setting('block_size')::bigint
		FROM pg_class WHERE oid = ANY ($2) AND relkind = 'r'`, table.root().OID, table.oids()).Scan(&described.Partitioning, &rows, &bytes)
	if rows != nil {
		described.Estimate = &engines.Estimate{Rows: *rows, Bytes: bytes}
	}
	return described, err
}
