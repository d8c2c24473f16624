package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
)

const (
	addKey   = "Add a key column"
	addOrder = "Choose a date, timestamp or number"
	jsonText = "The action as JSON"
)

func (s server) browse() *browser { return openBrowser(s.t, s.URL) }

func (b *browser) newAction(table string) *browser {
	b.t.Helper()
	return b.click("Actions", "New action").pick("Table", table)
}

func TestConsoleDoesTheWholeJob(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	layout := ordersLayout
	layout.Identifier = []string{"id"}
	table, deleting := s.create("dwh/sales/orders", layout, orders), gateAt(faults.BeforeCommit)
	b := s.startServer(deleting.hook).browse().sees("No saved actions yet")
	assert.NotContains(t, evaluate[string](b, "location.href"), "token")

	b.click("New action").disabled("Scan").enter("Table", "ord").sees("orders dwh / sales Iceberg").pick("Table", "ord")
	b.sees("Identifier fields id", "keeps the previous snapshot")
	assert.Equal(t, "Deduplicate - orders", b.value("Name"))
	b.click("Most recent", addOrder)
	assert.Equal(t, []string{"id", "version"}, b.options(), "text has no order")
	b.pick(addOrder, "version").click("Scan").sees("3 rows to remove", "42.9% of 7 rows", "the most recent by version stays",
		"Keys with more than one row 2", "Most copies 3", "Snapshot kept for 14 days", "number of copies 1 2 1 3")
	b.click("Show sample rows").sees("Stays 1 3 shipped")

	b.pick(addKey, "status").sees("No scan yet", "differs from the identifier fields").lacks("rows to remove")
	b.click("Scan").sees("Nothing to remove")
	b.click("Remove id", "Scan").sees("4 rows to remove", "More than half of the rows go")

	b.click("Advanced")
	text := b.value(jsonText)
	require.JSONEq(t, `{"table": "dwh/sales/orders", "name": "Deduplicate - orders", "keys": ["status"],
		"survivor": {"mode": "latest", "order_by": ["version"]}}`, text)
	b.enter(jsonText, strings.Replace(text, `"keys"`, `"kyes"`, 1)).sees("Line 4", `Did you mean "keys"?`).lacks("rows to remove")
	b.disabled("Run").click("Form").sees("Line 4")
	b.enter(jsonText, strings.Replace(text, `"status"`, `"statue"`, 1)).sees(`there is no column "statue"`)
	b.enter(jsonText, strings.Replace(text, `"status"`, `"id"], "backup": true, "except": [`, 1)).click("Form").sees("Row to keep").lacks("differs from")
	assert.True(t, evaluate[bool](b, `document.getElementById("backup").checked`))

	b.click("Run")
	deleting.await(t)
	b.sees("Running", "Read 7 rows back", "Remove the duplicates", "Summarize and clean up", "Cancel run")
	deleting.open()
	b.sees("Completed", "Removed 3 duplicate rows across 2 keys from 'orders' (7 rows before, 4 after), key: (id).", "Delete completed after")
	table.requireRows(latestOrders)
	backup := table.copies("backup")[0]
	backup.requireRows(orders)
	b.click(backup.String()).sees(backup.name.Name, "Rows 7")

	b.click("Runs").sees("3 rows removed").click("Deduplicate", "Undo", "Put the rows back").sees("Put back the 3 rows")
	table.requireRows(orders)
	b.click("Runs").sees("3 rows put back", "Undone since")
}

func TestConsoleNeverShowsTheScanOfAnOlderChoice(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, scanning := s.orders(), gateAt(faults.Scanning)
	b := s.startServer(scanning.hook).browse().newAction(table.String()).disabled("Scan").pick(addKey, "id")
	// This holds each reply whole, as if the page's abort had come too late to stop it.
	evaluate[bool](b, `
		window.shown = "";
		new MutationObserver(() => shown += document.body.innerText).observe(document.body, {childList: true, subtree: true});
		const send = fetch;
		window.fetch = (path, options) => path !== "/api/scan" ? send(path, options)
			: (window.replied = send(path, {...options, signal: null}).then(async (reply) => new Response(await reply.text())));
		true`)
	b.click("Scan")
	scanning.await(t)
	b.pick(addKey, "version").sees("No scan yet")
	scanning.open()
	require.True(t, evaluate[bool](b, "replied.then((reply) => reply.ok)"))
	b.click("Scan").sees("Nothing to remove", "by id, version")
	assert.NotContains(t, evaluate[string](b, "shown"), "rows to remove")
}

func TestConsoleShowsNamesAndValuesAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=document.title='run'>`
	store := postgrestest.NewStore(t)
	store.Exec(t, fmt.Sprintf(`CREATE TABLE "%[1]s" ("%[1]s" text); INSERT INTO "%[1]s" VALUES ($$%[1]s$$), ($$%[1]s$$), ('')`, markup))
	b := newSite(t, store).startServer(nil).browse()
	evaluate[bool](b, `new MutationObserver(() => window.injected ||= !!document.querySelector("img[src=x]"))
		.observe(document.body, {childList: true, subtree: true}); true`)

	b.click("Tables", markup).sees("Columns "+markup+" text").click("Deduplicate").pick(addKey, markup)
	b.click("Scan", "Show sample rows").sees("compared by "+markup, "Stays "+markup).choose("Removed rows", "Do not keep").click("Save").sees("All changes are saved")
	b.click("Actions").sees("Deduplicate - "+markup, "By "+markup).click("Run Deduplicate - " + markup).sees("removed from dwh/public/" + markup)
	b.click("Run with no undo").sees("key: ("+markup+")", "cannot be undone").lacks("Undo")
	assert.Equal(t, []string{"2"}, store.Query(t, `SELECT count(*) FROM "`+markup+`"`))
	assert.False(t, evaluate[bool](b, `injected || document.title === "run"`))
}

func TestConsoleFormBuildsEveryKindOfKeyAndResolvesGuards(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	store.Exec(t, `CREATE TABLE people (id int PRIMARY KEY, email text, cdc jsonb, lsn text);
		INSERT INTO people VALUES (1, ' Ann@x ', '{"offset": 5}', '0B'), (2, 'ann@x', '{"offset": 5}', '0A'), (3, 'ann@x', '{"offset": 4}', '0C'),
			(4, NULL, NULL, NULL), (5, NULL, NULL, NULL);
		CREATE TABLE invoices (person int REFERENCES people); INSERT INTO invoices VALUES (2), (3)`)
	b := newSite(t, store).startServer(nil).browse().newAction("dwh/public/people").sees("declares no identifier fields")

	b.click("Whole row", "Scan").sees("Nothing to remove", "the whole row")
	b.pick("Leave a column out", "id").click("Scan").sees("1 row to remove", "Removed rows kept for 14 days")
	b.choose("Removed rows", "Do not keep").sees("1 row to remove", "Permanent: no undo")

	b.click("Columns").pick(addKey, "email").click("Ignore spaces at both ends: email", "Compare in lower case: email").sees("lower(trim(email))")
	b.click("Most recent").pick(addOrder, "cdc.offset")
	b.click("Offer text columns too. They order by bytes, so '10' comes before '9'.").pick("Add a column to break ties", "lsn")
	b.click("Filter and guards").enter("Only rows where", "nothing = 1").sees(`there is no column "nothing"`).enter("Only rows where", "id < 9")
	b.enter("Remove at most (% of rows)", "10").click("Scan").sees("A run would be refused", "2 rows have NULL", "2 rows of public.invoices").lacks(" --")
	b.click("Keep them").sees("2 rows to remove").click("Allow up to 40%").sees("2 rows to remove")
	b.click("Repoint them to the rows that stay").sees("The run moves 2 rows of public.invoices").lacks("would be refused")
	require.JSONEq(t, `{"table": "dwh/public/people", "name": "Deduplicate - people", "keys": ["lower(trim(email))"],
		"survivor": {"mode": "latest", "order_by": ["cdc.offset", "text(lsn)"]}, "where": "id < 9",
		"null_keys": "distinct", "max_removed_fraction": 0.4, "references": "repoint", "keep_removed": false}`, b.click("Advanced").value(jsonText))

	people := func() []string {
		return store.Query(t, "SELECT id::text FROM people UNION ALL SELECT 'invoice of ' || person FROM invoices ORDER BY 1")
	}
	b.click("Run").sees("This cannot be undone").click("Cancel", "Run").sees("This cannot be undone")
	b.click("Run with an undo").sees("Moved 2 referencing rows", "Rows kept in dwh/public/people_removed_")
	assert.Equal(t, []string{"1", "4", "5", "invoice of 1", "invoice of 1"}, people())
	b.click("Undo", "Put the rows back").sees("Put back the 2 rows")
	assert.Equal(t, []string{"1", "2", "3", "4", "5", "invoice of 2", "invoice of 3"}, people())
}

func TestConsoleKeepsActionsAndRunsThroughAKill(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, first := s.orders(), s.startServer(killAt(faults.Ranked), quickToGiveUp)
	b := first.browse().newAction(table.String()).pick(addKey, "status").enter("Name", "Nightly")
	b.choose("Removed rows", "Do not keep").click("Schedule").enter(limitField, "60")
	b.enter("Cron expression", "0 25 * * *").disabled("Save schedule").enter("Cron expression", "30 4 29 2 *").enter("Time zone", "Asia/Tokyo")
	b.sees("29 Feb", "04:30 GMT+9", "only while onerow serve is running").click("Save schedule").sees("This cannot be undone")
	b.click("Schedule with an undo").sees("Schedule saved")

	b.click("Run").sees("waits for your answer", "More than half of the rows go (4 of 7)").click("Cancel run", "Stop the run").sees("Cancelled", "Nothing was changed.")
	b.click("Actions", "Nightly", "Remove status").pick(addKey, "id").click("Most recent").pick(addOrder, "version")
	b.sees("not saved").click("Save").sees("All changes are saved").click("Run")
	require.Equal(t, killed, first.wait())
	b.sees("The console does not answer")
	table.requireRows(orders)

	b.do(chromedp.Navigate(s.startServer(nil, quickToGiveUp).URL)).sees("Nightly", "By id Keeps the most recent by version", "30 4 29 2 *")
	b.click("Runs").sees("Interrupted").click("Deduplicate", "Resume").sees("Removed 3 duplicate rows")
	table.requireRows(latestOrders)

	// The schedule runs the action as it was last saved.
	s.store.Append(t, table.name, enginetest.Rows("4|0|lost"))
	b.click("Schedules").sees("Nightly", "Asia/Tokyo").click("Pause").sees("Paused").click("Run now", "Run now").sees("Removed 1 duplicate row ")
	table.requireRows(latestOrders)
	b.click("Actions", "Delete Nightly", "Delete").sees("No saved actions yet").click("Schedules").sees("Nothing is scheduled")
}
