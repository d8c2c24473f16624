package postgres_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func removedTable(driver *enginetest.Driver) string { return "people_removed_" + driver.Job.RunID }

func TestCopiesOfALongNameAreShortenedAndKeepTheirID(t *testing.T) {
	name := "x" + strings.Repeat("é", 31)
	db := newDatabase(t, people+"ALTER TABLE people RENAME TO "+name)
	enginetest.RequireKind(t, engines.Invalid, db.try(on(name+"_backup")), "no such table")

	driver := db.deduplicate(on(name), backup)
	require.Equal(t, "x"+strings.Repeat("é", 23)+"_backup_"+driver.Job.RunID, driver.Backup.Table.Name)
	require.Equal(t, "db/public/x"+strings.Repeat("é", 22)+"_removed_"+driver.Job.RunID, driver.Removal.RemovedTable)
	db.requireRows("SELECT id FROM "+driver.Backup.Table.Name+" ORDER BY id", everyone)
	db.undo(driver)
	db.exec("DROP TABLE " + driver.Backup.Table.Name)
	db.requireRows("SELECT id FROM "+name+" ORDER BY id", everyone)
}

func TestNobodyCanReadACopyWhoCouldNotReadTheOriginal(t *testing.T) {
	db := newDatabase(t, people+`ALTER TABLE people ENABLE ROW LEVEL SECURITY;
		CREATE TABLE notes (person int REFERENCES people); INSERT INTO notes VALUES (1)`)
	outsider, _ := db.as(`ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ROLE, PUBLIC`)
	analyst, _ := db.as(`GRANT pg_read_all_data TO ROLE`)
	driver := db.deduplicate(backup, repoint)
	for _, table := range []string{driver.Backup.Table.Name, removedTable(driver), "people_moved_" + driver.Job.RunID + "_1"} {
		require.NotEmpty(t, db.Query(t, "TABLE "+table))
		require.ErrorContains(t, outsider.Try(t, "TABLE "+table), "permission denied")
		analyst.requireRows("TABLE "+table, "")
	}
}

func TestATableThatHasTheBackupsNameIsNeitherUsedNorReplaced(t *testing.T) {
	db := newDatabase(t, people)
	driver := db.start(backup)
	name := "people_backup_" + driver.Job.RunID
	db.exec("CREATE TABLE " + name + " AS SELECT 'mine'")
	enginetest.RequireKind(t, engines.Failed, driver.Finish(t.Context()), "already exists")
	db.requirePeople(everyone)
	db.requireRows("TABLE "+name, "mine")
}

func TestARowThatArrivesAfterTheBackupIsKeptWhenItIsRemoved(t *testing.T) {
	db := newDatabase(t, people)
	driver := db.start(backup)
	require.NoError(t, driver.Finish(enginetest.Meanwhile(t.Context(), t, faults.BackedUp, func() { db.exec(`INSERT INTO people VALUES (0, 'ann')`) })))
	db.requirePeople(latestOnly)
	db.requireRows("SELECT * FROM "+removedTable(driver)+" ORDER BY id", "0|ann 1|ann 3|bob 4|bob")
}

