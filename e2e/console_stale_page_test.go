package e2e

// The tests here check that the console does nothing but what its page showed.

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/savedactions"
)

const (
	limitField  = "Remove at most (% of rows)"
	filterField = "Only rows where"
	addZOrder   = "Add a column that queries filter on"
	shorterOK   = "Allow less than the table's own. Queries that still read older versions will fail."
	releaseUndo = "Give up the undo of earlier runs, so that what it needs can go too."
	// rarely is a schedule that fires during no test.
	rarely = "30 4 29 2 *"
)

// nightly is the action that keeps the latest of each order, with more fields if given.
func (t table) nightly(more string) string {
	return fmt.Sprintf(`{"table": %q, "name": "Nightly", "keys": ["id"], "survivor": {"mode": "latest", "order_by": ["version"]}%s}`, t, more)
}

// saveAction writes an action's file as the first release did.
func (s *site) saveAction(id, action string) {
	s.t.Helper()
	dir := filepath.Join(s.home, "actions")
	require.NoError(s.t, os.MkdirAll(dir, 0o700))
	require.NoError(s.t, os.WriteFile(filepath.Join(dir, id+".json"), []byte(`{"format": 1, "saved_at": "2026-12-01T10:00:00Z", "action": `+action+`}`), 0o600))
}

// scheduleAction saves an action and schedules it, from outside the console.
func (s *site) scheduleAction(id, action string) {
	s.t.Helper()
	s.saveAction(id, action)
	s.write("action.json", action)
	s.schedule("create", id, "--cron", rarely, "-f", "action.json")
}

func (s *site) savedActions() []savedactions.Entry {
	s.t.Helper()
	saved, err := savedactions.NewStore(filepath.Join(s.home, "actions")).List()
	require.NoError(s.t, err)
	return saved
}

func (s *site) requireSame(want string, got *engines.Action) {
	s.t.Helper()
	text, err := json.Marshal(got)
	require.NoError(s.t, err)
	require.JSONEq(s.t, want, string(text))
}

// requireScheduled checks that there is one saved action, and that its schedule runs the same.
func (s *site) requireScheduled(want string) client.ScheduleInfo {
	s.t.Helper()
	saved := s.savedActions()
	require.Len(s.t, saved, 1)
	schedule := s.schedule("show", saved[0].ID)
	s.requireSame(want, &saved[0].Action)
	s.requireSame(want, schedule.Action)
	return schedule
}

// serveOrders starts a console on a PostgreSQL table of orders.
func serveOrders(t *testing.T, onFault hook) (*site, table, server) {
	t.Helper()
	s := newSite(t, postgresKind.open(t))
	return s, s.orders(), s.startServer(onFault)
}

func TestConsoleChangesNothingWhenTheScheduleDialogIsCancelled(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	b := serving.browse().newAction(table.String()).pick(addKey, "id").click("Schedule").sees("Next runs").click("Cancel")
	assert.Empty(t, s.savedActions())

	s.scheduleAction("nightly", table.nightly(""))
	b.click("Actions", "Nightly", "Remove id").pick(addKey, "status").sees("Saving them changes what its schedule runs")
	b.click("Schedule").sees("Saving changes what the schedule runs", "Key id status").shot("schedule-changes")
	b.enter(limitField, "5").click("Every hour", "Cancel").sees("not saved")
	assert.Equal(t, rarely, s.requireScheduled(table.nightly("")).Cron)

	b.click("Schedule", "Delete schedule").sees("will not run by itself again").click("Cancel", "Save schedule").sees("Schedule saved", "All changes are saved")
	assert.Equal(t, engines.Names{"status"}, s.schedule("show", "nightly").Action.Keys)
}

func TestConsoleStopsAtTextThatIsTypedAndNotChosen(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.orders()
	b := s.startServer(nil).browse().newAction(table.String()).pick(addKey, "status")
	stopsAt := func(box, text string) {
		t.Helper()
		b.enter(box, text).click("Name").sees("“" + text + "” is typed but not chosen")
		b.disabled("Run").disabled("Save").disabled("Schedule").disabled("Scan").click("Advanced").sees("Row to keep")
		assert.Equal(t, text, b.value(box))
	}

	stopsAt(addKey, "version")
	b.click("Compare in lower case: status").sees("lower(status)").disabled("Run").shot("typed")
	b.click(addKey).press(kb.Enter).click("Scan").sees("compared by lower(status), version")
	stopsAt("Table", "dwh/another/table")
	b.click("Table").press(kb.Escape).click("Most recent").pick(addOrder, "version")
	stopsAt("Add a column to break ties", "id")
	b.click("Any", "Whole row")
	stopsAt("Leave a column out", "version")
	b.click("Columns").pick(addKey, "id").click("Run").sees("Nothing to remove", "key: (lower(status), version, id)")
	table.requireRows(orders)

	b.click(table.String(), "Maintenance").enter("Z-order", "version").click("Target file size").press(kb.Enter)
	b.sees("This does not count until you choose it").disabled("Start optimize").shot("zorder")
	b.click(addZOrder).press(kb.Enter).click("Start optimize").sees("Optimized")
}

