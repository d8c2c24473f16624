package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
)

var logicalReplication = []string{"wal_level=logical", "wal_retrieve_retry_interval=50ms", "wal_writer_delay=10ms"}

// replicated is a publisher and its subscriber, in two databases of one server.
type replicated struct {
	database

	subscriber database
}

// replicate makes the tables on both sides, subscribes to the publication "feed", and then runs
// fill, whose rows reach the subscriber through the change stream. All goes when the test ends.
func (r replicated) replicate(t *testing.T, tables, publication, fill string) replicated {
	t.Helper()
	r.t, r.subscriber.t = t, t
	tables = "DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE marks (id int PRIMARY KEY);" + tables
	r.subscriber.exec(tables)
	r.exec(tables + "; CREATE PUBLICATION feed " + publication + "; CREATE PUBLICATION marks FOR TABLE marks")
	// A subscription that made its own slot on the same server would wait for itself.
	r.exec("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
	r.subscriber.exec("CREATE SUBSCRIPTION feed CONNECTION '" + r.URL + "' PUBLICATION feed, marks WITH (create_slot = false, copy_data = false)")
	t.Cleanup(func() {
		r.subscriber.exec("DROP SUBSCRIPTION feed")
		r.exec("DROP PUBLICATION feed, marks")
	})
	r.exec(fill)
	r.awaitSubscriber()
	return r
}

// awaitSubscriber returns once the subscriber has applied all that was committed so far.
func (r replicated) awaitSubscriber() {
	r.t.Helper()
	mark := r.Query(r.t, "INSERT INTO marks SELECT count(*) FROM marks RETURNING id")[0]
	conn := r.subscriber.Connect(r.t)
	defer conn.Close(context.Background())
	require.Eventually(r.t, func() (arrived bool) {
		return conn.QueryRow(r.t.Context(), "SELECT true FROM marks WHERE id = "+mark).Scan(&arrived) == nil
	}, time.Minute, 20*time.Millisecond, "the subscriber has stopped")
}

func (r replicated) requirePeopleOnBothSides(want string) {
	r.t.Helper()
	r.awaitSubscriber()
	r.requirePeople(want)
	r.subscriber.requirePeople(want)
}

// followAdvice runs the statements of a refusal where it says to.
func (r replicated) followAdvice(options ...option) {
	r.t.Helper()
	advice := enginetest.RequireWarning(r.t, r.preview(options...).Warnings, postgres.WarnReplicaIdentity).Message
	enginetest.RequireKind(r.t, engines.Refused, r.try(options...), advice)
	before, onPublisher, _ := strings.Cut(advice, "Run here:")
	_, onSubscribers, _ := strings.Cut(before, "Run on each subscriber first:")
	r.subscriber.exec(onSubscribers)
	r.exec(onPublisher)
}

func TestReplicationGoesOn(t *testing.T) {
	onEachVersion(t, func(t *testing.T, server *postgrestest.Server) {
		sides := replicated{database{server.NewStore(t), t}, database{server.NewStore(t), t}}
		for name, test := range map[string]func(*testing.T, replicated){
			"copies are not published":   testCopiesAreNotPublished,
			"nor are tombstones":         testTombstonesAreNotPublished,
			"the advice works":           testReplicaIdentityAdvice,
			"a shared identity is kept":  testSharedIdentity,
			"moved rows are checked too": testRepointedTableIdentity,
		} {
			t.Run(name, func(t *testing.T) { test(t, sides) })
		}
	}, logicalReplication...)
}

func testCopiesAreNotPublished(t *testing.T, sides replicated) {
	const tables = `CREATE TABLE people (id int PRIMARY KEY, name text); CREATE TABLE invoices (id int PRIMARY KEY, person int REFERENCES people)`
	for since, publication := range map[int]string{14: "FOR ALL TABLES", 15: "FOR TABLES IN SCHEMA public"} {
		if sides.version() < since {
			continue
		}
		t.Run(publication, func(t *testing.T) {
			r := sides.replicate(t, tables, publication, peopleRows+"INSERT INTO invoices VALUES (10, 3)")
			var drivers []*enginetest.Driver
			for _, keeping := range []option{undoFor(""), keepRemoved, backup} {
				driver := r.deduplicate(repoint, keeping)
				r.requirePeopleOnBothSides(latestOnly)
				r.subscriber.requireRows(allInvoices, "10|5")
				r.undo(driver)
				r.requirePeopleOnBothSides(everyone)
				r.subscriber.requireRows(allInvoices, "10|3")
				drivers = append(drivers, driver)
			}
			r.requireRows("SELECT tablename FROM pg_publication_tables WHERE pubname = 'feed' ORDER BY 1", "invoices marks people")
			r.subscriber.exec("ALTER SUBSCRIPTION feed REFRESH PUBLICATION")
			r.requireRows("SELECT id FROM "+drivers[2].Backup.Table.Name+" ORDER BY id", everyone)

			require.Len(t, r.vacuum(15*engines.Day, engines.Vacuum{}).TablesDropped, 4)
			require.Empty(t, r.keptTables(drivers[0]))
			r.requirePeopleOnBothSides(everyone)
		})
	}
}

func testReplicaIdentityAdvice(t *testing.T, sides replicated) {
	const (
		plain       = "CREATE TABLE people (id int NOT NULL, name text"
		full        = "; ALTER TABLE people REPLICA IDENTITY FULL"
		withJSON    = plain + `, doc json DEFAULT '{"a": 1}', spots point[] DEFAULT '{"(1,2)"}')`
		stored      = plain + ", shout text GENERATED ALWAYS AS (upper(name)) STORED)"
		partitioned = plain + `) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF people FOR VALUES FROM (0) TO (4);
			CREATE TABLE high PARTITION OF people DEFAULT`
		viaRoot = " WITH (publish_via_partition_root)"
	)
	version := sides.version()
	for name, example := range map[string]struct {
		tables, publication string
		works               bool
		since               int
	}{
		"no identity":                    {tables: plain + ")"},
		"json, and no identity":          {tables: withJSON},
		"json in the identity":           {tables: withJSON + full},
		"json beside a primary key":      {tables: withJSON + full + ", ADD PRIMARY KEY (id)", works: true},
		"json beside a unique index":     {tables: withJSON + full + ", ADD UNIQUE (id)"},
		"a primary key that is not used": {tables: withJSON + "; ALTER TABLE people ADD PRIMARY KEY (id), REPLICA IDENTITY NOTHING"},
		"partitions":                     {tables: partitioned},
		"partitions sent as their root":  {tables: partitioned, publication: viaRoot},
		"a root without the partitions' identity": {tables: partitioned + "; ALTER TABLE low REPLICA IDENTITY FULL; ALTER TABLE high ADD PRIMARY KEY (id)",
			publication: viaRoot},
		"a root with a unique index":   {tables: partitioned + "; CREATE UNIQUE INDEX ON people (id)", publication: viaRoot},
		"a row filter":                 {tables: plain + ", PRIMARY KEY (id))", publication: " WHERE (name <> 'x')", since: 15},
		"a stored column, no identity": {tables: stored},
		"a stored column":              {tables: stored + full, works: version < 18},
		"a virtual column":             {tables: plain + ", shout text GENERATED ALWAYS AS (upper(name)))" + full, since: 18},
	} {
		if version < example.since {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := sides.replicate(t, example.tables, "FOR TABLE people"+example.publication, peopleRows)
			if !example.works {
				r.followAdvice()
			}
			driver := r.deduplicate()
			r.requirePeopleOnBothSides(latestOnly)
			r.undo(driver)
			r.requirePeopleOnBothSides(everyone)
		})
	}
}

