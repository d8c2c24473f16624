package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/faults"
)

func invoices(references string) string {
	return `CREATE TABLE invoices (id int PRIMARY KEY, person int REFERENCES ` + references + `);
		INSERT INTO invoices VALUES (10, 3), (11, 3), (12, 4), (13, 2), (14, NULL);`
}

const (
	allInvoices     = "SELECT * FROM invoices ORDER BY id"
	invoicesAsMade  = "10|3 11|3 12|4 13|2 14|␀"
	invoicesAsMoved = "10|5 11|5 12|5 13|2 14|␀"
)

func TestAReferencedLoserIsRefusedWithTheTableAndCount(t *testing.T) {
	for name, setUp := range map[string]string{
		"CASCADE":   people + invoices("people ON DELETE CASCADE"),
		"SET NULL":  partitionedPeople + invoices("people ON DELETE SET NULL"),
		"RESTRICT":  partitionedPeople + invoices("middle ON DELETE RESTRICT"),
		"NO ACTION": people + invoices("people DEFERRABLE INITIALLY DEFERRED"),
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, setUp)
			message := "2 rows to remove are referenced by 3 rows of public.invoices (invoices_person_fkey, ON DELETE " + name + ")"
			db.requireGuard(postgres.WarnReferences, message)
			require.Len(t, db.preview().Warnings, 1)
			enginetest.RequireKind(t, engines.Refused, db.try(), message, "--references repoint")

			db.deduplicate(where("name = 'ann'"))
			db.requirePeople("2 3 4 5 6")
			db.requireRows(allInvoices, invoicesAsMade)
		})
	}
}

func TestAKeyOnTheParentGuardsARunOnOnePartition(t *testing.T) {
	db := newDatabase(t, partitionedPeople+invoices("people ON DELETE CASCADE"))
	db.requireGuard(postgres.WarnReferences, "1 row to remove is referenced by 2 rows of public.invoices", on("middle"))
}

func TestReferencesThatTheRoleCannotSeeAreRefused(t *testing.T) {
	db := newDatabase(t, people+invoices("people ON DELETE CASCADE")+`ALTER TABLE invoices ENABLE ROW LEVEL SECURITY`)
	limited, role := db.as(`GRANT ALL ON people TO ROLE; GRANT CREATE ON SCHEMA public TO ROLE`)
	limited.requireGuard(postgres.WarnPrivileges, "SELECT ON public.invoices")
	db.exec(`GRANT SELECT ON invoices TO ` + role)
	limited.requireGuard(postgres.WarnRowSecurity, "public.invoices")
	db.exec(`ALTER TABLE invoices DISABLE ROW LEVEL SECURITY`)
	limited.requireGuard(postgres.WarnPrivileges, "UPDATE ON public.invoices", repoint)
}

func TestAReferenceMadeAfterTheRankingIsNotCascadedAway(t *testing.T) {
	for _, onDelete := range []string{"CASCADE", "SET NULL", "NO ACTION"} {
		t.Run(onDelete, func(t *testing.T) {
			db := newDatabase(t, people+`CREATE TABLE invoices (id int, person int REFERENCES people ON DELETE `+onDelete+`)`)
			ctx := enginetest.Meanwhile(t.Context(), t, faults.Ranked, func() { db.exec(`INSERT INTO invoices VALUES (10, 1)`) })
			enginetest.RequireKind(t, engines.Refused, db.start().Finish(ctx), "1 row of public.invoices")
			db.requireRows(allInvoices, "10|1")

			ctx = enginetest.Meanwhile(t.Context(), t, faults.Ranked, func() { db.exec(`INSERT INTO invoices VALUES (11, 3)`) })
			require.NoError(t, db.start(repoint).Finish(ctx))
			db.requireRows(allInvoices, "10|2 11|5")
		})
	}
}

func TestRepointMovesReferencesAndUndoMovesThemBack(t *testing.T) {
	db := newDatabase(t, partitionedPeople+invoices("people ON DELETE CASCADE")+`
		CREATE TABLE visits (guest int REFERENCES people, host int REFERENCES people, note json) PARTITION BY LIST (guest);
		CREATE TABLE early PARTITION OF visits FOR VALUES IN (1); CREATE TABLE late PARTITION OF visits DEFAULT;
		INSERT INTO visits VALUES (1, 3, '1'), (1, 3, '1'), (2, 5, '1'), (2, 4, '1')`)
	const visits = "SELECT guest, host FROM visits ORDER BY 1, 2"
	warning := enginetest.RequireWarning(t, db.preview(repoint).Warnings, postgres.WarnReferences)
	require.Equal(t, engines.Warning{Code: "references", Message: "The run moves 3 rows of public.invoices (invoices_person_fkey) to the rows that stay."}, warning)

	driver := db.deduplicate(repoint, keepRemoved)
	require.EqualValues(t, 3+2+3, driver.Removal.RowsRepointed)
	db.requirePeople(latestOnly)
	db.requireRows(allInvoices, invoicesAsMoved)
	db.requireRows(visits, "2|5 2|5 2|5 2|5")

	db.exec(`UPDATE invoices SET person = 6 WHERE id = 11; INSERT INTO invoices VALUES (15, 5); ALTER TABLE invoices RENAME person TO payer`)
	db.undo(driver)
	db.requireRows(allInvoices, "10|3 11|6 12|4 13|2 14|␀ 15|5")
	db.requireRows(visits, "1|3 1|3 2|4 2|5")
}

