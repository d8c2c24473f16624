package postgrestest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/budget"
)

// Store is a database for one test. Each call opens a new connection, so it still works after a server
// restart.
type Store struct {
	// URL logs in as the superuser.
	URL      string
	Database string
	Server   *Server
	// Memory is the memory budget, in bytes, of the engines that are opened from now on.
	Memory int64
}

var _ enginetest.Store = (*Store)(nil)

// NewStore makes an empty database on the shared server.
func NewStore(t testing.TB) *Store {
	t.Helper()
	return Shared(t).NewStore(t)
}

// NewStore makes an empty database.
func (s *Server) NewStore(t testing.TB) *Store {
	t.Helper()
	database := uniqueName("db")
	(&Store{URL: s.URL("postgres")}).Exec(t, "CREATE DATABASE "+database)
	return &Store{URL: s.URL(database), Database: database, Server: s, Memory: 256 << 20}
}

func uniqueName(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:12]) }

// NewRole makes a role without rights, and returns its name and the store as that role reaches it.
func (s *Store) NewRole(t testing.TB) (string, *Store) {
	t.Helper()
	role, password, as := uniqueName("role"), rand.Text(), *s
	s.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", role, password))
	as.URL = loginURL(role, password, s.Server.Port, s.Database)
	return role, &as
}

// Connect opens a session that the caller closes.
func (s *Store) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL+"&default_query_exec_mode=exec&timezone=UTC")
	require.NoError(t, err)
	return conn
}

// Exec runs SQL: several statements, or one with arguments.
func (s *Store) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	require.NoError(t, s.Try(t, sql, args...))
}

// Try is Exec for SQL that may fail.
func (s *Store) Try(t testing.TB, sql string, args ...any) error {
	t.Helper()
	conn := s.Connect(t)
	defer conn.Close(context.Background())
	_, err := conn.Exec(context.Background(), sql, args...)
	return err
}

// Query returns each row as its values in PostgreSQL's text format, joined by "|".
func (s *Store) Query(t testing.TB, sql string) []string {
	t.Helper()
	lines := []string{}
	for _, row := range s.read(t, sql).Rows {
		lines = append(lines, strings.Join(textRow(row), "|"))
	}
	return lines
}

func (s *Store) read(t testing.TB, sql string) *pgconn.Result {
	t.Helper()
	conn := s.Connect(t)
	defer conn.Close(context.Background())
	result := conn.PgConn().ExecParams(context.Background(), sql, nil, nil, nil, nil).Read()
	require.NoError(t, result.Err)
	return result
}

func textRow(values [][]byte) enginetest.Row {
	row := make(enginetest.Row, len(values))
	for i, value := range values {
		row[i] = string(value)
		if value == nil {
			row[i] = enginetest.Null
		}
	}
	return row
}

