package postgres_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

func listTables(ctx context.Context, url string) error {
	engine, err := postgres.Open(ctx, url, engines.Resources{})
	if err == nil {
		_, err = engine.ListTables(ctx, "", 10)
	}
	return err
}

func TestConnectionErrorsNameTheCauseAndNeverThePassword(t *testing.T) {
	db := newDatabase(t, people)
	password := db.Server.Password
	for _, example := range []struct {
		from, to string
		kind     engines.ErrorKind
		message  string
	}{
		{password, password + "x", engines.Invalid, "password authentication failed"},
		{db.Database, "absent", engines.Invalid, `database "absent" does not exist`},
		{fmt.Sprint(":", db.Server.Port), fmt.Sprint(":", testbed.FreePort(t)), "", "connection refused"},
		{"disable", "sometimes", engines.Invalid, "sslmode"},
		{"disable", "require", engines.Invalid, "does not offer TLS"},
		{password, "%zz" + password, engines.Invalid, "percent-encoded"},
	} {
		err := listTables(t.Context(), strings.Replace(db.URL, example.from, example.to, 1))
		enginetest.RequireKind(t, example.kind, err, example.message)
		require.NotContains(t, err.Error(), password)
	}
}

func TestAPasswordThatSpillsIntoTheRestOfTheURLIsNotShown(t *testing.T) {
	for _, password := range []string{"a@secret", "12/secret", "secret/b", "a@secret/b"} {
		_, err := postgres.Open(t.Context(), "postgres://me:"+password+"@127.0.0.1/shop", engines.Resources{})
		enginetest.RequireKind(t, engines.Invalid, err, "percent-encoded")
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestTheUsualVariablesFillInTheURL(t *testing.T) {
	store := postgrestest.NewStore(t)
	t.Setenv("PGPASSWORD", store.Server.Password)
	require.NoError(t, listTables(t.Context(), strings.Replace(store.URL, ":"+store.Server.Password, "", 1)))
}

func TestAValueThatTheServerCannotConvertStaysOutOfTheError(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int, doc json); INSERT INTO people VALUES (1, '{"a":1e999999,"b":"secret"}')`)
	err := db.try(keys("doc.a"))
	enginetest.RequireKind(t, engines.Failed, err, "22003")
	require.NotContains(t, err.Error(), "secret")
}

func TestInsertsNeverWaitWhileSurvivorsAreHeld(t *testing.T) {
	db := newDatabase(t, people+`CREATE TABLE invoices (person int REFERENCES people)`)
	driver := db.start(backup)
	wake := enginetest.Freeze(t, faults.BeforeCommit, driver.Finish)
	db.exec(`SET lock_timeout = 1; INSERT INTO people VALUES (7, 'ann'); INSERT INTO invoices VALUES (2); UPDATE people SET name = 'di' WHERE id = 6`)
	require.ErrorContains(t, db.Try(t, `SET lock_timeout = 1; UPDATE people SET name = 'x' WHERE id = 2`), "lock timeout")
	require.NoError(t, wake())
	db.requirePeople("2 5 6 7")
}

func TestARunSaysWhomItWaitsForAndGoesOnAfterATimeout(t *testing.T) {
	db := newDatabase(t, people)
	writer := db.hold(`SET application_name = 'billing'; DELETE FROM people WHERE id = 5`)
	driver := db.start()
	waiting := fmt.Sprintf("waiting for a lock held by process %d (billing)", writer.PgConn().PID())
	var heard atomic.Bool
	driver.Journal.OnReport = func(progress engines.Progress) { heard.CompareAndSwap(false, progress.Doing == waiting) }
	// The writer commits once the run has reported the wait, timed out and ranked again.
	ctx := faults.With(t.Context(), func(point faults.Point) (err error) {
		if point == faults.Ranked && heard.Load() {
			_, err = writer.Exec(t.Context(), "COMMIT")
		}
		return err
	})
	require.NoError(t, driver.Finish(ctx))
	db.requirePeople("2 4 6")
}

func TestARunGivesUpOnALockThatIsNeverFreed(t *testing.T) {
	db := newDatabase(t, people)
	db.hold(`LOCK people IN SHARE MODE`)
	driver := db.start()
	driver.Engine.(*postgres.Engine).SetLockWaitBudget(time.Second)
	enginetest.RequireKind(t, engines.Failed, driver.Finish(t.Context()), "gave up after 2 seconds of waiting for a lock")
	db.requirePeople(everyone)
}

func TestACommitIsResolvedAfterTheServerCrashes(t *testing.T) {
	t.Parallel()
	// Nothing reaches the disk here unless a commit asks for it.
	server := postgrestest.NewServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	for point, left := range map[faults.Point]string{faults.BeforeCommit: everyone, faults.AfterCommit: latestOnly} {
		db := database{server.NewStore(t), t}
		db.exec(people)
		db.exec("CHECKPOINT")
		driver := db.start()
		require.NoError(t, driver.Scan(t.Context()))
		_, err := driver.Engine.Delete(enginetest.Once(t.Context(), t, point, func() error {
			server.Crash()
			return enginetest.ErrInjected
		}), driver.Job, driver.Found, driver.Journal.Attempt())
		enginetest.RequireKind(t, "", err)
		enginetest.RequireKind(t, "", driver.Resolve(t.Context()), "Cannot reach PostgreSQL")

		server.Restart(t)
		// These take the ids that the crash may have freed.
		for range 5 {
			db.exec("SELECT pg_current_xact_id()")
		}
		require.NoError(t, driver.Resolve(t.Context()))
		require.Equal(t, point == faults.AfterCommit, driver.Removal != nil)
		db.requirePeople(left)

		require.NoError(t, driver.Finish(t.Context()))
		require.EqualValues(t, 3, driver.Removal.RowsToRemove)
		db.requirePeople(latestOnly)
	}
}

func TestARunDoesNotCarryOnInACopyOfItsDatabase(t *testing.T) {
	db := newDatabase(t, people)
	driver := db.start()
	require.NoError(t, driver.Scan(t.Context()))
	staging := database{postgrestest.NewStore(t), t}
	staging.exec("CREATE DATABASE copy_of_" + db.Database + " TEMPLATE " + db.Database)
	staging.URL = db.Server.URL("copy_of_" + db.Database)

	driver.Engine = staging.Engine(t)
	enginetest.RequireKind(t, engines.Refused, driver.Finish(t.Context()), "not the table that this run began with")
	staging.requirePeople(everyone)
}

func TestEverythingWorksThroughPgBouncerInTransactionMode(t *testing.T) {
	db := newDatabase(t, people+invoices("people"))
	pooled := database{db.ThroughPgBouncer(t), t}
	driver := pooled.start(backup, repoint, where("id > 0"))
	wake := enginetest.Freeze(t, faults.BeforeCommit, (&enginetest.Driver{Engine: driver.Engine, Job: driver.Job}).Finish)
	require.NoError(t, driver.Finish(enginetest.Once(t.Context(), t, faults.AfterCommit, func() error { return enginetest.ErrInjected })))
	require.EqualValues(t, 3, driver.Removal.RowsToRemove)
	db.requirePeople(latestOnly)
	db.requireRows(allInvoices, invoicesAsMoved)
	require.NoError(t, wake())

	pooled.undo(driver)
	db.requirePeople(everyone)
	db.requireRows(allInvoices, invoicesAsMade)
}

func TestALoginThatSetsItsRoleCanEndItsFrozenAttempt(t *testing.T) {
	db := newDatabase(t, people)
	_, owner := db.as(`ALTER TABLE people OWNER TO ROLE; GRANT CREATE ON SCHEMA public TO ROLE`)
	login, _ := db.as(`GRANT ` + owner + ` TO ROLE; ALTER USER ROLE SET role = ` + owner)
	driver := login.start()
	wake := enginetest.Freeze(t, faults.BeforeCommit, func(ctx context.Context) error {
		_, err := driver.Engine.Delete(ctx, driver.Job, engines.ScanResult{}, driver.Journal.Attempt())
		return err
	})
	require.NoError(t, driver.Finish(t.Context()))
	require.Error(t, wake())
	db.requirePeople(latestOnly)
	db.requireRows("SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'public'", owner)
}

func TestTheURLsTimeLimitHoldsThroughPgBouncer(t *testing.T) {
	db := newDatabase(t, people+trigger("BEFORE DELETE", "people",
		"IF current_setting('statement_timeout') <> '0' THEN RAISE 'limited'; END IF; RETURN OLD"))
	db.exec("ALTER DATABASE " + db.Database + " SET statement_timeout = '1h'")
	pooled := database{db.ThroughPgBouncer(t), t}
	url := pooled.URL
	enginetest.RequireKind(t, engines.Refused, pooled.try(), "meddler")
	for _, setting := range []string{"statement_timeout=0", "options=-c%20statement_timeout%3D0"} {
		pooled.URL = url + "&" + setting
		driver := pooled.deduplicate(backup)
		db.requirePeople(latestOnly)
		pooled.undo(driver)
	}

	enginetest.RequireKind(t, engines.Invalid, listTables(t.Context(), url+"&work_mem=1GB"), "work_mem")
	enginetest.RequireKind(t, engines.Invalid, listTables(t.Context(), strings.Replace(url, db.Server.Password, "wrong", 1)), "authentication failed")
}

func TestWhatNoRetryCanFixFailsAtOnceWithItsCause(t *testing.T) {
	t.Parallel()
	server := postgrestest.NewServer(t, "max_locks_per_transaction=10", "max_connections=10")
	const rows = `CREATE TABLE people AS SELECT id, id / 2 AS name FROM generate_series(1, 20000) id`
	damage := func(t *testing.T, change func(path string) error) (db database, file string) {
		db = database{server.NewStore(t), t}
		db.exec(rows)
		db.exec("CHECKPOINT")
		file = db.Query(t, "SELECT pg_relation_filepath('people')")[0]
		server.Crash()
		require.NoError(t, change(server.DataFile(file)))
		server.Restart(t)
		return db, file
	}
	t.Run("a damaged page", func(t *testing.T) {
		db, file := damage(t, func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte{0xff}, 8192), 0o600) })
		enginetest.RequireKind(t, engines.Failed, db.try(), "invalid page", file)
	})
	t.Run("a missing file", func(t *testing.T) {
		db, file := damage(t, os.Remove)
		enginetest.RequireKind(t, engines.Failed, db.try(), file)
	})
	t.Run("no room for a sort", func(t *testing.T) {
		db := database{server.NewStore(t), t}
		db.exec(rows)
		db.URL += "&work_mem=64kB&temp_file_limit=0"
		enginetest.RequireKind(t, engines.Failed, db.try(), "temp_file_limit", "--where")
	})
	t.Run("more partitions than locks", func(t *testing.T) {
		db := database{server.NewStore(t), t}
		db.exec("CREATE TABLE people (id int, name int) PARTITION BY LIST (id)")
		db.addPartitions(3000)
		enginetest.RequireKind(t, engines.Failed, db.try(), "max_locks_per_transaction")
	})
	t.Run("a database that is closed", func(t *testing.T) {
		enginetest.RequireKind(t, engines.Invalid, listTables(t.Context(), server.URL("template0")), "not currently accepting connections")
	})
}
