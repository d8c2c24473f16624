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

// source is an owned partition of the source topic. It is processed in rounds. One commit sends a
// claim for the key of each event in an offset range. When all of the verdicts have arrived, a later
// commit writes the events that passed and advances the offset. After a rebalance, the new owner reads
// the range again and finds the same verdicts in the verdicts topic.
type source struct {
	partition int32
	// checkpoint is the last one committed, or the one that the current batch will commit.
	checkpoint

	// events holds what has been read from the checkpoint's offset on, and read is where that ends.
	events []stream.Event
	read   kgo.EpochOffset
	// verdicts holds the first verdict on each offset. Only without transactions can there be a second.
	verdicts map[int64]claimVerdict
	// verdictPosition is the position in the verdicts topic.
	verdictPosition int64
	// pendingClaims is the number of claims that have no verdict yet.
	pendingClaims int
	// verdictsLost means that the broker has deleted verdicts of the open round.
	verdictsLost bool
}

type claimVerdict struct {
	hash        xxh3.Uint128
	time, delay int64
	verdict     stream.Verdict
}

func newSource(partition int32, committed checkpoint) *source {
	return &source{partition: partition, checkpoint: committed, read: committed.EpochOffset, verdicts: map[int64]claimVerdict{}, verdictPosition: committed.verdictOffset}
}

// receive takes an entry of the verdicts topic.
func (s *source) receive(event *stream.Event) {
	if event.Kind == stream.Retraction {
		s.dropVerdicts(event.Offset, event.Hash)
	} else if _, known := s.verdicts[event.Offset]; !known && event.Offset >= s.from {
		s.verdicts[event.Offset] = claimVerdict{hash: event.Hash, time: event.Time, delay: event.Delay, verdict: event.Verdict}
		s.pendingClaims = max(s.pendingClaims-1, 0)
	}
}

// dropVerdicts drops the verdict on a retracted event, and those on the copies that were dropped for it.
func (s *source) dropVerdicts(offset int64, hash xxh3.Uint128) {
	maps.DeleteFunc(s.verdicts, func(at int64, a claimVerdict) bool {
		return a.hash == hash && (at == offset || a.verdict == stream.Dropped)
	})
}

// offsetWasReset reports whether the offset differs from the start of the round, because a user reset
// it or the topic was recreated.
func (s *source) offsetWasReset() bool { return s.Offset != s.from }

// hasWork reports whether advance would do something.
func (s *source) hasWork() bool {
	return s.offsetWasReset() || s.pendingClaims == 0 && s.read.Offset >= s.until && s.read.Offset > s.Offset
}

// advance closes the source's round if it can, and opens the next.
func (r *router) advance(ctx context.Context, b *batch, s *source) error {
	if s.offsetWasReset() {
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
	next := b.outputs.UpToStop(s.events)
	s.until = s.read.Offset
	if len(next) < len(s.events) {
		s.until = s.events[len(next)].Offset
	}
	if len(next) == 0 && len(s.events) > 0 {
		s.until, b.stop = s.from, &s.events[0]
	}
	r.claim(s, next)
	return nil
}

// abandonRound retracts the claims of events that will not be written, or will be claimed again.
func (r *router) abandonRound(s *source) {
	for offset := range s.verdicts {
		r.retract(s, offset)
	}
	clear(s.verdicts)
	if s.Offset == noOffset {
		s.Offset = 0
	}
	s.from, s.until, s.verdictsLost = s.Offset, s.Offset, false
}

// closeRound writes the round's events, unless some have to be claimed first or one stops the stream.
func (r *router) closeRound(ctx context.Context, b *batch, s *source) (closed bool, err error) {
	events := s.events[:indexOf(s.events, s.until)]
	for err = stream.ErrRejected; errors.Is(err, stream.ErrRejected); {
		if usable := b.outputs.UpToStop(events); len(usable) < len(events) {
			b.stop = &events[len(usable)]
			return false, nil
		}
		if !r.applyVerdicts(s, events) {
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
	clear(r.passing)
	if err != nil {
		return false, err
	}
	b.reports = append(b.reports, func() { r.job.Report(events, true) })
	maps.DeleteFunc(s.verdicts, func(offset int64, _ claimVerdict) bool { return offset < s.until })
	s.moveTo(s.until)
	return true, b.outputs.WriteDeadLetters(ctx, events)
}

// moveTo advances the source to an offset, and discards the buffered events before it.
func (s *source) moveTo(offset int64) {
	s.EpochOffset = kgo.EpochOffset{Epoch: -1, Offset: offset}
	if offset == s.read.Offset {
		s.Epoch = s.read.Epoch
	}
	s.from, s.until, s.verdictsLost = offset, offset, false
	s.events = slices.Clone(s.events[indexOf(s.events, offset):]) // The batch still refers to those before.
}

// indexOf returns the number of events before an offset.
func indexOf(events []stream.Event, offset int64) int {
	index, _ := slices.BinarySearchFunc(events, offset, func(event stream.Event, offset int64) int { return cmp.Compare(event.Offset, offset) })
	return index
}

// applyVerdicts gives the round's events their verdicts, and reports whether all have one.
func (r *router) applyVerdicts(s *source, events []stream.Event) bool {
	used, complete := s.applyVerdicts(events)
	if used == len(s.verdicts) {
		return complete
	}
	// Retract any event that the output rejected or that compaction removed, so that its duplicates are
	// not dropped.
	for offset := range s.verdicts {
		i := indexOf(events, offset)
		if offset < s.until && (i == len(events) || events[i].Offset != offset || events[i].Kind != stream.Keyed) {
			r.retract(s, offset)
		}
	}
	_, complete = s.applyVerdicts(events)
	return complete
}

func (s *source) applyVerdicts(events []stream.Event) (used int, complete bool) {
	complete = true
	for i := range events {
		event := &events[i]
		if event.Kind != stream.Keyed {
			continue
		}
		if a, known := s.verdicts[event.Offset]; known {
			event.Verdict, event.Delay = a.verdict, a.delay
			used++
		} else if s.verdictsLost { // The state may already hold this event, so a new claim would drop it.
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
		if _, known := s.verdicts[event.Offset]; !known && event.Kind == stream.Keyed {
			r.claims.add(r.partitionFor(event), event)
			r.progress.observe(event)
			s.pendingClaims++
		}
	}
}

// retract takes the event at an offset out of the state, if it passed.
func (r *router) retract(s *source, offset int64) {
	if a := s.verdicts[offset]; a.verdict != stream.Dropped {
		event := stream.Event{Kind: stream.Retraction, Source: s.partition, Offset: offset, Hash: a.hash, Time: a.time}
		r.claims.add(r.partitionFor(&event), &event)
		s.dropVerdicts(offset, a.hash)
	}
}
