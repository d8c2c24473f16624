package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// Output is where some of a stream's events go: a Topic of the source's cluster, which takes
// part in its transactions, or else a Sink, which is written before each commit.
type Output struct {
	Topic string
	Sink  stream.Sink
	// Unordered means that only the order of events with one key matters, as in a table. They are
	// then written by the owner of the key, who learns at once if the sink refuses one.
	Unordered bool
}

// describeEvery is how soon a member sees that an output has new partitions or settings.
const describeEvery = 30 * time.Second

// outputs is a member's view of the stream's outputs.
type outputs struct {
	*run

	// passedTopic and deadTopic are nil for an output that is no topic of the cluster.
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
	if time.Since(m.outputs.describedAt) < describeEvery {
		return
	}
	m.outputs.describedAt = time.Now()
	if fresh, err := m.describeOutputs(ctx); err == nil { // Else what is known will do until the next time.
		m.outputs = fresh
	}
}

// into returns sinks that add their records to the batch, or write at once if they are no topics.
func (o *outputs) into(b *batch) (sinks stream.Outputs) {
	send := func(_ context.Context, records []outgoing) error {
		b.records = append(b.records, records...)
		return nil
	}
	sinks.Passed = outsideSink{o.passed.Sink, &o.writing}
	if o.passedTopic != nil {
		sinks.Passed = eventSink{o.passedTopic, send}
	}
	if o.deadTopic != nil {
		sinks.Dead = deadLetterSink{o.deadTopic, send}
	} else if o.dead.Sink != nil {
		sinks.Dead = outsideSink{o.dead.Sink, &o.writing}
	}
	return sinks
}

// outsideSink marks the errors that are not the source cluster's.
type outsideSink struct {
	sink    stream.Sink
	writing *sync.Mutex
}

type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

func (s outsideSink) Write(ctx context.Context, events []*stream.Event) error {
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

func (s outsideSink) check(event *stream.Event) {
	if inner, ok := s.sink.(checker); ok {
		inner.check(event)
	}
}

// origin tells an event from all others of a stream.
type origin struct {
	file   string
	source int32
	offset int64
}

func originOf(event *stream.Event) origin { return origin{event.File, event.Source, event.Offset} }

// refusals holds why the broker refused some events.
type refusals struct {
	atomic.Pointer[map[origin]string]
}

// add keeps the earlier refusals too while they are few, since a batch may come again with other bounds.
func (r *refusals) add(reasons map[origin]string) {
	if earlier := r.Load(); earlier != nil && len(*earlier) < 10*maxBatch {
		maps.Copy(reasons, *earlier)
	}
	r.Store(&reasons)
}

func (r *refusals) reasonFor(event *stream.Event) string {
	if reasons := r.Load(); reasons != nil {
		return (*reasons)[originOf(event)]
	}
	return ""
}

func refusedBecause(err error) string { return fmt.Sprintf("the broker refused it (%v)", err) }

var errEventsRefused = errors.New("the broker refused some events, which are now taken for invalid")

// findRefused follows a refusal that the output's settings did not foretell. The broker refuses
// whole batches, so it is asked about the events again, in a transaction that is aborted. When the
// member has joined anew and reads the refused ones again, they are invalid.
func (m *member) findRefused(ctx context.Context, unsent []outgoing, refusal error) error {
	options := m.cluster.producing()
	if m.session != nil {
		options = append(options, m.transactional()...)
	}
	client, err := kgo.NewClient(m.cluster.with(options...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	if m.session != nil {
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		defer func() { _ = client.EndTransaction(ctx, kgo.TryAbort) }() // Else it times out.
	}
	var events []outgoing
	for _, next := range unsent {
		if next.event != nil {
			events = append(events, next)
		}
	}
	reasons := map[origin]string{}
	if err := isolate(ctx, client, events, func(o outgoing, err error) { reasons[originOf(o.event)] = refusedBecause(err) }); err != nil {
		return err
	}
	if len(reasons) > 0 {
		m.refused.add(reasons)
		return errEventsRefused
	}
	if now, err := m.admin.describe(ctx, unsent[0].to.name); err == nil && now.limit != unsent[0].to.limit {
		return fmt.Errorf("max.message.bytes of %s has changed", now.name)
	}
	return refusal
}
