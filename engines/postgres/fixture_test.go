package postgres_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

// people has two rows of ann, three of bob and one of cy. The latest are 2, 5 and 6.
const (
	peopleRows = `INSERT INTO people VALUES (1, 'ann'), (2, 'ann'), (3, 'bob'), (4, 'bob'), (5, 'bob'), (6, 'cy');`
	people     = `CREATE TABLE people (id int PRIMARY KEY, name text);` + peopleRows
	everyone   = "1 2 3 4 5 6"
	latestOnly = "2 5 6"
)

type option func(*engines.Action)

func backup(a *engines.Action)      { a.Backup = true }
func keepRemoved(a *engines.Action) { a.KeepRemoved = new(true) }
func repoint(a *engines.Action)     { a.References = engines.RepointReferences }
func nullsEqual(a *engines.Action)  { a.NullKeys = engines.NullsEqual }

func keys(names ...string) option { return func(a *engines.Action) { a.Keys = names } }
func where(filter string) option  { return func(a *engines.Action) { a.Where = filter } }
func on(table string) option      { return func(a *engines.Action) { a.Table = "db/public/" + table } }

// action keeps the latest row of each name in people, unless the options say otherwise.
func action(options ...option) engines.Action {
	created := enginetest.Latest(engines.Action{Table: "db/public/people", Keys: engines.Names{"name"}}, "id")
	for _, apply := range options {
		apply(&created)
	}
	return created
}

type database struct {
	*postgrestest.Store

	t *testing.T
}

func newDatabase(t *testing.T, setUp string) database {
	t.Helper()
	t.Parallel()
	db := database{postgrestest.NewStore(t), t}
	db.exec(setUp)
	return db
}

func (db database) exec(sql string) {
	db.t.Helper()
	db.Exec(db.t, sql)
}

// as reaches the database as a new role. In the grants, ROLE stands for its name.
func (db database) as(grants string) (database, string) {
	db.t.Helper()
	role, store := db.NewRole(db.t)
	db.exec(strings.ReplaceAll(grants, "ROLE", role))
	return database{store, db.t}, role
}

func (db database) requireRows(sql, want string) {
	db.t.Helper()
	require.Equal(db.t, want, strings.Join(db.Query(db.t, sql), " "))
}

func (db database) requirePeople(want string) {
	db.t.Helper()
	db.requireRows("SELECT id FROM people ORDER BY id", want)
}

func (db database) start(options ...option) *enginetest.Driver {
	db.t.Helper()
	driver, err := enginetest.Start(db.t.Context(), db.Engine(db.t), action(options...))
	require.NoError(db.t, err)
	return driver
}

func (db database) try(options ...option) error {
	_, err := enginetest.Deduplicate(db.t.Context(), db.Engine(db.t), action(options...))
	return err
}

func (db database) deduplicate(options ...option) *enginetest.Driver {
	db.t.Helper()
	driver := db.start(options...)
	require.NoError(db.t, driver.Finish(db.t.Context()))
	return driver
}

func (db database) preview(options ...option) engines.ScanResult {
	db.t.Helper()
	found, err := enginetest.Preview(db.t.Context(), db.Engine(db.t), action(options...), 0)
	require.NoError(db.t, err)
	return found
}

// requireGuard checks that a preview reports the guard, and that a run stops for it before its backup.
func (db database) requireGuard(code, message string, options ...option) {
	db.t.Helper()
	options = append(options, backup)
	warning := enginetest.RequireWarning(db.t, db.preview(options...).Warnings, code)
	require.True(db.t, warning.Refuses, warning.Message)
	require.Contains(db.t, warning.Message, message)
	enginetest.RequireKind(db.t, engines.Refused, db.try(options...), message)
	db.requireRows(`SELECT relname FROM pg_class WHERE relname ~ '_(backup|removed)_'`, "")
}

func (db database) undo(driver *enginetest.Driver) {
	db.t.Helper()
	restored, err := driver.Undo(db.t.Context(), false)
	require.NoError(db.t, err)
	require.Equal(db.t, driver.Removal.RowsToRemove, restored.RowsRestored)
}

// hold runs SQL in a transaction that stays open.
func (db database) hold(sql string) *pgx.Conn {
	db.t.Helper()
	conn := db.Connect(db.t)
	db.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err := conn.Exec(db.t.Context(), "BEGIN; "+sql)
	require.NoError(db.t, err)
	return conn
}

func trigger(when, table, body string) string {
	return `CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body + `; END $$;
		CREATE TRIGGER meddler ` + when + ` ON ` + table + ` FOR EACH ROW EXECUTE FUNCTION meddle();`
}

// addPartitions gives people a partition for each id below count.
func (db database) addPartitions(count int) {
	db.t.Helper()
	db.exec(fmt.Sprintf(`DO $$ BEGIN FOR id IN 0..%d LOOP
		EXECUTE format('CREATE TABLE people_%%s PARTITION OF people FOR VALUES IN (%%1$s)', id); COMMIT;
	END LOOP; END $$`, count-1))
}

// onEachVersion runs a test on a server of each supported version.
func onEachVersion(t *testing.T, test func(*testing.T, *postgrestest.Server), settings ...string) {
	t.Parallel()
	for _, version := range postgrestest.Versions {
		t.Run(cmp.Or(version, "default"), func(t *testing.T) { test(t, postgrestest.NewServerOfVersion(t, version, settings...)) })
	}
}

func (db database) version() int {
	db.t.Helper()
	version, err := strconv.Atoi(db.Query(db.t, "SHOW server_version_num")[0])
	require.NoError(db.t, err)
	return version / 10000
}
