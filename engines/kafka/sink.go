package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// Sink writes to a topic outside any transaction. It is not safe for concurrent use.
type Sink struct {
	stream.Sink

	cluster *Cluster
	client  *kgo.Client
	// written holds the events that succeeded in a batch that had a rejection. Write receives them
	// again, and must skip them.
	written map[eventID]bool
}

// Source is the topic that a stream reads. It is zero for a stream of lines.
type Source struct {
	Cluster *Cluster
	Topic   string
}

// OpenSink opens a topic for the events that pass, and makes it if need be.
func (c *Cluster) OpenSink(ctx context.Context, name string, from Source, say func(string)) (*Sink, error) {
	source, err := from.describe(ctx)
	if err != nil {
		return nil, err
	}
	s, to, err := c.openSink(ctx, say, func(ctx context.Context, a *admin) (topic, error) { return a.ensureOutput(ctx, name, &source) })
	if err == nil {
		s.Sink = eventSink{to, s.sendEvents}
	}
	return s, err
}

// describe omits the replication factor, which the output's cluster chooses.
func (s Source) describe(ctx context.Context) (topic, error) {
	if s.Cluster == nil {
		return topic{partitions: brokerDefault}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	admin, err := s.Cluster.newAdmin(nil)
	if err != nil {
		return topic{}, s.Cluster.explain(err)
	}
	defer admin.Close()
	source, err := admin.source(ctx, s.Topic)
	source.replicas = brokerDefault
	return source, s.Cluster.explain(err)
}

// OpenDeadLetters is OpenSink for invalid events.
func (c *Cluster) OpenDeadLetters(ctx context.Context, name string, say func(string)) (*Sink, error) {
	s, to, err := c.openSink(ctx, say, func(ctx context.Context, a *admin) (topic, error) {
		return a.ensure(ctx, topic{name: name, partitions: brokerDefault, replicas: brokerDefault}, deadLetterSettings)
	})
	if err == nil {
		s.Sink = deadLetterSink{to, func(ctx context.Context, records []outgoing) error {
			_, err := produce(ctx, s.client, records)
			return c.explain(err)
		}}
	}
	return s, err
}

func (c *Cluster) openSink(ctx context.Context, say func(string), ensure func(context.Context, *admin) (topic, error)) (*Sink, *topicWriter, error) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	admin, err := c.newAdmin(say)
	if err != nil {
		return nil, nil, c.explain(err)
	}
	defer admin.Close()
	to, err := ensure(ctx, admin)
	if err != nil {
		return nil, nil, c.explain(err)
	}
	client, err := kgo.NewClient(c.clientOptions(append(c.producerOptions(), kgo.RecordDeliveryTimeout(2*time.Minute))...)...)
	return &Sink{cluster: c, client: client, written: map[eventID]bool{}}, newTopicWriter(to, &refusals{}), c.explain(err)
}

func (s *Sink) sendEvents(ctx context.Context, records []outgoing) (rejected error) {
	if len(s.written) > 0 {
		records = slices.DeleteFunc(records, func(o outgoing) bool { return s.written[idOf(o.event)] })
	}
	err := produceBisecting(ctx, s.client, records, func(o outgoing, err error) {
		o.event.Reject(refusedBecause(err))
		rejected = stream.ErrRejected
	})
	if err != nil || rejected == nil {
		clear(s.written)
		return s.cluster.explain(err)
	}
	for _, o := range records {
		s.written[idOf(o.event)] = o.event.Kind != stream.Invalid
	}
	return rejected
}

func (s *Sink) check(event *stream.Event) {
	if inner, ok := s.Sink.(checker); ok {
		inner.check(event)
	}
}

// Close closes the connections.
func (s *Sink) Close() error {
	s.client.Close()
	return nil
}
