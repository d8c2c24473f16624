package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func TestRunTakesItsStepsInOrderAndSummarizes(t *testing.T) {
	s := newStage(t)
	result, err := s.Deduplicate(t.Context(), backedUp)
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "backup", "count", "delete", "resolve"}, s.called())
	assert.Regexp(t, "^[0-9a-f]{8}$", result.RunID)
	assert.Equal(t, "dwh/sales/orders_backup_"+result.RunID, result.BackupTable)
	assert.Equal(t, fmt.Sprintf(`Removed 42 duplicate rows across 17 keys from 'orders' (1042 rows before, 1000 after), key: (id).
Previous state: snapshot 4632019173921515424. Undo: onerow undo %[1]s.
onerow's vacuum keeps that snapshot for 14 days. Another engine's clean-up can end the undo sooner.
Backup kept: orders_backup_%[1]s.`, result.RunID), result.Summary)
	s.record("removed")
}

func TestReportIsWrittenBeforeAnyRowIsRemoved(t *testing.T) {
	s, action := newStage(t), byID
	action.Report = "review.csv"
	result, err := s.Deduplicate(t.Context(), action)
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "report", "delete", "resolve"}, s.called())
	assert.Equal(t, &engines.Report{Path: "/reports/review.csv", Rows: 59}, result.Report)
	s.record("reported")

	s.fail("report", 2, engines.Refused.Errorf("The disk is full."))
	_, err = s.Deduplicate(t.Context(), action)
	requireKind(t, engines.Refused, err, "The disk is full.", "Nothing was changed.")
	assert.Equal(t, 1, s.count("delete"))
}

func TestRunWithoutDuplicatesMakesNoBackup(t *testing.T) {
	s := newStage(t)
	s.found.Stats = engines.Stats{Rows: 7, MaxCopies: 1}
	result, err := s.Deduplicate(t.Context(), backedUp)
	require.NoError(t, err)
	assert.Equal(t, workflows.NothingToRemove, result.Outcome)
	assert.EqualValues(t, 7, result.RowsAfter)
	assert.Equal(t, []string{"describe", "scan", "resolve"}, s.called())
	s.record("nothing-to-remove")
}

func TestGuardStopsARunAndOnlyWarnsAScan(t *testing.T) {
	s := newStage(t)
	s.found.Warnings = []engines.Warning{{Code: "guard", Message: "Not safe.", Refuses: true}}
	_, err := s.Deduplicate(t.Context(), backedUp)
	requireKind(t, engines.Refused, err, "Not safe.", "Nothing was changed.")
	assert.Equal(t, []string{"describe", "scan", "resolve"}, s.called())

	scan, err := s.Client.Scan(t.Context(), workflows.ScanRequest{Action: backedUp})
	require.NoError(t, err)
	assert.Equal(t, s.found.Warnings, scan.Warnings)
	s.record("refused")
}

func TestUnknownColumnFailsWithoutARetry(t *testing.T) {
	s := newStage(t)
	_, err := s.Deduplicate(t.Context(), engines.Action{Table: orders.String(), Keys: engines.Names{"idd"}})
	requireKind(t, engines.Invalid, err, `"idd"`, `"id"`)
	assert.Equal(t, []string{"describe"}, s.called())
	s.record("invalid")
}

func TestInputFromAnotherSDKIsChecked(t *testing.T) {
	s := newStage(t)
	for _, bad := range []struct{ workflow, input, want string }{
		{"Deduplicate", `{"table": "dwh/sales/orders", "keys": ["id"], "bakup": true}`, `Did you mean "backup"?`},
		{"Deduplicate", `{"table": "dwh/sales/orders", "keys": ["id"], "null_keys": "same"}`, `equal, distinct`},
		{"Deduplicate", `"dwh/sales/orders"`, `expected an object`},
		{"Deduplicate", `{}`, `names no table`},
		{"Scan", `{"table": "dwh/sales/orders", "keys": ["id"], "sample": 1}`, `Did you mean "samples"?`},
		{"Scan", `{"table": "dwh/sales/orders", "keys": ["id"], "samples": 5000}`, `from 0 to 50`},
		{"Undo", `{"run": "a1b2c3d4"}`, `The known ones are run_id`},
		{"Undo", `{"run_id": "last"}`, `is not a run id`},
	} {
		run, err := s.server.Client.ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{TaskQueue: s.queue},
			bad.workflow, json.RawMessage(bad.input))
		require.NoError(t, err)
		requireKind(t, engines.Invalid, activities.Cause(run.Get(t.Context(), nil)), bad.want)
	}
	assert.Zero(t, s.count("scan"))
}

