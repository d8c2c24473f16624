package stream

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/jsonkey"
)

// Reader extracts the key and the time of events. It is not safe for concurrent use.
type Reader struct {
	action  streams.Action
	seed    uint64
	unit    int64
	forever bool
	scanner *jsonkey.Scanner
	// fields holds, for each part of the key, its index in the scanner, or -1 if it is not in the JSON.
	fields []int
	key    []byte
	// readsJSON is false where the key and the time need nothing from inside the event.
	readsJSON bool
	canonical jsonkey.Canonicalizer
}

// NewReader returns a reader of the job's events.
func (j *Job) NewReader() *Reader {
	// Seeding with the fingerprint ensures that hashes stored under other settings cannot match.
	r := &Reader{action: j.Action, seed: j.Fingerprint(), unit: guessUnit, forever: j.Timing.Forever}
	if unit, given := unitDigits[j.Action.TimeUnit]; given {
		r.unit = unit
	}
	var paths []string
	if j.Action.Time != "" {
		paths = append(paths, j.Action.Time)
	}
	for _, name := range j.Action.Keys {
		if inRecord(name) {
			r.fields = append(r.fields, -1)
		} else {
			r.fields, paths = append(r.fields, len(paths)), append(paths, name)
		}
	}
	r.scanner, r.readsJSON = jsonkey.NewScanner(paths), len(paths) > 0 || len(j.Action.Except) > 0
	r.scanner.DotsInNames = true
	return r
}

func inRecord(name string) bool {
	return name == streams.RecordKey || name == streams.RecordValue || strings.HasPrefix(name, streams.RecordHeader)
}

// Read sets the event's Kind, and its Hash and Time or its Reason.
func (r *Reader) Read(event *Event) {
	reason := r.parse(event)
	if reason == "" {
		reason = r.readKey(event)
	}
	if reason == "" && event.Kind == Keyed {
		reason = r.readTime(event)
	}
	if reason != "" && r.action.MissingKey == streams.MissingKeyPass && isTombstone(event.Value) {
		event.Kind, reason = Keyless, "" // The record has a key, but no fields to hold a time.
	}
	if reason != "" {
		event.Reject(reason)
	}
}

// KeyPart returns a part of the key of the event that was last read: JSON text for a field, and
// the plain bytes for a part of the record.
func (r *Reader) KeyPart(event *Event, part int) (value []byte, isJSON bool) {
	if field := r.fields[part]; field >= 0 {
		return r.scanner.Values[field], true
	}
	switch name := r.action.Keys[part]; name {
	case streams.RecordValue:
		if len(r.action.Except) == 0 {
			return event.Value, false
		} else if isTombstone(event.Value) {
			return nil, true
		}
		return event.Value[jsonkey.SkipSpace(event.Value, 0):], true
	case streams.RecordKey:
		return event.Record.Key, false
	default:
		for _, header := range slices.Backward(event.Record.Headers) {
			if header.Key == name[len(streams.RecordHeader):] {
				return header.Value, false
			}
		}
		return nil, false
	}
}

func (r *Reader) parse(event *Event) (reason string) {
	switch {
	case len(event.Value) > MaxEventSize:
		return tooLarge
	case !r.readsJSON || r.scanner.ScanObject(event.Value) || isTombstone(event.Value):
		return ""
	case r.scanner.TooDeep:
		return fmt.Sprintf("it is nested more than %d deep", jsonkey.MaxDepth)
	}
	return "it is not a JSON object (" + whyNotJSON(event) + ")"
}

// isTombstone reports whether this is an event without fields: a record with no value, or the line that stands for one.
func isTombstone(value []byte) bool {
	return len(value) == 0 || string(bytes.Trim(value, " \t\r\n")) == "null"
}

func whyNotJSON(event *Event) string {
	text := event.Value
	first := jsonkey.At(text, jsonkey.SkipSpace(text, 0))
	switch {
	case first != '{' && event.Record != nil:
		return "for other formats, use @key, @header:NAME or @value as the key, and no time field"
	case first == '[':
		return "jq -c '.[]' turns a list into one object on each line"
	case first != '{':
		return "it does not start with {"
	case event.Record == nil && bytes.Contains(text, []byte("}\r{")):
		return `its lines end in a bare carriage return, which tr '\r' '\n' fixes`
	}
	// The decoder's own message quotes the text.
	broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{}))
	if !ok || strings.HasPrefix(broken.Error(), "unexpected end") {
		return "it is cut short; jq -c . puts each object on one line"
	}
	return fmt.Sprintf("it breaks at byte %d; JSON has no NaN, Infinity, comments, trailing commas or second object", broken.Offset)
}

func (r *Reader) readKey(event *Event) (reason string) {
	r.key = r.key[:0]
	blank := true
	for part, name := range r.action.Keys {
		value, isJSON := r.KeyPart(event, part)
		start := len(r.key)
		switch {
		case value == nil || isJSON && value[0] == 'n':
			return r.missingKey(event, "is missing or null", name)
		case !isJSON:
			r.key, blank = append(r.key, value...), blank && len(value) == 0
		case value[0] == '{' || value[0] == '[':
			var except []string
			if name == streams.RecordValue {
				except = r.action.Except
			}
			var isEmpty bool
			r.key, isEmpty = r.canonical.AppendNested(r.key, value, except)
			blank = blank && isEmpty
		default:
			r.key, blank = jsonkey.AppendCanonical(r.key, value), blank && string(value) == `""`
		}
		r.key = binary.LittleEndian.AppendUint32(r.key, uint32(len(r.key)-start))
	}
	if blank { // Many producers write an id that was never set as "".
		return r.missingKey(event, "is empty", r.action.Keys[0])
	}
	event.Kind, event.Hash = Keyed, xxh3.Hash128Seed(r.key, r.seed)
	return ""
}

func (r *Reader) missingKey(event *Event, how, name string) (reason string) {
	if r.action.MissingKey == streams.MissingKeyPass {
		event.Kind = Keyless
		return ""
	}
	return fmt.Sprintf("the key %q %s (names are case-sensitive; --missing-key pass lets such events through)", name, how)
}

func (r *Reader) readTime(event *Event) (reason string) {
	var ok bool
	switch {
	case r.forever:
		return ""
	case r.action.Time == "" && event.Record == nil:
		event.Time = time.Now().UnixNano()
		return ""
	case r.action.Time == "":
		stamp := event.Record.Timestamp
		// Kafka writes "no timestamp" as -1 ms.
		if event.Time, ok = instant(stamp.Unix(), int64(stamp.Nanosecond())); !ok || event.Time < 0 {
			return "the record has no timestamp from 1970 to 2199 (name a time field with --time)"
		}
		return ""
	}
	value := r.scanner.Values[0]
	if value == nil || value[0] == 'n' {
		return fmt.Sprintf("the time %q is missing or null (names are case-sensitive)", r.action.Time)
	}
	if event.Time, ok = parseTime(value, r.unit); !ok {
		return fmt.Sprintf("the time %q is not a time from 1900 to 2199, written like 2026-08-05T12:34:56Z or as an epoch number", r.action.Time)
	}
	return ""
}
