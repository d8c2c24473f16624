package kafka

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/stream"
)

const (
	// newsEvery is how often every partition of the repartition topic hears how far the sources are.
	newsEvery = 200 * time.Millisecond
	// longestIdleCheck is the most time between two looks for idle sources.
	longestIdleCheck = 5 * time.Second
)

// router sends each event to the partition that holds its key's state. That partition may get
// few events from a source, or none, so the router also tells it the source's time. The news
// goes in line with the events, and so never overtakes one.
type router struct {
	*run

	reader *stream.Reader
	// reached holds the time of each source that has moved since the last news.
	reached  map[int32]int64
	toldAt   time.Time
	idle     []int32
	quiet    map[int32]quiet
	lookedAt time.Time
	// stirred means that something has happened since idle sources were last announced.
	stirred bool
}

// quiet is since when a source has stood at a position.
type quiet struct {
	position

	since time.Time
	idle  bool
}

func newRouter(r *run) *router {
	return &router{run: r, reader: r.job.NewReader(), reached: map[int32]int64{}, quiet: map[int32]quiet{}}
}

// prepare looks for idle sources. It asks the brokers, so that what it says is true whoever
// owns the source, and a source with unread records is never idle, even if its owner has died.
func (r *router) prepare(ctx context.Context, _ map[int32]bool) error {
	if r.idle = nil; time.Since(r.lookedAt) < min(r.job.Timing.Idle/2, longestIdleCheck) {
		return nil
	}
	positions, err := r.admin.positions(ctx, r.legs[0])
	if r.lookedAt = time.Now(); err != nil {
		return ctx.Err() // watch reports it, and meanwhile nothing expires early.
	}
	for source, at := range positions {
		was, known := r.quiet[source]
		if !known || was.position != at {
			was, r.stirred = quiet{position: at, since: r.lookedAt}, true
		}
		if at.committed >= at.end && r.lookedAt.Sub(was.since) >= r.job.Timing.Idle {
			r.idle, r.stirred, was.idle = append(r.idle, source), r.stirred || !was.idle, true
		}
		r.quiet[source] = was
	}
	if !r.stirred {
		r.idle = nil
	}
	return nil
}

func (r *router) handle(ctx context.Context, b *batch, source int32, records []*kgo.Record) (stop *stream.Event, err error) {
	to, believable := r.deciding().topic, r.job.LatestBelievable()
	var invalid []stream.Event
	var ingested int64
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		event := eventOf(record, r.reader)
		routed := seal(copyTo(to, &event), event)
		if event.Kind != stream.Invalid && to.room(routed) < 0 {
			event.Reject(tooLargeFor(to))
		}
		if event.Kind == stream.Invalid && b.outputs.Dead == nil {
			stop = new(event)
			break
		}
		if ingested++; event.Kind == stream.Invalid {
			invalid = append(invalid, event)
			continue
		}
		routed.Partition = partitionFor(&event, to.partitions)
		b.records = append(b.records, routed)
		if before, moved := r.reached[source]; event.Kind == stream.Keyed && event.Time <= believable && (!moved || event.Time > before) {
			r.reached[source] = event.Time
		}
	}
	b.reports = append(b.reports, func() {
		r.job.Watcher.Meter.Update(func(status *engines.StreamStatus) { status.Ingested += ingested })
		r.job.Report(invalid, false)
	})
	return stop, b.outputs.SetAside(ctx, invalid)
}

func eventOf(record *kgo.Record, reader *stream.Reader) stream.Event {
	event := stream.Event{Value: record.Value, Record: record, Source: record.Partition, Offset: record.Offset}
	reader.Read(&event)
	return event
}

// partitionFor is part of the format: state is kept where it sends a key.
func partitionFor(event *stream.Event, partitions int32) int32 {
	if event.Kind == stream.Keyless {
		return event.Source % partitions
	}
	partition, _ := bits.Mul64(event.Hash.Hi, uint64(partitions))
	return int32(partition)
}

func (r *router) finish(b *batch) {
	if len(r.idle) == 0 && (len(r.reached) == 0 || time.Since(r.toldAt) < newsEvery) {
		return
	}
	var news []stream.Event
	for _, source := range slices.Sorted(maps.Keys(r.reached)) {
		news = append(news, stream.Event{Kind: stream.Progress, Source: source, Time: r.reached[source]})
	}
	for _, source := range r.idle {
		news = append(news, stream.Event{Kind: stream.Idle, Source: source})
	}
	to := r.deciding().topic
	for partition := range to.partitions {
		b.records = append(b.records, seal(&kgo.Record{Topic: to.name, Partition: partition}, news...))
	}
	r.stirred = r.stirred && len(r.idle) == 0
	r.reached, r.toldAt = map[int32]int64{}, time.Now()
}

func (r *router) reset() { r.reached, r.stirred = map[int32]int64{}, true }
