package kafka

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// checker is a sink that can tell in advance some of the events that it would reject.
type checker interface {
	// check rejects the event if it is one of those.
	check(event *stream.Event)
}

// topicWriter builds the records for an output topic. Only check is safe for concurrent use.
type topicWriter struct {
	topic

	refused   *refusals
	byKey     kgo.TopicPartitioner
	compacted bool
	// maxBehind and maxAhead are how far from the wall clock a timestamp may be, in milliseconds.
	maxBehind, maxAhead int64
}

func newTopicWriter(to topic, refused *refusals) *topicWriter {
	tolerance := func(setting string) int64 {
		for _, key := range []string{setting, "message.timestamp.difference.max.ms"} {
			limit, err := strconv.ParseInt(to.settings[key], 10, 64)
			if err == nil && limit < math.MaxInt64 && to.settings["message.timestamp.type"] != "LogAppendTime" {
				return limit
			}
		}
		return math.MaxInt64
	}
	return &topicWriter{
		topic: to, refused: refused, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(to.name),
		compacted: strings.Contains(to.settings["cleanup.policy"], "compact"),
		maxBehind: tolerance("message.timestamp.before.max.ms"), maxAhead: tolerance("message.timestamp.after.max.ms"),
	}
}

// assignPartition gives a keyed record the partition that Kafka's Java client would. Records without a
// key stay together by source partition, or by blocks of consecutive input lines.
func (w *topicWriter) assignPartition(record *kgo.Record, event *stream.Event) outgoing {
	const linesTogether = 1024
	switch {
	case record.Key != nil:
		record.Partition = int32(w.byKey.Partition(record, int(w.partitions)))
	case event.Record != nil:
		record.Partition = event.Source % w.partitions
	default:
		record.Partition = int32(event.Offset / linesTogether % int64(w.partitions))
	}
	return w.outgoing(record)
}

// recordOf returns a record with the event's bytes, key and headers.
func recordOf(event *stream.Event) kgo.Record {
	record := kgo.Record{Value: event.Value}
	if from := event.Record; from != nil {
		record.Key, record.Headers = from.Key, slices.Clip(from.Headers)
	}
	return record
}

func tooLargeFor(t *topic) string {
	return fmt.Sprintf("it is larger than the %d bytes that the topic %s takes (raise its max.message.bytes)", t.maxMessageBytes, t.name)
}

// sender takes the records of a sink.
type sender func(ctx context.Context, records []outgoing) error

// eventSink writes the events that pass to a topic.
type eventSink struct {
	*topicWriter

	send sender
}

func (s eventSink) check(event *stream.Event) {
	record := recordOf(event)
	switch reason := s.refused.reasonFor(event); {
	case reason != "":
		event.Reject(reason)
	case !s.fits(&record):
		event.Reject(tooLargeFor(&s.topic))
	case s.compacted && record.Key == nil:
		event.Reject(fmt.Sprintf("it has no record key, which the compacted topic %s needs", s.name))
	case event.Record != nil && !s.acceptsTimestamp(event.Record.Timestamp):
		event.Reject(fmt.Sprintf("its record's timestamp is further from now than the topic %s allows "+
			"(see its message.timestamp.before.max.ms and message.timestamp.after.max.ms)", s.name))
	}
}

func (w *topicWriter) acceptsTimestamp(timestamp time.Time) bool {
	if min(w.maxBehind, w.maxAhead) == math.MaxInt64 || timestamp.UnixMilli() < 0 { // Kafka writes "no timestamp" as -1.
		return true
	}
	ahead := time.Until(timestamp).Milliseconds()
	return ahead <= w.maxAhead && -ahead <= w.maxBehind
}

func (s eventSink) Write(ctx context.Context, events []*stream.Event) (err error) {
	records, placed := make([]kgo.Record, len(events)), make([]outgoing, len(events))
	for i, event := range events {
		s.check(event)
		if event.Kind == stream.Invalid {
			err = stream.ErrRejected
		}
		records[i] = recordOf(event)
		if event.Record != nil {
			records[i].Timestamp = event.Record.Timestamp
		}
		placed[i] = s.assignPartition(&records[i], event)
		placed[i].event = event
	}
	if err != nil {
		return err
	}
	return s.send(ctx, placed)
}

// deadLetterSink writes invalid events to a topic. They get the current time as their timestamp,
// because with a wrong one the topic's retention could delete them at once.
type deadLetterSink struct {
	*topicWriter

	send sender
}

func (s deadLetterSink) Write(ctx context.Context, events []*stream.Event) error {
	var placed []outgoing
	for _, event := range events {
		records := s.records(event)
		if len(records) == 0 {
			return stream.ErrRejected
		}
		for _, record := range records {
			placed = append(placed, s.assignPartition(record, event))
		}
	}
	return s.send(ctx, placed)
}

// records builds an event's dead-letter records, splitting a value that is too large. It returns none
// if even the pieces would not fit.
func (s deadLetterSink) records(event *stream.Event) (records []*kgo.Record) {
	record := recordOf(event)
	record.Headers = append(record.Headers,
		kgo.RecordHeader{Key: "onerow-reason", Value: []byte(event.Reason)}, kgo.RecordHeader{Key: "onerow-source", Value: []byte(event.Location())})
	if record.Key == nil && s.compacted {
		record.Key = []byte(event.Location())
	}
	if s.spareBytes(&record) >= 0 && event.Part == 0 {
		return []*kgo.Record{&record}
	}
	record.Value = nil
	if record.Key == nil {
		record.Key = []byte(event.Location()) // So that the pieces stay together, and in order.
	}
	if s.spareBytes(&record) < 2*headroom {
		return nil
	}
	for value := range slices.Chunk(event.Value, s.spareBytes(&record)-headroom) {
		piece := record
		part := kgo.RecordHeader{Key: "onerow-part", Value: fmt.Appendf(nil, "%d.%d", max(event.Part, 1), len(records)+1)}
		piece.Value, piece.Headers = value, append(slices.Clip(record.Headers), part)
		records = append(records, &piece)
	}
	return records
}
