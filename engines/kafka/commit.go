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

// The fault points that each batch passes. In the router's consumer group they are prefixed with
// Routing.
const (
	// StateUpdated is after the state has changed in memory, before any record is sent.
	StateUpdated faults.Point = "marked"
	// Written is after the events, claims or verdicts were sent. Without a transaction, the changelog follows.
	Written faults.Point = "written"
	// ChangelogWritten is after the changelog was sent, before the offsets are.
	ChangelogWritten faults.Point = "logged"
	// Committed is after the offsets were committed.
	Committed faults.Point = "committed"
	// Routing is the prefix of the points in the router's consumer group.
	Routing faults.Point = "routing-"
)

func (m *member) point(point faults.Point) faults.Point {
	if m.group.routes {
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
	b.outputs = m.outputs.sinksFor(b)
	return b
}

// commit returns false if a rebalance aborted the transaction. The records are then delivered again.
func (m *member) commit(ctx context.Context, b *batch) (bool, error) {
	if err := faults.At(ctx, m.point(StateUpdated)); err != nil {
		return false, err
	}
	for partition, c := range b.next {
		b.changelog = append(b.changelog, m.checkpointRecord(&m.input, partition, c))
	}
	if m.session == nil {
		return true, m.commitWithoutTransaction(ctx, b)
	}
	if err := m.session.Begin(); err != nil {
		return false, err
	}
	if err := m.send(ctx, b); err != nil {
		_ = m.abort(ctx) // Else the transaction times out.
		return false, err
	}
	// Replace the offsets, because by default the session commits everything that was polled.
	committed, err := m.endTransaction(kgo.PreTxnCommitFnContext(ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: m.input.name, TopicID: m.input.id}
		for partition, c := range b.next {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: partition, Offset: c.Offset, LeaderEpoch: c.Epoch, Metadata: new(m.encodeMetadata(c)),
			})
		}
		request.Topics = nil
		if len(b.next) > 0 {
			request.Topics = append(request.Topics, topic)
		}
		return nil
	}), kgo.TryCommit)
	for partition := range b.next {
		m.uncommitted[partition] = m.uncommitted[partition] && !committed
	}
	return committed, err
}

func (m *member) abort(ctx context.Context) error {
	_, err := m.endTransaction(ctx, kgo.TryAbort)
	return err
}

// endTransaction has a timeout because it waits for a heartbeat, which a member that was evicted from
// the group no longer sends.
func (m *member) endTransaction(ctx context.Context, how kgo.TransactionEndTry) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, m.cluster.sessionTimeout)
	defer cancel()
	return m.session.End(ctx, how)
}

// send writes the events before the changelog. Without a transaction, a crash between the two then
// repeats events. The opposite order would lose them.
func (m *member) send(ctx context.Context, b *batch) error {
	events, state := b.records, b.changelog
	if m.session != nil {
		events, state = append(events, state...), nil // A transaction needs no order, which saves a round trip.
	}
	if unsent, err := produce(ctx, m.client, events); isRecordError(err) {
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
	return faults.At(ctx, m.point(ChangelogWritten))
}

func (m *member) commitWithoutTransaction(ctx context.Context, b *batch) (err error) {
	if err := m.send(ctx, b); err != nil || len(b.next) == 0 {
		return err
	}
	offsets := map[int32]kgo.EpochOffset{}
	for partition, c := range b.next {
		offsets[partition] = c.EpochOffset
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for i, offset := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].Metadata = new(m.encodeMetadata(b.next[offset.Partition]))
		}
		return nil
	})
	m.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.input.name: offsets},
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
		m.uncommitted[partition] = err != nil
	}
	if isAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration) {
		return nil
	}
	return err
}
