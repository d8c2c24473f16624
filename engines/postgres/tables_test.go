package postgres_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

// Each partition's rows have the same ctids, and one has its columns in another order.
const partitionedPeople = `
	CREATE TABLE people (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF people FOR VALUES FROM (0) TO (5) PARTITION BY RANGE (id);
	CREATE TABLE lowest PARTITION OF low FOR VALUES FROM (0) TO (2);
	CREATE TABLE middle PARTITION OF low DEFAULT;
	CREATE TABLE high (name text, id int NOT NULL);
	ALTER TABLE people ATTACH PARTITION high DEFAULT;` + peopleRows

const inheritedPeople = `
	CREATE TABLE people (id int, name text);
	CREATE TABLE staff (desk text) INHERITS (people);
	CREATE TABLE guests (desk int) INHERITS (people);
	INSERT INTO people VALUES (1, 'ann'), (6, 'cy');
	INSERT INTO staff VALUES (2, 'ann', 'window'), (3, 'bob', 'door');
	INSERT INTO guests VALUES (5, 'bob', 50), (4, 'bob', 40);`

func TestPartitionsWhoseRowsShareACtidLoseOnlyDuplicates(t *testing.T) {
	db := newDatabase(t, partitionedPeople)
	driver := db.deduplicate(keepRemoved)
	db.requirePeople(latestOnly)
	db.undo(driver)
	db.requireRows("SELECT tableoid::regclass, * FROM people ORDER BY id",
		"lowest|1|ann middle|2|ann middle|3|bob middle|4|bob high|5|bob high|6|cy")

	db.deduplicate(on("middle"))
	db.requirePeople("1 2 4 5 6")
}

func TestRightsOnTheParentAloneAreEnough(t *testing.T) {
	db := newDatabase(t, partitionedPeople)
	limited, _ := db.as(`GRANT SELECT, INSERT, DELETE, UPDATE (name) ON people TO ROLE; GRANT CREATE ON SCHEMA public TO ROLE`)
	driver := limited.deduplicate(backup)
	db.requirePeople(latestOnly)
	limited.undo(driver)
	db.requirePeople(everyone)
}

func TestInheritanceChildrenKeepTheirOwnColumnsInBackupAndUndo(t *testing.T) {
	db := newDatabase(t, inheritedPeople)
	db.requireGuard(postgres.WarnChildColumns, "public.staff has columns of its own", func(a *engines.Action) {
		a.Keys, a.Except = engines.Names{"*"}, engines.Names{"id"}
	})
	driver := db.deduplicate(backup)
	db.requirePeople(latestOnly)
	require.Empty(t, driver.Removal.UniqueIndex)
	db.requireRows("SELECT id FROM "+driver.Backup.Table.Name+" ORDER BY id", everyone)
	db.requireRows("SELECT desk FROM "+driver.Backup.Table.Name+"_1 ORDER BY id", "window door")

	db.undo(driver)
	db.requireRows("SELECT * FROM ONLY people ORDER BY id", "1|ann 6|cy")
	db.requireRows("SELECT * FROM staff ORDER BY id", "2|ann|window 3|bob|door")
	db.requireRows("SELECT * FROM guests ORDER BY id", "4|bob|40 5|bob|50")
}

