package kafka

import (
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/internal/stream"
)

// maxBacklog is the lag in the repartition topic, in forwarded events, above which reading the source
// pauses.
const maxBacklog = 100_000

// router reads the source. It asks the owner of each event's key for a verdict, and writes the
// events that pass itself, so they leave in the order of their partition.
type router struct {
	*run

	reader   *stream.Reader
	sources  map[int32]*source
	progress *progress
	// verdictReader reads the partitions of the verdicts topic that go with the sources.
	verdictReader *kgo.Client

	claims  envelopeBuffer
	passing []*stream.Event
	decoded []stream.Event
}

func newRouter(r *run) *router {
	return &router{run: r, reader: r.job.NewReader(), sources: map[int32]*source{}, progress: newProgress(r)}
}

// await reads no more of the source while a round is open, which bounds the memory, and makes the
// input wait for a slow output.
func (r *router) await(ctx context.Context) (pollFor time.Duration, err error) {
	if r.passed.Unordered && r.backlog.Load() > maxBacklog {
		r.job.Notice("backlog", "waiting for the output to take the events that were read")
		_ = retry.Sleep(ctx, maxPollWait) // The caller checks the context.
		return 0, nil
	}
	r.job.Notice("backlog", "")
	waiting, cancel := context.WithTimeout(ctx, maxPollWait)
	defer cancel()
	for r.anySource(func(s *source) bool { return s.pendingClaims > 0 }) {
		if waiting.Err() != nil {
			return 0, nil
		}
		if err := r.receive(waiting); err != nil {
			return 0, err
		}
	}
	if r.anySource((*source).hasWork) {
		return time.Millisecond, nil
	}
	return maxPollWait, nil
}

func (r *router) anySource(test func(*source) bool) bool {
	for _, s := range r.sources {
		if test(s) {
			return true
		}
	}
	return false
}

// receive waits for some verdicts, or for ctx to end.
func (r *router) receive(ctx context.Context) error {
	fetches := r.verdictReader.PollFetches(ctx)
	if err := r.fetchError(fetches); err != nil {
		return err
	}
	for record := range fetches.RecordsAll() {
		s := r.sources[record.Partition]
		s.verdictPosition = record.Offset + 1
		if record.Attrs.IsControl() {
			continue
		}
		var err error
		if r.decoded, err = appendEvents(r.decoded[:0], record); err != nil {
			return err
		}
		for i := range r.decoded {
			s.receive(&r.decoded[i])
		}
	}
	return nil
}

func (r *router) prepare(ctx context.Context, owned map[int32]checkpoint, reassigned map[int32]bool) error {
	before := len(r.sources)
	maps.DeleteFunc(r.sources, func(partition int32, _ *source) bool {
		_, isOwned := owned[partition]
		return !isOwned || reassigned[partition]
	})
	if len(r.sources) == before && len(owned) == before {
		return r.progress.findIdle(ctx)
	}
	for partition, committed := range owned {
		if r.sources[partition] == nil {
			r.sources[partition] = newSource(partition, committed)
		}
	}
	return r.recover(ctx)
}

// recover reads the verdicts on all claims that previous owners of the sources sent. It first waits
// until the repartition topic has been fully consumed, so that forwarded events are written before any
// that follow them.
func (r *router) recover(ctx context.Context) error {
	r.closeVerdictReader()
	if len(r.sources) == 0 {
		return nil
	}
	if err := r.admin.ensurePartitions(ctx, r.verdicts.name, slices.Max(slices.Collect(maps.Keys(r.sources)))+1); err != nil {
		return err
	}
	r.awaitEnd(ctx, r.stateGroup())
	ranges, err := r.admin.offsetRanges(ctx, r.verdicts.name)
	if err != nil {
		return err
	}
	starts := map[int32]kgo.Offset{}
	for partition, s := range r.sources {
		if at := ranges[partition]; s.verdictPosition < at.committed || s.verdictPosition > at.end {
			s.verdictPosition, s.verdictsLost = at.committed, s.until > s.from
		}
		starts[partition] = kgo.NewOffset().At(s.verdictPosition)
	}
	if r.verdictReader, err = kgo.NewClient(r.cluster.consumerOptions(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.verdicts.name: starts}))...); err != nil {
		return err
	}
	for err == nil && r.anySource(func(s *source) bool { return s.verdictPosition < ranges[s.partition].end }) {
		err = errors.Join(r.receive(ctx), ctx.Err())
	}
	return err
}