func TestShortBackupStopsTheRunAndIsNamed(t *testing.T) {
	s := newStage(t)
	s.backupRows = stats.Rows - 1
	_, err := s.Deduplicate(t.Context(), backedUp)
	requireKind(t, engines.Failed, err, "has 1041 rows, and should have 1042", "Nothing was changed.", "Backup kept: dwh/sales/orders_backup_")
	assert.Zero(t, s.count("delete"))
}

func TestBackupThatAppearedBeforeItsStepFailedIsNamed(t *testing.T) {
	s := newStage(t)
	s.fail("backup", 1, engines.Failed.Errorf("No space left."))
	_, err := s.Deduplicate(t.Context(), backedUp)
	requireKind(t, engines.Failed, err, "No space left.", "Backup kept: dwh/sales/orders_backup_")
}

func TestOutdatedScanIsRepeatedWithItsBackup(t *testing.T) {
	s := newStage(t)
	s.fail("delete", 1, engines.Outdated.Errorf("Rows moved."))
	_, err := s.Deduplicate(t.Context(), backedUp)
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "backup", "count", "delete", "scan", "backup", "count", "delete", "resolve"}, s.called())
	s.record("rescanned")
}

func TestRunGivesUpOnATableThatKeepsChanging(t *testing.T) {
	s := newStage(t)
	s.fail("delete", 100, engines.Outdated.Errorf("Rows moved."))
	_, err := s.Deduplicate(t.Context(), byID)
	requireKind(t, engines.Failed, err, "Rows moved.", "5 scans", "Nothing was changed.")
	assert.Equal(t, 5, s.count("scan"))
}

func TestFailureToCleanUpDoesNotFailACommittedRun(t *testing.T) {
	s := newStage(t)
	s.fail("resolve", 100, errors.New("storage is down"))
	result, err := s.Deduplicate(t.Context(), byID)
	require.NoError(t, err)
	assert.EqualValues(t, 42, result.RowsRemoved)
	require.Len(t, result.Warnings, 1)
	assert.Equal(t, workflows.WarnCleanupFailed, result.Warnings[0].Code)
}

func TestCheckpointReachesEveryLaterAttempt(t *testing.T) {
	s := newStage(t)
	var seen []string
	s.on["delete"] = func(ctx context.Context, attempt engines.Attempt, call int) error {
		seen = append(seen, attempt.Checkpoint())
		switch call {
		case 1:
			return errors.Join(attempt.Save(ctx, "first"), errors.New("reply lost"))
		case 2:
			return errors.New("still down")
		}
		_ = attempt.Save(ctx, "second")
		panic("a row value")
	}
	s.landsWith("second")
	result, err := s.Deduplicate(t.Context(), byID)
	require.NoError(t, err)
	assert.Equal(t, []string{"", "first", "first"}, seen)
	assert.EqualValues(t, 42, result.RowsRemoved)
	for _, history := range s.server.Histories(t, s.queue) {
		assert.NotContains(t, history.String(), "a row value")
	}
	s.record("retried")
}

func TestCancelBeforeTheCommitChangesNothing(t *testing.T) {
	s := newStage(t)
	var saved error
	ranked := make(chan struct{})
	s.on["delete"] = func(ctx context.Context, attempt engines.Attempt, _ int) error {
		close(ranked)
		<-ctx.Done()
		saved = attempt.Save(context.WithoutCancel(ctx), "too late")
		return saved
	}
	run := s.start(backedUp, client.StartOptions{})
	workflowtest.Receive(t, ranked)
	require.NoError(t, run.Cancel(t.Context()))
	_, err := run.Wait(t.Context(), nil)
	require.ErrorIs(t, err, client.ErrCancelled)
	assert.EqualError(t, err, "The run was cancelled. Nothing was changed.\nBackup kept: dwh/sales/orders_backup_"+run.ID+".")
	assert.Error(t, saved)
	assert.Equal(t, 1, s.count("resolve"))
	s.record("cancelled")
}