func TestTheColumnsOwnEqualityDecides(t *testing.T) {
	db := newDatabase(t, `CREATE SCHEMA elsewhere; CREATE EXTENSION citext SCHEMA elsewhere;
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE DOMAIN email AS elsewhere.citext; CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE TYPE tagged AS (tag elsewhere.citext, cost money)`)
	for _, example := range []struct{ sqlType, equal, alike, other string }{
		{"elsewhere.citext", "Ann", "aNN", "Anne"},
		{"email", "Ann", "aNN", "Ann "},
		{"elsewhere.citext[]", "{Ann}", "{aNN}", "{Ann,Ann}"},
		{"tagged", "(Ann,1)", "(aNN,1.00)", "(Ann,2)"},
		{"text COLLATE caseless", "Zoë", "ZOË", "Zoe"},
		{"char(5)", "a", "a  ", " a"},
		{"interval", "1 day", "24 hours", "25 hours"},
		{"jsonb", `{"a":1,"b":2}`, `{"b":2.0,"a":1}`, `{"a":"1","b":2}`},
		{"numeric", "NaN", "NaN", "0"},
		{"money", "1", "1.00", "2"},
		{"bytea", `\x00`, `\x00`, `\x0000`},
		{"int4range", "[1,2]", "[1,3)", "[1,2)"},
		{"cidr", "10.0.0.0/8", "10/8", "10.0.0.0/9"},
		{"mood", "sad", "sad", "glad"},
		{"uuid", strings.Repeat("a", 32), strings.Repeat("A", 32), strings.Repeat("b", 32)},
	} {
		t.Log(example.sqlType)
		db.exec(`DROP TABLE IF EXISTS people; CREATE TABLE people (id int, name ` + example.sqlType + `);
			INSERT INTO people VALUES (1, '` + example.equal + `'), (2, '` + example.alike + `'), (3, '` + example.other + `')`)
		driver := db.deduplicate(keepRemoved)
		db.requirePeople("2 3")
		db.undo(driver)
	}
}

func TestFiltersAndFunctionsFollowTheColumnsType(t *testing.T) {
	db := newDatabase(t, `CREATE SCHEMA elsewhere; CREATE EXTENSION citext SCHEMA elsewhere;
		CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN feeling AS mood;
		CREATE TABLE people (id smallint, name elsewhere.citext, mood feeling, at timestamp, share real, code varchar(2), doc jsonb);
		INSERT INTO people VALUES (1, 'Ann', 'sad', '2026-03-04 12:00', 0.1, 'ab', '{"a":true}'), (2, ' ANN', 'glad', '2026-03-04 13:00', 0.2, 'cd', '{"a":1}');
		DO 'BEGIN EXECUTE format(''ALTER DATABASE %I SET timezone = "Asia/Tokyo"'', current_database()); END'`)
	require.EqualValues(t, 1, db.preview(keys("trim(name)")).RowsToRemove)
	for filter, rows := range map[string]int64{
		"name = 'aNN'": 1, "name IN ('aNN', 'x')": 1, "name NOT IN ('aNN')": 1, "mood > 'sad'": 1, "mood IN ('sad', 'glad')": 2,
		"at = '2026-03-04 13:00+01:00'": 1, "share = 0.1": 1, "share IN (0.1, 0.2)": 2, "id < 100000": 2, "id < 1e30": 2, "code = 'abc'": 0,
		"doc.a = true": 1, "doc.a IN (1, true, 'x')": 2, "doc.a <> 2": 1,
	} {
		require.Equal(t, rows, db.preview(where(filter)).Rows, filter)
	}
	enginetest.RequireKind(t, engines.Invalid, db.try(where("mood = 'happy'")), `where: invalid input value for enum mood: "happy"`)
}

