package e2e

import (
	"fmt"
	"net"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
)

func TestConsoleOptimizesAndVacuums(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.smallFiles()
	b := s.startServer(nil).browse().click("Tables").sees("Needs optimize").click("orders").sees("Small files 3", "3 1 MiB")

	b.click("Maintenance").enter("Target file size", "large").click("Start optimize").sees(`"large" is not a size`)
	b.enter("Target file size", "64MB").pick("Z-order", "version").click("Start optimize").sees("Files before 3 Files after 1")
	table.requireRows(orders)

	b.click(table.String()).sees("Healthy").click("Maintenance", "Vacuum").disabled("Start vacuum")
	b.click("Preview").sees("Nothing to vacuum", "14 days").disabled("Start vacuum")
	b.enter("Retention", "0s").click("Preview").sees("Nothing was changed.").disabled("Start vacuum")
	b.click(shorterOK, "Preview").sees("Would delete", ".parquet")
	b.enter("Retention", "0m").disabled("Start vacuum").lacks("Would delete")
	b.click("Preview", "Start vacuum").sees("This cannot be undone").click("Delete the files").sees("Snapshots expired 3")
	table.requireRows(orders)
	b.click("Runs").sees("files deleted", "3 files into 1").lacks("Previewed").lacks("Refused\t")
}

func TestConsoleListsThousandsOfTablesBesideConnectionsThatAreDown(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	store.Exec(t, `DO $$ BEGIN FOR n IN 1..5000 LOOP
		EXECUTE format('CREATE TABLE events_%s (id int)', n); IF n % 500 = 0 THEN COMMIT; END IF; END LOOP; END $$`)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	s := newSite(t, store)
	s.write("onerow.yaml", configOf(store)+fmt.Sprintf(
		"  closed: {engine: postgres, url: 'postgres://127.0.0.1:%d/x'}\n  asleep: {engine: postgres, url: 'postgres://%s/x'}\n", testbed.FreePort(t), silent.Addr()))

	b := s.startServer(nil).browse().click("New action", "Table").sees("4,950 more", "closed cannot be listed", "Still listing asleep…")
	assert.Len(t, b.options(), 50)
	b.enter("Table", "public EVENTS_499")
	assert.Len(t, b.options(), 11)
	b.pick("Table", "events_499").sees("declares no identifier fields")
	assert.Equal(t, "dwh/public/events_499", b.value("Table"))

	b.click("Tables").sees("1–25 of 5,000", "Connection closed cannot be listed", "Listing asleep…").click("Next").sees("26–50 of 5,000")
	b.enter("Search tables", "orders").lacks("events_")
}

func TestConsoleStartsAndChartsAStream(t *testing.T) {
	t.Parallel()
	bus := newBus(t, "")
	b := bus.startServer(nil).browse().click("Streams").sees("No streams")
	bus.send()
	b.click("New stream").enter("Source", "bsu/"+bus.in).enter("Destination", "bus/"+bus.out).press(kb.Enter).sees("Fill in “Key”")
	b.enter("Key", "event_id").enter("Time field", "timestamp").enter("Length of time", "5s").enter("Name", "clicks")
	b.press(kb.Enter).sees(`no connection "bsu"`).shot("new-stream").enter("Source", "bus/"+bus.in).press(kb.Enter)
	b.sees("clicks Running", "Source bus/"+bus.in, "Destination bus/"+bus.out, "Key event_id", "Ingested 105 Processed 40 Dropped 65", "Events per second").shot("streams")
	b.click("Stop", "Stop").sees("Stopped", "Processed 40")
	bus.requireEachEventOnce()
}
