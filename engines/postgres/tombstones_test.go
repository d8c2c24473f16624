package postgres_test

import (
	"testing"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

func deleteWhen(filter string) option { return func(a *engines.Action) { a.DeleteWhen = filter } }

func testTombstonesAreNotPublished(t *testing.T, sides replicated) {
	r := sides.replicate(t, "CREATE TABLE people (id int PRIMARY KEY, name text)", "FOR ALL TABLES", peopleRows)
	markers := deleteWhen("id IN (5, 9)")
	r.deduplicate(markers)
	r.requirePeopleOnBothSides("2 6")
	r.exec("INSERT INTO people VALUES (3, 'bob'), (9, 'cy')")
	second := r.deduplicate(markers)
	r.requirePeopleOnBothSides("2")
	r.requireRows("SELECT tablename FROM pg_publication_tables WHERE pubname = 'feed' ORDER BY 1", "marks people")

	r.undo(second)
	r.requirePeopleOnBothSides("2 3 6 9")
	r.exec("DELETE FROM people WHERE id = 9")
	r.deduplicate(markers)
	r.requirePeopleOnBothSides("2 6")
}

func TestTombstonesOfARoleThatMayNotDeleteAreIgnored(t *testing.T) {
	t.Parallel()
	db, markers := database{postgrestest.NewStore(t), t}, deleteWhen("id = 5")
	db.exec(people)
	db.deduplicate(markers)
	_, outsider := db.as("GRANT SELECT ON people TO ROLE")
	tombstones := db.Query(t, `SELECT tablename FROM pg_tables WHERE tablename LIKE 'people\_deleted\_%'`)[0]
	db.exec("ALTER TABLE " + tombstones + " OWNER TO " + outsider + "; INSERT INTO people VALUES (3, 'bob')")
	db.deduplicate(markers)
	db.requirePeople("2 3 6")
}