func TestTheWholeRowComparesTypesWithoutEqualityToTheLetter(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int, doc json, docs json[], spot point, frame box);
		INSERT INTO people VALUES (1, '{"a":1}', '{1}', '(0.3,0)', '(0,0),(1,4)'), (2, '{"a":1}', '{1}', '(0.3,0)', '(0,0),(1,4)'),
			(3, '{"a": 1}', '{1}', '(0.3,0)', '(0,0),(1,4)'), (4, '{"a":1}', '{1}', '(0.30000000000000004,0)', '(0,0),(1,4)'),
			(5, '{"a":1}', '{1}', '(0.3,0)', '(0,0),(2,2)');
		DO 'BEGIN EXECUTE format(''ALTER DATABASE %I SET extra_float_digits = 0'', current_database()); END'`)
	for _, column := range []string{"doc", "docs", "spot", "frame"} {
		enginetest.RequireKind(t, engines.Invalid, db.try(keys(column)), "without equality")
	}
	db.deduplicate(keys("*"), func(a *engines.Action) { a.Except = engines.Names{"id"} })
	db.requirePeople("2 3 4 5")
}

func TestWhatIsNotAnOrdinaryTableIsRefused(t *testing.T) {
	db := newDatabase(t, people+`
		CREATE VIEW seen AS TABLE people; CREATE MATERIALIZED VIEW stored AS TABLE people;
		CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
		CREATE TABLE parent (id int, name text); CREATE FOREIGN TABLE remote () INHERITS (parent) SERVER nowhere;
		CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler; CREATE TABLE packed USING columnar AS TABLE people`)
	for table, message := range map[string]string{
		"seen": "is a view", "stored": "is a materialized view", "remote": "is a foreign table",
		"parent": "public.remote is a foreign table", "packed": "storage method columnar",
	} {
		enginetest.RequireKind(t, engines.Refused, db.try(on(table)), message)
	}
	for _, table := range []string{"db/pg_catalog/pg_class", "db/people", "db/public/more/people", "db/public/people\x00"} {
		enginetest.RequireKind(t, engines.Invalid, db.try(func(a *engines.Action) { a.Table = table }), `"db/public/people"`)
	}
	db.requirePeople(everyone)
}

func TestDuplicatesThatACorruptIndexHidesAreFound(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int, name text); CREATE UNIQUE INDEX broken ON people (name, id) ;
		CREATE UNIQUE INDEX broken_too ON people (name); INSERT INTO people VALUES (1, 'ann'), (3, 'bob'), (6, 'cy');
		UPDATE pg_index SET indisready = false WHERE indrelid = 'people'::regclass`)
	db.exec(`INSERT INTO people VALUES (2, 'ann'), (4, 'bob'), (5, 'bob')`)
	db.exec(`UPDATE pg_index SET indisready = true WHERE indrelid = 'people'::regclass;
		DO 'BEGIN EXECUTE format(''ALTER DATABASE %I SET enable_seqscan = off'', current_database()); END'`)
	db.requireRows("SELECT id FROM people WHERE name = 'bob'", "3")

	driver := db.deduplicate(backup, where("name >= 'a'"))
	db.requireRows("SELECT id FROM people WHERE ctid > '(0,0)' ORDER BY id", latestOnly)
	require.EqualValues(t, 6, driver.Backup.Rows)
	db.requireRows("SELECT count(*) FROM "+driver.Backup.Table.Name, "6")
}

func TestThePrintedIndexKeepsOutWhatTheRunRemoved(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int, name varchar, "order" int, doc json);
		INSERT INTO people VALUES (1, 'Ann', 7, '{"a":1}'), (2, ' ann', 7, '{"a":1}'), (3, 'ann', 7, '{"a":1}'), (4, 'ann', 7, '{"a":1}');
		CREATE TABLE split (id int, name text, day date) PARTITION BY LIST (day); CREATE TABLE rest PARTITION OF split DEFAULT;
		INSERT INTO split VALUES (1, 'a', '2026-03-04'), (2, 'a', '2026-03-04'), (3, 'a', '2026-03-05')`)
	driver := db.deduplicate(keys("lower(trim(name))", "order", "doc.a"), nullsEqual, keepRemoved, where("id < 3 AND name <> 'o''x'"))
	nulls := db.Query(t, `SELECT CASE WHEN current_setting('server_version_num')::int < 150000 THEN '' ELSE ' NULLS NOT DISTINCT' END`)[0]
	require.Equal(t, `CREATE UNIQUE INDEX CONCURRENTLY ON public.people ((lower(btrim(name::text, E' \t\r\n'))), "order", `+
		`(nullif(doc::jsonb -> 'a', 'null')))`+nulls+` WHERE id < '3'::bigint AND name <> 'o''x';`, driver.Removal.UniqueIndex)
	db.exec(driver.Removal.UniqueIndex)
	require.ErrorContains(t, db.Try(t, `INSERT INTO people VALUES (0, 'ANN ', 7, '{"a":1.0}')`), "duplicate key")
	_, err := driver.Undo(t.Context(), true)
	enginetest.RequireKind(t, engines.Refused, err, "people_lower_order_nullif_idx", "Drop it")

	index := db.deduplicate(on("split"), keys("name", "day"), where("day > now() - 30d")).Removal.UniqueIndex
	require.Contains(t, index, "CREATE UNIQUE INDEX ON public.split (name, day) WHERE day > '2026-02-08")
	db.exec(index)
	require.Empty(t, db.deduplicate(on("split")).Removal.UniqueIndex, "no index spans partitions")
}

func TestATableFarLargerThanTheMemoryLimitIsDeduplicated(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people AS SELECT id, id % 40000 AS name FROM generate_series(1, 50000) id`)
	db.Memory = 256 << 10
	driver := db.deduplicate(keepRemoved)
	db.requireRows("SELECT count(*), count(DISTINCT name), min(id) FROM people", "40000|40000|10001")
	db.undo(driver)
	db.requireRows("SELECT count(*), count(DISTINCT id) FROM people", "50000|50000")
}

