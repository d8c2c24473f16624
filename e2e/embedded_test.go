package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/faults"
)

func TestCommandsStartedTogetherOnANewHomeAllWork(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	tables := []table{s.orders(), s.orders(), s.orders()}
	var dedups []*process
	for _, table := range tables {
		dedups = append(dedups, s.run(table.dedup("--heartbeat-timeout=3s")...))
	}
	s.run("tables").exits(0)
	for i, table := range tables {
		table.requireDeduplicated(resultOf(dedups[i]))
	}
}

func TestCommandGoesOnWhenTheHostOfTheServerGoes(t *testing.T) {
	t.Parallel()
	store := postgresKind.open(t)
	for how, leave := range map[string]func(host *process, gate *gate){
		"by exit": func(host *process, gate *gate) { gate.open(); host.exits(0) },
		"by kill": func(host *process, _ *gate) { host.kill() },
	} {
		t.Run(how, func(t *testing.T) {
			s := newSite(t, store)
			table, hosting, ranked := s.orders(), gateAt(faults.Scanning), gateAt(faults.Ranked)
			s.runWith(hosting.hook, "scan", table.String(), "--keys", "id")
			host := hosting.await(t)
			guest := s.runWith(ranked.hook, table.dedup()...)
			ranked.await(t)
			leave(host, hosting)
			ranked.open()
			table.requireDeduplicated(resultOf(guest))
		})
	}
}

func TestStrandedRunIsResumedOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table := s.orders()
	s.runWith(killAt(faults.Ranked), table.dedup(quickToGiveUp)...).exits(killed)
	stranded := s.runs()[0]
	assert.Equal(t, client.Interrupted, stranded.Status)
	assert.Equal(t, table.String(), stranded.Table)

	// This process outlives the dead attempt's timeout, so it could pick up the run.
	waiter := s.run("dedup", table.String(), "--keys", "id", "--earliest", "version", "--json").
		says("onerow runs resume " + stranded.RunID).says("onerow runs cancel " + stranded.RunID).says("was interrupted")
	s.run("scan", table.String(), "--keys", "id", "--check").exits(4)
	s.run("tables").exits(0)
	assert.Contains(t, s.run("runs", stranded.RunID).exits(0).stdout.String(), "interrupted")
	table.requireRows(orders)

	table.requireDeduplicated(resultOf(s.run("runs", "resume", stranded.RunID, "--json")))
	assert.Zero(t, resultOf(waiter).RowsRemoved)
	s.run("runs", "resume", stranded.RunID).exits(0, "had already ended")
}

func TestEmbeddedServerAdmitsNobodyWithoutItsCertificate(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	scanning := gateAt(faults.Scanning)
	s.runWith(scanning.hook, "scan", s.orders().String(), "--keys", "id")
	scanning.await(t)

	text, err := os.ReadFile(filepath.Join(s.home, "temporal", "endpoint.json"))
	require.NoError(t, err)
	var endpoint struct{ Address string }
	require.NoError(t, json.Unmarshal(text, &endpoint))
	require.Regexp(t, `^127\.0\.0\.1:`, endpoint.Address)
	_, err = temporal.DialContext(t.Context(), temporal.Options{HostPort: endpoint.Address})
	assert.ErrorContains(t, err, "failed reaching server")
	s.run("runs").exits(0)
}
