package stream

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
)

// Job is one instance of a stream.
type Job struct {
	Action    engines.StreamAction
	Timing    engines.StreamTiming
	Resources engines.Resources
	Watcher   engines.StreamWatcher
}

// NewJob checks the action.
func NewJob(action engines.StreamAction, resources engines.Resources, watcher engines.StreamWatcher) (*Job, error) {
	if err := action.Validate(); err != nil {
		return nil, err
	}
	timing, err := action.Timing()
	return &Job{Action: action, Timing: timing, Resources: resources, Watcher: watcher}, err
}

// Fingerprint stands for the settings that give stored state its meaning, and is stored with it.
// The TTL and the lateness are not among them, so they can be changed.
func (j *Job) Fingerprint() uint64 {
	var window time.Duration
	if j.Timing.Windowed {
		window = j.Timing.Span
	}
	return xxh3.HashString(fmt.Sprintf("%q %q %q %d %t", j.Action.Keys, j.Action.Time, j.Action.TimeUnit, window, j.Action.Partitioned))
}

// Report counts and logs events whose fate is final. Fresh means that they were not yet counted as ingested.
func (j *Job) Report(events []Event, fresh bool) {
	var counts engines.StreamCounts
	var decisions []engines.StreamDecision
	for i := range events {
		event := &events[i]
		if event.Kind > Invalid || event.Part > 1 {
			continue
		}
		event.countIn(&counts)
		if j.Action.LogEvents {
			decisions = append(decisions, event.decision())
		}
	}
	if fresh {
		counts.Ingested = counts.Processed + counts.Dropped + counts.Invalid
	}
	if len(decisions) > 0 {
		j.Watcher.Log(decisions)
	}
	j.Watcher.Meter.Update(func(status *engines.StreamStatus) { status.StreamCounts.Add(counts) })
}

func (e *Event) countIn(counts *engines.StreamCounts) {
	switch {
	case e.Kind == Invalid:
		counts.Invalid++
		return
	case e.verdict == dropped:
		counts.Dropped++
		counts.Delays.Add(time.Duration(e.delay))
		return
	case e.verdict == passedLate:
		counts.Late++
	case e.verdict == passedAfterTTL:
		counts.AfterTTL++
	}
	counts.Processed++
}

func (e *Event) decision() engines.StreamDecision {
	decision := engines.StreamDecision{Decision: "process", Event: e.Place()}
	switch {
	case e.Kind == Invalid:
		decision.Decision, decision.Reason = "invalid", e.Reason
	case e.Kind == Keyless:
		decision.Reason = "it has no key"
	case e.verdict == dropped:
		decision.Decision = "drop"
	case e.verdict == passedLate:
		decision.Reason = "late"
	}
	if e.Kind == Keyed {
		decision.KeyHash = fmt.Sprintf("%016x", e.Hash.Hi)
	}
	return decision
}