func TestARunReadsAllKeysOnceAndSortsOnce(t *testing.T) {
	for _, key := range []string{"name", "amount"} {
		t.Run(key, func(t *testing.T) {
			db := newDatabase(t, people+`ALTER TABLE people ADD amount numeric GENERATED ALWAYS AS (ascii(name)) STORED`)
			times := map[string]int{}
			for _, progress := range db.deduplicate(keys(key)).Journal.Reports() {
				times[progress.Doing]++
			}
			require.Equal(t, []int{1, 1}, []int{times["reading keys"], times["ranking duplicates"]})
			db.requirePeople(latestOnly)
		})
	}
}

func TestAKeyWhoseTypeChangesAfterTheScanIsReadAgain(t *testing.T) {
	db := newDatabase(t, people)
	driver := db.start()
	require.NoError(t, driver.Scan(t.Context()))
	db.exec(`ALTER TABLE people ALTER name TYPE int USING ascii(name)`)
	require.NoError(t, driver.Finish(t.Context()))
	db.requirePeople(latestOnly)
}

func TestTextThatIsNotUTF8IsComparedOnTheServer(t *testing.T) {
	db := newDatabase(t, "")
	legacy := "legacy_" + db.Database
	db.exec("CREATE DATABASE " + legacy + " TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
	db.URL = db.Server.URL(legacy)
	db.exec(people + `UPDATE people SET name = name || E'\351'`)
	db.deduplicate()
	db.requirePeople(latestOnly)
}

func TestATableIsFoundByItsExactNameOrElseAsInSQL(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE orders (plain int); CREATE TABLE "Points" (mixed int); CREATE TABLE points (lower int);
		CREATE SCHEMA "A.b"; CREATE TABLE "A.b"."say ""É""" (odd int); CREATE TABLE "É" (accent int)`)
	for name, column := range map[string]string{
		`PUBLIC/ORDERS`: "plain", `"public"/"orders"`: "plain", `public/"Points"`: "mixed", `public/Points`: "mixed", `Public/Points`: "mixed",
		`public/POINTS`: "lower", `"A.b"/"say ""É"""`: "odd", `A.b/say "É"`: "odd", `PUBLIC/É`: "accent",
	} {
		require.Equal(t, []string{column}, db.preview(func(a *engines.Action) {
			*a = engines.Action{Table: "db/" + name, Keys: engines.Names{column}}
		}).Keys, name)
	}
	enginetest.RequireKind(t, engines.Invalid, db.try(on(`"Orders"`)), "no such table")
}

func TestJSONPathsMeanWhatTheyDoOnTheOtherEngines(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE people (id int, doc json)")
	for _, example := range []struct {
		key, stay string
		docs      []string
	}{
		{"doc.k", "2 3 4 5 6 7 9 10 11", []string{
			`{"k":"\ud80a"}`, `{"k":"\uD80A"}`, `{"k":"\ud801"}`, `{"k":"\udc0a"}`, `{"k":"\\ud80a"}`, `{"k":"\u0001\u0018\u0010\u001a"}`,
			`{"k":"\u0000"}`, `{"k":"\ud83d\ude00"}`, `{"k":"😀"}`, `{"k":"\ude00\ud83d"}`, `{"k":"\ud83d\ud83d\ude00\ude00"}`,
		}},
		{"lower(doc.k)", "2 3", []string{`{"k":"A\ud800","other":"\u0000"}`, `{"k":"a\ud800"}`, `{"k":"a\udc00"}`}},
		{"doc.k", "2 3", []string{`{"k":1,"k":2}`, `{"k":2}`, `{"k":1}`}},
		{"doc.items.0", "2 3 5", []string{`{"items":["a","b"]}`, `{"items":{"0":"a"}}`, `{"items":["b"]}`, `{"items":"a"}`, `{"items":[]}`}},
		{"doc.items.-1", "2 3", []string{`{"items":["a"]}`, `{"items":["b"]}`, `{"items":{"-1":"a"}}`}},
	} {
		db.exec("TRUNCATE people")
		db.Exec(t, "INSERT INTO people SELECT id, doc::json FROM unnest($1::text[]) WITH ORDINALITY given (doc, id)", example.docs)
		driver := db.deduplicate(keys(example.key), nullsEqual, keepRemoved)
		db.requirePeople(example.stay)
		db.exec(driver.Removal.UniqueIndex)
		db.exec("DROP INDEX " + db.Query(t, "SELECT indexname FROM pg_indexes WHERE tablename = 'people'")[0])
		db.undo(driver)
		require.Equal(t, example.docs, db.Query(t, "SELECT doc FROM people ORDER BY id"))
	}

	db.exec(`TRUNCATE people; INSERT INTO people VALUES (1, '{"k":"\ud800"}'), (2, '{"k":"\u0001"}')`)
	require.EqualValues(t, 1, db.preview(keys("id"), where("doc.k = '\x01'")).Rows)
}

func TestThePrintedIndexRunsOrIsNotPrinted(t *testing.T) {
	const noise = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, %d) n)"
	wholeRow := func(a *engines.Action) { a.Keys, a.Except = engines.Names{"*"}, engines.Names{"id"} }
	distinct := func(a *engines.Action) { a.NullKeys = engines.NullsDistinct }
	onEachVersion(t, func(t *testing.T, server *postgrestest.Server) {
		db := database{server.NewStore(t), t}
		db.exec("CREATE TYPE mood AS ENUM ('sad', 'glad')")
		for _, example := range []struct {
			// The table has the value twice, and the other value twice unless it is the same.
			name, table, value, other string
			option                    option
			printed                   bool
			since                     int
		}{
			{name: "a long key", table: "name text)", value: fmt.Sprintf(noise, 80), printed: true},
			{name: "a key past the limit", table: "name text)", value: "'a'", other: fmt.Sprintf(noise, 85)},
			{name: "a key that is stored apart", table: "name text)", value: fmt.Sprintf(noise, 300), option: keys("lower(name)")},
			{name: "a list of json", table: "name json[])", value: "'{1}'::json[]", option: wholeRow},
			{name: "a function of an enum", table: "name mood)", value: "'sad'::mood", option: keys("upper(name)")},
			{name: "empty keys that stay", table: "name text)", value: "'a'", other: "''", option: distinct, printed: true},
			{name: "partitions under another collation", value: "'a'",
				table: `name text) PARTITION BY LIST (name COLLATE "C"); CREATE TABLE rest PARTITION OF people DEFAULT`},
			{name: "a stored column", table: "name text, v text GENERATED ALWAYS AS (name || '!') STORED)", value: "'a'", option: keys("v"), printed: true},
			{name: "a virtual column", table: "name text, v text GENERATED ALWAYS AS (name || '!'))", value: "'a'", option: keys("v"), since: 18},
		} {
			if db.version() < example.since {
				continue
			}
			db.exec("DROP TABLE IF EXISTS people; CREATE TABLE people (id int, " + example.table)
			for _, value := range []string{example.value, cmp.Or(example.other, example.value)} {
				db.exec("INSERT INTO people SELECT id, " + value + " FROM generate_series(1, 2) id")
			}
			if example.option == nil {
				example.option = keys("name")
			}
			index := db.deduplicate(example.option).Removal.UniqueIndex
			require.Equal(t, example.printed, index != "", example.name)
			require.NoError(t, db.Try(t, index), example.name)
		}
	})
}
