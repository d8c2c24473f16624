package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/onerow/onerow/engines/streams"
)

// Deduper applies the rule to events that come from some sources. It is for one goroutine.
type Deduper struct {
	job   *Job
	state *state
	clock clock
	// reported is the size that the meter was last told.
	reported size
	passing  []*Event
	// believable is the job's LatestBelievable at the start of the batch.
	believable int64
	// isAhead is what the status was last told of the clock.
	isAhead bool
}

// NewDeduper returns a deduper that has seen nothing, for count sources that are numbered from
// first. More may follow. It must be closed.
func (j *Job) NewDeduper(first, count int32) *Deduper {
	return &Deduper{job: j, state: newState(j.Resources), clock: newClock(first, count)}
}

// Deliver decides on a batch and writes it to the outputs. It returns the events that it dealt
// with, which are fewer if the next one is invalid and there is no dead-letter output.
func (d *Deduper) Deliver(ctx context.Context, events []Event, outputs Outputs) ([]Event, error) {
	defer d.report()
	if err := d.state.reserve(entriesPerEvent*len(events), d.Horizon()); err != nil {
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
	d.believable = d.job.LatestBelievable()
	d.passing = d.passing[:0]
	for i := range events {
		if i%lookAhead == 0 {
			d.warm(events[i:min(i+lookAhead, len(events))])
		}
		event := &events[i]
		switch event.Kind {
		case Keyed:
			event.Verdict = d.decide(event)
			d.observe(event)
		case Progress:
			d.observe(event)
		case Idle:
			d.clock.idle(event.Source)
		case Retraction:
			d.retract(event)
		}
		if event.Passes() && !event.IsClaim {
			d.passing = append(d.passing, event)
		}
	}
}

func (d *Deduper) observe(event *Event) {
	if event.Time <= d.believable {
		d.clock.observe(event.Source, event.Time)
	} else {
		d.clock.observeFuture(event.Source, min(event.Time, d.believable+furthestAhead), int64(d.job.Timing.Span+d.job.Timing.Lateness))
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
	defer d.report()
	if err := d.state.reserve(len(entries), d.Horizon()); err != nil {
		return err
	}
	for _, entry := range entries {
		d.state.put(d.state.table.slotOf(entry.Hi, entry.Lo), entry)
	}
	return nil
}

// tidyEvery is how often a deduper is asked to Tidy.
const tidyEvery = 5 * time.Second

// Tidy gives back the room of expired keys, which a stream that has slowed down would else keep.
// It can be called at any rate.
func (d *Deduper) Tidy() {
	horizon := d.Horizon()
	if time.Since(d.state.sweptAt) > tidyEvery && horizon > d.state.sweptTo+int64(d.job.Timing.Span) {
		d.state.sweep(0, horizon)
		d.report()
	}
}

// Close gives back the state's memory and disk.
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