func testRepointedTableIdentity(t *testing.T, sides replicated) {
	r := sides.replicate(t, `CREATE TABLE people (id int PRIMARY KEY, name text);
		CREATE TABLE notes (person int REFERENCES people, doc json); ALTER TABLE notes REPLICA IDENTITY FULL`,
		"FOR TABLE people, notes", peopleRows+`INSERT INTO notes VALUES (1, '{}')`)
	r.followAdvice(repoint)
	r.deduplicate(repoint)
	r.requirePeopleOnBothSides(latestOnly)
	r.subscriber.requireRows("SELECT person FROM notes", "2")
}

// corruptPeople has a primary key on the name that some rows have got past.
const corruptPeople = `CREATE TABLE people (id int GENERATED ALWAYS AS IDENTITY UNIQUE, name text PRIMARY KEY, story text,
	shout text GENERATED ALWAYS AS (upper(name)) STORED); ALTER TABLE people ALTER story SET STORAGE EXTERNAL`

// slipPast adds people whom the primary key does not see, and who are not published.
func (db database) slipPast(names string) {
	db.t.Helper()
	const ready = "UPDATE pg_index SET indisready = %t WHERE indexrelid = 'people_pkey'::regclass"
	db.exec(fmt.Sprintf(ready, false) + "; ALTER PUBLICATION feed SET (publish = '')")
	db.exec("INSERT INTO people (name, story) SELECT name, repeat(name, 9000) FROM unnest(ARRAY[" + names + "]) name")
	db.exec(fmt.Sprintf(ready, true) + "; ALTER PUBLICATION feed SET (publish = 'insert, update, delete')")
}

