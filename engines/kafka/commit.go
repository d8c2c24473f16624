package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines/stream"
	"github.com/onerow/onerow/internal/faults"
)

// The points that each batch passes. In the leg that routes, their names start with Routing.
const (
	// Marked is after the state has changed in memory, before any record is sent.
	Marked faults.Point = "marked"
	// Written is after the events were sent, before the changelog is.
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
	records, changelog []*kgo.Record
	// next holds the offset to commit for each partition.
	next map[int32]kgo.EpochOffset
	// stop is an invalid event at which the stream ends.
	stop *stream.Event
	// reports are called once the batch is committed.
	reports []func()
}

func (r *run) newBatch() *batch {
	b := &batch{next: map[int32]kgo.EpochOffset{}}
	b.outputs = stream.Outputs{Passed: b.sink(r.passed, passedRecords), Dead: b.sink(r.dead, deadRecords)}
	return b
}

func (b *batch) sink(output Output, encode encoder) stream.Sink {
	switch {
	case output.Topic != "":
		return &topicSink{topic: output.topic, encode: encode, send: func(_ context.Context, records []*kgo.Record) error {
			b.records = append(b.records, records...)
			return nil
		}}
	case output.Sink != nil:
		return outsideSink{output.Sink}
	}
	return nil
}

// outsideSink marks the errors that are not the source cluster's.
type outsideSink struct{ stream.Sink }

type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

func (s outsideSink) Write(ctx context.Context, events []*stream.Event) error {
	if err := s.Sink.Write(ctx, events); err != nil {
		return outputError{err}
	}
	return nil
}

// done notes that a partition's records were dealt with, up to the one that stops the stream, if any.
func (b *batch) done(records []*kgo.Record, stop *stream.Event) {
	last := records[len(records)-1]
	b.next[last.Partition] = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
	if stop != nil {
		b.stop, b.next[last.Partition] = stop, kgo.EpochOffset{Epoch: -1, Offset: stop.Record.Offset}
	}
}

// commit reports false if a rebalance got in the way. The records then come again.
func (m *member) commit(ctx context.Context, b *batch) (bool, error) {
	if err := faults.At(ctx, m.point(Marked)); err != nil {
		return false, err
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
	return m.end(kgo.PreTxnCommitFnContext(ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				offset := &topic.Partitions[i]
				if offset.Metadata = new(m.stamp()); b.stop != nil {
					if next, read := b.next[offset.Partition]; read {
						offset.Offset, offset.LeaderEpoch = next.Offset, next.Epoch
					}
				}
			}
		}
		return nil
	}), kgo.TryCommit)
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
	for _, step := range []struct {
		records []*kgo.Record
		point   faults.Point
	}{{b.records, Written}, {b.changelog, Logged}} {
		if err := produce(ctx, m.client, step.records); err != nil {
			return err
		}
		if err := faults.At(ctx, m.point(step.point)); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) commitInOrder(ctx context.Context, b *batch) (err error) {
	if err := m.send(ctx, b); err != nil || len(b.next) == 0 {
		return err
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for i := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].Metadata = new(m.stamp())
		}
		return nil
	})
	m.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.leg.topic.name: b.next},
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
	if m.owed = nil; isAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration) {
		m.owed, err = b.next, nil
	}
	return err
}

// produce returns when the brokers have all the records, or ctx ends.
func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	failures := make(chan error, 1)
	promise := func(record *kgo.Record, err error) {
		if err != nil && len(failures) == 0 { // Promises are called one at a time.
			failures <- fmt.Errorf("writing %s: %w", record.Topic, err)
		}
	}
	for _, record := range records {
		client.Produce(ctx, record, promise)
	}
	if err := client.Flush(ctx); len(failures) == 0 {
		return err
	}
	return <-failures
}
