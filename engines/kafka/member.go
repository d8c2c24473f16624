package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/stream"
)

const (
	maxBatch = 20_000
	// longestPoll is how often a stage gets a turn while no records come.
	longestPoll = 250 * time.Millisecond
	// recovered is how long a member must last, with nothing to commit, for an earlier fault to be over.
	recovered = 5 * time.Second
)

// stage is what a leg does with its records.
type stage interface {
	// await returns how long the next poll may wait for records, or 0 if the stage wants none yet.
	await(ctx context.Context) (pollFor time.Duration, err error)
	// prepare precedes each batch. It is given the member's partitions, and those of them that were just assigned.
	prepare(ctx context.Context, owned map[int32]checkpoint, moved map[int32]bool) error
	// process fills the batch.
	process(ctx context.Context, b *batch, polled map[int32][]*kgo.Record) error
	// reset forgets all that was not committed.
	reset()
}

// member is this instance in one consumer group. A rebalance waits for the batch in hand.
type member struct {
	*run

	leg    *leg
	stage  stage
	client *kgo.Client
	// session is nil without transactions.
	session *kgo.GroupTransactSession
	// read is the leg's topic, as it was when the member joined.
	read    topic
	outputs *outputs

	changes changes
	// checkpoints holds the last of each partition that was ever assigned.
	checkpoints map[int32]checkpoint
	// owed lists the partitions whose checkpoint the group has yet to store.
	owed map[int32]bool
}

// serve works on a leg until ctx ends or something fails.
func (r *run) serve(ctx context.Context, l *leg) error {
	m := &member{run: r, leg: l, stage: newDecider(r), checkpoints: map[int32]checkpoint{}, owed: map[int32]bool{}}
	if l.routes {
		m.stage = newRouter(r)
	}
	if err := m.join(ctx); err != nil {
		return err
	}
	finishing, release := stream.Grace(ctx)
	defer release()
	defer m.stage.reset()
	defer m.leave(finishing)
	for joined := time.Now(); ctx.Err() == nil; {
		if err := m.step(ctx, finishing); err != nil {
			return err
		}
		if time.Since(joined) > recovered {
			r.job.Notice(l.group, "")
		}
		m.client.AllowRebalance()
	}
	return nil
}

func (m *member) join(ctx context.Context) (err error) {
	if m.read, err = m.admin.describe(ctx, m.leg.topic.name); err != nil {
		return err
	}
	if m.outputs, err = m.describeOutputs(ctx); err != nil {
		return err
	}
	options := m.cluster.consuming(append(m.cluster.producing(),
		kgo.ConsumerGroup(m.leg.group),
		kgo.ConsumeTopics(m.read.name),
		kgo.Balancers(versionedBalancer{kgo.CooperativeStickyBalancer()}),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(m.cluster.sessionTimeout),
		kgo.HeartbeatInterval(min(m.cluster.sessionTimeout/8, time.Second)),
		// A rebalance may have to wait for a restore.
		kgo.RebalanceTimeout(5*time.Minute),
		kgo.OnOffsetsFetched(m.onAssigned),
		kgo.OnPartitionsRevoked(m.changes.onRevoked),
		kgo.OnPartitionsLost(m.changes.onRevoked),
	)...)
	if m.job.Action.AtLeastOnce {
		m.client, err = kgo.NewClient(options...)
	} else if m.session, err = kgo.NewGroupTransactSession(append(options, m.transactional()...)...); err == nil {
		m.client = m.session.Client()
	}
	return err
}

// leave hands the partitions over at once, where a kill would leave them until the session times out.
func (m *member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	m.client.AllowRebalance()
	_ = m.client.LeaveGroupContext(ctx) // Else the broker finds out by itself.
	go m.client.Close()                 // It waits for a broker that is down.
}