func (r *router) process(ctx context.Context, b *batch, polled map[int32][]*kgo.Record) error {
	for partition, records := range polled {
		s := r.sources[partition]
		if s == nil {
			return errUnassigned
		}
		r.read(s, records, b.outputs.Passed)
	}
	for partition, s := range r.sources {
		if !s.hasWork() {
			continue
		}
		before := s.checkpoint
		if err := r.advance(ctx, b, s); err != nil {
			return err
		}
		if s.checkpoint == before && s.pendingClaims == 0 {
			continue // It stopped at its first event.
		}
		if len(s.verdicts) == 0 {
			s.verdictOffset = s.verdictPosition
		}
		b.next[partition] = s.checkpoint
	}
	r.progress.broadcast(&r.claims)
	b.records = r.claims.drain(b.records, &r.stateGroup().topic)
	return nil
}

// read queues a source's records. An event that the output is known to refuse gets no claim.
func (r *router) read(s *source, records []*kgo.Record, output stream.Sink) {
	first, last := records[0], records[len(records)-1]
	if s.Offset == noOffset && !s.offsetWasReset() {
		s.Offset, s.from, s.until = first.Offset, first.Offset, first.Offset
	}
	s.read = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
	s.events = slices.Grow(s.events, len(records))
	checker, _ := output.(checker)
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		s.events = appendEventOf(s.events, record, r.reader)
		if event := &s.events[len(s.events)-1]; checker != nil && event.Kind != stream.Invalid {
			checker.check(event)
		}
	}
}

func appendEventOf(events []stream.Event, record *kgo.Record, reader *stream.Reader) []stream.Event {
	events = append(events, stream.Event{Value: record.Value, Record: record, Source: record.Partition, Offset: record.Offset})
	reader.Read(&events[len(events)-1])
	return events
}

// partitionFor returns the partition that holds a key's state. Stored state depends on it, so it must
// not change.
func (r *router) partitionFor(event *stream.Event) int32 {
	partition, _ := bits.Mul64(event.Hash.Hi, uint64(r.changelog.partitions))
	return int32(partition)
}

// forward sends whole events to the owners of their keys, who write them.
func (r *router) forward(ctx context.Context, b *batch, s *source) error {
	to, events, until := &r.stateGroup().topic, s.events, s.read.Offset
	var invalid []stream.Event
	for i := range events {
		event := &events[i]
		var record *kgo.Record
		if event.Kind != stream.Invalid {
			if record = forwardedRecord(event, r.partitionFor(event)); !to.fits(record) {
				event.Reject(tooLargeFor(to))
			}
		}
		if event.Kind == stream.Invalid && b.outputs.Dead == nil {
			b.stop, events, until = event, events[:i], event.Offset
			break
		} else if event.Kind == stream.Invalid {
			invalid = append(invalid, *event)
			continue
		}
		b.records = append(b.records, to.outgoing(record))
		r.progress.observe(event)
	}
	s.moveTo(until)
	b.reports = append(b.reports, func() {
		r.job.Watcher.Meter.Update(func(status *streams.Stats) { status.Ingested += int64(len(events)) })
		r.job.Report(invalid, false)
	})
	return b.outputs.WriteDeadLetters(ctx, invalid)
}

func (r *router) reset() {
	r.closeVerdictReader()
	clear(r.sources)
	r.claims, r.progress = envelopeBuffer{}, newProgress(r.run)
}

func (r *router) closeVerdictReader() {
	if r.verdictReader != nil {
		go r.verdictReader.Close() // It waits for a broker that is down.
		r.verdictReader = nil
	}
}
