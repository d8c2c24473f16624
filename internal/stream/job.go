package stream

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// Job is one instance of a stream.
type Job struct {
	Action    streams.Action
	Timing    streams.Timing
	Resources engines.Resources
	Watcher   streams.Watcher
	// Resumed means that the stream processed valid events before this start, so invalid events do not
	// suggest wrong settings.
	Resumed bool

	mutex   sync.Mutex
	notices map[string]string
	// lastInvalid names the latest invalid event, and its reason.
	lastInvalid string
}

// NewJob checks the action.
func NewJob(action streams.Action, resources engines.Resources, watcher streams.Watcher) (*Job, error) {
	if err := action.Validate(); err != nil {
		return nil, err
	}
	timing, err := action.Timing()
	return &Job{Action: action, Timing: timing, Resources: resources, Watcher: watcher, notices: map[string]string{}}, err
}

// Fingerprint hashes the settings that stored state depends on, and is stored with that state. The TTL
// and the lateness are left out, so they can be changed.
func (j *Job) Fingerprint() uint64 {
	var window time.Duration
	if j.Timing.Windowed {
		window = j.Timing.Span
	}
	settings := fmt.Sprintf("%q %q %q %d %t", j.Action.Keys, j.Action.Time, j.Action.TimeUnit, window, j.Action.Partitioned)
	if len(j.Action.Except) > 0 {
		settings += fmt.Sprintf(" except %q", slices.Sorted(slices.Values(j.Action.Except)))
	}
	if j.Timing.Forever {
		settings += " for ever"
	}
	return xxh3.HashString(settings)
}

// Notice shows a problem with one part of the stream in its status. An empty text clears it.
func (j *Job) Notice(part, text string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.notices[part] == text {
		return
	}
	j.notices[part] = text
	if text == "" {
		delete(j.notices, part)
	}
	for _, other := range j.notices {
		text = max(text, other)
	}
	j.Watcher.Meter.Update(func(status *streams.Stats) { status.Notice = text })
}

// minInvalidSample is the number of events needed to judge the fraction of invalid ones before the
// input has ended.
const minInvalidSample = 1000

// CheckInvalid fails if too many of the events so far were invalid. Without max_invalid it fails only
// if all of them were, which points to wrong settings.
func (j *Job) CheckInvalid(inputEnded bool) error {
	counts := j.Watcher.Meter.Status()
	sample := counts.Ingested
	if !inputEnded {
		sample = max(sample, minInvalidSample)
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	switch limit := j.Action.MaxInvalid; {
	case counts.Invalid == 0 || counts.Ingested == 0:
	case limit == nil && !j.Resumed && counts.Invalid >= sample:
		return engines.Invalid.Errorf("Every event was invalid, and went to the dead-letter output. The last was %s.\n"+
			"Check --key and --time, or use --max-invalid 1 to go on regardless.", j.lastInvalid)
	case limit != nil && *limit < 1 && float64(counts.Invalid) > *limit*float64(sample):
		return engines.Invalid.Errorf("%d of %d events were invalid, which is more than --max-invalid %v allows. "+
			"They went to the dead-letter output. The last was %s.", counts.Invalid, counts.Ingested, *limit, j.lastInvalid)
	}
	return nil
}

// Report counts and logs events whose outcome is final. With countIngested it also counts them as
// ingested.
func (j *Job) Report(events []Event, countIngested bool) {
	var counts streams.Counts
	var decisions []streams.Decision
	var lastInvalid *Event
	maxPlausibleTime := j.MaxPlausibleTime()
	for i := range events {
		event := &events[i]
		if event.Kind > Invalid || event.IsClaim || event.Part > 1 {
			continue
		}
		j.count(event, &counts)
		if event.Kind == Invalid {
			lastInvalid = event
		} else if event.Time > maxPlausibleTime {
			counts.Ahead++
		}
		if j.Action.LogEvents {
			decisions = append(decisions, event.decision())
		}
	}
	if lastInvalid != nil {
		j.mutex.Lock()
		j.lastInvalid = lastInvalid.Location() + ": " + lastInvalid.Reason
		j.mutex.Unlock()
	}
	if countIngested {
		counts.Ingested = counts.Processed + counts.Dropped + counts.Invalid
	}
	if len(decisions) > 0 {
		j.Watcher.Log(decisions)
	}
	j.Watcher.Meter.Update(func(status *streams.Stats) { status.Counts.Add(counts) })
}

func (j *Job) count(e *Event, counts *streams.Counts) {
	switch {
	case e.Kind == Invalid:
		counts.Invalid++
		return
	case e.Verdict == Dropped:
		counts.Dropped++
		if !j.Timing.Forever {
			counts.Delays.Add(time.Duration(e.Delay))
		}
		return
	case e.Verdict == PassedLate:
		counts.Late++
	case e.Verdict == PassedAfterTTL:
		counts.AfterTTL++
	}
	counts.Processed++
}

func (e *Event) decision() streams.Decision {
	decision := streams.Decision{Decision: "process", Event: e.Location()}
	switch {
	case e.Kind == Invalid:
		decision.Decision, decision.Reason = "invalid", e.Reason
	case e.Kind == Keyless:
		decision.Reason = "it has no key"
	case e.Verdict == Dropped:
		decision.Decision = "drop"
	case e.Verdict == PassedLate:
		decision.Reason = "late"
	}
	if e.Kind == Keyed {
		decision.KeyHash = fmt.Sprintf("%016x", e.Hash.Hi)
	}
	return decision
}
