package e2e

import (
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows"
)

// everyStep has a point in each step of a run with a backup, in the order in which they come.
var everyStep = []faults.Point{
	faults.Scanning, faults.BackingUp, faults.BackedUp, faults.VerifyingBackup,
	faults.Ranked, faults.BeforeCommit, faults.AfterCommit, faults.Summarizing,
}

// requireOneChange checks a run that was killed at every step, given the version that its first commit made.
func requireOneChange(t *testing.T, table table, result workflows.Result, committed string) {
	t.Helper()
	table.requireDeduplicated(result)
	assert.Equal(t, committed, table.version(), "there was a second commit")
	backups := table.copies("backup")
	require.Len(t, backups, 1)
	assert.Equal(t, backups[0].String(), result.BackupTable)
	backups[0].requireRows(orders)
}

func TestCommandKilledInEveryStepTakesUpItsRun(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		dedup, version := table.dedup("--backup", quickToGiveUp), table.version()
		for _, point := range everyStep {
			s.runWith(killAt(point), dedup...).exits(killed)
			if point == faults.AfterCommit {
				version = table.version()
			}
			require.Equal(t, version, table.version(), "killed at %s", point)
		}
		last := s.run(dedup...)
		requireOneChange(t, table, resultOf(last), version)
		last.says("Resuming run " + resultOf(last).RunID)
		assert.Len(t, s.runs(), 1)
		assert.Empty(t, s.processFolders(), "the scratch files of the dead are left")
	})
}

func TestWorkerKilledInEveryStepIsReplaced(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store).onCluster()
		table := s.orders()
		var dedup *process
		var committed string
		for _, point := range everyStep {
			worker := s.worker(killAt(point), quickToGiveUp)
			if dedup == nil {
				dedup = s.run(table.dedup("--backup", quickToGiveUp)...)
			}
			worker.exits(killed)
			if point == faults.AfterCommit {
				committed = table.version()
			}
		}
		s.worker(nil)
		requireOneChange(t, table, resultOf(dedup), committed)
	})
}

func TestUndoKilledAroundItsCommitRestoresOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		undo := []string{"undo", resultOf(s.run(table.dedup("--keep-removed")...)).RunID, "--json", quickToGiveUp}
		s.runWith(killAt(faults.BeforeCommit), undo...).exits(killed)
		table.requireRows(latestOrders)
		s.runWith(killAt(faults.AfterCommit), undo...).exits(killed)
		result := printed[workflows.UndoResult](s.run(undo...))
		assert.Equal(t, workflows.Restored, result.Outcome)
		assert.EqualValues(t, 3, result.RowsRestored)
		table.requireRows(orders)
	})
}

func TestAttemptThatWakesAfterItsRetryChangesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		for _, point := range []faults.Point{faults.Ranked, faults.BeforeCommit} {
			t.Run(string(point), func(t *testing.T) {
				s := newSite(t, store).onCluster()
				table, gate := s.orders(), gateAt(point)
				sleeper := s.worker(gate.hook, quickToGiveUp)
				dedup := s.run(table.dedup("--keep-removed", quickToGiveUp)...)
				gate.await(t).signal(syscall.SIGSTOP)
				s.worker(nil, quickToGiveUp) // The sleeper's open polls swallow some more tasks.
				result := resultOf(dedup)
				table.requireDeduplicated(result)

				// With the rows back, a late commit would have something to remove.
				s.run("undo", result.RunID, quickToGiveUp).exits(0)
				version := table.version()
				gate.open()
				sleeper.signal(syscall.SIGCONT)
				sleeper.signal(syscall.SIGTERM)
				sleeper.exits(0)
				assert.Equal(t, version, table.version())
				table.requireRows(orders)
			})
		}
	})
}

func TestOppositeRunsWaitForTheTableLockAndLeaveEachKeyARow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store).onCluster()
		table, ranked := s.orders(), gateAt(faults.Ranked)
		// The table lock is keyed by the table's identity, not by its name.
		s.write("onerow.yaml", configOf(store)+"  other: "+store.Connection()+"\n")
		s.worker(ranked.hook)
		latest := s.run(table.dedup()...)
		ranked.await(t)
		earliest := s.run("dedup", "other/"+table.name.Path(), "--keys", "id", "--earliest", "version", "--json").says("Waiting for run")
		ranked.open()
		table.requireDeduplicated(resultOf(latest))
		earliest.says("Waiting for run " + resultOf(latest).RunID)
		assert.Equal(t, workflows.NothingToRemove, resultOf(earliest).Outcome)
		table.requireRows(latestOrders)
	})
}

func TestOppositeRunsThatShareNoTemporalLeaveEachKeyARow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s, elsewhere := newSite(t, store), newSite(t, store)
		table := s.orders()
		one, other := gateAt(faults.Scanning), gateAt(faults.Scanning)
		latest := s.runWith(one.hook, table.dedup()...)
		earliest := elsewhere.runWith(other.hook, "dedup", table.String(), "--keys", "id", "--earliest", "version", "--json")
		one.await(t)
		other.await(t)
		one.open()
		other.open()
		require.EqualValues(t, 3, resultOf(latest).RowsRemoved+resultOf(earliest).RowsRemoved)
		if resultOf(latest).RowsRemoved > 0 {
			table.requireRows(latestOrders)
		} else {
			table.requireRows(firstOrders)
		}
	})
}

