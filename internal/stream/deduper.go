package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/onerow/onerow/engines/streams"
)

// Deduper applies the deduplication rule to the events of one or more sources. It is not safe for
// concurrent use.
type Deduper struct {
	job   *Job
	state *state
	clock clock
	// reported is the state size that was last added to the meter.
	reported size
	passing  []*Event
	// maxPlausibleTime is the job's MaxPlausibleTime at the start of the batch.
	maxPlausibleTime int64
	// isAhead is the last value of clock.isAhead that was reported in the status.
	isAhead bool
}

// NewDeduper returns an empty deduper for count sources, numbered from first. More sources may be
// added later. The caller must close it.
func (j *Job) NewDeduper(first, count int32) *Deduper {
	return &Deduper{job: j, state: newState(j.Resources), clock: newClock(first, count)}
}

// Deliver deduplicates a batch and writes it to the outputs. It returns the events that it processed.
// Without a dead-letter output, it stops before the first invalid event.
func (d *Deduper) Deliver(ctx context.Context, events []Event, outputs Outputs) ([]Event, error) {
	defer d.report()
	if err := d.state.reserve(entriesPerEvent*len(events), d.Watermark()); err != nil {
		return nil, err
	}
	for {
		before := d.clock.clone()
		events = outputs.UpToStop(events)
		d.decideBatch(events)
		if d.state.failure != nil {
			return nil, d.state.err()
		}
		err := outputs.Passed.Write(ctx, d.passing)
		clear(d.passing)
		if err == nil {
			return events, outputs.WriteDeadLetters(ctx, events)
		} else if !errors.Is(err, ErrRejected) {
			return nil, err
		}
		// Roll back and decide again, so that a rejected event does not cause its duplicates to be
		// dropped.
		d.clock = before
		d.state.rollBack()
	}
}

func (d *Deduper) decideBatch(events []Event) {
	d.maxPlausibleTime = d.job.MaxPlausibleTime()
	d.passing = d.passing[:0]
	for i := range events {
		if i%prefetchBatch == 0 {
			d.prefetch(events[i:min(i+prefetchBatch, len(events))])
		}
		event := &events[i]
		switch event.Kind {
		case Keyed:
			event.Verdict = d.decide(event)
			d.observe(event)
		case Progress:
			d.observe(event)
		case Idle:
			d.clock.markIdle(event.Source)
		case Retraction:
			d.retract(event)
		}
		if event.Passes() && !event.IsClaim {
			d.passing = append(d.passing, event)
		}
	}
}

func (d *Deduper) observe(event *Event) {
	if event.Time <= d.maxPlausibleTime {
		d.clock.observe(event.Source, event.Time)
	} else {
		d.clock.observeFuture(event.Source, min(event.Time, d.maxPlausibleTime+maxClockSkew), int64(d.job.Timing.Span+d.job.Timing.Lateness))
	}
}

// prefetchBatch is the number of events whose hash table slots are prefetched together.
const prefetchBatch = 64

func (d *Deduper) prefetch(events []Event) {
	var keys [prefetchBatch]uint64
	for i := range events {
		keys[i] = d.entryFor(&events[i]).Lo
	}
	d.state.table.prefetch(keys[:len(events)])
}

// Watermark is the time before which events are late, and entries have expired.
func (d *Deduper) Watermark() int64 {
	if d.clock.now == minTime {
		return minTime
	}
	return d.clock.now - int64(d.job.Timing.Lateness)
}

// Changes yields what the last batch stored.
func (d *Deduper) Changes() iter.Seq[Entry] { return d.state.changes() }

// Restore stores entries that Changes once gave, in their order.
func (d *Deduper) Restore(entries []Entry) error {
	defer d.report()
	if err := d.state.reserve(len(entries), d.Watermark()); err != nil {
		return err
	}
	for _, entry := range entries {
		d.state.put(d.state.table.slotOf(entry.Hi, entry.Lo), entry)
	}
	return nil
}

// evictionInterval is how often EvictExpired does its work.
const evictionInterval = 5 * time.Second

// EvictExpired frees the space of expired keys, which a stream that has slowed down would otherwise
// keep. It is cheap to call often.
func (d *Deduper) EvictExpired() {
	watermark := d.Watermark()
	if time.Since(d.state.sweptAt) > evictionInterval && watermark > d.state.sweptTo+int64(d.job.Timing.Span) {
		d.state.sweep(0, watermark)
		d.report()
	}
}

// Close releases the state's memory and disk space.
func (d *Deduper) Close() {
	d.state.close()
	d.clock.sources = nil
	d.report()
}

func (d *Deduper) report() {
	if isAhead := d.clock.isAhead(); isAhead != d.isAhead {
		d.isAhead = isAhead
		d.job.Notice(fmt.Sprintf("clock %p", d), map[bool]string{true: aheadNotice}[isAhead])
	}
	now, before := d.state.size(), d.reported
	d.reported = now
	d.job.Watcher.Meter.Update(func(status *streams.Stats) {
		status.StateKeys += now.keys - before.keys
		status.StateBytes += now.memory - before.memory
		status.StateDiskBytes += now.disk - before.disk
	})
}
