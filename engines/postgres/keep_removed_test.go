package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/faults"
)

func keepNothing(a *engines.Action) { a.KeepRemoved = new(false) }
func undoFor(window string) option  { return func(a *engines.Action) { a.UndoFor = window } }

// keptTables lists what a run made, without the names of the table and the run.
func (db database) keptTables(driver *enginetest.Driver) []string {
	db.t.Helper()
	return db.Query(db.t, `SELECT regexp_replace(relname, '^[a-z]+_|_`+driver.Job.RunID+`', '', 'g') FROM pg_class
		WHERE relkind IN ('r', 'm') AND relname ~ '`+driver.Job.RunID+`' ORDER BY 1`)
}

// deduplicateAfter makes a run as if some time had passed.
func (db database) deduplicateAfter(passed time.Duration, options ...option) *enginetest.Driver {
	db.t.Helper()
	driver := db.start(options...)
	driver.Job.Now = time.Now().Add(passed)
	require.NoError(db.t, driver.Finish(db.t.Context()))
	return driver
}

func (db database) tryVacuum(ctx context.Context, passed time.Duration, request engines.Vacuum, journal *enginetest.Journal) (engines.Cleanup, error) {
	driver := db.start()
	job := engines.VacuumJob{Vacuum: request, Run: driver.Job.Run, Now: time.Now().Add(passed)}
	return driver.Engine.(engines.Vacuumer).Vacuum(ctx, job, journal.Attempt())
}

func (db database) vacuum(passed time.Duration, request engines.Vacuum) engines.Cleanup {
	db.t.Helper()
	cleanup, err := db.tryVacuum(db.t.Context(), passed, request, new(enginetest.Journal))
	require.NoError(db.t, err)
	return cleanup
}

func keptCounts(cleanup engines.Cleanup) map[engines.KeepReason]int64 {
	counts := map[engines.KeepReason]int64{}
	for _, kept := range cleanup.Kept {
		counts[kept.Reason] = kept.Tables
	}
	return counts
}

func TestRemovedRowsAreKeptForFourteenDaysByDefault(t *testing.T) {
	db := newDatabase(t, people+invoices("people"))
	found := db.preview(repoint)
	require.True(t, found.Reversible)
	require.Equal(t, 14*engines.Day, found.KeptFor)
	first := db.deduplicate(repoint)
	require.Equal(t, 14*engines.Day, first.Removal.KeptFor)

	db.deduplicateAfter(14*engines.Day - time.Hour)
	db.undo(first)
	db.requirePeople(everyone)
	db.requireRows(allInvoices, invoicesAsMade)

	second := db.deduplicate(repoint, undoFor("30d"))
	require.Equal(t, []string{"moved_1", "removed"}, db.keptTables(first))
	require.Zero(t, db.deduplicateAfter(15*engines.Day).Found.RowsToRemove)
	require.Empty(t, db.keptTables(first), "a run that removes nothing drops them")
	require.Len(t, db.keptTables(second), 2)

	db.exec("INSERT INTO people VALUES (7, 'cy')")
	third := db.deduplicateAfter(31*engines.Day, undoFor("60d"))
	require.Empty(t, db.keptTables(second), "and so does one that removes rows")
	_, err := second.Undo(t.Context(), false)
	enginetest.RequireKind(t, engines.Refused, err, "expired")
	db.undo(third)
	db.requirePeople("2 5 6 7")
}

func TestARunKeepsNothingOnlyIfItIsToldTo(t *testing.T) {
	for name, choice := range map[string]option{"keep_removed": keepNothing, "undo_for": undoFor("0")} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, people)
			driver := db.deduplicate(choice)
			require.False(t, driver.Found.Reversible || driver.Removal.Reversible)
			require.Equal(t, []string{"people"}, db.Tables(t, []string{"public"}))
		})
	}
}