func pathsIn(t *testing.T, folder string) (files []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestConsoleVacuumsNoFileThatItsPreviewDidNotList(t *testing.T) {
	t.Parallel()
	store := icebergtest.NewStore(t, icebergtest.Options{})
	s := newSite(t, store)
	table, serving := s.smallFiles(), s.startServer(nil)
	store.Compact(t, table.name)
	b := serving.browse().click("Tables", "orders", "Maintenance", "Vacuum").enter("Retention", "0s").click(shorterOK, "Preview").sees("Would delete")
	previewed := evaluate[[]string](b, `[...document.querySelectorAll(".files .mono")].map((file) => file.textContent)`)
	b.shot("vacuum").click("Start vacuum").sees(fmt.Sprintf("This deletes %d files", len(previewed)), table.String())

	late := enginetest.Rows("5|1|placed")
	store.Append(t, table.name, late)
	store.Compact(t, table.name)
	folder := store.Folder(t, table.name)
	before := pathsIn(t, folder)
	b.click("Delete the files").sees("Files deleted")
	after := pathsIn(t, folder)
	deleted := slices.DeleteFunc(before, func(file string) bool { return slices.Contains(after, file) })
	assert.NotEmpty(t, deleted)
	assert.Subset(t, previewed, deleted)
	table.requireRows(orders, late)

	b.click(table.String(), "Maintenance", "Vacuum").enter("Retention", "0s").click(shorterOK, "Preview").sees("Would delete")
	status, reply := serving.request("POST", "vacuum", fmt.Sprintf(`{"table": %q, "retain": "0s", "force": true}`, table))
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, reply, "Preview it first")
}

func TestConsoleKeepsGuardsWhenAnotherTableIsChosen(t *testing.T) {
	t.Parallel()
	s, first, serving := serveOrders(t, nil)
	second := s.create("dwh/shop/returns", ordersLayout, orders)
	s.saveAction("nightly", first.nightly(`, "where": "id < 4", "max_removed_fraction": 0.1, "keep_removed": true, "null_keys": "equal", "delete_mode": "copy-on-write"`))
	b := serving.browse().click("Nightly").sees("Undo works until you drop").pick("Table", second.String())
	b.sees("Key (id); Row to keep (the most recent by version); NULL or empty keys (They match each other)", "Undo works until you drop").shot("other-table")
	assert.Equal(t, "10", b.value(limitField))
	b.choose("How rows are deleted", "As the table says").pick(addKey, "id").click("Save").sees("All changes are saved")
	s.requireSame(`{"table": "dwh/shop/returns", "name": "Nightly", "keys": ["id"], "where": "id < 4", "max_removed_fraction": 0.1, "keep_removed": true}`,
		&s.savedActions()[0].Action)

	b.choose("NULL or empty keys", "Keep all such rows").click("Whole row", "Columns")
	assert.Equal(t, "distinct", b.value("NULL or empty keys"))
	b.click("Run").sees("the removal limit allows 10%")
	second.requireRows(orders)
}

