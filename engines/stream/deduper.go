package stream

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/onerow/onerow/engines"
)

// Deduper applies the rule to events that come from some sources. It is for one goroutine.
type Deduper struct {
	job   *Job
	state *state
	clock clock
	// reported is the size that the meter was last told.
	reported size
	passing  []*Event
}

// NewDeduper returns a deduper that has seen nothing, for count sources that are numbered from
// first. More may follow. It must be closed.
func (j *Job) NewDeduper(first, count int32) *Deduper {
	return &Deduper{job: j, state: newState(j.Resources), clock: newClock(first, count)}
}

// Deliver decides on a batch and writes it to the outputs. It returns the events that it dealt
// with, which are fewer if the next one is invalid and there is no dead-letter output.
func (d *Deduper) Deliver(ctx context.Context, events []Event, outputs Outputs) ([]Event, error) {
	defer d.reportSize()
	if err := d.state.reserve(len(events), d.Horizon()); err != nil {
		return nil, err
	}
	for {
		before := d.clock.clone()
		events = outputs.Usable(events)
		if d.judge(events); d.state.failure != nil {
			return nil, d.state.err()
		}
		err := outputs.Passed.Write(ctx, d.passing)
		if clear(d.passing); err == nil {
			return events, outputs.SetAside(ctx, events)
		} else if !errors.Is(err, ErrRejected) {
			return nil, err
		}
		// An event that did not get through must not be the reason to drop another.
		d.clock = before
		d.state.undo()
	}
}

func (d *Deduper) judge(events []Event) {
	believable := d.job.LatestBelievable()
	d.passing = d.passing[:0]
	for i := range events {
		if i%lookAhead == 0 {
			d.warm(events[i:min(i+lookAhead, len(events))])
		}
		event := &events[i]
		switch event.Kind {
		case Keyed:
			event.verdict = d.decide(event)
			fallthrough
		case Progress:
			if event.Time <= believable {
				d.clock.advance(event.Source, event.Time)
			}
		case Idle:
			d.clock.idle(event.Source)
		}
		if event.passes() {
			d.passing = append(d.passing, event)
		}
	}
}

// lookAhead is the number of events whose places in the state are fetched from memory together.
const lookAhead = 64

func (d *Deduper) warm(events []Event) {
	var keys [lookAhead]uint64
	for i := range events {
		keys[i] = d.entryFor(&events[i]).Lo
	}
	d.state.table.warm(keys[:len(events)])
}

func (d *Deduper) decide(event *Event) verdict {
	span, windowed := int64(d.job.Timing.Span), d.job.Timing.Windowed
	horizon, entry := d.Horizon(), d.entryFor(event)
	stored, slot := d.state.find(entry.Hi, entry.Lo, horizon)
	if stored != nil && (windowed || stored.Time >= event.Time-span) {
		// A copy often bears the first one's time, so its arrival is told by the stream's clock.
		event.delay = max(event.Time, d.clock.now, stored.Time) - stored.Time
		return dropped
	}
	late := event.Time < horizon
	if windowed {
		late = entry.Until < horizon
	}
	if late { // It stays for a span from now, so that its own copies are dropped.
		entry.Until = horizon + span
	}
	d.state.put(slot, entry)
	switch {
	case stored != nil:
		return passedAfterTTL
	case late:
		return passedLate
	}
	return passed
}

// entryFor returns what the event stores if it passes. Each window has its own entry for a key.
func (d *Deduper) entryFor(event *Event) Entry {
	span := int64(d.job.Timing.Span)
	entry := Entry{Hi: event.Hash.Hi, Lo: event.Hash.Lo, Time: event.Time, Until: event.Time + span}
	if d.job.Timing.Windowed {
		window := event.Time / span
		if event.Time < window*span {
			window--
		}
		entry.Lo += uint64(window) * 0x9E3779B97F4A7C15
		entry.Until = (window+1)*span - 1
	}
	return entry
}

// Horizon is the time before which events are late, and entries have expired.
func (d *Deduper) Horizon() int64 {
	if d.clock.now == never {
		return never
	}
	return d.clock.now - int64(d.job.Timing.Lateness)
}

// Changes yields what the last batch stored.
func (d *Deduper) Changes() iter.Seq[Entry] { return d.state.changes() }

// Restore stores entries that Changes once gave, in their order.
func (d *Deduper) Restore(entries []Entry) error {
	defer d.reportSize()
	if err := d.state.reserve(len(entries), d.Horizon()); err != nil {
		return err
	}
	for _, entry := range entries {
		d.state.put(d.state.table.slotOf(entry.Hi, entry.Lo), entry)
	}
	return nil
}

// Times returns the stream's time, and then that of each source.
func (d *Deduper) Times() []int64 {
	times := []int64{d.clock.now}
	for _, source := range d.clock.sources {
		times = append(times, source.own)
	}
	return times
}

// RestoreTimes takes what Times once gave.
func (d *Deduper) RestoreTimes(times []int64) {
	d.clock.now = times[0]
	for source, own := range times[1:] {
		d.clock.source(d.clock.first + int32(source)).own = own
	}
}

// tidyEvery is how often a deduper is asked to Tidy.
const tidyEvery = 5 * time.Second

// Tidy gives back the room of expired keys, which a stream that has slowed down would else keep.
// It can be called at any rate.
func (d *Deduper) Tidy() {
	horizon := d.Horizon()
	if time.Since(d.state.sweptAt) > tidyEvery && horizon > d.state.sweptTo+int64(d.job.Timing.Span) {
		d.state.sweep(0, horizon)
		d.reportSize()
	}
}

// Close gives back the state's memory and disk.
func (d *Deduper) Close() {
	d.state.close()
	d.reportSize()
}

func (d *Deduper) reportSize() {
	now, before := d.state.size(), d.reported
	d.reported = now
	d.job.Watcher.Meter.Update(func(status *engines.StreamStatus) {
		status.StateKeys += now.keys - before.keys
		status.StateBytes += now.memory - before.memory
		status.StateDiskBytes += now.disk - before.disk
	})
}
