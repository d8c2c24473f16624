package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/stream"
)

func TestEventsWithOneRecordKeyLeaveInTheOrderThatTheyCame(t *testing.T) {
	r := newRig(t, 6)
	r.action.MissingKey = streams.MissingKeyPass
	var want []string
	for _, value := range append(many("e", 12, 1), "NULL", event("again", 1)) {
		record := &kgo.Record{Partition: 4, Key: []byte("entity"), Value: []byte(value)}
		want = append(want, value)
		if value == "NULL" {
			record.Value = nil
		}
		r.Produce(r.in, record, &kgo.Record{Partition: 4, Key: []byte("another"), Value: []byte(event("e0", 1))})
	}
	r.finish()
	require.Equal(t, want, r.Read(r.out))
}

func TestKeysGoToThePartitionsThatKafkasJavaClientChooses(t *testing.T) {
	r := newRig(t, 5)
	r.out = r.in + "-out"
	var lines []string
	for i, value := range many("e", 50, 1) {
		lines = append(lines, fmt.Sprint("key", i, "|", value))
	}
	r.Kcat(strings.Join(lines, "\n"), "-P", "-t", r.in, "-K", "|", "-X", "partitioner=murmur2")
	r.finish()
	require.ElementsMatch(t, r.ReadAs(r.in, "%p %o %k"), r.ReadAs(r.out, "%p %o %k"))
}

// testSink refuses the events that hold the word refused, and waits while it is locked.
type testSink struct {
	sync.Mutex

	written []string
}

func (s *testSink) Write(_ context.Context, events []*stream.Event) (err error) {
	s.Lock()
	defer s.Unlock()
	var values []string
	for _, event := range events {
		values = append(values, string(event.Value))
		if strings.Contains(string(event.Value), "refused") {
			event.Reject("it was refused")
			err = stream.ErrRejected
		}
	}
	if err == nil {
		s.written = append(s.written, values...)
	}
	return err
}

func withEachSink(t *testing.T, test func(t *testing.T, r *rig, sink *testSink)) {
	t.Parallel()
	for _, unordered := range []bool{false, true} {
		t.Run(fmt.Sprint("unordered=", unordered), func(t *testing.T) {
			r, sink := newRig(t, 2), &testSink{}
			r.sink = Output{Sink: sink, Unordered: unordered}
			test(t, r, sink)
		})
	}
}

func TestEventThatASinkRefusesDropsNoOther(t *testing.T) {
	withEachSink(t, func(t *testing.T, r *rig, sink *testSink) {
		refused := []string{`{"id":"a","at":1,"refused":1}`, `{"id":"b","at":1,"refused":1}`}
		r.Write(r.in, 0, refused[0], event("a", 1), event("a", 2), refused[1])
		_, err := r.try()
		require.ErrorContains(t, err, "it was refused")

		r.dead = r.in + "-invalid"
		r.finish()
		r.Write(r.in, 1, event("b", 1))
		r.finish()
		require.Equal(t, []string{event("a", 1), event("b", 1)}, sink.written)
		require.ElementsMatch(t, refused, r.Read(r.dead))
	})
}

func TestInputWaitsWhileTheSinkIsDown(t *testing.T) {
	withEachSink(t, func(t *testing.T, r *rig, sink *testSink) {
		repartition := r.action.Name + repartitionSuffix
		_, err := r.Admin.CreateTopic(t.Context(), 2, -1, map[string]*string{"retention.bytes": new("1"), "retention.ms": new("1")}, repartition)
		require.NoError(t, err)
		first, second := many("a", maxBacklog+1000, 1), many("b", 10, 1)
		r.Write(r.in, 0, first...)
		sink.Lock()
		running := r.start(false)
		eventually(t, func() bool { return running.meter.Status().Lag > maxBacklog })
		if r.sink.Unordered {
			eventually(t, func() bool { return strings.Contains(running.meter.Status().Notice, "waiting for the output") })
		}
		r.Write(r.in, 1, second...)
		before := running.meter.Status().Lag
		eventually(t, func() bool { return running.meter.Status().Lag != before })
		require.Zero(t, r.Committed(r.action.Name, r.in, 1))
		for _, topic := range []string{repartition, r.action.Name + verdictsSuffix} {
			require.Equal(t, []string{"-1", "-1"}, []string{r.Setting(topic, "retention.bytes"), r.Setting(topic, "retention.ms")})
		}

		sink.Unlock()
		awaitDecided(len(first)+len(second), running)
		running.stop()
		require.True(t, slices.Equal(slices.Sorted(slices.Values(slices.Concat(first, second))), slices.Sorted(slices.Values(sink.written))))
	})
}
