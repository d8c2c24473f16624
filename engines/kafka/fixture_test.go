package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/settings"
	"github.com/onerow/onerow/internal/stream"
)

// rig is a stream from one topic to another.
type rig struct {
	*kafkatest.Broker

	t             *testing.T
	in, out, dead string
	action        streams.Action
	settings      map[string]string
	hook          faults.Hook
	// sink takes the place of the out topic, if it is set.
	sink Output

	mutex sync.Mutex
	said  []string
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Parallel()
	return rigOn(t, kafkatest.New(t), partitions)
}

func rigOn(t *testing.T, broker *kafkatest.Broker, partitions int32) *rig {
	r := &rig{Broker: broker, t: t, in: broker.NewTopic(partitions), out: broker.NewTopic(2), settings: broker.Settings()}
	r.action = streams.Action{Name: r.in + "-stream", From: "bus/" + r.in, Keys: engines.Names{"id"}, Time: "at", TTL: "5s"}
	return r
}

// inEachMode runs a test with and without repartitioning.
func inEachMode(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, partitioned := range []bool{false, true} {
		t.Run(fmt.Sprint("partitioned=", partitioned), func(t *testing.T) {
			r := newRig(t, 2)
			r.action.Partitioned = partitioned
			test(t, r)
		})
	}
}

func event(id string, second int) string { return fmt.Sprintf(`{"id":%q,"at":%d}`, id, second) }

// many makes events with ids of their own.
func many(prefix string, count, second int) (events []string) {
	for i := range count {
		events = append(events, event(fmt.Sprint(prefix, i), second))
	}
	return events
}

// instance is a running stream.
type instance struct {
	t      *testing.T
	meter  *streams.Meter
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (r *rig) start(untilEnd bool) *instance {
	r.t.Helper()
	i := &instance{t: r.t, meter: &streams.Meter{}, ended: make(chan struct{})}
	action := r.action
	action.UntilEnd = untilEnd
	job, err := stream.NewJob(action, engines.Resources{Memory: budget.NewMemory(1 << 30), ScratchDir: r.t.TempDir()},
		streams.Watcher{Meter: i.meter, Say: r.say})
	require.NoError(r.t, err)
	cluster, err := clusterOf("bus", r.settings)
	require.NoError(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), kafkatest.WaitTimeout)
	i.cancel = cancel
	if r.hook != nil {
		ctx = faults.With(ctx, r.hook)
	}
	passed, dead := r.sink, Output{Topic: r.dead}
	if passed.Sink == nil {
		passed.Topic = r.out
	}
	go func() {
		defer close(i.ended)
		if i.err = cluster.Run(ctx, job, r.in, passed, dead); i.err == nil && untilEnd {
			i.err = ctx.Err()
		}
	}()
	r.t.Cleanup(func() { <-i.ended })
	return i
}

func (r *rig) say(sentence string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.said = append(r.said, sentence)
}

// crashAt runs an instance until it reaches the point, and leaves what it had committed by then.
func (r *rig) crashAt(point faults.Point) {
	r.t.Helper()
	r.hook = func(now faults.Point) error {
		if now == point {
			return engines.Failed.Errorf("crashed")
		}
		return nil
	}
	_, err := r.try()
	require.ErrorContains(r.t, err, "crashed")
	r.hook = nil
}

func (r *rig) expireOffsets() { r.ExpireOffsets(r.action.Name, r.action.Name+repartitionSuffix) }

// setOffset does what a user does with kafka-consumer-groups.
func (r *rig) setOffset(partition int32, offset int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset(r.in, partition, offset, -1)
	r.Await(func() error { return r.Admin.CommitAllOffsets(r.t.Context(), r.action.Name, offsets) })
}

func (r *rig) deleteBefore(topic string, partition int32, offset int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset(topic, partition, offset, -1)
	deleted, err := r.Admin.DeleteRecords(r.t.Context(), offsets)
	require.NoError(r.t, errors.Join(err, deleted.Error()))
}

func (r *rig) try() (streams.Stats, error) {
	i := r.start(true)
	<-i.ended
	return i.meter.Status(), i.err
}

// finish runs an instance to the end of the topic.
func (r *rig) finish() streams.Stats {
	r.t.Helper()
	status, err := r.try()
	require.NoError(r.t, err)
	return status
}

func (i *instance) stop() streams.Stats {
	i.t.Helper()
	i.cancel()
	<-i.ended
	require.NoError(i.t, i.err)
	return i.meter.Status()
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, kafkatest.WaitTimeout, 20*time.Millisecond)
}

// awaitDecided waits until the instances have dealt with so many events between them.
func awaitDecided(count int, instances ...*instance) {
	instances[0].t.Helper()
	eventually(instances[0].t, func() bool {
		var sum streams.Stats
		for _, i := range instances {
			sum.Add(i.meter.Status())
		}
		return sum.Processed+sum.Dropped+sum.Invalid >= int64(count)
	})
}

func counts(status streams.Stats) []int64 {
	return []int64{status.Ingested, status.Processed, status.Dropped, status.Late, status.Invalid}
}

// clusterOf takes the settings as a config file has them.
func clusterOf(name string, flat settings.Flat) (*Cluster, error) {
	config, err := settings.Decode[Config](flat)
	if err != nil {
		return nil, engines.Invalid.Errorf("%w", err)
	}
	config.Name = name
	return NewCluster(config)
}