func TestARunThatCannotKeepItsRowsIsRefused(t *testing.T) {
	db := newDatabase(t, people+`REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		CREATE FUNCTION forbid() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END'`)
	limited, _ := db.as(`GRANT ALL ON people TO ROLE`)
	require.Contains(t, enginetest.RequireWarning(t, limited.preview().Warnings, postgres.WarnPrivileges).Message, "--keep-removed=false")
	enginetest.RequireKind(t, engines.Refused, limited.try(), "CREATE ON SCHEMA", "--keep-removed=false")
	db.exec(`CREATE EVENT TRIGGER frozen ON ddl_command_start EXECUTE FUNCTION forbid()`)
	enginetest.RequireKind(t, engines.Refused, db.try(), "cannot be kept", "--keep-removed=false")
	db.requirePeople(everyone)

	limited.deduplicate(keepNothing)
	db.requirePeople(latestOnly)
}

func TestExactCopiesAreRemovedEvenIfTheyCannotBeKept(t *testing.T) {
	db := newDatabase(t, `CREATE EXTENSION citext; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		CREATE TABLE people (id int, name citext); INSERT INTO people VALUES (1, 'ann'), (1, 'ann'), (1, 'Ann')`)
	limited, _ := db.as(`GRANT ALL ON people TO ROLE`)
	enginetest.RequireKind(t, engines.Refused, limited.try(keys("*")), "--keep-removed=false")
	db.exec(`ALTER TABLE people ALTER name TYPE text`)
	enginetest.RequireKind(t, engines.Refused, limited.try(keys("*"), undoFor("1h")), "--keep-removed=false")
	db.undo(db.deduplicate(keys("*")))

	require.False(t, limited.deduplicate(keys("*")).Removal.Reversible)
	db.requireRows(`SELECT name FROM people ORDER BY name COLLATE "C"`, "Ann ann")
}

func TestVacuumDropsOnlyWhatWasKeptByDefaultAndHasExpired(t *testing.T) {
	db := newDatabase(t, inheritedPeople+`CREATE TABLE others AS TABLE people; CREATE TABLE gone AS TABLE people`)
	run := func(options ...option) *enginetest.Driver {
		driver := db.deduplicate(options...)
		db.undo(driver)
		return driver
	}
	short, long, asked, backedUp := run(undoFor("1h")), run(), run(keepRemoved, undoFor("1h")), run(backup)
	other, orphan := run(on("others"), undoFor("1h")), run(on("gone"), undoFor("1h"))
	db.exec("DROP TABLE gone")
	require.Zero(t, asked.Removal.KeptFor)
	require.Empty(t, db.vacuum(0, engines.Vacuum{}).TablesDropped)
	require.Empty(t, db.vacuum(engines.Day, engines.Vacuum{Retain: "2d"}).TablesDropped)

	preview := db.vacuum(engines.Day, engines.Vacuum{DryRun: true})
	name := short.Removal.RemovedTable
	require.ElementsMatch(t, []string{name, name + "_1", name + "_2", orphan.Removal.RemovedTable}, preview.TablesDropped)
	require.Positive(t, preview.BytesDeleted)
	require.Equal(t, map[engines.KeepReason]int64{engines.KeptForUndo: 3, engines.KeptAtUsersRequest: 7}, keptCounts(preview))
	_, err := db.tryVacuum(t.Context(), 20*engines.Day, engines.Vacuum{Plan: preview.Plan}, new(enginetest.Journal))
	enginetest.RequireKind(t, engines.Refused, err, "Preview it again")
	require.Len(t, db.keptTables(short), 3)

	// An attempt dies after its first commit, and the next reports both.
	var journal enginetest.Journal
	ctx := enginetest.Once(t.Context(), t, faults.AfterCommit, func() error { return enginetest.ErrInjected })
	_, err = db.tryVacuum(ctx, engines.Day, engines.Vacuum{Plan: preview.Plan}, &journal)
	require.ErrorIs(t, err, enginetest.ErrInjected)
	cleanup, err := db.tryVacuum(ctx, engines.Day, engines.Vacuum{Plan: preview.Plan}, &journal)
	require.NoError(t, err)
	require.Equal(t, preview.TablesDropped, cleanup.TablesDropped)
	require.Empty(t, append(db.keptTables(short), db.keptTables(orphan)...))
	require.Len(t, db.keptTables(long), 3)

	require.Len(t, db.vacuum(0, engines.Vacuum{ReleaseUndo: true}).TablesDropped, 3)
	require.Empty(t, db.vacuum(1000*engines.Day, engines.Vacuum{ReleaseUndo: true}).TablesDropped)
	require.Equal(t, []int{0, 3, 6, 1}, []int{len(db.keptTables(long)), len(db.keptTables(asked)), len(db.keptTables(backedUp)), len(db.keptTables(other))})
	db.requirePeople(everyone)
}

