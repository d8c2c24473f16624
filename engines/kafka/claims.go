package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/internal/stream"
)

// source is a partition of the source topic, as its owner knows it. It moves in rounds: one commit
// sends a claim for the key of each event in a range, and a later one, when all verdicts are in,
// writes the events that passed and moves the offset. A new owner reads the range again, and
// finds the same verdicts in their topic.
type source struct {
	partition int32
	// checkpoint is the last one committed, or that of the batch in hand.
	checkpoint

	// events holds what has been read from the checkpoint's offset on, and read is where that ends.
	events []stream.Event
	read   kgo.EpochOffset
	// answers holds the first verdict on each offset. Only without transactions can there be a second.
	answers map[int64]answer
	// answersRead is the position in the verdicts topic.
	answersRead int64
	// awaited is the number of claims that have no verdict yet.
	awaited int
	// answersLost means that the broker has deleted verdicts of the open round.
	answersLost bool
}

type answer struct {
	hash        xxh3.Uint128
	time, delay int64
	verdict     stream.Verdict
}

func newSource(partition int32, committed checkpoint) *source {
	return &source{partition: partition, checkpoint: committed, read: committed.EpochOffset, answers: map[int64]answer{}, answersRead: committed.verdicts}
}

// receive takes an entry of the verdicts topic.
func (s *source) receive(event *stream.Event) {
	if event.Kind == stream.Retraction {
		s.forget(event.Offset, event.Hash)
	} else if _, known := s.answers[event.Offset]; !known && event.Offset >= s.from {
		s.answers[event.Offset] = answer{hash: event.Hash, time: event.Time, delay: event.Delay, verdict: event.Verdict}
		s.awaited = max(s.awaited-1, 0)
	}
}

// forget drops the verdict on a retracted event, and those on the copies that were dropped for it.
func (s *source) forget(offset int64, hash xxh3.Uint128) {
	maps.DeleteFunc(s.answers, func(at int64, a answer) bool { return a.hash == hash && (at == offset || a.verdict == stream.Dropped) })
}

// wasMoved reports whether the offset is not where the round began: a user has set it, or the topic is a new one.
func (s *source) wasMoved() bool { return s.Offset != s.from }

// hasWork reports whether advance would do something.
func (s *source) hasWork() bool {
	return s.wasMoved() || s.awaited == 0 && s.read.Offset >= s.until && s.read.Offset > s.Offset
}

// advance closes the source's round if it can, and opens the next.
func (r *router) advance(ctx context.Context, b *batch, s *source) error {
	if s.wasMoved() {
		r.abandonRound(s)
		return nil
	}
	if s.until > s.from {
		if closed, err := r.closeRound(ctx, b, s); err != nil || !closed {
			return err
		}
	}
	if r.passed.Unordered {
		return r.forward(ctx, b, s)
	}
	next := b.outputs.Usable(s.events)
	if s.until = s.read.Offset; len(next) < len(s.events) {
		s.until = s.events[len(next)].Offset
	}
	if len(next) == 0 && len(s.events) > 0 {
		s.until, b.stop = s.from, &s.events[0]
	}
	r.claim(s, next)
	return nil
}

// abandonRound takes back the claims of events that will not be written, or will be claimed again.
func (r *router) abandonRound(s *source) {
	for offset := range s.answers {
		r.retract(s, offset)
	}
	clear(s.answers)
	if s.Offset == noOffset {
		s.Offset = 0
	}
	s.from, s.until, s.answersLost = s.Offset, s.Offset, false
}

// closeRound writes the round's events, unless some have to be claimed first or one stops the stream.
func (r *router) closeRound(ctx context.Context, b *batch, s *source) (closed bool, err error) {
	events := s.events[:indexOf(s.events, s.until)]
	for err = stream.ErrRejected; errors.Is(err, stream.ErrRejected); {
		if usable := b.outputs.Usable(events); len(usable) < len(events) {
			b.stop = &events[len(usable)]
			return false, nil
		}
		if !r.applyAnswers(s, events) {
			r.claim(s, events)
			return false, nil
		}
		r.passing = r.passing[:0]
		for i := range events {
			if events[i].Passes() {
				r.passing = append(r.passing, &events[i])
			}
		}
		err = b.outputs.Passed.Write(ctx, r.passing)
	}
	if clear(r.passing); err != nil {
		return false, err
	}
	b.reports = append(b.reports, func() { r.job.Report(events, true) })
	maps.DeleteFunc(s.answers, func(offset int64, _ answer) bool { return offset < s.until })
	s.moveTo(s.until)
	return true, b.outputs.SetAside(ctx, events)
}

// moveTo leaves the events before an offset behind.
func (s *source) moveTo(offset int64) {
	s.EpochOffset = kgo.EpochOffset{Epoch: -1, Offset: offset}
	if offset == s.read.Offset {
		s.Epoch = s.read.Epoch
	}
	s.from, s.until, s.answersLost = offset, offset, false
	s.events = slices.Clone(s.events[indexOf(s.events, offset):]) // The batch still refers to those before.
}

// indexOf returns the number of events before an offset.
func indexOf(events []stream.Event, offset int64) int {
	index, _ := slices.BinarySearchFunc(events, offset, func(event stream.Event, offset int64) int { return cmp.Compare(event.Offset, offset) })
	return index
}

// applyAnswers gives the round's events their verdicts, and reports whether all have one.
func (r *router) applyAnswers(s *source, events []stream.Event) bool {
	used, complete := s.applyAnswers(events)
	if used == len(s.answers) {
		return complete
	}
	// An event that the output refused, or that compaction removed, must not be the reason to drop another.
	for offset := range s.answers {
		i := indexOf(events, offset)
		if offset < s.until && (i == len(events) || events[i].Offset != offset || events[i].Kind != stream.Keyed) {
			r.retract(s, offset)
		}
	}
	_, complete = s.applyAnswers(events)
	return complete
}

func (s *source) applyAnswers(events []stream.Event) (used int, complete bool) {
	complete = true
	for i := range events {
		event := &events[i]
		if event.Kind != stream.Keyed {
			continue
		}
		if a, known := s.answers[event.Offset]; known {
			event.Verdict, event.Delay = a.verdict, a.delay
			used++
		} else if s.answersLost { // The state may know the event itself, so it cannot be checked again.
			event.Verdict = stream.PassedLate
		} else {
			event.Verdict, event.Delay, complete = stream.Passed, 0, false
		}
	}
	return used, complete
}

// claim asks for a verdict on each event with a key that has none.
func (r *router) claim(s *source, events []stream.Event) {
	for i := range events {
		event := &events[i]
		if _, known := s.answers[event.Offset]; !known && event.Kind == stream.Keyed {
			r.claims.add(r.partitionFor(event), event)
			r.progress.note(event)
			s.awaited++
		}
	}
}

// retract takes the event at an offset out of the state, if it passed.
func (r *router) retract(s *source, offset int64) {
	if a := s.answers[offset]; a.verdict != stream.Dropped {
		event := stream.Event{Kind: stream.Retraction, Source: s.partition, Offset: offset, Hash: a.hash, Time: a.time}
		r.claims.add(r.partitionFor(&event), &event)
		s.forget(offset, a.hash)
	}
}
