package upsert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/nearest"
)

const (
	// wholeEvent names the JSON column that takes the event itself.
	wholeEvent    = "event"
	noUniqueIndex = "42P10"
	none          = -1
)

// table maps the parts of an event to columns. Columns are referred to by index.
type table struct {
	name    engines.TableName
	sqlName string
	columns []column
	keys    []int
	// time and whole may be none.
	time, whole int
}

type column struct {
	Name, Type     string
	IsTime, IsJSON bool
}

const columnsQuery = `
SELECT attname::text, format_type(atttypid, atttypmod),
       atttypid IN ('timestamptz'::regtype, 'timestamp'::regtype, 'date'::regtype), atttypid IN ('json'::regtype, 'jsonb'::regtype)
FROM pg_catalog.pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity <> 'a'
ORDER BY attnum`

func readTable(ctx context.Context, conn *pgx.Conn, name engines.TableName, action streams.Action) (t *table, err error) {
	t = &table{name: name, sqlName: pgx.Identifier(append(slices.Clone(name.Namespace), name.Name)).Sanitize()}
	rows, _ := conn.Query(ctx, columnsQuery, t.sqlName) // CollectRows returns the error.
	if t.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column]); err != nil {
		return nil, err
	}
	for _, key := range action.Keys {
		found := t.columnFor(key)
		if found == none || slices.Contains(t.keys, found) {
			return nil, engines.Invalid.Errorf("%s has no column of its own for the key %q. Columns that can be written: %s.", name, key, nearest.List(key, t.names()))
		}
		t.keys = append(t.keys, found)
	}
	if t.time = t.columnFor(action.Time); t.time != none && !t.columns[t.time].IsTime {
		t.time = none
	}
	if t.whole = t.column(wholeEvent); t.whole != none && !t.columns[t.whole].IsJSON {
		t.whole = none
	}
	return t, t.checkUniqueIndex(ctx, conn)
}

func (t *table) checkUniqueIndex(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "EXPLAIN "+t.statement(t.keys), "[]")
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == noUniqueIndex {
		return engines.Refused.Errorf("%s has no unique index on the key, which an upsert needs. Nothing was changed.\n"+
			"Make one: CREATE UNIQUE INDEX ON %s (%s);", t.name, t.sqlName, t.formatColumns(t.keys, "%[1]s"))
	}
	return err
}

func (t *table) names() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.Name
	}
	return names
}

// column matches a name exactly, else ignoring case where that is unambiguous.
func (t *table) column(name string) int {
	found, alike := none, 0
	for i, c := range t.columns {
		if c.Name == name {
			return i
		} else if strings.EqualFold(c.Name, name) {
			found, alike = i, alike+1
		}
	}
	if alike > 1 {
		return none
	}
	return found
}

// columnFor finds the column of a key or a time: that of user.id is "user.id", user_id or id.
func (t *table) columnFor(path string) int {
	path = strings.TrimPrefix(path, streams.RecordHeader)
	if path == streams.RecordKey {
		path = "key"
	}
	for _, name := range []string{path, strings.NewReplacer(".", "_", "-", "_").Replace(path), path[strings.LastIndex(path, ".")+1:]} {
		if found := t.column(name); found != none {
			return found
		}
	}
	return none
}

// formatColumns formats each column with phrase and joins the results. The arguments are the column's
// name and type.
func (t *table) formatColumns(columns []int, phrase string) string {
	phrases := make([]string, len(columns))
	for i, index := range columns {
		phrases[i] = fmt.Sprintf(phrase, pgx.Identifier{t.columns[index].Name}.Sanitize(), t.columns[index].Type)
	}
	return strings.Join(phrases, ", ")
}

// statement upserts a JSON list of rows that have these columns. The others keep their value or get their default.
func (t *table) statement(columns []int) string {
	onConflict := "NOTHING"
	if others := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return slices.Contains(t.keys, c) }); len(others) > 0 {
		onConflict = "UPDATE SET " + t.formatColumns(others, "%[1]s = excluded.%[1]s")
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM json_to_recordset($1::json) AS events(%s) ON CONFLICT (%s) DO %s",
		t.sqlName, t.formatColumns(columns, "%[1]s"), t.formatColumns(columns, "%[1]s %[2]s"), t.formatColumns(t.keys, "%[1]s"), onConflict)
}
