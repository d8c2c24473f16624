package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines/stream"
	"github.com/onerow/onerow/internal/faults"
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
	// prepare precedes each batch. It is told of the partitions that came (true) and went.
	prepare(ctx context.Context, moved map[int32]bool) error
	// handle takes one partition's records. If an invalid one stops the stream, it returns that.
	handle(ctx context.Context, b *batch, partition int32, records []*kgo.Record) (stop *stream.Event, err error)
	// finish follows the batch's records.
	finish(b *batch)
	// reset forgets all that was not committed.
	reset()
}

// member is this instance in one consumer group. A rebalance waits for the batch in hand.
type member struct {
	*run

	leg    leg
	stage  stage
	client *kgo.Client
	// session is nil without transactions.
	session *kgo.GroupTransactSession
	// owed holds, without transactions, the offsets that a rebalance kept from being committed.
	owed map[int32]kgo.EpochOffset

	moving sync.Mutex
	moved  map[int32]bool
	// revoked means that the session will abort its next transaction.
	revoked bool
}

// serve works on a leg until ctx ends or something fails.
func (r *run) serve(ctx context.Context, l leg) error {
	m := &member{run: r, leg: l, stage: newDecider(r), moved: map[int32]bool{}}
	if l.routes {
		m.stage = newRouter(r)
	}
	if err := m.join(); err != nil {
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
			r.notice(l.group, "")
		}
		m.client.AllowRebalance()
	}
	return nil
}

func (m *member) join() (err error) {
	options := m.cluster.consuming(append(m.producing(),
		kgo.ConsumerGroup(m.leg.group),
		kgo.ConsumeTopics(m.leg.topic.name),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(m.cluster.sessionTimeout),
		kgo.HeartbeatInterval(min(m.cluster.sessionTimeout/8, time.Second)),
		// A rebalance may have to wait for a restore.
		kgo.RebalanceTimeout(5*time.Minute),
		kgo.OnOffsetsFetched(m.onAssigned),
		kgo.OnPartitionsRevoked(m.onRevoked),
		kgo.OnPartitionsLost(m.onRevoked),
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

// onAssigned comes only when no earlier owner's commit is pending, so the changelog is then whole.
func (m *member) onAssigned(_ context.Context, _ *kgo.Client, offsets *kmsg.OffsetFetchResponse) error {
	m.moving.Lock()
	defer m.moving.Unlock()
	for _, topic := range offsets.Topics {
		for _, partition := range topic.Partitions {
			m.moved[partition.Partition] = true
		}
	}
	return nil
}

func (m *member) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	m.moving.Lock()
	defer m.moving.Unlock()
	for _, partition := range revoked[m.leg.topic.name] {
		m.moved[partition], m.revoked = false, true
	}
}

func (m *member) takeMoves() (moved map[int32]bool, revoked bool) {
	m.moving.Lock()
	defer m.moving.Unlock()
	moved, revoked = m.moved, m.revoked
	m.moved, m.revoked = map[int32]bool{}, false
	return moved, revoked
}

// step takes a batch from the poll to the commit. The end of ctx cuts short only what waits.
func (m *member) step(ctx, finishing context.Context) error {
	polled, err := m.poll(ctx)
	if err != nil {
		return err
	}
	moved, revoked := m.takeMoves()
	if err := m.stage.prepare(ctx, moved); err != nil {
		return err
	}
	if revoked && m.session != nil {
		// Spend the session's abort on nothing, and not on changes to the state. The records come again.
		return errors.Join(m.session.Begin(), m.abort(finishing))
	}
	b := m.newBatch()
	maps.DeleteFunc(m.owed, func(partition int32, _ kgo.EpochOffset) bool {
		_, hasMoved := moved[partition]
		return hasMoved
	})
	maps.Copy(b.next, m.owed)
	for partition, records := range polled {
		stop, err := m.stage.handle(finishing, b, partition, records)
		if err != nil {
			return err
		}
		b.done(records, stop)
	}
	if m.stage.finish(b); len(b.next) == 0 && len(b.records) == 0 {
		return nil
	}
	return m.settle(finishing, b)
}

func (m *member) settle(ctx context.Context, b *batch) error {
	committed, err := m.commit(ctx, b)
	if err != nil || !committed {
		m.stage.reset()
		return err
	}
	m.notice(m.leg.group, "")
	for _, report := range b.reports {
		report()
	}
	if b.stop != nil {
		m.job.Report([]stream.Event{*b.stop}, m.leg.group == m.name)
		return &stoppedAt{b.stop.Stop(m.cluster.name + "/" + m.source().name)}
	}
	return faults.At(ctx, m.point(Committed))
}

// stoppedAt is the error of a stream that an invalid event stopped.
type stoppedAt struct{ error }

func (s *stoppedAt) Unwrap() error { return s.error }

func (m *member) poll(ctx context.Context) (map[int32][]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, longestPoll)
	defer cancel()
	fetches := m.client.PollRecords(ctx, maxBatch)
	for _, failure := range fetches.Errors() {
		if lost, ok := errors.AsType[*kgo.ErrDataLoss](failure.Err); ok {
			m.job.Watcher.Say(fmt.Sprintf("The broker has lost records: %v.", lost))
		} else if !isAny(failure.Err, context.DeadlineExceeded, context.Canceled, kerr.UnknownMemberID, kerr.IllegalGeneration) {
			return nil, fmt.Errorf("reading %s: %w", m.leg.topic.name, failure.Err)
		}
	}
	polled := map[int32][]*kgo.Record{}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			polled[fetched.Partition] = append(polled[fetched.Partition], fetched.Records...)
		}
	})
	return polled, nil
}