// Engine implements enginetest.Store.
func (s *Store) Engine(t testing.TB) engines.Engine {
	t.Helper()
	engine, err := postgres.Open(t.Context(), s.URL, engines.Resources{Memory: budget.NewMemory(s.Memory), ScratchDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Connection implements enginetest.Store.
func (s *Store) Connection() string { return fmt.Sprintf("{engine: postgres, url: %q}", s.URL) }

// Traits implements enginetest.Store.
func (s *Store) Traits() enginetest.Traits { return enginetest.Traits{} }

var sqlTypes = map[enginetest.Type]string{
	enginetest.Int: "bigint", enginetest.Float: "double precision", enginetest.Decimal: "numeric",
	enginetest.Text: "text", enginetest.Bool: "boolean", enginetest.Date: "date",
	enginetest.Timestamp: "timestamp with time zone", enginetest.JSON: "json", enginetest.NoEquality: "json",
	enginetest.Struct: "pair", enginetest.IntList: "bigint[]",
}

func quote(names ...string) string { return pgx.Identifier(names).Sanitize() }

func sqlName(table engines.TableName) string { return quote(table.Namespace[0], table.Name) }

// Create implements enginetest.Store.
func (s *Store) Create(t testing.TB, table engines.TableName, layout enginetest.Layout) {
	t.Helper()
	var columns []string
	for _, column := range layout.Columns {
		columns = append(columns, quote(column.Name)+" "+sqlTypes[column.Type])
	}
	// The lock keeps tests that run side by side from making the same schema or type.
	sql := fmt.Sprintf(`SELECT pg_advisory_xact_lock(1);
		DO 'BEGIN CREATE TYPE pair AS (n bigint, s text); EXCEPTION WHEN duplicate_object THEN END';
		CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %s (%s)`,
		quote(table.Namespace[0]), sqlName(table), strings.Join(columns, ", "))
	if layout.PartitionBy != "" {
		sql += " PARTITION BY HASH (" + quote(layout.PartitionBy) + ")"
		const partitions = 4
		for i := range partitions {
			sql += fmt.Sprintf("; CREATE TABLE %s PARTITION OF %s FOR VALUES WITH (MODULUS %d, REMAINDER %d)",
				sqlName(table.Sibling(uniqueName("part"))), sqlName(table), partitions, i)
		}
	}
	s.Exec(t, sql)
}

// Drop implements enginetest.Store.
func (s *Store) Drop(t testing.TB, table engines.TableName) {
	t.Helper()
	s.Exec(t, "DROP TABLE "+sqlName(table))
}

func (s *Store) columns(t testing.TB, table engines.TableName) (names, types []string) {
	t.Helper()
	literal := "'" + strings.ReplaceAll(sqlName(table), "'", "''") + "'"
	for _, row := range s.read(t, `SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = `+literal+`::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`).Rows {
		names, types = append(names, string(row[0])), append(types, string(row[1]))
	}
	return names, types
}

// fromText returns SQL that converts a value from enginetest's text format to the SQL type.
func fromText(text, sqlType string) string {
	text = fmt.Sprintf("nullif(%s, '%s')", text, enginetest.Null)
	switch sqlType {
	case sqlTypes[enginetest.Struct]:
		return fmt.Sprintf("json_populate_record(NULL::pair, %s::json)", text)
	case sqlTypes[enginetest.IntList]:
		text = fmt.Sprintf("translate(%s, '[]', '{}')", text)
	}
	return text + "::" + sqlType
}

// Append implements enginetest.Store.
func (s *Store) Append(t testing.TB, table engines.TableName, rows []enginetest.Row) {
	t.Helper()
	_, types := s.columns(t, table)
	var values []string
	var args []any
	for i, sqlType := range types {
		column := make([]string, len(rows))
		for r, row := range rows {
			column[r] = row[i]
		}
		values, args = append(values, fmt.Sprintf("unnest($%d::text[]) c%d", i+1, i)), append(args, column)
		types[i] = fromText(fmt.Sprintf("c%d", i), sqlType)
	}
	s.Exec(t, fmt.Sprintf("INSERT INTO %s SELECT %s FROM (SELECT %s) given",
		sqlName(table), strings.Join(types, ", "), strings.Join(values, ", ")), args...)
}

// DeleteWhere implements enginetest.Store.
func (s *Store) DeleteWhere(t testing.TB, table engines.TableName, match enginetest.Cell) {
	t.Helper()
	s.Exec(t, fmt.Sprintf("DELETE FROM %s WHERE %s = $1", sqlName(table), quote(match.Column)), match.Value)
}

// UpdateWhere implements enginetest.Store.
func (s *Store) UpdateWhere(t testing.TB, table engines.TableName, match, set enginetest.Cell) {
	t.Helper()
	names, types := s.columns(t, table)
	s.Exec(t, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s = $1", sqlName(table), quote(set.Column),
		fromText("$2", types[slices.Index(names, set.Column)]), quote(match.Column)), match.Value, set.Value)
}

// Compact implements enginetest.Store.
func (s *Store) Compact(t testing.TB, table engines.TableName) {
	t.Helper()
	s.Exec(t, "VACUUM FULL "+sqlName(table))
}

// Rows implements enginetest.Store.
func (s *Store) Rows(t testing.TB, table engines.TableName) []enginetest.Row {
	t.Helper()
	values, types := s.columns(t, table)
	for i, name := range values {
		switch types[i] {
		case sqlTypes[enginetest.Decimal]:
			values[i] = "trim_scale(" + quote(name) + ")"
		case sqlTypes[enginetest.Struct], sqlTypes[enginetest.IntList], sqlTypes[enginetest.Bool], sqlTypes[enginetest.Timestamp]:
			values[i] = "to_json(" + quote(name) + ") #>> '{}'"
		default:
			values[i] = quote(name)
		}
	}
	var rows []enginetest.Row
	for _, raw := range s.read(t, "SELECT "+strings.Join(values, ", ")+" FROM "+sqlName(table)).Rows {
		row := textRow(raw)
		for i := range row {
			row[i] = normalizeValue(t, row[i], types[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func normalizeValue(t testing.TB, value, sqlType string) string {
	switch {
	case value == enginetest.Null:
	case sqlType == sqlTypes[enginetest.Float]:
		number, err := strconv.ParseFloat(value, 64)
		require.NoError(t, err)
		return strconv.FormatFloat(number, 'g', -1, 64)
	case sqlType == sqlTypes[enginetest.Timestamp]:
		instant, err := time.Parse(time.RFC3339Nano, value)
		require.NoError(t, err)
		return instant.UTC().Format(time.RFC3339Nano)
	}
	return value
}

// Tables implements enginetest.Store. It leaves out partitions.
func (s *Store) Tables(t testing.TB, namespace []string) []string {
	t.Helper()
	var names []string
	for _, row := range s.read(t, `SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition ORDER BY relname`).Rows {
		if string(row[0]) == namespace[0] {
			names = append(names, string(row[1]))
		}
	}
	return names
}

// Version implements enginetest.Store.
func (s *Store) Version(t testing.TB, table engines.TableName) string {
	t.Helper()
	return s.Query(t, `SELECT md5(string_agg(concat(tableoid, ctid, xmin), '' ORDER BY tableoid, ctid)) FROM `+sqlName(table))[0]
}
