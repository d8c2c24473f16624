package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/stream"
)

// The points that each batch passes. In the leg that routes, their names start with Routing.
const (
	// Marked is after the state has changed in memory, before any record is sent.
	Marked faults.Point = "marked"
	// Written is after the events, claims or verdicts were sent. Without a transaction, the changelog follows.
	Written faults.Point = "written"
	// Logged is after the changelog was sent, before the offsets are.
	Logged    faults.Point = "logged"
	Committed faults.Point = "committed"
	Routing   faults.Point = "routing-"
)

func (m *member) point(point faults.Point) faults.Point {
	if m.leg.routes {
		return Routing + point
	}
	return point
}

// batch is what one commit holds.
type batch struct {
	outputs            stream.Outputs
	records, changelog []outgoing
	// next holds the checkpoint to commit for each partition.
	next map[int32]checkpoint
	// stop is an invalid event at which the stream ends.
	stop *stream.Event
	// reports are called once the batch is committed.
	reports []func()
}

func (m *member) newBatch(ctx context.Context) *batch {
	m.refreshOutputs(ctx)
	b := &batch{next: map[int32]checkpoint{}}
	b.outputs = m.outputs.into(b)
	return b
}

// commit reports false if a rebalance got in the way. The records then come again.
func (m *member) commit(ctx context.Context, b *batch) (bool, error) {
	if err := faults.At(ctx, m.point(Marked)); err != nil {
		return false, err
	}
	for partition, c := range b.next {
		b.changelog = append(b.changelog, m.copyOf(&m.read, partition, c))
	}
	if m.session == nil {
		return true, m.commitInOrder(ctx, b)
	}
	if err := m.session.Begin(); err != nil {
		return false, err
	}
	if err := m.send(ctx, b); err != nil {
		_ = m.abort(ctx) // Else the transaction times out.
		return false, err
	}
	// The session would commit all that was polled.
	committed, err := m.end(kgo.PreTxnCommitFnContext(ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: m.read.name, TopicID: m.read.id}
		for partition, c := range b.next {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: partition, Offset: c.Offset, LeaderEpoch: c.Epoch, Metadata: new(m.stamp(c)),
			})
		}
		if request.Topics = nil; len(b.next) > 0 {
			request.Topics = append(request.Topics, topic)
		}
		return nil
	}), kgo.TryCommit)
	for partition := range b.next {
		m.owed[partition] = m.owed[partition] && !committed
	}
	return committed, err
}

func (m *member) abort(ctx context.Context) error {
	_, err := m.end(ctx, kgo.TryAbort)
	return err
}

// end has a time limit because it waits for a heartbeat, which a member that was given up on no longer sends.
func (m *member) end(ctx context.Context, how kgo.TransactionEndTry) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, m.cluster.sessionTimeout)
	defer cancel()
	return m.session.End(ctx, how)
}

// send writes the events before the state that remembers them. Without a transaction, a crash
// between the two then repeats events, where the other order would lose them.
func (m *member) send(ctx context.Context, b *batch) error {
	events, state := b.records, b.changelog
	if m.session != nil {
		events, state = append(events, state...), nil // A transaction needs no order, which saves a round trip.
	}
	if unsent, err := produce(ctx, m.client, events); isRefusal(err) {
		return m.findRefused(ctx, unsent, err)
	} else if err != nil {
		return err
	}
	if err := faults.At(ctx, m.point(Written)); err != nil {
		return err
	}
	if _, err := produce(ctx, m.client, state); err != nil {
		return err
	}
	return faults.At(ctx, m.point(Logged))
}

func (m *member) commitInOrder(ctx context.Context, b *batch) (err error) {
	if err := m.send(ctx, b); err != nil || len(b.next) == 0 {
		return err
	}
	offsets := map[int32]kgo.EpochOffset{}
	for partition, c := range b.next {
		offsets[partition] = c.EpochOffset
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for i, offset := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].Metadata = new(m.stamp(b.next[offset.Partition]))
		}
		return nil
	})
	m.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.read.name: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
			if err = failure; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		})
	for partition := range b.next {
		m.owed[partition] = err != nil
	}
	if isAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration) {
		return nil
	}
	return err
}
