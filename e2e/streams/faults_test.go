package streams

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/internal/faults"
)

type fault struct {
	name string
	do   func(*round)
}

var (
	killMidCommit = fault{"kill an instance at a point of its commit", (*round).killMidCommit}
	otherFaults   = []fault{
		{"kill an instance at any time", (*round).killAnyTime},
		{"kill the leader of a partition", (*round).killLeader},
		{"freeze an instance until it is given up on", (*round).freeze},
		{"add a partition", (*round).addPartition},
		{"expire the offsets", (*round).expireOffsets},
		{"kill the transaction coordinator", (*round).killCoordinator},
		{"rebalance", (*round).rebalance},
		{"compact the changelog", (*round).compact},
	}
)

// chooseFaults takes two of the other faults in rotation, so that a few rounds have them all, and one by chance.
func (r *round) chooseFaults(seed uint64) []fault {
	first := int(2 * seed % uint64(len(otherFaults)))
	chosen := []fault{killMidCommit, otherFaults[first], otherFaults[first+1], otherFaults[2*r.random.IntN(len(otherFaults)/2)]}
	r.random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	return chosen
}

func (r *round) startInstances() {
	for range 1 + r.random.IntN(2) {
		r.instances = append(r.instances, r.plan.start(r.t))
	}
}

func (r *round) stopInstances(signal syscall.Signal) {
	for _, i := range r.instances {
		i.stop(signal)
	}
	r.instances = nil
}

// awaitProgress returns when the stream has committed more of each partition.
func (r *round) awaitProgress() {
	r.t.Helper()
	before := map[int32]int64{}
	for partition := range r.feed.partitions {
		before[partition] = max(r.Committed(r.plan.Action.Name, r.in, partition), 0)
	}
	for partition, offset := range before {
		r.Await(func() error {
			if r.Committed(r.plan.Action.Name, r.in, partition) <= offset {
				return errors.New("the stream stands still")
			}
			return nil
		})
	}
}

func (r *round) anyPoint() faults.Point {
	point := []faults.Point{kafka.StateUpdated, kafka.Written, kafka.ChangelogWritten, kafka.Committed}[r.random.IntN(4)]
	if r.random.IntN(2) == 0 && !r.plan.Action.Partitioned {
		return kafka.Routing + point
	}
	return point
}

// signalAt adds an instance, and returns when it has sent itself the signal.
func (r *round) signalAt(point faults.Point, visit int32, signal syscall.Signal) *instance {
	r.t.Logf("%s at visit %d to %s", signal, visit, point)
	doomed := r.plan
	doomed.Point, doomed.Visit, doomed.Signal = point, visit, signal
	victim := doomed.start(r.t)
	victim.await("reach its point", victim.signalled)
	return victim
}

func (r *round) killMidCommit() {
	r.signalAt(r.anyPoint(), 1+r.random.Int32N(4), syscall.SIGKILL).requireNoFailure()
}

func (r *round) killAnyTime() {
	r.stopInstances(syscall.SIGKILL)
	r.startInstances()
}

func (r *round) freeze() {
	frozen := r.signalAt(r.anyPoint(), 1+r.random.Int32N(4), syscall.SIGSTOP)
	r.awaitProgress()
	r.awaitProgress() // The first may have been of batches that were under way.
	frozen.signal(syscall.SIGCONT)
	r.awaitProgress()
	frozen.stop(syscall.SIGTERM)
}

// rebalance replaces each instance in turn, as a deployment does.
func (r *round) rebalance() {
	for i, old := range r.instances {
		r.instances[i] = r.plan.start(r.t)
		r.awaitProgress()
		old.stop(syscall.SIGTERM)
	}
}

func (r *round) killLeader() {
	topics := []string{r.in, r.out, r.plan.Action.Name + "-changelog"}
	topic, partition := topics[r.random.IntN(len(topics))], r.random.Int32N(firstPartitions)
	r.crashBroker(func() (int32, error) {
		listed, err := r.Admin.ListTopics(r.t.Context(), topic)
		if found, ok := listed[topic].Partitions[partition]; ok && found.Leader >= 0 {
			return found.Leader, nil
		}
		return 0, errors.Join(err, errors.New("the partition has no leader"))
	})
}

func (r *round) killCoordinator() {
	if r.plan.Action.AtLeastOnce {
		return
	}
	r.crashBroker(func() (int32, error) {
		open, err := r.Admin.ListTransactions(r.t.Context(), nil, []string{"Ongoing", "PrepareCommit"})
		for id, transaction := range open {
			if strings.HasPrefix(id, r.plan.Action.Name) {
				return transaction.Coordinator, nil
			}
		}
		return 0, errors.Join(err, errors.New("the stream has no open transaction"))
	})
}

// crashBroker requires the stream to go on while the broker is down.
func (r *round) crashBroker(find func() (int32, error)) {
	r.site.crashing.Lock()
	defer r.site.crashing.Unlock()
	var id int32
	r.Await(func() (err error) {
		id, err = find()
		return err
	})
	r.site.Kill(int(id))
	defer func() { require.NoError(r.t, r.site.Restart(r.t.Context(), int(id))) }()
	r.awaitProgress()
}

// addPartition stops event time until the partition has been found. The feed's time runs many times
// as fast as the wall clock, so the second that this takes would else be more than the lateness.
func (r *round) addPartition() {
	if r.plan.Action.Partitioned { // Such a stream refuses new partitions.
		r.rebalance()
		return
	}
	r.feed.change(func() { r.feed.timePaused = true })
	r.GrowPartitions(r.in, r.feed.partitions+1)
	r.Await(func() error {
		r.producer.ForceMetadataRefresh()
		if leader, _, err := r.producer.PartitionLeader(r.in, r.feed.partitions); leader < 0 {
			return errors.Join(err, errors.New("the producer has not heard of the partition"))
		}
		return nil
	})
	r.feed.change(func() { r.feed.partitions++ })
	r.awaitProgress()
	r.feed.change(func() { r.feed.timePaused = false })
}

func (r *round) expireOffsets() {
	r.stopInstances([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[r.random.IntN(2)])
	r.ExpireOffsets(r.plan.Action.Name, r.plan.Action.Name+"-repartition")
	r.startInstances()
}

// compact has new instances restore from topics that the broker is seen to have compacted.
func (r *round) compact() {
	topics := []string{r.plan.Action.Name + "-changelog", r.plan.Action.Name + "-offsets"}
	for _, topic := range topics {
		r.Set(topic, "min.cleanable.dirty.ratio", "0.0")
		r.Set(topic, "segment.ms", "1000")
	}
	for _, topic := range topics {
		r.Await(func() error { return r.checkCompacted(topic) })
	}
	r.stopInstances(syscall.SIGTERM)
	r.startInstances()
}

// checkCompacted looks for a gap in the offsets of the first partition.
func (r *round) checkCompacted(topic string) error {
	reader, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Addresses, ",")...), kgo.DisableClientMetrics(), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(0)}}))
	if err != nil {
		return err
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Second)
	defer cancel()
	for i, record := range reader.PollFetches(ctx).Records() {
		if record.Offset != int64(i) {
			return nil
		}
	}
	return errors.New(topic + " has not been compacted")
}
