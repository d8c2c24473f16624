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

// topicWriter makes the records for an output topic. Only its check is for several goroutines.
type topicWriter struct {
	topic

	refused   *refusals
	byKey     kgo.TopicPartitioner
	compacted bool
	// mostBehind and mostAhead are how far from the wall clock a timestamp may be, in milliseconds.
	mostBehind, mostAhead int64
}

func newTopicWriter(to topic, refused *refusals) *topicWriter {
	tolerance := func(setting string) int64 {
		for _, key := range []string{setting, "message.timestamp.difference.max.ms"} {
			most, err := strconv.ParseInt(to.settings[key], 10, 64)
			if err == nil && most < math.MaxInt64 && to.settings["message.timestamp.type"] != "LogAppendTime" {
				return most
			}
		}
		return math.MaxInt64
	}
	return &topicWriter{
		topic: to, refused: refused, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(to.name),
		compacted:  strings.Contains(to.settings["cleanup.policy"], "compact"),
		mostBehind: tolerance("message.timestamp.before.max.ms"), mostAhead: tolerance("message.timestamp.after.max.ms"),
	}
}

// place sends a record with a key where Kafka's Java client would. Those without stay together with
// the others of their source partition, or for lines, of their stretch of the input.
func (w *topicWriter) place(record *kgo.Record, event *stream.Event) outgoing {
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
	return fmt.Sprintf("it is larger than the %d bytes that the topic %s takes (raise its max.message.bytes)", t.limit, t.name)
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
	case event.Record != nil && !s.takesTimestamp(event.Record.Timestamp):
		event.Reject(fmt.Sprintf("its record's timestamp is further from now than the topic %s allows "+
			"(see its message.timestamp.before.max.ms and message.timestamp.after.max.ms)", s.name))
	}
}

func (w *topicWriter) takesTimestamp(timestamp time.Time) bool {
	if min(w.mostBehind, w.mostAhead) == math.MaxInt64 || timestamp.UnixMilli() < 0 { // Kafka writes "no timestamp" as -1.
		return true
	}
	ahead := time.Until(timestamp).Milliseconds()
	return ahead <= w.mostAhead && -ahead <= w.mostBehind
}

func (s eventSink) Write(ctx context.Context, events []*stream.Event) (err error) {
	records, placed := make([]kgo.Record, len(events)), make([]outgoing, len(events))
	for i, event := range events {
		if s.check(event); event.Kind == stream.Invalid {
			err = stream.ErrRejected
		}
		if records[i] = recordOf(event); event.Record != nil {
			records[i].Timestamp = event.Record.Timestamp
		}
		placed[i] = s.place(&records[i], event)
		placed[i].event = event
	}
	if err != nil {
		return err
	}
	return s.send(ctx, placed)
}

// deadLetterSink writes invalid events to a topic. They are dated now, since the topic's retention
// would make short work of a wrong time.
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
			placed = append(placed, s.place(record, event))
		}
	}
	return s.send(ctx, placed)
}

// records cuts a value that is too large into pieces. It returns none if even that does not help.
func (s deadLetterSink) records(event *stream.Event) (records []*kgo.Record) {
	record := recordOf(event)
	record.Headers = append(record.Headers,
		kgo.RecordHeader{Key: "onerow-reason", Value: []byte(event.Reason)}, kgo.RecordHeader{Key: "onerow-source", Value: []byte(event.Place())})
	if record.Key == nil && s.compacted {
		record.Key = []byte(event.Place())
	}
	if s.room(&record) >= 0 && event.Part == 0 {
		return []*kgo.Record{&record}
	}
	if record.Value = nil; record.Key == nil {
		record.Key = []byte(event.Place()) // So that the pieces stay together, and in order.
	}
	if s.room(&record) < 2*headroom {
		return nil
	}
	for value := range slices.Chunk(event.Value, s.room(&record)-headroom) {
		piece := record
		part := kgo.RecordHeader{Key: "onerow-part", Value: fmt.Appendf(nil, "%d.%d", max(event.Part, 1), len(records)+1)}
		piece.Value, piece.Headers = value, append(slices.Clip(record.Headers), part)
		records = append(records, &piece)
	}
	return records
}