func TestCancelBetweenAttemptsStillFindsTheCommit(t *testing.T) {
	s := newStage(t)
	s.on["delete"] = func(ctx context.Context, attempt engines.Attempt, call int) error {
		if call == 1 {
			_ = attempt.Save(ctx, "sent")
		}
		return errors.New("reply lost")
	}
	s.landsWith("sent")
	run := s.start(byID, client.StartOptions{})
	result, err := run.Wait(t.Context(), func(progress client.Progress) {
		if progress.Notice == "trying again after: reply lost" {
			_ = run.Cancel(t.Context())
		}
	})
	require.NoError(t, err)
	assert.EqualValues(t, 42, result.RowsRemoved)
	require.Len(t, result.Warnings, 1)
	assert.Equal(t, workflows.WarnCancelledTooLate, result.Warnings[0].Code)
}

func TestUndecidedCommitIsFinishedDespiteACancel(t *testing.T) {
	s := newStage(t)
	sent := s.hang("delete", "sent")
	s.fail("resolve", 1, engines.Undecided.Errorf("It may still land."))
	run := s.start(byID, client.StartOptions{})
	workflowtest.Receive(t, sent)
	require.NoError(t, run.Cancel(t.Context()))
	result, err := run.Wait(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, workflows.Removed, result.Outcome)
	assert.Equal(t, []string{"describe", "scan", "delete", "resolve", "delete", "resolve"}, s.called())
	s.record("undecided")
}

func TestCommitThatStaysUndecidedIsReportedAsThat(t *testing.T) {
	s := newStage(t)
	s.on["delete"] = func(ctx context.Context, attempt engines.Attempt, _ int) error {
		return errors.Join(attempt.Save(ctx, "sent"), engines.Failed.Errorf("Access was revoked."))
	}
	s.fail("resolve", 100, engines.Undecided.Errorf("It may still land."))
	_, err := s.Deduplicate(t.Context(), byID)
	requireKind(t, engines.Undecided, err, "could not learn whether it landed")
	assert.NotContains(t, err.Error(), "Nothing was changed")
}

func TestRunAsksBeforeRemovingMostRows(t *testing.T) {
	s := newStage(t)
	s.found.Warnings = []engines.Warning{{Code: engines.WarnMoreThanHalf, Message: "Most rows go."}}
	answer := func(yes bool) error {
		run := s.start(byID, client.StartOptions{Ask: true})
		var once sync.Once
		_, err := run.Wait(t.Context(), func(progress client.Progress) {
			if progress.Question == "Most rows go." {
				once.Do(func() { assert.NoError(t, run.Answer(t.Context(), yes)) })
			}
		})
		return err
	}
	requireKind(t, engines.Refused, answer(false), "not confirmed")
	assert.Zero(t, s.count("delete"))
	require.NoError(t, answer(true))
	assert.Equal(t, 2, s.count("scan"), "one scan for each run")
	s.record("asked")
}

func TestSecondRunWaitsForTheTableLockAndNamesItsHolder(t *testing.T) {
	s := newStage(t)
	scanning := s.hang("scan", "")
	first := s.start(byID, client.StartOptions{})
	workflowtest.Receive(t, scanning)

	again := s.start(byID, client.StartOptions{})
	assert.True(t, again.Resumed)
	assert.Equal(t, first.ID, again.ID)

	_, err := s.start(backedUp, client.StartOptions{}).Wait(t.Context(), func(progress client.Progress) {
		if progress.Notice == "waiting for run "+first.ID+", which is changing this table" {
			_ = first.Cancel(t.Context())
		}
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "describe", "resolve", "scan", "backup", "count", "delete", "resolve"}, s.called())
	s.record("waited")
}

func TestEachRunOfACronHasItsOwnRunID(t *testing.T) {
	s := newStage(t)
	cron, err := s.server.Client.ExecuteWorkflow(t.Context(),
		temporal.StartWorkflowOptions{TaskQueue: s.queue, CronSchedule: "@every 1s"}, "Deduplicate", byID)
	require.NoError(t, err)
	defer func() { require.NoError(t, s.server.Client.TerminateWorkflow(t.Context(), cron.GetID(), "", "done")) }()

	ids := map[string]bool{}
	require.Eventually(t, func() bool {
		runs, err := s.Runs(t.Context(), 10)
		assert.NoError(t, err)
		for _, run := range runs {
			var result workflows.Result
			if run.Status == client.Completed && json.Unmarshal(run.Result, &result) == nil {
				assert.Equal(t, run.RunID, result.RunID)
				ids[result.RunID] = true
			}
		}
		return len(ids) >= 2
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
}
