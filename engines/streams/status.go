package streams

import (
	"sync"
	"time"

	"github.com/onerow/onerow/engines"
)

// Counts are what a stream has done with its events. Each ingested event ends up processed,
// dropped or invalid.
type Counts struct {
	Ingested int64 `json:"ingested"`
	// Processed counts the events that passed.
	Processed int64 `json:"processed"`
	Dropped   int64 `json:"dropped"`
	// Late counts the processed events that were too old to be checked.
	Late    int64 `json:"late"`
	Invalid int64 `json:"invalid"`
	// AfterTTL counts the processed events whose key had been seen before, but more than one TTL earlier.
	AfterTTL int64 `json:"after_ttl"`
	// Ahead counts the events that were dated after the wall clock plus the lateness.
	Ahead  int64       `json:"ahead"`
	Delays DelayCounts `json:"duplicate_delays"`
}

// Add adds other counts to these.
func (c *Counts) Add(other Counts) {
	c.Ingested += other.Ingested
	c.Processed += other.Processed
	c.Dropped += other.Dropped
	c.Late += other.Late
	c.Invalid += other.Invalid
	c.AfterTTL += other.AfterTTL
	c.Ahead += other.Ahead
	c.Delays.LongestSeconds = max(c.Delays.LongestSeconds, other.Delays.LongestSeconds)
	for i, count := range other.Delays.Counts {
		c.Delays.Counts[i] += count
	}
}

// DelayBounds are the upper ends of the buckets of DelayCounts. Stored results depend on them.
var DelayBounds = [...]time.Duration{
	100 * time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second, time.Minute,
	5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, engines.Day, 7 * engines.Day,
}

// DelayCounts is a histogram of the delay, in event time, between an event that passed and its duplicates.
type DelayCounts struct {
	// Counts has a bucket for each of DelayBounds, and one for all that is longer.
	Counts         [len(DelayBounds) + 1]int64 `json:"counts"`
	LongestSeconds float64                     `json:"longest_seconds"`
}

// Add counts one duplicate.
func (d *DelayCounts) Add(delay time.Duration) {
	bucket := 0
	for bucket < len(DelayBounds) && delay > DelayBounds[bucket] {
		bucket++
	}
	d.Counts[bucket]++
	d.LongestSeconds = max(d.LongestSeconds, delay.Seconds())
}

// Stats is a stream's current status. It contains no event data.
type Stats struct {
	Counts

	// Lag is the number of offsets that all instances together have yet to commit.
	Lag            int64 `json:"lag"`
	StateKeys      int64 `json:"state_keys"`
	StateBytes     int64 `json:"state_bytes"`
	StateDiskBytes int64 `json:"state_disk_bytes"`
	// Notice says why the stream is blocked, or describes another problem.
	Notice string `json:"notice,omitempty"`
}

// Add adds the status of another instance of the same stream.
func (s *Stats) Add(other Stats) {
	s.Counts.Add(other.Counts)
	s.Lag = max(s.Lag, other.Lag)
	s.StateKeys += other.StateKeys
	s.StateBytes += other.StateBytes
	s.StateDiskBytes += other.StateDiskBytes
	s.Notice = max(s.Notice, other.Notice)
}

// Meter holds the status of a running stream. It is safe for concurrent use.
type Meter struct {
	mutex  sync.Mutex
	status Stats
}

// Status returns the status as it is now.
func (m *Meter) Status() Stats {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.status
}

// Update changes the status.
func (m *Meter) Update(change func(*Stats)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change(&m.status)
}

// Watcher receives a running stream's status, messages and per-event decisions.
type Watcher struct {
	Meter *Meter
	// Say receives a message about something that the stream did or is waiting for.
	Say func(sentence string)
	// Log receives the decision for each event of a batch. It is called only with log_events.
	Log func(decisions []Decision)
}

// Decision says what the stream did with one event. It identifies the event by position, not by content.
type Decision struct {
	// Decision is "process", "drop" or "invalid".
	Decision string `json:"decision"`
	// Event is the line, or the partition and offset.
	Event string `json:"event"`
	// KeyHash is the same for events with the same key.
	KeyHash string `json:"key_hash,omitempty"`
	Reason  string `json:"reason,omitempty"`
}
