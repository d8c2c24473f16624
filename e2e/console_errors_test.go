package e2e

// The tests here check what the console says and keeps when something goes wrong, and its lists.

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows"
)

func TestConsoleLeadsFromARefusedScheduleToItsAction(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	s.scheduleAction("nightly", table.nightly(`, "max_removed_fraction": 0.1`))
	s.run("schedule", "trigger", "nightly").exits(3)
	refused := s.schedule("show", "nightly").RecentRuns[0].RunID
	b := serving.browse().sees("Refused Run "+refused+" was refused").shot("actions").click(refused, "Fix it in the editor")
	b.sees("Edit action", "was refused", "the removal limit allows 10%").lacks(" --").shot("refused")
	b.enter(limitField, "42,9").click("Save").sees("All changes are saved")
	s.requireScheduled(table.nightly(`, "max_removed_fraction": 0.429`))

	s.write("other.yaml", configOf(s.store))
	s.schedule("create", "foreign", "--cron", rarely, "-f", "action.json", "--config", "other.yaml")
	b.click("Schedules").sees("Not running It runs only while onerow serve is running with", "other.yaml").click("Pause nightly").sees("Paused").lacks("Next in")
}

func TestConsoleKeepsEditsThatAreNotSaved(t *testing.T) {
	t.Parallel()
	s, table, serving := serveOrders(t, nil)
	s.saveAction("nightly", table.nightly(""))
	b := serving.browse().click("Nightly", "Filter and guards").enter(filterField, "id > 99").click("Scan").sees("No row matches the filter").lacks("Nothing to remove")
	b.click("Run").sees("Completed", "No row matches the filter").click("Nightly").sees("changes that you left here")
	b.enter(addKey, "vers").click("Tables").sees("Every table").do(chromedp.Reload()).click("Actions", "Nightly").sees("“vers” is typed")
	assert.Equal(t, "id > 99", b.value(filterField))
	b.click("Discard my changes").sees("All changes are saved")

	evaluate[bool](b, `
		const send = fetch, released = new Promise((resolve) => (window.release = resolve));
		window.fetch = async (path, options) => (await (options.method === "PUT" && released), send(path, options));
		true`)
	b.enter("Name", "Slow").click("Save", "Filter and guards").enter(filterField, "id < 3")
	evaluate[bool](b, "release(), true")
	b.sees("Action saved", "not saved").click("Name")
	assert.Equal(t, "id < 3", b.value(filterField))
	saved := s.savedActions()[0].Action
	assert.Equal(t, []string{"Slow", ""}, []string{saved.Name, saved.Where})
}

func TestConsoleStopsMistakesInTheForm(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.smallFiles()
	s.write("onerow.yaml", "connections:\n  dwh: &rw "+s.store.Connection()+"\n  frozen: {<<: *rw, read_only: yes}\n")
	frozen := "frozen/" + table.name.Path()
	serving := s.startServer(nil)
	b := serving.browse().newAction(table.String()).pick(addKey, "id").click("Filter and guards")
	b.enter(filterField, "Nothing = 1").sees(`there is no column "Nothing"`).disabled("Save").disabled("Run").enter(filterField, "id < 9")
	b.enter(limitField, "101").sees("“101” is not a percentage").disabled("Save").enter(limitField, "10%").click("Save").sees("All changes are saved")
	assert.Equal(t, new(0.1), s.savedActions()[0].Action.MaxRemovedFraction)
	_, reply := serving.request("POST", "actions", `{"action": `+table.nightly(`, "where": "nothing = 1"`)+`}`)
	assert.Contains(t, reply, "there is no column")

	b.pick("Table", frozen).sees("Cleared").pick(addKey, "id").sees("read-only").disabled("Run").disabled("Schedule")
	b.sees("not saved").click("Save").sees("All changes are saved")
	b.click("Actions", "Run Deduplicate - orders").sees("its connection is read-only").click("Close", "orders").sees("Read-only").disabled("Maintenance")

	b.click("Tables", "orders", "Maintenance").enter("Only files with rows where", "nothing = 1").press(kb.Enter)
	b.sees("The optimize did not start", table.String()+`: `, `there is no column "nothing"`).shot("optimize-mistake")
	assert.Equal(t, "nothing = 1", b.value("Only files with rows where"))
	assert.Empty(t, s.runs())
}

func TestConsoleSearchesFiltersAndPagesRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, serving := s.orders(), s.startServer(nil, "--temporal-listen", "0")
	s.saveAction("nightly", table.nightly(`, "keep_removed": true`))
	b := serving.browse().click("Run Nightly", "Undo", "Put the rows back").sees("Put back the 3 rows")

	// An action with no table fails at once, which makes these cheap.
	connection := serving.dialTemporal()
	for range 55 {
		run, err := connection.ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{TaskQueue: workflows.TaskQueue}, "Deduplicate", engines.Action{})
		require.NoError(t, err)
		require.Error(t, run.Get(t.Context(), nil))
	}
	s.run(table.dedup("--max-removed-fraction", "0.1")...).exits(3)
	rows := func() int { return evaluate[int](b, `document.querySelectorAll("tbody tr").length`) }

	b.click("Runs").sees("Refused", "Page 1").lacks("Undone since").shot("runs")
	assert.Equal(t, 50, rows())
	b.click("Older").sees("Page 2", "Undone since").disabled("Older")
	assert.Equal(t, 8, rows())
	b.click("Undo").sees("Undoes").click("← Runs").sees("Page 2")

	b.choose("Outcome", "Refused").stopsSeeing("Page 2").sees("removal limit")
	assert.Equal(t, 1, rows())
	b.choose("Outcome", "Any outcome").pick("Table", table.String()).sees("Undone since").stopsSeeing("None in particular")
	assert.Equal(t, 3, rows())
	b.enter("Search runs", "NIGHT").stopsSeeing("put back").click("Deduplicate").sees("This run was undone by run").lacks("Undo\n")
	b.click("← Runs").enter("Search runs", "weekly").sees("No run matches")
}

func TestConsoleGoesBackToTheSamePlaceInAList(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	store.Exec(t, `DO $$ BEGIN FOR n IN 10..69 LOOP EXECUTE format('CREATE TABLE events_%s (id int)', n); END LOOP; END $$`)
	b := newSite(t, store).startServer(nil).browse().click("Tables").enter("Search tables", "events").click("Next").sees("26–50 of 60")
	await[[2]float64](b, "middleOf", "events_59")
	scrolled := evaluate[float64](b, "scrollY")
	require.Positive(t, scrolled)

	b.click("events_59").sees("Columns")
	evaluate[bool](b, "history.back(), true")
	await[bool](b.sees("26–50 of 60"), "isScrolledTo", fmt.Sprint(scrolled))
	await[bool](b.click("events_59").sees("Columns").click("← Tables").sees("26–50 of 60"), "isScrolledTo", fmt.Sprint(scrolled))
	assert.Equal(t, "events", b.value("Search tables"))
}

func TestConsoleBlamesNoTableWhenItIsGoneItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	s.orders()
	serving := s.startServer(nil)
	b := serving.browse().click("Tables").sees("Healthy").click("Runs").sees("No runs yet")
	serving.kill()
	b.click("Tables").sees("Could not list the tables", "The console does not answer").lacks("Cannot be read").lacks("No tables")
}

func TestConsoleShowsRetriesAsOneStepAndACancelAsNoFailure(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	s, table, serving := serveOrders(t, func(_ *process, point faults.Point) error {
		if point == faults.Ranked {
			return errors.New("the database is away, at try " + fmt.Sprint(attempts.Add(1)))
		}
		return nil
	})
	s.saveAction("nightly", table.nightly(""))
	b := serving.browse().click("Run Nightly").sees(" attempts. The last failure:", "the database is away").shot("retrying")
	steps := func(selector string) []string {
		return evaluate[[]string](b, `[...document.querySelectorAll(".steps `+selector+` .step-head > span")].map((step) => step.textContent)`)
	}
	assert.Equal(t, []string{"Check the action", "Scan for duplicates", "Remove the duplicates"}, steps("li"))

	b.click("Cancel run", "Stop the run").sees("Run cancelled.", "Nothing was changed.").lacks("Failed").shot("cancelled")
	assert.Empty(t, steps(".failed"))
	assert.Equal(t, []string{"Remove the duplicates"}, steps(".cancelled"))
	table.requireRows(orders)
}

func TestConsoleShowsAFirstVisitorHowToConnect(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	b := s.startServer(nil).browse().sees("Connect your data", filepath.Join(s.dir, "onerow.yaml"), "engine: postgres", "--url").shot("first-visit")
	b.click("New action").sees("Connect your data").click("Tables", "Make the demo table").sees("Identifier fields order_id").lacks("Connect your data")
	b.click("Scan").sees("rows to remove")
	assert.Equal(t, "demo/sales/orders", b.value("Table"))
}