func testSharedIdentity(t *testing.T, sides replicated) {
	r := sides.replicate(t, corruptPeople, "FOR TABLE people", "INSERT INTO people (name) VALUES ('ann'), ('bob'), ('cy')")
	r.slipPast("'ann', 'bob', 'bob'")

	r.exec("CREATE TABLE notes (person int REFERENCES people (id) ON DELETE CASCADE); INSERT INTO notes VALUES (6)")
	enginetest.RequireKind(t, engines.Refused, r.try(), "2 rows that stay have the replica identity", "notes_person_fkey")
	r.exec("UPDATE notes SET person = 3;" + trigger("AFTER INSERT", "people", "RETURN NULL"))
	enginetest.RequireKind(t, engines.Refused, r.try(), "meddler")
	r.exec("DROP TRIGGER meddler ON people")

	driver := r.start()
	wake := enginetest.Freeze(t, faults.BeforeCommit, driver.Finish)
	require.ErrorContains(t, r.Try(t, "BEGIN; LOCK people IN ROW EXCLUSIVE MODE NOWAIT"), "could not obtain lock")
	require.NoError(t, wake())
	require.False(t, enginetest.RequireWarning(t, driver.Removal.Warnings, postgres.WarnSharedIdentity).Refuses)
	r.requirePeopleOnBothSides("3 4 6")
	r.subscriber.requireRows("SELECT shout, length(story) FROM people ORDER BY id", "CY|␀ ANN|27000 BOB|27000")
	r.requireRows("TABLE notes", "3")

	// The row that has the loser's identity need not be the loser's survivor.
	r.exec("DROP TABLE notes")
	r.slipPast("'cy'")
	r.exec("UPDATE people SET story = NULL WHERE id = 4")
	r.deduplicate(keys("story"), nullsEqual, where("id > 0"))
	r.requirePeopleOnBothSides("4 6 7")
}

func TestUnpublishedCopiesOutlastACrash(t *testing.T) {
	t.Parallel()
	server := postgrestest.NewServer(t)
	db := database{server.NewStore(t), t}
	db.exec(inheritedPeople + `ALTER TABLE people REPLICA IDENTITY FULL; ALTER TABLE staff REPLICA IDENTITY FULL;
		ALTER TABLE guests REPLICA IDENTITY FULL; CREATE PUBLICATION feed FOR ALL TABLES`)
	driver := db.deduplicate(backup)
	db.exec("REFRESH MATERIALIZED VIEW " + driver.Backup.Table.Name)
	server.Restart(t)
	require.ErrorContains(t, db.Try(t, "REFRESH MATERIALIZED VIEW "+driver.Backup.Table.Name), "only copy")
	db.requireRows("SELECT id FROM "+driver.Backup.Table.Name+" ORDER BY id", everyone)
	db.undo(driver)
	db.requirePeople(everyone)
	db.requireRows("SELECT desk FROM staff ORDER BY id", "window door")

	db.exec("ALTER TABLE people ENABLE ROW LEVEL SECURITY")
	outsider, _ := db.as("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ROLE")
	driver = db.deduplicate()
	for _, ending := range []string{"", "_source"} {
		require.ErrorContains(t, outsider.Try(t, "TABLE "+removedTable(driver)+ending), "permission denied")
	}
	db.undo(driver)
	_, analyst := db.as("GRANT pg_read_all_data TO ROLE")
	enginetest.RequireKind(t, engines.Refused, db.try(), analyst, "--keep-removed=false")
}