func TestConsoleOverwritesNothingFromAStaleTab(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	s.saveAction("nightly", table.nightly(""))
	stale, other := serving.browse().click("Nightly").sees("All changes are saved"), serving.browse().click("Nightly")
	other.click("Filter and guards").enter(filterField, "id < 4").click("Save").sees("All changes are saved")

	stale.enter("Keep the undo for", "30d").click("Save").sees("Nothing was saved", "Only rows where not set id < 4").shot("stale")
	s.requireSame(table.nightly(`, "where": "id < 4"`), &s.savedActions()[0].Action)
	stale.click("Save").sees("All changes are saved")
	s.requireSame(table.nightly(`, "where": "id < 4", "undo_for": "30d"`), &s.savedActions()[0].Action)

	stale.click("Actions", "Schedule Nightly").enter("Cron expression", rarely)
	other.click("Actions", "Nightly").sees("Undo works for 30d").enter(limitField, "45").click("Save").sees("All changes are saved")
	stale.click("Save schedule").sees("Nothing was saved", "Remove at most not set 45%").shot("stale-schedule")
	s.run("schedule", "show", "nightly").exits(2, "no schedule")
	stale.click("Save schedule").sees("Schedule saved")
	want := table.nightly(`, "where": "id < 4", "undo_for": "30d", "max_removed_fraction": 0.45`)
	assert.Equal(t, rarely, s.requireScheduled(want).Cron)

	// The other tab knows of no schedule, so it must not delete one.
	other.click("Delete").sees("“Nightly” will be gone").click("Delete").sees("was changed elsewhere")
	stale.click("Schedules", "Run now: nightly").sees("Only rows where id < 4")
	s.write("action.json", table.nightly(""))
	s.schedule("update", "nightly", "-f", "action.json")
	stale.click("Run now").sees("was changed elsewhere")
	s.requireSame(want, &s.savedActions()[0].Action)
	assert.Empty(t, s.runs())
}

func TestConsoleShowsAScheduleThatRunsAnotherRuleThanItsAction(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	s.scheduleAction("nightly", table.nightly(""))
	filtered, limited := table.nightly(`, "where": "id < 2"`), table.nightly(`, "max_removed_fraction": 0.2`)
	b := serving.browse().sees("By id").lacks("another rule")

	s.saveAction("nightly", filtered)
	b.sees("Its schedule runs another rule", "Only rows where not set id < 2").shot("drift")
	b.click("Use the saved rule for both").sees("now agree")
	s.requireScheduled(filtered)

	s.write("action.json", limited)
	s.schedule("update", "nightly", "-f", "action.json")
	b.click("Schedules").sees("Removes at most 20%").click("Nightly").sees("runs another rule", "Remove at most 20% not set")
	b.click("Save").sees("Replace the schedule's rule?").click("Cancel")
	s.requireSame(limited, s.schedule("show", "nightly").Action)
	b.click("Use the schedule's rule for both").stopsSeeing("runs another rule")
	assert.Equal(t, []string{"20", ""}, []string{b.value(limitField), b.value(filterField)})
	s.requireScheduled(limited)
}

func TestConsoleOffersToPauseTheSchedulesThatWouldRepeatAnUndoneRun(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	s.scheduleAction("nightly", table.nightly(`, "keep_removed": true`))
	s.write("pipeline.json", `{"steps": [{"deduplicate": `+table.action()+`}]}`)
	s.write("elsewhere.json", s.orders().action())
	s.schedule("create", "pipeline", "--cron", rarely, "-f", "pipeline.json")
	s.schedule("create", "elsewhere", "--cron", rarely, "-f", "elsewhere.json")
	b := serving.browse().click("Schedules").sees("Nightly", "Pipeline of 1 step", "elsewhere").shot("schedules")
	b.click("Run now: nightly", "Run now").sees("Removed 3 duplicate rows", "Started by Nightly On its schedule")

	b.click("Undo").sees("A schedule would remove these rows again", "“Nightly” deduplicates", "“pipeline” deduplicates").lacks("elsewhere").shot("undo")
	b.click("Pause the schedules, and undo").sees("Put back the 3 rows")
	table.requireRows(orders)
	for name, paused := range map[string]bool{"nightly": true, "pipeline": true, "elsewhere": false} {
		assert.Equal(t, paused, s.schedule("show", name).Paused, name)
	}
}

func TestConsoleAsksWhatBecomesOfTheRunsOfWhatItDeletes(t *testing.T) {
	t.Parallel()
	ranked := gateAt(faults.Ranked)
	s, table, serving := serveOrders(t, ranked.hook)
	s.saveAction("wrong", fmt.Sprintf(`{"table": %q, "name": "Wrong", "keys": ["status"]}`, table))
	s.scheduleAction("nightly", table.nightly(""))
	b := serving.browse().click("Run Wrong").sees("waits for your answer").click("Runs").sees("Waits for your answer")
	b.click("Actions", "Delete Nightly").sees("and its schedule will be gone").lacks("not finished").click("Cancel")
	b.click("Delete Wrong").sees("1 run of it has not finished", "waits for your answer").shot("delete")
	b.click("Delete, and cancel the run").sees("asked to stop").click("Runs").sees("Cancelled")
	table.requireRows(orders)

	b.click("Schedules", "Run now: nightly", "Run now")
	ranked.await(t)
	b.sees("Remove the duplicates").click("Runs").sees("On its schedule").click("Schedules").sees("Busy", "Triggers are skipped")
	b.click("Delete nightly").sees("1 run of it has not finished").click("Delete, and let the run go on").sees("Nothing is scheduled")
	ranked.open()
	b.click("Runs").sees("3 rows removed")
	table.requireRows(latestOrders)
}

