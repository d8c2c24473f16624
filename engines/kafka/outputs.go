package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/onerow/onerow/internal/stream"
)

// Output is a destination for events. It is either a Topic in the source's cluster, which takes part
// in the transactions, or a Sink, which is written before each commit.
type Output struct {
	Topic string
	Sink  stream.Sink
	// Unordered means that order matters only among events with the same key, as in a table. The decider
	// that owns the key then writes the events, and learns at once if the sink rejects one.
	Unordered bool
}

// outputRefreshInterval is how soon a member sees that an output has new partitions or settings.
const outputRefreshInterval = 30 * time.Second

// outputs is a member's view of the stream's outputs.
type outputs struct {
	*run

	// passedTopic and deadTopic are nil if that output is not a topic in the source's cluster.
	passedTopic, deadTopic *topicWriter
	describedAt            time.Time
}

func (r *run) describeOutputs(ctx context.Context) (_ *outputs, err error) {
	o := &outputs{run: r, describedAt: time.Now()}
	describe := func(name string) *topicWriter {
		if name == "" {
			return nil
		}
		found, failure := r.admin.describe(ctx, name)
		err = errors.Join(err, failure)
		return newTopicWriter(found, &r.refused)
	}
	o.passedTopic, o.deadTopic = describe(r.passed.Topic), describe(r.dead.Topic)
	return o, err
}

func (m *member) refreshOutputs(ctx context.Context) {
	if time.Since(m.outputs.describedAt) < outputRefreshInterval {
		return
	}
	m.outputs.describedAt = time.Now()
	if fresh, err := m.describeOutputs(ctx); err == nil { // On failure, keep the old description until the next refresh.
		m.outputs = fresh
	}
}

// sinksFor returns the sinks for a batch. A topic's sink adds its records to the batch, and any other
// sink writes immediately.
func (o *outputs) sinksFor(b *batch) (sinks stream.Outputs) {
	send := func(_ context.Context, records []outgoing) error {
		b.records = append(b.records, records...)
		return nil
	}
	sinks.Passed = externalSink{o.passed.Sink, &o.writing}
	if o.passedTopic != nil {
		sinks.Passed = eventSink{o.passedTopic, send}
	}
	if o.deadTopic != nil {
		sinks.Dead = deadLetterSink{o.deadTopic, send}
	} else if o.dead.Sink != nil {
		sinks.Dead = externalSink{o.dead.Sink, &o.writing}
	}
	return sinks
}

// externalSink wraps a sink outside the source's cluster. It serializes writes, and marks errors so
// that they are not attributed to that cluster.
type externalSink struct {
	sink    stream.Sink
	writing *sync.Mutex
}

type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

func (s externalSink) Write(ctx context.Context, events []*stream.Event) error {
	if len(events) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.sink.Write(ctx, events); err != nil {
		return outputError{err}
	}
	return nil
}

func (s externalSink) check(event *stream.Event) {
	if inner, ok := s.sink.(checker); ok {
		inner.check(event)
	}
}
