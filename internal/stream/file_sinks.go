package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/onerow/onerow/engines"
)

// LineSink writes each event as a line.
type LineSink struct {
	Out    io.Writer
	buffer bytes.Buffer
}

// Write implements Sink.
func (s *LineSink) Write(_ context.Context, events []*Event) error {
	if len(events) == 0 {
		return nil
	}
	s.buffer.Reset()
	for _, event := range events {
		// A Kafka record may hold multi-line JSON.
		if event.Record == nil || bytes.IndexByte(event.Value, '\n') < 0 || json.Compact(&s.buffer, event.Value) != nil {
			s.buffer.Write(event.Value)
		}
		s.buffer.WriteByte('\n')
	}
	if _, err := s.Out.Write(s.buffer.Bytes()); err != nil {
		return engines.Failed.Errorf("The output could not be written: %w.", err)
	}
	return nil
}

// Sync makes what was written durable, if it went to a file.
func (s *LineSink) Sync() error {
	if file, isFile := s.Out.(*os.File); isFile {
		return syncRegular(file)
	}
	return nil
}

// syncRegular leaves pipes and terminals alone, which have nothing to sync.
func syncRegular(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return file.Sync()
}

// DeadLetterFile appends invalid events to a file, as JSON Lines. It is safe for several goroutines.
type DeadLetterFile struct {
	mutex sync.Mutex
	file  *os.File
}

// deadLetter is a line of a DeadLetterFile. Bytes that are not UTF-8 cannot stand in a JSON string.
type deadLetter struct {
	Reason      string       `json:"reason"`
	File        string       `json:"file,omitempty"`
	Line        int64        `json:"line,omitempty"`
	Partition   *int32       `json:"partition,omitempty"`
	Offset      *int64       `json:"offset,omitempty"`
	Part        int          `json:"part,omitempty"`
	Event       string       `json:"event,omitempty"`
	EventBase64 []byte       `json:"event_base64,omitempty"`
	KeyBase64   []byte       `json:"key_base64,omitempty"`
	Headers     []deadHeader `json:"headers,omitempty"`
}

type deadHeader struct {
	Name        string `json:"name"`
	ValueBase64 []byte `json:"value_base64"`
}

// OpenDeadLetterFile opens the file, or makes one that only its owner can read.
func OpenDeadLetterFile(path string) (*DeadLetterFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, engines.Invalid.Errorf("The dead-letter output is neither a topic of a connection nor a file that can be written: %w.", err)
	}
	return &DeadLetterFile{file: file}, nil
}

// Write implements Sink.
func (d *DeadLetterFile) Write(_ context.Context, events []*Event) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		if err := encoder.Encode(newDeadLetter(event)); err != nil {
			return err
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	_, err := d.file.Write(lines.Bytes())
	// An offset is committed next, and this is then the only copy.
	if err == nil && events[0].Record != nil {
		err = d.Sync()
	}
	if err != nil {
		return engines.Failed.Errorf("The dead-letter file could not be written: %w.", err)
	}
	return nil
}

func newDeadLetter(event *Event) deadLetter {
	letter := deadLetter{Reason: event.Reason, Part: event.Part}
	if utf8.Valid(event.Value) {
		letter.Event = string(event.Value)
	} else {
		letter.EventBase64 = event.Value
	}
	if event.Record == nil {
		letter.File, letter.Line = event.File, event.Offset
		return letter
	}
	letter.Partition, letter.Offset, letter.KeyBase64 = &event.Source, &event.Offset, event.Record.Key
	for _, header := range event.Record.Headers {
		letter.Headers = append(letter.Headers, deadHeader{header.Key, header.Value})
	}
	return letter
}

// Sync makes what was written durable.
func (d *DeadLetterFile) Sync() error { return syncRegular(d.file) }

// Close closes the file.
func (d *DeadLetterFile) Close() error { return d.file.Close() }
