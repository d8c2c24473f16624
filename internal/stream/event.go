// Package stream holds the rules by which events pass or are dropped, the state that they need,
// and the path from one stream of JSON Lines to another. Package kafka runs the same rules on topics.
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

// The kinds of event. Those after Invalid are no events of the user's, but messages to a Deduper.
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
	// IsClaim means that only a verdict is wanted. Whoever asked has the event's bytes, and writes them.
	IsClaim bool

	Hash xxh3.Uint128
	// Time is in nanoseconds since the epoch.
	Time int64
	// Reason says why the event is invalid. It quotes nothing of the event.
	Reason string
	// Part counts, from 1, the pieces of a line that is too long to hold.
	Part int
	// Delay is how long after the event that passed this duplicate came, in nanoseconds.
	Delay int64
}

// Verdict is what the rule says of an event with a key. The values are stored in topics.
type Verdict uint8

// The verdicts.
const (
	Passed Verdict = iota
	// PassedLate is for an event that is too old to be checked.
	PassedLate
	// PassedAfterTTL is for an event whose key is known from more than a TTL away.
	PassedAfterTTL
	Dropped
)

// Reject makes the event invalid.
func (e *Event) Reject(reason string) { e.Kind, e.Reason = Invalid, reason }

// Place names the event for the user.
func (e *Event) Place() string {
	switch {
	case e.Record != nil:
		return fmt.Sprintf("partition %d, offset %d", e.Source, e.Offset)
	case e.File != "":
		return fmt.Sprintf("%s, line %d", e.File, e.Offset)
	}
	return "line " + strconv.FormatInt(e.Offset, 10)
}

// Stop is the error with which an invalid event ends a stream that has nowhere to put it.
func (e *Event) Stop(source string) error {
	place := e.Place()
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
	// Write stores the events, in order. It keeps neither the slice nor the events' bytes. If it
	// cannot take some of them, it rejects those and returns ErrRejected, and is then given the rest again.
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

// Usable returns the events up to the first that stops the stream, or all of them.
func (o Outputs) Usable(events []Event) []Event {
	if o.Dead == nil {
		for i := range events {
			if events[i].Kind == Invalid {
				return events[:i]
			}
		}
	}
	return events
}

// SetAside writes the invalid ones among the events to the dead-letter output.
func (o Outputs) SetAside(ctx context.Context, events []Event) error {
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
		return engines.Failed.Errorf("An invalid event from %s on is too large for the dead-letter topic. Raise its max.message.bytes.", invalid[0].Place())
	}
	return err
}
