package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/stream"
)

// encoder appends the records that stand for an event in a topic, or reports that it is too large.
type encoder func(records []*kgo.Record, event *stream.Event, to topic) ([]*kgo.Record, bool)

// topicSink writes events to a topic.
type topicSink struct {
	topic  topic
	encode encoder
	send   func(ctx context.Context, records []*kgo.Record) error
}

func (s *topicSink) Write(ctx context.Context, events []*stream.Event) (err error) {
	records := make([]*kgo.Record, 0, len(events))
	for _, event := range events {
		var fits bool
		if records, fits = s.encode(records, event, s.topic); !fits {
			event.Reject(tooLargeFor(s.topic))
			err = stream.ErrRejected
		}
	}
	if err != nil {
		return err
	}
	return s.send(ctx, records)
}

func tooLargeFor(t topic) string {
	return fmt.Sprintf("it is larger than the %d bytes that the topic %s takes (raise its max.message.bytes)", t.limit, t.name)
}

// room is how many more bytes the record could have, and still go into the topic.
func (t topic) room(record *kgo.Record) int {
	const batchFraming, headerFraming = 100, 10
	room := t.limit - batchFraming - len(record.Key) - len(record.Value)
	for _, header := range record.Headers {
		room -= headerFraming + len(header.Key) + len(header.Value)
	}
	return room
}

// copyTo returns a record with the event's bytes, key and headers.
func copyTo(to topic, event *stream.Event) *kgo.Record {
	record := &kgo.Record{Topic: to.name, Value: event.Value}
	if from := event.Record; from != nil {
		record.Key, record.Headers = from.Key, slices.Clip(from.Headers)
	}
	return record
}

func passedRecords(records []*kgo.Record, event *stream.Event, to topic) ([]*kgo.Record, bool) {
	record := copyTo(to, event)
	if event.Record != nil {
		record.Timestamp = event.Record.Timestamp
	}
	return append(records, record), to.room(record) >= 0
}

// deadRecords cuts a value that is too large into pieces. They are dated now, since
// the topic's retention would make short work of a wrong time.
func deadRecords(records []*kgo.Record, event *stream.Event, to topic) ([]*kgo.Record, bool) {
	why := []kgo.RecordHeader{{Key: "onerow-reason", Value: []byte(event.Reason)}, {Key: "onerow-source", Value: []byte(event.Place())}}
	record := copyTo(to, event)
	if record.Headers = append(record.Headers, why...); to.room(record) >= 0 && event.Part == 0 {
		return append(records, record), true
	}
	if record.Value = nil; record.Key == nil {
		record.Key = []byte(event.Place()) // So that the pieces stay together, and in order.
	}
	if to.room(record) < 2*headroom {
		return records, false
	}
	number := 0
	for value := range slices.Chunk(event.Value, to.room(record)-headroom) {
		number++
		piece := *record
		part := kgo.RecordHeader{Key: "onerow-part", Value: []byte(strconv.Itoa(max(event.Part, 1)) + "." + strconv.Itoa(number))}
		piece.Value, piece.Headers = value, append(slices.Clip(record.Headers), part)
		records = append(records, &piece)
	}
	return records, true
}

// producing returns the options of a client that writes to the topics.
func producing(partitioner kgo.Partitioner, topics ...topic) []kgo.Opt {
	return []kgo.Opt{
		kgo.RecordPartitioner(partitioner),
		kgo.MaxBufferedRecords(4 * maxBatch),
		kgo.ProducerLinger(50 * time.Millisecond), // Each batch ends with a flush.
		kgo.ProducerBatchMaxBytesFn(func(name string) int32 {
			for _, t := range topics {
				if t.name == name && name != "" {
					return int32(t.limit)
				}
			}
			return usualLimit
		}),
	}
}

func (r *run) producing() []kgo.Opt {
	return producing(ownPartitioner{r}, r.deciding().topic, r.changelog, r.passed.topic, r.dead.topic)
}

// ownPartitioner leaves the records of the stream's own topics where they were put. Others go
// where Kafka's Java client would put their key.
type ownPartitioner struct{ *run }

func (p ownPartitioner) ForTopic(name string) kgo.TopicPartitioner {
	if name == p.changelog.name || name == p.deciding().topic.name {
		return kgo.ManualPartitioner().ForTopic(name)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(name)
}

// Sink writes to a topic outside any transaction. It is safe for several goroutines.
type Sink struct {
	stream.Sink

	client *kgo.Client
}

// OpenSink opens a topic for the events that pass, and makes it if need be.
func (c *Cluster) OpenSink(ctx context.Context, name string, say func(string)) (*Sink, error) {
	return c.openSink(ctx, name, passedRecords, say)
}

// OpenDeadLetters is OpenSink for invalid events.
func (c *Cluster) OpenDeadLetters(ctx context.Context, name string, say func(string)) (*Sink, error) {
	return c.openSink(ctx, name, deadRecords, say)
}

func (c *Cluster) openSink(ctx context.Context, name string, encode encoder, say func(string)) (*Sink, error) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	admin, err := c.newAdmin(say)
	if err != nil {
		return nil, c.explain(err)
	}
	defer admin.Close()
	to, err := admin.ensure(ctx, topic{name: name, partitions: brokerDefault}, nil)
	if err != nil {
		return nil, c.explain(err)
	}
	client, err := kgo.NewClient(c.with(append(producing(kgo.StickyKeyPartitioner(nil), to), kgo.RecordDeliveryTimeout(2*time.Minute))...)...)
	var sending sync.Mutex
	send := func(ctx context.Context, records []*kgo.Record) error {
		sending.Lock()
		defer sending.Unlock()
		return c.explain(produce(ctx, client, records))
	}
	return &Sink{Sink: &topicSink{topic: to, encode: encode, send: send}, client: client}, c.explain(err)
}

// Close closes the connections.
func (s *Sink) Close() error {
	s.client.Close()
	return nil
}
