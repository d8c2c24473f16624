// Package streams holds the request that starts a stream, and the figures that a stream reports.
package streams

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/choice"
	"github.com/onerow/onerow/internal/strictjson"
)

// Action says which events to deduplicate, and how. docs/streams.md describes each field.
type Action struct {
	Name        string        `json:"name,omitempty"`
	From        string        `json:"from,omitempty"`
	Files       []string      `json:"files,omitempty"`
	State       string        `json:"state,omitempty"`
	To          string        `json:"to,omitempty"`
	DeadLetter  string        `json:"dead_letter,omitempty"`
	Keys        engines.Names `json:"keys"`
	Except      engines.Names `json:"except,omitempty"`
	MaxInvalid  *float64      `json:"max_invalid,omitempty"`
	MissingKey  MissingKey    `json:"missing_key,omitempty"`
	Time        string        `json:"time,omitempty"`
	TimeUnit    string        `json:"time_unit,omitempty"`
	TTL         string        `json:"ttl,omitempty"`
	Window      string        `json:"window,omitempty"`
	Lateness    string        `json:"lateness,omitempty"`
	Idle        string        `json:"idle,omitempty"`
	Partitioned bool          `json:"partitioned,omitempty"`
	AtLeastOnce bool          `json:"at_least_once,omitempty"`
	UntilEnd    bool          `json:"until_end,omitempty"`
	LogEvents   bool          `json:"log_events,omitempty"`
	// Instances is how many copies the workflow runs at once.
	Instances int `json:"instances,omitempty"`
}

// MissingKey says what becomes of an event without a key. The empty choice is MissingKeyInvalid.
type MissingKey string

// The ways to treat an event without a key.
const (
	MissingKeyInvalid MissingKey = "invalid"
	MissingKeyPass    MissingKey = "pass"
)

// The parts of a Kafka record that can stand in a key.
const (
	RecordKey    = "@key"
	RecordValue  = "@value"
	RecordHeader = "@header:"
)

// Stdin stands for the standard input among a stream's files.
const Stdin = "-"

const (
	maxKeys      = 32
	maxInstances = 100
	// maxSpan keeps a time, plus or minus a few spans, within 64 bits of nanoseconds.
	maxSpan     = 3650 * engines.Day
	defaultIdle = time.Minute
	// maxNameLength leaves room for the suffixes of a stream's own topics.
	maxNameLength = 200
)

var kafkaName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Timing is an action's durations.
type Timing struct {
	// Span is the TTL, or the window's length.
	Span, Lateness, Idle time.Duration
	Windowed             bool
	// Forever means that events have no time, and so no key expires.
	Forever bool
}

// Topic is connection/topic.
type Topic struct{ Connection, Name string }

func (t Topic) String() string { return t.Connection + "/" + t.Name }

// ParseTopic reads a name such as bus/clicks.
func ParseTopic(text string) (topic Topic, ok bool) {
	topic.Connection, topic.Name, _ = strings.Cut(text, "/")
	return topic, topic.Connection != "" && kafkaName.MatchString(topic.Name)
}

// UnmarshalJSON refuses unknown fields.
func (a *Action) UnmarshalJSON(data []byte) error {
	type plain Action
	return strictjson.Unmarshal(data, (*plain)(a))
}

// StreamName returns the name of the stream and of its consumer group. The default is derived from both the
// source and the destination, so that two streams that read one topic each get all of its events.
func (a Action) StreamName() string {
	from, ok := ParseTopic(a.From)
	if a.Name != "" || !ok {
		return cmp.Or(a.Name, "stdin")
	}
	route := sha256.Sum256([]byte(from.Name + "\n" + a.To))
	return fmt.Sprintf("onerow-%.180s-%x", from.Name, route[:4])
}

// Timing reads the action's durations, and fills in the defaults.
func (a Action) Timing() (Timing, error) {
	if cmp.Or(a.From, a.Time, a.TTL, a.Window, a.Lateness) == "" {
		return Timing{Span: maxSpan, Forever: true}, nil
	}
	if (a.TTL == "") == (a.Window == "") {
		return Timing{}, engines.Invalid.Errorf("A stream needs either a TTL or a window, such as --ttl 5m or --window 5m.")
	}
	timing := Timing{Windowed: a.Window != "", Idle: defaultIdle}
	span := cmp.Or(a.TTL, a.Window)
	err := cmp.Or(parseSpan(span, &timing.Span), parseSpan(cmp.Or(a.Lateness, span), &timing.Lateness), parseSpan(a.Idle, &timing.Idle))
	if err == nil && (timing.Span == 0 || timing.Idle == 0) {
		err = engines.Invalid.Errorf("A stream's ttl, window and idle must be longer than 0.")
	}
	return timing, err
}

