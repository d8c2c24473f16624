// Package stream holds the rules that pass or drop events, the state that they need, and the pipeline
// for JSON Lines input and output. Package kafka runs the same rules on topics.
package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
)

// MaxEventSize is the most bytes that a valid event has.
const MaxEventSize = 16 << 20

const tooLarge = "it is larger than the 16 MiB that an event may have"

// Kind says what an Event is. The values are stored in repartition topics.
type Kind uint8

// The kinds of event. Those after Invalid are control messages for a Deduper, not user events.
const (
	Keyed Kind = iota
	Keyless
	Invalid
	// Progress says that the source has reached Time.
	Progress
	// Idle says that the source has nothing to read, and has had nothing for a while.
	Idle
	// Retraction says that the event with this Hash and Time was let through, and did not reach the output.
	Retraction
)

// Event is one line or record.
type Event struct {
	Value []byte
	// Record is nil unless the event came from Kafka.
	Record *kgo.Record
	// File is empty unless the event came from a named file.
	File string
	// Source and Offset are the partition and offset, or 0 and the line.
	Source int32
	Offset int64

	Kind    Kind
	Verdict Verdict
	// IsClaim means that only a verdict is needed. The sender of the claim has the event's bytes, and
	// writes them.
	IsClaim bool

	Hash xxh3.Uint128
	// Time is in nanoseconds since the epoch.
	Time int64
	// Reason says why the event is invalid. It quotes nothing of the event.
	Reason string
	// Part counts, from 1, the pieces of a line that is too long to hold.
	Part int
	// Delay is the time from the event that passed to this duplicate, in nanoseconds.
	Delay int64
}

// Verdict is what the rule says of an event with a key. The values are stored in topics.
type Verdict uint8

// The verdicts.
const (
	Passed Verdict = iota
	// PassedLate is for an event that is too old to be checked.
	PassedLate
	// PassedAfterTTL is for an event whose key was seen before, but more than one TTL away.
	PassedAfterTTL
	Dropped
)

// Reject makes the event invalid.
func (e *Event) Reject(reason string) { e.Kind, e.Reason = Invalid, reason }

// Location returns the event's partition and offset, or its file and line, for messages.
func (e *Event) Location() string {
	switch {
	case e.Record != nil:
		return fmt.Sprintf("partition %d, offset %d", e.Source, e.Offset)
	case e.File != "":
		return fmt.Sprintf("%s, line %d", e.File, e.Offset)
	}
	return "line " + strconv.FormatInt(e.Offset, 10)
}

// StopError returns the error for an invalid event in a stream that has no dead-letter output.
func (e *Event) StopError(source string) error {
	place := e.Location()
	if e.File == "" {
		place = source + ", " + place
	}
	return engines.Invalid.Errorf("%s: %s.\nThe stream stopped at this event. "+
		"Use --dead-letter to set invalid events aside and go on.", place, e.Reason)
}

// Passes reports whether the event is for the output.
func (e *Event) Passes() bool { return e.Kind <= Keyless && e.Verdict != Dropped }

// Sink is somewhere that events go.
type Sink interface {
	// Write stores the events in order, and must not retain the slice or the events' bytes. If it cannot
	// accept some events, it calls Reject on them and returns ErrRejected. It is then called again with
	// the rest.
	Write(ctx context.Context, events []*Event) error
}

// ErrRejected is a Sink's way to say that it found some events invalid.
var ErrRejected = errors.New("the output rejected some events")

// Outputs are a stream's sinks.
type Outputs struct {
	Passed Sink
	// Dead takes the invalid events. If it is nil, the first of them stops the stream.
	Dead Sink
}

// UpToStop returns the events before the first one that stops the stream, or all of them.
func (o Outputs) UpToStop(events []Event) []Event {
	if o.Dead == nil {
		for i := range events {
			if events[i].Kind == Invalid {
				return events[:i]
			}
		}
	}
	return events
}

// WriteDeadLetters writes the invalid ones among the events to the dead-letter output.
func (o Outputs) WriteDeadLetters(ctx context.Context, events []Event) error {
	var invalid []*Event
	for i := range events {
		if events[i].Kind == Invalid {
			invalid = append(invalid, &events[i])
		}
	}
	if len(invalid) == 0 {
		return nil
	}
	err := o.Dead.Write(ctx, invalid)
	if errors.Is(err, ErrRejected) {
		return engines.Failed.Errorf("An invalid event from %s on is too large for the dead-letter topic. Raise its max.message.bytes.", invalid[0].Location())
	}
	return err
}