func TestARunOnOnePartitionDropsWhatExpiredOnAnother(t *testing.T) {
	db := newDatabase(t, partitionedPeople)
	first := db.deduplicate(on("middle"))
	db.deduplicateAfter(15*engines.Day, on("high"))
	require.Empty(t, db.keptTables(first))
}

func TestExpiredRowsThatAreInUseStayWithAWarning(t *testing.T) {
	db := newDatabase(t, people)
	first := db.deduplicate()
	stranger, _ := db.as(`GRANT ALL ON people TO ROLE`)
	require.Equal(t, map[engines.KeepReason]int64{"owner": 1}, keptCounts(stranger.vacuum(15*engines.Day, engines.Vacuum{})))

	db.exec("CREATE VIEW report AS TABLE " + removedTable(first))
	warning := enginetest.RequireWarning(t, db.deduplicateAfter(15*engines.Day).Found.Warnings, postgres.WarnNotDropped)
	require.Contains(t, warning.Message, "other objects depend on it")
	db.exec("DROP VIEW report")

	db.hold("TABLE " + removedTable(first))
	cleanup := db.vacuum(15*engines.Day, engines.Vacuum{})
	require.Empty(t, cleanup.TablesDropped)
	enginetest.RequireWarning(t, cleanup.Warnings, postgres.WarnNotDropped)
	db.undo(first)
}

func TestARecordCannotHaveAnotherTableDropped(t *testing.T) {
	db := newDatabase(t, people+"CREATE TABLE precious (id int)")
	driver := db.deduplicate()
	removed := removedTable(driver)
	db.exec(`CREATE TABLE mine_removed_` + driver.Job.RunID + ` (id int); DO $$ BEGIN
		EXECUTE format('COMMENT ON TABLE mine_removed_` + driver.Job.RunID + ` IS %L', obj_description('` + removed + `'::regclass));
		EXECUTE format('COMMENT ON TABLE ` + removed + ` IS %L', obj_description('` + removed + `'::regclass)::jsonb
			|| format('{"moves": [{"copy": %s}]}', 'precious'::regclass::oid)::jsonb); END $$`)
	require.Equal(t, []string{driver.Removal.RemovedTable}, db.vacuum(15*engines.Day, engines.Vacuum{}).TablesDropped)
	require.Equal(t, []string{"mine_removed_" + driver.Job.RunID, "people", "precious"}, db.Tables(t, []string{"public"}))
}

func TestRunsThatShareAShortIDKeepTheirRowsApart(t *testing.T) {
	db := newDatabase(t, people)
	var drivers []*enginetest.Driver
	for i, name := range []string{"ann", "bob"} {
		driver := db.start(where("name = '"+name+"'"), backup)
		driver.Job.RunID, driver.Job.FullID = "0a1b2c3d", fmt.Sprintf("0a1b2c3d%024d", i)
		require.NoError(t, driver.Finish(t.Context()))
		drivers = append(drivers, driver)
	}
	db.requireRows("SELECT count(*) FROM "+drivers[1].Backup.Table.Name, "5")
	undo := func(id string) error {
		job := engines.UndoJob{Run: engines.Run{Table: drivers[0].Job.Table, TableID: drivers[0].Job.TableID, RunID: enginetest.NewRunID()}, Undoes: id}
		_, err := drivers[0].Engine.Undo(t.Context(), job, new(enginetest.Journal).Attempt())
		return err
	}
	enginetest.RequireKind(t, engines.Refused, undo("0a1b2c3d"), drivers[0].Job.FullID, drivers[1].Job.FullID)
	require.NoError(t, undo(drivers[1].Job.FullID))
	db.requirePeople("2 3 4 5 6")
	require.NoError(t, undo(drivers[0].Job.FullID))
	db.requirePeople(everyone)
}
