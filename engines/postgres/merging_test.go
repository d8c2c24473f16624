package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

const customers = `
	CREATE TABLE people (id int PRIMARY KEY, name text, email text UNIQUE, boss int REFERENCES people, tags text[]);
	INSERT INTO people VALUES (1, 'ann', 'a@x', NULL, '{old}'), (2, 'ann', NULL, NULL, '{}'), (3, 'ann', NULL, NULL, NULL),
		(4, 'bob', NULL, 1, NULL), (5, 'bob', 'b@x', NULL, NULL), (6, 'cy', 'c@x', NULL, NULL), (7, 'cy', NULL, 4, NULL);`

func fill(columns ...string) option { return func(a *engines.Action) { a.FillNulls = columns } }

func merge(a *engines.Action) { a.References = engines.MergeReferences }

func alsoRepoint(columns ...string) option {
	return func(a *engines.Action) { a.AlsoRepoint = columns }
}

func TestFilledValuesFollowMovedRowsAndMayBeUnique(t *testing.T) {
	onEachVersion(t, func(t *testing.T, server *postgrestest.Server) {
		db := database{server.NewStore(t), t}
		db.exec(customers)
		const all = "SELECT id, email, boss, tags FROM people ORDER BY id"
		driver := db.deduplicate(repoint, fill("*"))
		db.requireRows(all, "3|a@x|␀|{} 5|b@x|3|␀ 7|c@x|5|␀")
		require.EqualValues(t, 3, driver.Removal.RowsFilled)
		db.undo(driver)
		db.requireRows(all, "1|a@x|␀|{old} 2|␀|␀|{} 3|␀|␀|␀ 4|␀|1|␀ 5|b@x|␀|␀ 6|c@x|␀|␀ 7|␀|4|␀")
	})
}

func TestAFillThatCannotBeMadeChangesNothing(t *testing.T) {
	db := newDatabase(t, customers+"ALTER TABLE people ADD CHECK (id <> 3 OR email IS NULL)")
	enginetest.RequireKind(t, engines.Refused, db.try(repoint, fill("email")), "Leave that column out of fill_nulls")
	enginetest.RequireKind(t, engines.Invalid, db.try(keys("lower(email)"), fill("email")), "the key or delete_when reads")
	db.exec(trigger("BEFORE UPDATE OF tags", "people", "RETURN NULL"))
	enginetest.RequireKind(t, engines.Refused, db.try(repoint, fill("tags")), "were not filled")
	db.requirePeople("1 2 3 4 5 6 7")
}

func TestAReferenceWithoutAForeignKeyMovesIfItIsNamed(t *testing.T) {
	db := newDatabase(t, customers+`CREATE TABLE "Notes" (person bigint, body text); INSERT INTO "Notes" VALUES (1, 'a'), (1, 'a'), (5, 'b'), (99, 'c')`)
	const all = `SELECT * FROM "Notes" ORDER BY 2`
	for name, message := range map[string]string{
		"person": "SCHEMA.TABLE.COLUMN", "public.nope.person": "no such table", "public.Notes.who": `no column "who"`,
		"public.Notes.body": "does not have the type of the primary key", "people.id": "the primary key itself",
	} {
		enginetest.RequireKind(t, engines.Invalid, db.try(alsoRepoint(name)), message)
	}
	enginetest.RequireKind(t, engines.Refused, db.try(alsoRepoint("public.Notes.person")), "people_boss_fkey")
	driver := db.deduplicate(alsoRepoint(`public."Notes".PERSON`, "people.boss", "Notes.person"))
	db.requireRows(all, "3|a 3|a 5|b 99|c")
	db.undo(driver)
	db.requireRows(all, "1|a 1|a 5|b 99|c")
}

const memberships = `
	CREATE TABLE members (person int REFERENCES people ON DELETE CASCADE, club text, since int, PRIMARY KEY (person, club));
	INSERT INTO members VALUES (1, 'chess', 1), (2, 'chess', 2), (3, 'chess', 3), (1, 'golf', 4), (2, 'golf', 5), (4, 'golf', 6);`

func TestMergeKeepsOneOfTheRowsThatCollideAndUndoBringsBackTheOthers(t *testing.T) {
	db := newDatabase(t, customers+memberships)
	const all = "SELECT * FROM members ORDER BY since"
	enginetest.RequireKind(t, engines.Refused, db.try(repoint), "members_pkey for 3 of them. Use --references merge")
	driver := db.deduplicate(merge)
	db.requireRows(all, "3|chess|3 3|golf|4 5|golf|6")
	require.EqualValues(t, 3, driver.Removal.RowsMerged)
	db.undo(driver)
	db.requireRows(all, "1|chess|1 2|chess|2 3|chess|3 1|golf|4 2|golf|5 4|golf|6")
}

func TestMergeIsRefusedIfItWouldTakeOtherRowsWithIt(t *testing.T) {
	db := newDatabase(t, customers+memberships+`CREATE TABLE fees (person int, club text, FOREIGN KEY (person, club) REFERENCES members ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO fees VALUES (1, 'chess')`)
	enginetest.RequireKind(t, engines.Refused, db.try(merge), "cannot be merged", "of public.fees points at them")
	db.requireRows("SELECT count(*) FROM members", "6")
}

func TestEveryTypeThatHasAnOrderCanChooseTheSurvivor(t *testing.T) {
	db := newDatabase(t, `CREATE TYPE stage AS ENUM ('new', 'paid', 'done'); CREATE DOMAIN checked AS stage;
		CREATE TABLE people (id int, name text, stage stage, checked checked, wait interval, lsn pg_lsn, ref uuid, ip inet);
		INSERT INTO people VALUES (1, 'a', 'done', 'done', '10 days', '10/0', 'f0000000-0000-0000-0000-000000000000', '10.0.0.1'),
			(2, 'a', 'paid', 'paid', '9 hours', '9/FF', '10000000-0000-0000-0000-000000000000', '9.0.0.1'), (3, 'a', NULL, NULL, NULL, NULL, NULL, NULL)`)
	for _, column := range []string{"stage", "checked", "wait", "lsn", "ref", "ip"} {
		for survivor, choose := range map[string]option{
			"1": func(a *engines.Action) { *a = enginetest.Latest(*a, column) }, "2": func(a *engines.Action) { *a = enginetest.Prefer(*a, column+" asc") },
		} {
			driver := db.deduplicate(choose)
			db.requirePeople(survivor)
			db.undo(driver)
		}
	}
}
