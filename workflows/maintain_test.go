package workflows_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

var compaction = engines.Compaction{FilesBefore: 700, FilesAfter: 2, BytesBefore: 3 << 20, BytesAfter: 2 << 20, FilesRewritten: 699}

func (s *script) PlanOptimize(ctx context.Context, _ engines.OptimizeJob, attempt engines.Attempt) (engines.OptimizePlan, error) {
	return engines.OptimizePlan{ID: "plan", Stages: []engines.Stage{{Name: engines.OptimizeStage, Parts: 2}}}, s.step(ctx, "plan", attempt)
}

func (s *script) RunOptimizePart(ctx context.Context, run engines.Run, part engines.Part, attempt engines.Attempt) error {
	return s.RunPart(ctx, engines.Job{Run: run}, part, attempt)
}

func (s *script) CommitOptimize(ctx context.Context, _ engines.Run, _ engines.OptimizePlan, attempt engines.Attempt) (engines.Compaction, error) {
	return compaction, s.step(ctx, "optimize", attempt)
}

func (s *script) Vacuum(ctx context.Context, _ engines.VacuumJob, attempt engines.Attempt) (engines.Cleanup, error) {
	return engines.Cleanup{FilesDeleted: 3, BytesDeleted: 2048, SnapshotsExpired: 1, Retained: 14 * engines.Day}, s.step(ctx, "vacuum", attempt)
}

func (s *script) Health(ctx context.Context, table engines.TableName) (engines.Health, error) {
	if table.Name != orders.Name {
		return engines.Health{}, errors.New("unreadable")
	}
	return s.health, s.step(ctx, "health", nil)
}

func TestOptimizePlansAgainWhenOtherWritersConflictWithAllOfIt(t *testing.T) {
	s := newStage(t)
	s.fail("optimize", 1, engines.Outdated.Errorf("changed"))
	result, err := s.Client.Optimize(t.Context(), engines.Optimize{Table: orders.String()})
	require.NoError(t, err)
	assert.Equal(t, compaction, result.Compaction)
	assert.Contains(t, result.Summary, "Optimized 'orders': 700 files (3.0 MiB) before, 2 (2.0 MiB) after.")
	assert.Equal(t, []string{"describe", "plan", "pack", "pack", "optimize", "plan", "pack", "pack", "optimize", "resolve"}, s.called())
	s.record("optimized")

	_, err = s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: result.RunID})
	requireKind(t, engines.Invalid, err, "removed no rows")
}

func TestCancelledOptimizeSaysWhetherItCommitted(t *testing.T) {
	for name, landed := range map[string]bool{"before the commit": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			reached := s.hang("optimize", "sent")
			if landed {
				s.landsWith("sent")
			}
			run, err := s.StartOptimize(t.Context(), engines.Optimize{Table: orders.String()})
			require.NoError(t, err)
			<-reached
			require.NoError(t, run.Cancel(t.Context()))
			result, err := run.Wait(t.Context(), nil)
			if landed {
				require.NoError(t, err)
				assert.Equal(t, workflows.Optimized, result.Outcome)
			} else {
				require.ErrorIs(t, err, client.ErrCancelled)
				assert.ErrorContains(t, err, "Nothing was changed.")
			}
		})
	}
}

func TestVacuumSaysWhatItDeletedOrWould(t *testing.T) {
	s := newStage(t)
	preview, err := s.Client.Vacuum(t.Context(), engines.Vacuum{Table: orders.String(), DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, "Would delete 3 files (2.0 KiB) from 'orders' and expire 1 snapshot, keeping 14 days of history.", preview.Summary)
	done, err := s.Client.Vacuum(t.Context(), engines.Vacuum{Table: orders.String()})
	require.NoError(t, err)
	assert.Equal(t, "Deleted 3 files (2.0 KiB) from 'orders' and expired 1 snapshot, keeping 14 days of history.", done.Summary)
	assert.Equal(t, []bool{true, false}, []bool{preview.DryRun, done.DryRun})
	s.record("vacuumed")
}

func TestVacuumThatWasCutShortDoesNotClaimThatNothingChanged(t *testing.T) {
	s := newStage(t)
	reached := s.hang("vacuum", "deleting")
	run, err := s.StartVacuum(t.Context(), engines.Vacuum{Table: orders.String()})
	require.NoError(t, err)
	<-reached
	require.NoError(t, run.Cancel(t.Context()))
	_, err = run.Wait(t.Context(), nil)
	requireKind(t, engines.Failed, err, "cancelled", "may be gone")
	assert.Equal(t, 1, s.count("resolve"))
}

func TestAnUnreadableTableHidesNoOthersHealth(t *testing.T) {
	s := newStage(t)
	checked, err := s.Client.Health(t.Context(), []string{"dwh/sales/broken", orders.String()})
	require.NoError(t, err)
	require.Len(t, checked, 2)
	assert.Equal(t, "unreadable", checked[0].Error)
	assert.Equal(t, &engines.Health{Files: 700}, checked[1].Health)
	s.record("health")
}