func TestUndoRestoresIdentityAndGeneratedColumnsExactly(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int GENERATED ALWAYS AS IDENTITY, gone int, name text,
			shout text GENERATED ALWAYS AS (upper(name) || id) STORED, at timestamptz DEFAULT clock_timestamp(), n serial);
		ALTER TABLE people DROP gone; INSERT INTO people (name) VALUES ('ann'), ('ann'), ('bob')`)
	const all = "SELECT * FROM people ORDER BY id"
	before := db.Query(t, all)
	db.undo(db.deduplicate(keepRemoved))
	require.Equal(t, before, db.Query(t, all))
}

func TestUndoFollowsChangesToTheDefinition(t *testing.T) {
	db := newDatabase(t, people+`ALTER TABLE people ADD old int DEFAULT 1, ADD a text DEFAULT 'a', ADD b text DEFAULT 'b'`)
	driver := db.deduplicate(keepRemoved, where("id < 3"))
	db.exec(`ALTER TABLE people DROP old, ADD old text DEFAULT 'new', ALTER id TYPE bigint; ALTER TABLE people RENAME name TO who;
		ALTER TABLE people RENAME a TO c; ALTER TABLE people RENAME b TO a; ALTER TABLE people RENAME c TO b`)
	db.undo(driver)
	db.requireRows("SELECT id, who, b, a, old FROM people WHERE id = 1", "1|ann|a|b|new")
}

func TestUndoIsRefusedWhereItCannotBeExact(t *testing.T) {
	for name, example := range map[string]struct{ change, message, forced string }{
		"a trigger alters the rows": {trigger("BEFORE INSERT", "people", "NEW.id = -NEW.id; RETURN NEW"), "meddler", "-4 -3 -1 2 5 6"},
		"the key column is gone":    {"ALTER TABLE people DROP name", "key column name", everyone},
		"removed rows are missing":  {"DELETE FROM REMOVED WHERE id = 1", "holds 2 rows", "2 3 4 5 6"},
		"the removed rows are gone": {"DROP TABLE REMOVED", "--keep-removed", ""},
		"the record is newer": {`DO $$ BEGIN EXECUTE format('COMMENT ON TABLE REMOVED IS %L',
			obj_description('REMOVED'::regclass)::jsonb || '{"onerow_format": 3}'); END $$`, "newer onerow", ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, people)
			driver := db.deduplicate(keepRemoved)
			db.exec(strings.ReplaceAll(example.change, "REMOVED", removedTable(driver)))
			_, err := driver.Undo(t.Context(), false)
			enginetest.RequireKind(t, engines.Refused, err, example.message)
			db.requirePeople(latestOnly)

			if _, err = driver.Undo(t.Context(), true); example.forced == "" {
				enginetest.RequireKind(t, engines.Refused, err, example.message)
				return
			}
			require.NoError(t, err)
			db.requirePeople(example.forced)
		})
	}
}

func TestAKeyCannotBeErasedBetweenUndosCheckAndItsCommit(t *testing.T) {
	db := newDatabase(t, people)
	driver := db.deduplicate(keepRemoved)
	wake := enginetest.Freeze(t, faults.BeforeCommit, func(ctx context.Context) error {
		_, err := driver.Undo(ctx, false)
		return err
	})
	require.ErrorContains(t, db.Try(t, `SELECT FROM people WHERE name = 'bob' FOR UPDATE NOWAIT`), "could not obtain lock")
	require.NoError(t, wake())
	db.requirePeople(everyone)
}

// The record is written exactly as the first release wrote it, which every later one must read.
func TestUndoReadsARecordOfFormatOne(t *testing.T) {
	db := newDatabase(t, people+`DELETE FROM people WHERE id = 1; CREATE TABLE people_removed_0a1b2c3d AS SELECT 1 AS id, 'ann' AS name;
		CREATE TABLE notes (person int REFERENCES people); INSERT INTO notes VALUES (2);
		CREATE TABLE people_moved_0a1b2c3d_1 AS SELECT 2 AS person, 1 AS onerow_old_1`)
	driver := db.start()
	driver.Job.RunID = "0a1b2c3d"
	db.exec(`DO $$ BEGIN EXECUTE format('COMMENT ON TABLE people_removed_0a1b2c3d IS %L', format(
		'{"onerow_format":1,"run_id":"0a1b2c3d","table_id":"` + driver.Job.TableID + `","rows":1,"keys":["name"],'
		'"parts":[{"original":%s,"copy":%s,"columns":{"id":1,"name":2}}],'
		'"moves":[{"original":%s,"copy":%s,"columns":{"person":1},"changed":["person"]}]}', 'people'::regclass::oid,
		'people_removed_0a1b2c3d'::regclass::oid, 'notes'::regclass::oid, 'people_moved_0a1b2c3d_1'::regclass::oid)); END $$`)
	require.Empty(t, db.vacuum(1000*engines.Day, engines.Vacuum{ReleaseUndo: true}).TablesDropped)
	_, err := driver.Undo(t.Context(), false)
	require.NoError(t, err)
	db.requirePeople(everyone)
	db.requireRows("TABLE notes", "1")
}