func TestCtrlCLeavesTheTableUnchangedOrWholeAndSaysWhich(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		for _, point := range []faults.Point{faults.Scanning, faults.BackedUp, faults.Ranked, faults.BeforeCommit, faults.AfterCommit} {
			t.Run(string(point), func(t *testing.T) {
				s := newSite(t, store)
				table, gate := s.orders(), gateAt(point)
				before := table.version()
				dedup := s.runWith(gate.hook, table.dedup("--backup", "--log-level", "warn")...)
				gate.await(t).signal(os.Interrupt)
				dedup.says("Cancelling").says("Step interrupted")
				gate.open()

				// A step that has saved its checkpoint may be allowed to finish.
				if point == faults.AfterCommit || point == faults.BeforeCommit && dedup.wait() == 0 {
					table.requireDeduplicated(resultOf(dedup))
					enginetest.RequireWarning(t, resultOf(dedup).Warnings, workflows.WarnCancelledTooLate)
					return
				}
				dedup.exits(1, "The run was cancelled. Nothing was changed.")
				assert.Equal(t, before, table.version())
				for _, backup := range table.copies("backup") {
					dedup.says("Backup kept: " + backup.String())
				}
			})
		}
	})
}

func TestCancelOfAKilledRunSaysWhetherItCommitted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		s.runWith(killAt(faults.Ranked), table.dedup(quickToGiveUp)...).exits(killed)
		cancel := s.run("runs", "cancel", s.runs()[0].RunID).exits(0)
		assert.Equal(t, "The run was cancelled. Nothing was changed.\n", cancel.stdout.String())
		table.requireRows(orders)

		s.runWith(killAt(faults.AfterCommit), table.dedup(quickToGiveUp)...).exits(killed)
		table.requireDeduplicated(resultOf(s.run("runs", "cancel", s.runs()[0].RunID, "--json")))
		runs := s.runs()
		assert.Equal(t, []client.Status{client.Completed, client.Cancelled}, []client.Status{runs[0].Status, runs[1].Status})
	})
}

func TestSecondCtrlCLeavesAtOnceAndNamesTheRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, ranked := s.orders(), gateAt(faults.Ranked)
	dedup := s.runWith(ranked.hook, table.dedup()...)
	ranked.await(t).signal(os.Interrupt)
	dedup.says("Cancelling").signal(os.Interrupt)
	dedup.wait()
	dedup.exits(1, "onerow runs cancel "+s.runs()[0].RunID)
	table.requireRows(orders)
}

func TestCrashedRunNeverTouchesAnotherConfigsTable(t *testing.T) {
	t.Parallel()
	for _, kind := range engineKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			staging, production := kind.open(t), kind.open(t)
			t.Run("embedded", func(t *testing.T) { crashAndChangeConfig(t, newSite(t, staging), newSite(t, production)) })
			t.Run("cluster", func(t *testing.T) { crashAndChangeWorker(t, newSite(t, staging), newSite(t, production)) })
		})
	}
}

func crashAndChangeConfig(t *testing.T, s, production *site) {
	staged := s.orders()
	real := production.create(staged.String(), ordersLayout, orders)
	s.runWith(killAt(faults.BeforeCommit), staged.dedup(quickToGiveUp)...).exits(killed)
	crashed := s.runs()[0].RunID

	s.write("onerow.yaml", configOf(production.store))
	s.run("runs", "resume", crashed).exits(3, "another config", "Nothing was changed.")
	s.run("runs", "cancel", crashed).exits(3, "another config")
	real.requireRows(orders)
	own := resultOf(s.run(real.dedup(quickToGiveUp)...))
	assert.NotEqual(t, crashed, own.RunID)
	staged.requireRows(orders)

	// A config that differs, and still leads to the run's table, will do.
	s.write("onerow.yaml", configOf(s.store)+"  other: "+production.store.Connection()+"\n")
	staged.requireDeduplicated(resultOf(s.run("runs", "resume", crashed, "--json")))
	s.run("undo", own.RunID).exits(3, "not the table that this run began with")
}

func crashAndChangeWorker(t *testing.T, s, production *site) {
	staged := s.onCluster().orders()
	real := production.onQueue(s.queue).create(staged.String(), ordersLayout, orders)
	var touched atomic.Bool
	crashing := s.worker(killAt(faults.Ranked), quickToGiveUp)
	dedup := s.run(staged.dedup()...)
	crashing.exits(killed)
	production.worker(func(*process, faults.Point) error {
		touched.Store(true)
		return nil
	})
	dedup.exits(3, "not the table that this run began with", "Nothing was changed.")
	assert.False(t, touched.Load())
	real.requireRows(orders)
	staged.requireRows(orders)
}

func TestRunOutlastsWorkersThatDieAtItsLastStep(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t)).onCluster()
	table := s.orders()
	first := s.worker(killAt(faults.Summarizing), quickToGiveUp)
	dedup := s.run(table.dedup(quickToGiveUp)...)
	first.exits(killed)
	for range 2 { // A store that fails this step gets three tries.
		s.worker(killAt(faults.Summarizing), quickToGiveUp).exits(killed)
	}
	s.worker(nil)
	table.requireDeduplicated(resultOf(dedup))
	assert.Empty(t, resultOf(dedup).Warnings)
}
