package workflows_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func split(maps int) *engines.Distribution {
	return &engines.Distribution{
		ID:           "plan",
		ScanStages:   []engines.Stage{{Name: "map", Parts: maps}, {Name: "reduce", Parts: 2}},
		DeleteStages: []engines.Stage{{Name: "write", Parts: 2}, {Name: "empty"}},
	}
}

func TestStagesRunInOrderAroundTheBackup(t *testing.T) {
	s := newStage(t)
	s.found.Distribution = split(3)
	_, err := s.Deduplicate(t.Context(), backedUp)
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "map", "reduce", "gather", "backup", "count", "write", "delete", "resolve"},
		slices.Compact(s.called()))
	s.record("spread")
}

func TestLongStageRunsEachPartOnceInShortHistories(t *testing.T) {
	s := newStage(t)
	const maps = 1010
	s.found.Distribution = split(maps)
	_, err := s.Deduplicate(t.Context(), byID)
	require.NoError(t, err)
	for index := range maps {
		require.Equal(t, 1, s.parts[engines.Part{Plan: "plan", Stage: "map", Index: index}], "part %d", index)
	}
	stages := 0
	for _, history := range s.server.Histories(t, s.queue) {
		assert.Less(t, len(history.Events), 7000)
		if history.Type == "RunStage" {
			stages++
		}
	}
	assert.Equal(t, 5, stages, "the long stage has two histories")
}

func TestOutdatedPartStopsItsStageAndTheRunScansAgain(t *testing.T) {
	s := newStage(t)
	s.found.Distribution = split(2)
	stopped := make(chan struct{})
	s.on["map"] = func(ctx context.Context, _ engines.Attempt, _ int) error {
		select {
		case stopped <- struct{}{}: // Of the first two parts, this one fails and the other hangs.
			return engines.Outdated.Errorf("A file is gone.")
		case <-stopped:
			if s.count("scan") == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}
	}
	s.on["scan"] = func(_ context.Context, _ engines.Attempt, call int) error {
		if call == 2 {
			delete(s.on, "map")
		}
		return nil
	}
	_, err := s.Deduplicate(t.Context(), byID)
	require.NoError(t, err)
	assert.Equal(t, []string{"describe", "scan", "map", "scan", "map", "reduce", "gather", "write", "delete", "resolve"},
		slices.Compact(s.called()))
}

func TestCancelReachesThePartsAndProgressCountsThem(t *testing.T) {
	s := newStage(t)
	s.found.Distribution = split(1)
	mapping := s.hang("map", "")
	run := s.start(byID, client.StartOptions{})
	workflowtest.Receive(t, mapping)
	_, err := run.Wait(t.Context(), func(progress client.Progress) {
		if progress.Progress == (engines.Progress{Doing: "map", Total: 1, Unit: "parts"}) {
			_ = run.Cancel(t.Context())
		}
	})
	require.ErrorIs(t, err, client.ErrCancelled)
	assert.Equal(t, []string{"describe", "scan", "map", "resolve"}, s.called())
}