func TestConsoleLimitsANewScheduleToHalfOfTheRows(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	b := serving.browse().newAction(table.String()).pick(addKey, "status").enter("Name", "Nightly").click("Schedule").enter("Cron expression", rarely)
	assert.Equal(t, "50", b.value(limitField))
	b.sees("would remove more is refused", "29 Feb").shot("schedule").press(kb.Enter).sees("Schedule saved")
	action := `{"table": "` + table.String() + `", "name": "Nightly", "keys": ["status"]%s}`
	s.requireScheduled(fmt.Sprintf(action, `, "max_removed_fraction": 0.5`))
	b.click("Schedules", "Run now", "Run now").sees("Refused", "4 of 7 rows")
	table.requireRows(orders)

	b.click("Actions", "Schedule Nightly").enter(limitField, "half").sees("Write a percentage").disabled("Save schedule")
	b.enter(limitField, "60%").sees("Remove at most 50% 60%").click("Save schedule").sees("Removes at most 60%")
	s.requireScheduled(fmt.Sprintf(action, `, "max_removed_fraction": 0.6`))
	b.click("Schedule Nightly").enter(limitField, " ").sees("even most of the table").click("Save schedule").stopsSeeing("Removes at most")
	s.requireScheduled(fmt.Sprintf(action, ""))
	assert.Empty(t, b.click("Schedule Nightly").value(limitField), "a schedule that has no limit is not given one")
}

func TestConsoleOffersTheUndoChoicesAndTheVacuumOfPostgreSQL(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	s := newSite(t, store)
	table := s.orders()
	s.saveAction("nightly", table.nightly(""))
	b := s.startServer(nil).browse().click("Nightly", "Scan").sees("Undo works for 14 days", "Removed rows kept for 14 days").shot("postgres")
	b.choose("Removed rows", "Keep until I drop them").sees("3 rows to remove", "Removed rows kept until you drop them")
	b.choose("Removed rows", "Keep for a time").enter("Keep the undo for", "0").sees("Permanent: no undo")
	b.click("Run").sees("gone for good").click("Cancel").enter("Keep the undo for", "3d").click("Run").sees("Removed rows kept for 3 days")
	table.requireRows(latestOrders)
	require.Len(t, table.copies("removed"), 1)

	b.click(table.String(), "Maintenance", "Preview").sees("Nothing to vacuum", "1 table").disabled("Start vacuum").lacks(" --").shot("postgres-vacuum")
	b.click(releaseUndo, "Preview").sees("orders_removed_").click("Start vacuum").sees("1 table of removed rows", "can no longer be undone")
	b.click("Drop the tables").sees("Tables dropped 1")
	assert.Empty(t, table.copies("removed"))
}

func TestConsoleKeepsEveryFieldOfAnActionThatItEdits(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.orders()
	const fields = `, "backup": true, "null_keys": "distinct", "where": "id < 9", "undo_for": "36h", "delete_mode": "copy-on-write", "references": "refuse"`
	s.saveAction("nightly", table.nightly(fields))
	b := s.startServer(nil).browse().click("Nightly").sees("keeps the previous snapshot for 36h")
	assert.Equal(t, "copy-on-write", b.value("How rows are deleted"))
	b.enter(limitField, "75").click("Schedule").enter("Cron expression", rarely).click("Save schedule").sees("All changes are saved")
	s.requireScheduled(table.nightly(fields + `, "max_removed_fraction": 0.75`))

	b.click("Run").sees("Removed 3 duplicate rows", "Deletes Copy-on-write").click(table.String(), "Maintenance", "Optimize")
	b.click("Rewrite every file, even those of a good size.", "Start optimize").sees("Optimized")
	b.click(table.String(), "Maintenance", "Vacuum").enter("Retention", "0s").click(shorterOK, "Preview").sees("Would keep", "undo").lacks(" --").shot("kept")
	table.requireRows(latestOrders)
}