// step takes a batch from the poll to the commit. The end of ctx cuts short only what waits.
func (m *member) step(ctx, finishing context.Context) error {
	if partitions := m.sourcePartitions.Load(); m.leg.group == m.name && partitions > m.read.partitions {
		m.read.partitions = partitions
		m.client.ForceMetadataRefresh()
	}
	pollFor, err := m.stage.await(ctx)
	if err != nil || pollFor == 0 && !m.changes.pending() {
		return err
	}
	polled, err := m.poll(ctx, pollFor)
	if err != nil {
		return err
	}
	owned, moved, revoked := m.takeChanges()
	if revoked && m.session != nil {
		// Spend the session's abort on nothing, and not on changes to the state. The records come
		// again, also those that a router holds from earlier batches.
		if m.leg.routes {
			m.stage.reset()
		} else if err := m.stage.prepare(ctx, owned, moved); err != nil {
			return err
		}
		return errors.Join(m.session.Begin(), m.abort(finishing))
	}
	if err := m.stage.prepare(ctx, owned, moved); err != nil {
		return err
	}
	b := m.newBatch(ctx)
	for partition, c := range owned {
		if m.owed[partition] {
			b.next[partition] = c
		}
	}
	if err := m.stage.process(finishing, b, polled); err != nil {
		return err
	}
	return m.finish(finishing, b)
}

func (m *member) takeChanges() (owned map[int32]checkpoint, moved map[int32]bool, revoked bool) {
	positioned := m.positioned() // First, so that the assignment of each of them is among the changes.
	assigned, revoked := m.changes.take()
	owned, moved = map[int32]checkpoint{}, map[int32]bool{}
	for partition, to := range assigned {
		m.checkpoints[partition], m.owed[partition], moved[partition] = to.checkpoint, to.stale, true
	}
	for partition := range positioned {
		if c, known := m.checkpoints[partition]; known {
			owned[partition] = c
		}
	}
	return owned, moved, revoked
}

// finish commits the batch, and then reports it.
func (m *member) finish(ctx context.Context, b *batch) error {
	if len(b.next) == 0 && len(b.records) == 0 {
		return m.stopAt(b.stop)
	}
	committed, err := m.commit(ctx, b)
	if err != nil || !committed {
		m.stage.reset()
		return err
	}
	maps.Copy(m.checkpoints, b.next)
	m.job.Notice(m.leg.group, "")
	for _, report := range b.reports {
		report()
	}
	if b.stop != nil {
		return m.stopAt(b.stop)
	}
	if err := m.job.CheckInvalid(false); err != nil {
		return err
	}
	return faults.At(ctx, m.point(Committed))
}

// stopAt returns the error with which an invalid event, if there is one, stops the stream.
func (m *member) stopAt(event *stream.Event) error {
	if event == nil {
		return nil
	}
	m.job.Report([]stream.Event{*event}, m.leg.group == m.name)
	return &stoppedAt{event.Stop(m.cluster.name + "/" + m.source().name)}
}

// stoppedAt is the error of a stream that an invalid event stopped.
type stoppedAt struct{ error }

func (s *stoppedAt) Unwrap() error { return s.error }

// poll returns with rebalances blocked.
func (m *member) poll(ctx context.Context, wait time.Duration) (map[int32][]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	fetches := m.client.PollRecords(ctx, maxBatch)
	polled := map[int32][]*kgo.Record{}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			polled[fetched.Partition] = append(polled[fetched.Partition], fetched.Records...)
		}
	})
	return polled, m.fetchError(fetches)
}

// fetchError leaves out the errors that the client deals with by itself.
func (r *run) fetchError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if lost, ok := errors.AsType[*kgo.ErrDataLoss](failure.Err); ok {
			r.job.Watcher.Say(fmt.Sprintf("The broker has lost records: %v.", lost))
		} else if isAny(failure.Err, context.DeadlineExceeded, context.Canceled, kerr.UnknownMemberID, kerr.IllegalGeneration) {
			continue
		} else if failure.Topic == "" {
			return failure.Err
		} else {
			return fmt.Errorf("reading %s: %w", failure.Topic, failure.Err)
		}
	}
	return nil
}
