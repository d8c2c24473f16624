package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

func TestRowSecurityThatHidesRowsIsRefused(t *testing.T) {
	db := newDatabase(t, people+`ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON people USING (id IN (1, 3))`)
	limited, role := db.as(`GRANT ALL ON people TO ROLE; GRANT CREATE ON SCHEMA public TO ROLE`)
	limited.requireGuard(postgres.WarnRowSecurity, "Row-level security may hide rows of public.people")

	db.exec(`ALTER TABLE people OWNER TO ` + role)
	driver := limited.start()
	require.NoError(t, driver.Scan(t.Context()))
	db.exec(`ALTER TABLE people FORCE ROW LEVEL SECURITY`)
	enginetest.RequireKind(t, engines.Refused, driver.Finish(t.Context()), "Row-level security")
	db.requirePeople(everyone)
}

func TestMissingRightsAreNamedAndAPreviewNeedsOnlySelect(t *testing.T) {
	db := newDatabase(t, people+`REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
	reader, role := db.as(`GRANT SELECT ON people TO ROLE`)
	require.EqualValues(t, 3, reader.preview().RowsToRemove)
	reader.requireGuard(postgres.WarnPrivileges, `CREATE ON SCHEMA "public"`)
	enginetest.RequireKind(t, engines.Refused, reader.try(), "DELETE ON public.people", "UPDATE ON public.people")
	db.exec(`REVOKE SELECT ON people FROM ` + role)
	enginetest.RequireKind(t, engines.Refused, reader.try(), "permission denied for table people")
}

func TestATriggerOrRuleThatInterferesIsRolledBackByName(t *testing.T) {
	const once = "IF pg_trigger_depth() = 1 AND OLD.id = 1 THEN "
	for name, setUp := range map[string]string{
		"cancels":              people + trigger("BEFORE DELETE", "people", "RETURN nullif(OLD, (3, 'bob'::text)::people)"),
		"cancels in one leaf":  partitionedPeople + trigger("BEFORE DELETE", "middle", "RETURN NULL"),
		"deletes more":         people + trigger("AFTER DELETE", "people", once+"DELETE FROM people WHERE id = 6; END IF; RETURN NULL"),
		"changes the survivor": people + trigger("AFTER DELETE", "people", once+"UPDATE people SET name = 'x' WHERE id = 2; END IF; RETURN NULL"),
		"raises":               people + trigger("BEFORE DELETE", "people", "RAISE 'not %', OLD.name USING ERRCODE = '42501'"),
		"fails on a value":     people + trigger("BEFORE DELETE", "people", "PERFORM OLD.name::int"),
		"is a rule":            partitionedPeople + `CREATE RULE meddler AS ON DELETE TO people DO INSTEAD NOTHING`,
		"is deferred": people + trigger("AFTER INSERT", "people", "DELETE FROM people WHERE id = 6; RETURN NULL") + `DROP TRIGGER meddler ON people;
			CREATE CONSTRAINT TRIGGER meddler AFTER DELETE ON people INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION meddle()`,
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, setUp)
			warning := enginetest.RequireWarning(t, db.preview().Warnings, postgres.WarnTriggers)
			require.Contains(t, warning.Message, "meddler")
			err := db.try(keepRemoved)
			enginetest.RequireKind(t, engines.Refused, err, "rolled back", "meddler")
			require.NotRegexp(t, `\b(ann|bob)\b`, err.Error())
			db.requirePeople(everyone)
			db.requireRows(`SELECT relname FROM pg_class WHERE relname ~ '_removed_'`, "")
		})
	}
}

func TestAuditTriggersJustFire(t *testing.T) {
	db := newDatabase(t, partitionedPeople+`CREATE TABLE audit (id int); CREATE TABLE statements (ids text);`+
		trigger("AFTER DELETE", "people", "INSERT INTO audit VALUES (OLD.id); RETURN NULL")+`
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO statements SELECT string_agg(id::text, '','' ORDER BY id) FROM gone; RETURN NULL; END';
		CREATE TRIGGER note AFTER DELETE ON people REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`)
	db.deduplicate()
	db.requirePeople(latestOnly)
	db.requireRows("SELECT id FROM audit ORDER BY id", "1 3 4")
	db.requireRows("TABLE statements", "1,3,4")
}

func TestAStandbyCanBePreviewedAndNotChanged(t *testing.T) {
	t.Parallel()
	server := postgrestest.NewServer(t)
	db := database{server.NewStore(t), t}
	db.exec(people)
	server.RestartAsStandby(t)
	require.EqualValues(t, 3, db.preview().RowsToRemove)
	db.requireGuard(postgres.WarnStandby, "Connect to the primary")
}