func parseSpan(text string, into *time.Duration) (err error) {
	if text == "" {
		return nil
	}
	if *into, err = engines.ParseDuration(text); err == nil && *into > maxSpan {
		err = engines.Invalid.Errorf("%s is longer than the %s that a stream's durations may be.", text, engines.FormatDuration(maxSpan))
	}
	return err
}

// Validate runs the checks that do not need a connection.
func (a Action) Validate() error {
	if err := cmp.Or(
		a.validateKeys(),
		a.validateRoute(),
		a.validateSource(),
		choice.Check("missing_key", a.MissingKey, MissingKeyInvalid, MissingKeyPass),
		choice.Check("time_unit", a.TimeUnit, "s", "ms", "us", "ns"),
	); err != nil {
		return engines.Invalid.Errorf("The stream cannot start: %w.", err)
	}
	_, err := a.Timing()
	return err
}

func (a Action) validateKeys() error {
	switch {
	case len(a.Keys) == 0 || slices.Contains(a.Keys, ""):
		return errors.New("it needs a key, such as --key event_id")
	case len(a.Keys) > maxKeys:
		return fmt.Errorf("a key may have %d fields", maxKeys)
	case len(a.Except) > 0 && !slices.Contains(a.Keys, RecordValue):
		return errors.New("except leaves fields out of the whole event, and needs --key " + RecordValue)
	case slices.Contains(a.Except, ""):
		return errors.New("except has an empty name")
	case slices.Contains(a.Keys, RecordHeader):
		return errors.New(RecordHeader + " needs a header's name, such as @header:id")
	}
	for _, key := range a.Keys {
		if a.From == "" && (key == RecordKey || strings.HasPrefix(key, RecordHeader)) {
			return fmt.Errorf("%s is part of a Kafka record, and needs --from connection/topic", key)
		}
	}
	return nil
}

func (a Action) validateRoute() error {
	_, isTopic := ParseTopic(a.From)
	_, toErr := engines.ParseTableName(a.To)
	switch {
	case a.From != "" && !isTopic:
		return fmt.Errorf("from is %q. Write connection/topic, such as bus/clicks, or leave it out to read stdin", a.From)
	case a.To != "" && toErr != nil:
		return fmt.Errorf("to is %q. Write connection/topic or connection/schema/table, or leave it out to write to stdout", a.To)
	case a.From != "" && (a.From == a.To || a.From == a.DeadLetter), a.To != "" && a.To == a.DeadLetter:
		return errors.New("from, to and dead_letter must all differ")
	case a.Name != "" && (!kafkaName.MatchString(a.Name) || len(a.Name) > maxNameLength):
		return fmt.Errorf("its name may have up to %d letters, digits, dots, dashes and underscores", maxNameLength)
	}
	return nil
}

func (a Action) validateSource() error {
	switch {
	case a.From == "" && (a.Partitioned || a.AtLeastOnce || a.Idle != ""):
		return errors.New("partitioned, at_least_once and idle are for a Kafka topic, and need --from connection/topic")
	case a.From != "" && (len(a.Files) > 0 || a.State != ""):
		return errors.New("files and state do not go with from, since a stream from a topic keeps its state in Kafka")
	case a.MaxInvalid != nil && !(*a.MaxInvalid >= 0 && *a.MaxInvalid <= 1):
		return errors.New("max_invalid must be a fraction from 0 to 1, such as 0.01")
	case a.MaxInvalid != nil && *a.MaxInvalid > 0 && a.DeadLetter == "":
		return errors.New("max_invalid needs --dead-letter, since without it the first invalid event stops the stream")
	case a.Instances < 0 || a.Instances > maxInstances:
		return fmt.Errorf("instances must be from 1 to %d", maxInstances)
	}
	return nil
}
