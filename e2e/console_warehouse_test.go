package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// download clicks a control, and returns the file of this name that the browser then saves.
func (b *browser) download(control, name string) string {
	b.t.Helper()
	folder := b.t.TempDir()
	_, err := chromedp.Call(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	require.NoError(b.t, err)
	b.click(control)
	var content []byte
	require.Eventually(b.t, func() bool {
		content, _ = os.ReadFile(filepath.Join(folder, name))
		return len(content) > 0
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	return string(content)
}

func TestConsoleMergesCustomersFromASuggestedKeyToTheirReport(t *testing.T) {
	t.Parallel()
	shop := postgrestest.NewStore(t)
	shop.Exec(t, `CREATE TABLE customers (id int PRIMARY KEY, email text, name text, verified boolean, phone text, closed boolean);
		INSERT INTO customers SELECT n, 'c' || n % 90 || '@example.com', md5((n % 90)::text), n <= 90, CASE WHEN n > 90 THEN n::text END, n = 5
		FROM generate_series(1, 100) n;
		CREATE TABLE notes AS SELECT 91 AS customer_id`)
	s := newSite(t, shop)
	b := s.startServer(nil).browse().newAction("customers").click("Suggest a key").sees("10 of its 100 rows are duplicates").shot("suggestions")
	b.click("Use email", "Compare in lower case: email").pick(addKey, "coalesce(name, 'none')")
	b.click("Preferred").pick("Add a preference", "verified").pick("Add a preference", "id > 50")
	b.click("Deletes and merging").enter("Delete a key when", "closed = true").pick("Add a column to fill", "phone").enter("Also repoint", "notes.customer_id")
	b.click("Scan").sees("11 rows to remove", "the best by verified, then id > 50 stays", "Keys to delete 1").shot("merging")

	report := b.download("Download the report", "customers-duplicates.csv")
	assert.Equal(t, 11, strings.Count(report, ",removed,"))
	assert.Eventually(t, func() bool {
		left, err := os.ReadDir(filepath.Join(s.home, "reports"))
		return err == nil && len(left) == 0
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)

	b.click("Run").sees("Completed", "Filled NULLs in 9 rows", "Key lower(email), coalesce(name, 'none')").shot("run")
	assert.Equal(t, []string{"91"}, shop.Query(t, "SELECT phone FROM customers JOIN notes ON id = customer_id AND id = 1"))
}

func TestConsoleLooksAfterTablesOnS3ThroughAWorkerOfACluster(t *testing.T) {
	t.Parallel()
	server := testbed.StartSeaweedFS(t)
	catalog := server.Storage()
	maps.Copy(catalog, map[string]string{"name": "test", "type": "rest", "uri": server.Catalog, "prefix": "tables"})
	workers := newSite(t, icebergtest.NewStore(t, icebergtest.Options{Catalog: catalog})).onCluster()
	table := workers.create("dwh/sales/orders", ordersLayout, orders)
	workers.create("dwh/sales/archive", ordersLayout, firstOrders)
	workers.worker(nil)
	workers.run("scan", table.String(), "--keys", "id").exits(0)

	b := newSite(t, nil).onQueue(workers.queue).startServer(nil).browse().click("Tables").sees("archive", "Not scanned", "3 just now", "Healthy").shot("tables")
	b.choose("Sort", "Most duplicates first").sees("Controls orders").choose("Health", "Has duplicates").stopsSeeing("archive")
	b.choose("Health", "Needs optimize").sees("No table matches")
	b.choose("Health", "Any health").click("Deduplicate dwh/sales/orders").pick(addKey, "id").click("Most recent").pick(addOrder, "version")
	b.click("Scan", "Download the report").sees("names no place for reports").click("Close", "Run").sees("Completed", "Rows removed 3")
	table.requireRows(latestOrders)
	b.click("Tables").sees("None just now").click("orders").sees("Deleted rows still stored 3").shot("table")

	b.click("Follows").sees("No follows")
	workers.run("follow", table.String(), "--keys", "id", "--latest", "version", "--every", "100ms", "--max-removed-fraction", "0.3", "--detach").exits(0)
	workers.store.Append(t, table.name, firstOrders[:1])
	b.sees("dwh/sales/orders Running", "Lag 0.", "Rows removed 1")
	workers.store.Append(t, table.name, firstOrders)
	b.sees("Paused", "Its last run was refused", "the removal limit allows 30%").shot("follows")
	workers.store.Append(t, table.name, enginetest.Rows("5|1|a", "6|1|a", "7|1|a", "8|1|a", "9|1|a", "10|1|a"))
	b.click("Try again now").sees("Running", "Rows removed 5").click("Stop").sees("will stay in dwh/sales/orders").click("Stop").sees("No follows")
}
