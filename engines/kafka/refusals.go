package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// eventID identifies an event within a stream.
type eventID struct {
	file   string
	source int32
	offset int64
}

func idOf(event *stream.Event) eventID { return eventID{event.File, event.Source, event.Offset} }

// refusals holds why the broker refused some events.
type refusals struct {
	atomic.Pointer[map[eventID]string]
}

// add also keeps the earlier refusals, up to a limit, because the records may be redelivered in
// different batches.
func (r *refusals) add(reasons map[eventID]string) {
	if earlier := r.Load(); earlier != nil && len(*earlier) < 10*maxBatch {
		maps.Copy(reasons, *earlier)
	}
	r.Store(&reasons)
}

func (r *refusals) reasonFor(event *stream.Event) string {
	if reasons := r.Load(); reasons != nil {
		return (*reasons)[idOf(event)]
	}
	return ""
}

func refusedBecause(err error) string { return fmt.Sprintf("the broker refused it (%v)", err) }

var errEventsRefused = errors.New("the broker refused some events, which are now taken for invalid")

// findRefused finds the events behind a rejection that the output's settings did not predict. The
// broker rejects whole batches, so the events are produced again in smaller groups, in a transaction
// that is then aborted. When the member rejoins and reads the rejected events again, it treats them as
// invalid.
func (m *member) findRefused(ctx context.Context, unsent []outgoing, refusal error) error {
	options := m.cluster.producerOptions()
	if m.session != nil {
		options = append(options, m.transactionOptions()...)
	}
	client, err := kgo.NewClient(m.cluster.clientOptions(options...)...)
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
	reasons := map[eventID]string{}
	if err := produceBisecting(ctx, client, events, func(o outgoing, err error) { reasons[idOf(o.event)] = refusedBecause(err) }); err != nil {
		return err
	}
	if len(reasons) > 0 {
		m.refused.add(reasons)
		return errEventsRefused
	}
	if now, err := m.admin.describe(ctx, unsent[0].to.name); err == nil && now.maxMessageBytes != unsent[0].to.maxMessageBytes {
		return fmt.Errorf("max.message.bytes of %s has changed", now.name)
	}
	return refusal
}
