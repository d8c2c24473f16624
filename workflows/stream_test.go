package workflows_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/workflows/workflowtest"
)

var clicks = streams.Action{Name: "clicks", From: "bus/clicks", To: "bus/clean", Keys: engines.Names{"id"}, TTL: "5m", Instances: 2}

// runStream is an instance that deals with ten events, and then runs until it is stopped.
func (s *script) runStream(ctx context.Context, _ streams.Action, watcher streams.Watcher) error {
	watcher.Meter.Update(func(status *streams.Stats) {
		status.Add(streams.Stats{Counts: streams.Counts{Ingested: 10, Processed: 7, Dropped: 3}, Lag: 5, StateKeys: 7})
	})
	if err := s.step(ctx, "stream", nil); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// failFirstInstance is safe for instances that start together.
func (s *stage) failFirstInstance(err error) {
	failures := make(chan error, 1)
	failures <- err
	close(failures)
	s.on["stream"] = func(context.Context, engines.Attempt, int) error { return <-failures }
}

func TestStreamIsRestartedAndKeepsItsCountsUntilItIsStopped(t *testing.T) {
	s := newStage(t)
	s.failFirstInstance(errors.New("the broker is away"))
	_, err := s.StartStream(t.Context(), clicks)
	require.NoError(t, err)
	var listed []client.StreamInfo
	require.Eventually(t, func() bool {
		listed, err = s.Streams(t.Context())
		return err == nil && len(listed) == 1 && listed[0].Ingested == 30
	}, workflowtest.WaitTimeout, workflowtest.PollInterval)
	info := listed[0]
	require.Equal(t, []any{"clicks", client.Running, 2, int64(5), int64(14)}, []any{info.Name, info.Status, info.Instances, info.Lag, info.StateKeys})

	again, err := s.StartStream(t.Context(), clicks)
	require.NoError(t, err)
	require.True(t, again.Resumed)

	result, err := s.StopStream(t.Context(), "clicks")
	require.NoError(t, err)
	require.Equal(t, streams.Counts{Ingested: 30, Processed: 21, Dropped: 9}, result.Counts)
	s.record("stream")
}

func TestInstanceThatCannotGoOnEndsTheStream(t *testing.T) {
	s := newStage(t)
	s.failFirstInstance(engines.Invalid.Errorf("bus/clicks, partition 0, offset 2: it is not a JSON object."))
	run, err := s.StartStream(t.Context(), clicks)
	require.NoError(t, err)
	_, err = run.Wait(t.Context(), nil)
	requireKind(t, engines.Invalid, err, "offset 2")
	info, err := s.Stream(t.Context(), "clicks")
	require.NoError(t, err)
	require.Equal(t, client.Failed, info.Status)
	require.Contains(t, info.Error, "offset 2")
	s.record("stream-failed")
}
