package kafka

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

var errUnassigned = errors.New("records came from a partition that was not assigned")

// decider holds the state of the partitions that this instance owns, and applies the rule to them. It
// sends a verdict for each claim, and writes the output itself for events that it receives in full.
type decider struct {
	*run

	reader       *stream.Reader
	shards       map[int32]*shard
	verdictPages envelopeBuffer
	// events holds the events of the current batch.
	events []stream.Event
}

func newDecider(r *run) *decider {
	return &decider{run: r, reader: r.job.NewReader(), shards: map[int32]*shard{}}
}

func (d *decider) await(context.Context) (time.Duration, error) { return maxPollWait, nil }

func (d *decider) prepare(ctx context.Context, owned map[int32]checkpoint, reassigned map[int32]bool) error {
	// Drop the state of reassigned partitions too: another instance may have owned them in between.
	d.drop(func(partition int32) bool {
		_, isOwned := owned[partition]
		return !isOwned || reassigned[partition]
	})
	missing := map[int32]*shard{}
	for partition := range owned {
		switch kept := d.shards[partition]; {
		case kept != nil:
			kept.EvictExpired()
		case partition >= d.changelog.partitions:
			return d.partitionsChanged()
		default:
			missing[partition] = d.newShard(partition)
			d.shards[partition] = missing[partition]
		}
	}
	return d.restore(ctx, missing)
}

func (d *decider) newShard(partition int32) *shard {
	s := &shard{run: d.run, partition: partition}
	if d.job.Action.Partitioned {
		s.Deduper = d.job.NewDeduper(partition, 1) // No other partition can hold a copy of its events.
	} else {
		s.Deduper = d.job.NewDeduper(0, 1)
	}
	return s
}

func (d *decider) drop(which func(partition int32) bool) {
	maps.DeleteFunc(d.shards, func(partition int32, s *shard) bool {
		if which(partition) {
			s.Close()
		}
		return which(partition)
	})
}

func (d *decider) process(ctx context.Context, b *batch, polled map[int32][]*kgo.Record) error {
	clear(d.events)
	d.events = d.events[:0]
	for partition, records := range polled {
		owner := d.shards[partition]
		if owner == nil {
			return errUnassigned
		}
		events, err := d.read(records)
		if err != nil {
			return err
		}
		done, err := d.decide(ctx, b, owner, events)
		if err != nil {
			return err
		}
		last := records[len(records)-1]
		b.next[partition] = checkpointAt(last.LeaderEpoch, last.Offset+1)
		if done < len(events) {
			b.stop = &events[done]
			b.next[partition] = checkpointAt(-1, b.stop.Record.Offset)
			if done == 0 {
				delete(b.next, partition)
			}
		}
	}
	b.records = d.verdictPages.drain(b.records, &d.verdicts)
	return nil
}

func (d *decider) read(records []*kgo.Record) (_ []stream.Event, err error) {
	start := len(d.events)
	for _, record := range records {
		switch {
		case record.Attrs.IsControl():
		case d.job.Action.Partitioned:
			d.events = appendEventOf(d.events, record, d.reader)
		default:
			if d.events, err = appendEvents(d.events, record); err != nil {
				return nil, err
			}
		}
	}
	return d.events[start:], nil
}

// decide returns the number of events processed. That is fewer than given if an invalid event stops
// the stream.
func (d *decider) decide(ctx context.Context, b *batch, owner *shard, events []stream.Event) (int, error) {
	if len(events) == 0 {
		return 0, nil
	}
	if !d.job.Action.Partitioned {
		owner.AddSources(d.sourcePartitions.Load()) // Else keys would expire before a new partition's copies were read.
	}
	done, err := owner.Deliver(ctx, events, b.outputs)
	if err != nil || len(done) == 0 {
		return 0, err
	}
	for i := range done {
		if event := &done[i]; event.IsClaim && (event.Kind == stream.Keyed || event.Kind == stream.Retraction) {
			d.verdictPages.add(event.Source, event)
		}
	}
	b.changelog = owner.appendChanges(b.changelog)
	b.reports = append(b.reports, func() { d.job.Report(done, d.job.Action.Partitioned) })
	return len(done), nil
}

func (d *decider) reset() {
	d.drop(func(int32) bool { return true })
	d.verdictPages = envelopeBuffer{}
}
