package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// follow is the command line that keeps the latest of each order, commit after commit.
func (t table) follow(more ...string) []string {
	return append([]string{"follow", t.String(), "--keys", "id", "--latest", "version", "--every", "100ms", quickToGiveUp}, more...)
}

func (t table) append(rows ...string) {
	t.site.store.Append(t.site.t, t.name, enginetest.Rows(rows...))
}

func (t table) followInfo() client.FollowInfo {
	t.site.t.Helper()
	return printed[client.FollowInfo](t.site.run("follows", t.String(), "--json"))
}

// awaitCaughtUp returns when the table's follow says that it has dealt with every commit so far.
func (t table) awaitCaughtUp() (info client.FollowInfo) {
	t.site.t.Helper()
	for began := time.Now(); info.Runs == 0 || !info.CaughtUpAt.After(began); time.Sleep(workflowtest.PollInterval) {
		info = t.followInfo()
		require.Less(t.site.t, time.Since(began), workflowtest.WaitTimeout, "%+v", info)
	}
	return info
}

func TestFollowSurvivesAKillAndYieldsTheTableToOtherRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.orders()
	s.runWith(killAt(faults.AfterCommit), table.follow()...).exits(killed)
	assert.Equal(t, client.Interrupted, table.followInfo().Status)

	table.append("3|2|paid")
	follow := s.run(table.follow()...).says("Going on with the follow")
	assert.EqualValues(t, 4, table.awaitCaughtUp().RowsRemoved)
	s.run("optimize", table.String()).exits(0)
	table.append("4|2|paid", "5|1|placed")
	table.awaitCaughtUp()
	table.requireRows(enginetest.Rows("1|3|shipped", "2|2|paid", "3|2|paid", "4|2|paid", "5|1|placed"))

	follow.says("Removed 1 row (run ").signal(os.Interrupt)
	assert.Regexp(t, `^Stopped following \S+ \d runs removed 5 rows and deleted 0 keys.\n$`, follow.exits(0).stdout.String())
	s.run("follows").exits(0, "There are no follows.")
}

func TestGuardPausesADetachedFollowInItsStatusAndMetrics(t *testing.T) {
	t.Parallel()
	s, address := newSite(t, chaosKinds[5].open(t)).onCluster(), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	table := s.orders()
	worker := s.worker(nil, "--metrics-listen", address, quickToGiveUp)
	s.run(table.follow("--detach", "--max-removed-fraction", "0.3")...).exits(0)
	worker.says("Follow paused")
	labels := fmt.Sprintf(`{follow=%[1]q,table=%[1]q}`, table.String())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		metrics := statusAndBody(t, "http://"+address+"/metrics")
		assert.Contains(c, metrics, "onerow_follow_paused"+labels+" 1")
		assert.Contains(c, metrics, "onerow_follow_lag_seconds"+labels)
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	assert.Contains(t, s.run("follows", table.String()).exits(0).stdout.String(), "onerow follows resume "+table.String())
	table.requireRows(orders)

	// The follow outlives its worker, as in an upgrade.
	worker.kill()
	s.worker(nil, quickToGiveUp)
	table.append("5|1|placed", "6|1|placed", "7|1|placed", "8|1|placed")
	s.run("follows", "resume", table.String()).exits(0)
	assert.Equal(t, client.Running, table.awaitCaughtUp().Status)
	assert.EqualValues(t, 3, printed[workflows.FollowResult](s.run("follows", "stop", table.String(), "--json")).RowsRemoved)
	assert.Len(t, table.rows(), 8)
}

func TestServeRunsADetachedFollowWithoutACluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(3).open(t))
	table := s.orders()
	assert.Contains(t, s.run(table.follow("--detach")...).exits(0).stdout.String(), "only while onerow serve is running")
	serve := s.run("serve", "--listen", fmt.Sprint("127.0.0.1:", testbed.FreePort(t)), quickToGiveUp)
	table.awaitCaughtUp()
	table.requireRows(latestOrders)
	serve.kill()
	assert.EqualValues(t, 3, printed[workflows.FollowResult](s.run("follows", "stop", table.String(), "--json")).RowsRemoved)
}

func TestFollowThatCannotBeginSaysSoAndIsNotListed(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table, cause := s.orders(), "Run dedup on a schedule"
		if store.Traits().Lakehouse {
			cause = "opp"
		}
		s.run(table.follow("--delete-when", "opp = 'd'")...).exits(2, cause)
		s.run(table.follow("--delete-when", "opp = 'd'", "--detach")...).exits(2, cause)
		s.run("follows").exits(0, "There are no follows.")
	})
}
