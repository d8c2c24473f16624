package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/jsonkey"
)

const (
	readSize = 256 << 10
	// batchesInFlight lets one batch be parsed while another is decided and written.
	batchesInFlight = 3
)

var byteOrderMark = []byte("\uFEFF")

// RunLines deduplicates JSON Lines from the action's files, or from stdin, until the input or ctx
// ends. The events of each read are written without waiting for the next read, so none is held back.
func (j *Job) RunLines(ctx context.Context, stdin io.Reader, outputs Outputs) error {
	deduper := j.NewDeduper(0, 1)
	defer deduper.Close()
	if j.Action.State != "" {
		return withSavedState(ctx, deduper, outputs, func() error { return j.deliverAll(ctx, deduper, stdin, outputs) })
	}
	err := j.deliverAll(ctx, deduper, stdin, outputs)
	if len(j.Action.Files) == 0 && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil // A signal is the normal way to stop an endless pipe.
	}
	return err
}

func (j *Job) deliverAll(ctx context.Context, deduper *Deduper, stdin io.Reader, outputs Outputs) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	writing, release := WithGracePeriod(ctx)
	defer release()

	lines := newSplitter(j.NewReader())
	go lines.splitAll(ctx, j.Action.Files, stdin)
	eviction := time.NewTicker(evictionInterval)
	defer eviction.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-eviction.C:
			deduper.EvictExpired()
		case batch, more := <-lines.full:
			if !more {
				return cmp.Or(ctx.Err(), lines.failure, j.CheckInvalid(true))
			}
			if err := j.deliverLines(writing, deduper, batch.events, outputs); err != nil {
				return err
			}
			lines.free <- batch
		}
	}
}

func (j *Job) deliverLines(ctx context.Context, deduper *Deduper, events []Event, outputs Outputs) error {
	done, err := deduper.Deliver(ctx, events, outputs)
	if err != nil {
		return err
	}
	if len(done) < len(events) {
		j.Report(events[:len(done)+1], true)
		return events[len(done)].StopError("stdin")
	}
	j.Report(events, true)
	return j.CheckInvalid(false)
}

// WithGracePeriod returns a context that is cancelled some time after ctx, so that the current batch
// can finish.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 10 * time.Second
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		forget()
		cancel()
	}
}

// batch is some text, and the events that are its lines.
type batch struct {
	text   []byte
	events []Event
}

// splitter cuts text into events, and reads their keys.
type splitter struct {
	reader     *Reader
	free, full chan *batch
	// failure is set before full is closed.
	failure error

	buffer  []byte
	file    string
	current *batch
	// searched is how many leading bytes of the current text are known to contain no newline.
	searched int
	line     int64
	// part is the number of pieces of the current line that have been sent.
	part int
}

func newSplitter(reader *Reader) *splitter {
	s := &splitter{reader: reader, free: make(chan *batch, batchesInFlight), full: make(chan *batch, batchesInFlight), current: &batch{}, buffer: make([]byte, readSize)}
	for range batchesInFlight - 1 {
		s.free <- &batch{}
	}
	return s
}

// Write takes decoded text.
func (s *splitter) Write(text []byte) (int, error) {
	s.current.text = append(s.current.text, text...)
	return len(text), nil
}

func (s *splitter) splitAll(ctx context.Context, files []string, stdin io.Reader) {
	defer close(s.full)
	if len(files) == 0 {
		files = []string{streams.Stdin}
	}
	for _, name := range files {
		if err := s.splitFile(ctx, name, stdin); err != nil {
			s.failure = fmt.Errorf("%s could not be read past line %d: %w", cmp.Or(s.file, "The input"), s.line-1, err)
			return
		}
	}
}

func (s *splitter) splitFile(ctx context.Context, name string, in io.Reader) error {
	s.file, s.line = "", 1
	if name != streams.Stdin {
		s.file = name
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	text, err := decompress(in)
	if err != nil {
		return err
	}
	defer text.Close()
	return s.split(ctx, text)
}

func (s *splitter) split(ctx context.Context, in io.Reader) error {
	decoder := transform.NewWriter(s, unicode.BOMOverride(transform.Nop))
	for ctx.Err() == nil {
		n, readErr := in.Read(s.buffer)
		_, err := decoder.Write(s.buffer[:n])
		if errors.Is(readErr, io.EOF) {
			err = errors.Join(err, decoder.Close())
			s.current.text = append(s.current.text, '\n')
		} else {
			err = errors.Join(err, readErr)
		}
		s.send(ctx)
		if err != nil || readErr != nil {
			return err
		}
	}
	return ctx.Err()
}

// send hands over the whole lines, and keeps the rest for the next batch.
func (s *splitter) send(ctx context.Context) {
	text := s.current.text
	for {
		end := bytes.IndexByte(text[s.searched:], '\n')
		if end < 0 {
			break
		}
		s.add(text[:s.searched+end], true)
		text, s.searched = text[s.searched+end+1:], 0
	}
	if len(text) > MaxEventSize+len(byteOrderMark)+len("\r") {
		s.add(text, false)
		text = nil
	}
	s.searched = len(text)
	if len(s.current.events) == 0 {
		if len(text) < len(s.current.text) {
			s.current.text = append(s.current.text[:0], text...)
		}
		return
	}
	next := &batch{}
	select {
	case next = <-s.free:
	case <-ctx.Done():
	}
	next.text, next.events = append(next.text[:0], text...), next.events[:0]
	s.full <- s.current
	s.current = next
}

func (s *splitter) add(line []byte, ended bool) {
	if ended {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	if !ended || s.part > 0 {
		s.part++
		s.current.events = append(s.current.events, Event{Value: line, File: s.file, Offset: s.line, Part: s.part, Kind: Invalid, Reason: tooLarge})
	} else if line = bytes.TrimPrefix(line, byteOrderMark); jsonkey.SkipSpace(line, 0) < len(line) { // Concatenated files can each start with a BOM.
		s.current.events = append(s.current.events, Event{Value: line, File: s.file, Offset: s.line})
		s.reader.Read(&s.current.events[len(s.current.events)-1])
	}
	if ended {
		s.line, s.part = s.line+1, 0
	}
}
