package workflows_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func (s *script) Watch(context.Context, engines.Run) (func(context.Context) (string, error), error) {
	return func(context.Context) (string, error) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.looks++
		return s.snapshot, nil
	}, nil
}

func (s *script) commit(snapshot string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.snapshot = snapshot
}

// awaitLooks returns when a follow has looked at the table a few more times.
func (s *stage) awaitLooks() {
	looks := func() int {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return s.looks
	}
	enough := looks() + 3
	require.Eventually(s.t, func() bool { return looks() >= enough }, workflowtest.WaitTimeout, workflowtest.PollInterval)
}

func (s *stage) startFollow(maintain bool) {
	s.t.Helper()
	_, err := s.StartFollow(s.t.Context(), workflows.FollowRequest{Action: byID, Every: "100ms", Maintain: maintain})
	require.NoError(s.t, err)
}

func (s *stage) awaitFollow(holds func(client.FollowInfo) bool) (info client.FollowInfo) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		var err error
		info, err = s.Follow(s.t.Context(), byID.Table)
		assert.True(c, err == nil && holds(info), "%+v %v", info, err)
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	return info
}

func (s *stage) awaitRuns(count int) client.FollowInfo {
	s.t.Helper()
	return s.awaitFollow(func(info client.FollowInfo) bool { return info.Runs >= int64(count) })
}

func (s *stage) stopFollow() workflows.FollowResult {
	s.t.Helper()
	result, err := s.StopFollow(s.t.Context(), byID.Table)
	require.NoError(s.t, err)
	return result
}

func TestFollowRunsAfterOthersCommitsAndAddsNoHistoryWhileIdle(t *testing.T) {
	s := newStage(t)
	s.commit(removal.PreviousSnapshot)
	s.on["delete"] = func(context.Context, engines.Attempt, int) error {
		s.commit(removal.Snapshot)
		return nil
	}
	s.startFollow(false)
	s.awaitRuns(1)
	historyLength := func() int64 {
		s.awaitLooks()
		listed, err := s.server.Client.DescribeWorkflowExecution(t.Context(), s.followWorkflowID(), "")
		require.NoError(t, err)
		return listed.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	idle := historyLength()
	assert.Equal(t, idle, historyLength())
	assert.Equal(t, 1, s.count("scan"), "its own commit needs no run")

	s.commit(removal.PreviousSnapshot)
	s.awaitRuns(2)
	result := s.stopFollow()
	assert.Equal(t, []int64{2, 84}, []int64{result.Runs, result.RowsRemoved})
	s.record("follow")

	_, err := s.Follow(t.Context(), byID.Table)
	requireKind(t, engines.Invalid, err, "There is no follow")
}

func (s *stage) followWorkflowID() (id string) {
	require.Eventually(s.t, func() bool {
		for listed := range activities.ListWorkflows(s.t.Context(), s.server.Client, fmt.Sprintf("TaskQueue = %q AND WorkflowType = 'Follow'", s.queue)) {
			id = listed.GetExecution().GetWorkflowId()
		}
		return id != ""
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	return id
}

func TestFollowRunsAgainForACommitThatCameDuringItsRun(t *testing.T) {
	s := newStage(t)
	s.commit("older than the parent of the run's commit")
	s.on["delete"] = func(context.Context, engines.Attempt, int) error {
		s.commit(removal.Snapshot)
		return nil
	}
	s.startFollow(false)
	s.awaitRuns(2)
	s.stopFollow()
}

func TestRefusalPausesAFollowUntilItIsResumed(t *testing.T) {
	s := newStage(t)
	s.fail("scan", 1, engines.Refused.Errorf("It would remove too much."))
	s.startFollow(false)
	paused := s.awaitFollow(func(info client.FollowInfo) bool { return info.Status == client.Paused })
	assert.Contains(t, paused.Paused, "It would remove too much.")
	s.commit("later")
	s.awaitFollow(func(info client.FollowInfo) bool { return info.LagSeconds > paused.LagSeconds+1 })
	assert.Equal(t, 1, s.count("scan"))

	require.NoError(t, s.ResumeFollow(t.Context(), byID.Table))
	assert.Equal(t, client.Running, s.awaitRuns(1).Status)
	s.stopFollow()
	s.record("follow-paused")
}

func TestFollowSaysWhyItIsFailingAndRecovers(t *testing.T) {
	s := newStage(t)
	s.fail("scan", 1, engines.Failed.Errorf("The catalog is down."))
	s.startFollow(false)
	failing := s.awaitFollow(func(info client.FollowInfo) bool { return info.Failing != "" })
	assert.Contains(t, failing.Notice, "The catalog is down")
	assert.Empty(t, s.awaitRuns(1).Failing)
	s.stopFollow()
	s.record("follow-failed")
}

func TestFollowMaintainsTheTableAndCarriesItsTotalsIntoANewHistory(t *testing.T) {
	const runsPerHistory = 100
	s := newStage(t)
	s.health = engines.Health{Advice: "optimize", VacuumDue: true}
	s.found = engines.ScanResult{Keys: []string{"id"}, Warnings: []engines.Warning{}}
	s.on["scan"] = func(_ context.Context, _ engines.Attempt, call int) error {
		s.commit(fmt.Sprint(min(call, runsPerHistory)))
		return nil
	}
	s.startFollow(true)
	s.awaitRuns(runsPerHistory / 2)
	s.awaitRuns(runsPerHistory + 1)
	result := s.stopFollow()
	assert.EqualValues(t, runsPerHistory+1, result.Runs)
	assert.Positive(t, result.Optimized)
	assert.Equal(t, []int{s.count("optimize"), s.count("vacuum")}, []int{int(result.Optimized), int(result.Vacuumed)})
	s.recordOnly("follow-maintained", "Follow")
}

func TestAFollowCanBeStoppedAsItBegins(t *testing.T) {
	s := newStage(t)
	reached := s.hang("describe", "")
	s.startFollow(false)
	<-reached
	assert.Zero(t, s.stopFollow().Runs)
}

func TestOneFollowOfANameGoesOnAtATime(t *testing.T) {
	s := newStage(t)
	s.startFollow(false)
	resumed, err := s.StartFollow(t.Context(), workflows.FollowRequest{Action: byID, Every: "100ms"})
	require.NoError(t, err)
	assert.True(t, resumed)
	_, err = s.StartFollow(t.Context(), workflows.FollowRequest{Action: byID, Every: "1s"})
	requireKind(t, engines.Invalid, err, "with other settings")
	_, err = s.StartFollow(t.Context(), workflows.FollowRequest{Action: byID, Every: "soon"})
	requireKind(t, engines.Invalid, err, `every is "soon"`)
	_, err = s.StartFollow(t.Context(), workflows.FollowRequest{Action: backedUp})
	requireKind(t, engines.Invalid, err, "would copy the table after every commit")
	s.stopFollow()
}