func TestRepointFollowsCompositeKeysWithTheirOwnEquality(t *testing.T) {
	db := newDatabase(t, `CREATE SCHEMA elsewhere; CREATE EXTENSION citext SCHEMA elsewhere;
		CREATE TABLE people (id int, name text, shop elsewhere.citext, UNIQUE (shop, id));
		CREATE TABLE orders ("who %s" bigint, shop elsewhere.citext, FOREIGN KEY (shop, "who %s") REFERENCES people (shop, id) ON DELETE CASCADE);
		INSERT INTO people VALUES (1, 'ann', 'North'), (2, 'ann', 'South'), (1, 'bob', 'South');
		INSERT INTO orders VALUES (1, 'NORTH'), (1, 'south')`)
	const orders = "SELECT * FROM orders ORDER BY 1, 2"
	driver := db.deduplicate(repoint, keepRemoved)
	db.requireRows(orders, "1|south 2|South")
	db.undo(driver)
	db.requireRows(orders, "1|NORTH 1|south")
}

func TestRepointFollowsATablesReferencesToItself(t *testing.T) {
	for name, table := range map[string]string{"plain": people, "partitioned": partitionedPeople} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, table+`ALTER TABLE people ADD boss int REFERENCES people ON DELETE RESTRICT, ADD mentor int REFERENCES people;
				UPDATE people SET boss = CASE id WHEN 3 THEN 1 WHEN 1 THEN 4 END`)
			require.Empty(t, db.preview().Warnings, "losers may refer to each other")
			db.exec(`UPDATE people SET boss = 1, mentor = 1 WHERE id = 5; UPDATE people SET mentor = 3 WHERE id IN (2, 6)`)
			const all = "SELECT id, boss, mentor FROM people ORDER BY id"
			before := db.Query(t, all)
			db.requireGuard(postgres.WarnReferences, "1 row of public.people (people_boss_fkey")

			driver := db.deduplicate(repoint, keepRemoved)
			db.requireRows(all, "2|␀|5 5|2|2 6|␀|5")
			db.undo(driver)
			require.Equal(t, before, db.Query(t, all))
		})
	}
}

func TestAMoveThatWouldBreakAConstraintIsRefusedWithItsNameAndCount(t *testing.T) {
	db := newDatabase(t, people+`CREATE TABLE friends (a int REFERENCES people, b int REFERENCES people, tag text, CONSTRAINT once UNIQUE (a, b));
		INSERT INTO friends VALUES (1, 3, 'x'), (2, 5, 'X'), (1, 4, 'y'), (1, NULL, 'z'), (2, NULL, 'Z')`)
	requireBroken := func(message string) {
		t.Helper()
		enginetest.RequireKind(t, engines.Refused, db.try(repoint), message)
		db.requirePeople(everyone)
	}
	requireBroken("public.friends would break its unique constraint once for 2 of them")
	db.exec(`ALTER TABLE friends DROP CONSTRAINT once; CREATE UNIQUE INDEX tagged ON friends ((a + 0), lower(tag)) WHERE tag <> 'z'`)
	requireBroken("unique constraint tagged for 1 of them")
	db.exec(`DROP INDEX tagged; ALTER TABLE friends ADD CONSTRAINT apart CHECK (a <> 2 OR tag <> 'y')`)
	requireBroken("constraint apart of public.friends")
}

func TestAMoveThatWouldLoseAReferenceIsRefused(t *testing.T) {
	for name, example := range map[string]struct{ setUp, message string }{
		"the survivor is in another partition": {partitionedPeople + invoices("middle"), "3 rows of public.invoices (invoices_person_fkey) cannot be moved"},
		"the survivor has NULL": {people + `ALTER TABLE people ADD code int UNIQUE; UPDATE people SET code = nullif(id, 5);` +
			invoices("people (code)"), "has NULL in (code)"},
		"a trigger holds the row back": {people + invoices("people ON DELETE CASCADE") + trigger("BEFORE UPDATE", "invoices", "RETURN OLD"), "meddler"},
		"a further key would be cleared": {people + invoices("people") + `ALTER TABLE invoices ADD UNIQUE (id, person);
			CREATE TABLE lines (id int, person int, FOREIGN KEY (id, person) REFERENCES invoices (id, person) ON UPDATE SET NULL)`, "lines_id_person_fkey"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, example.setUp)
			enginetest.RequireKind(t, engines.Refused, db.try(repoint), example.message)
			db.requirePeople(everyone)
			db.requireRows(allInvoices, invoicesAsMade)
		})
	}
}

func TestRepointHoldsAllLosersAtOnceOrRefuses(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int PRIMARY KEY, name int); INSERT INTO people SELECT id, id % 1000 FROM generate_series(1, 1500) id;
		CREATE TABLE invoices (id int, person int REFERENCES people); INSERT INTO invoices SELECT id, id FROM people; CREATE INDEX ON invoices (person)`)
	db.Memory = 64 << 10
	db.requireGuard(postgres.WarnReferences, "500 rows to remove are referenced by 500 rows")
	db.requireGuard(postgres.WarnReferences, "--memory-limit", repoint)
	db.Memory = 128 << 10
	db.deduplicate(repoint)
	db.requireRows("SELECT count(*) FROM invoices JOIN people ON people.id = person WHERE name = invoices.id % 1000", "1500")
	db.requireRows("SELECT count(*) FROM people", "1000")
}
