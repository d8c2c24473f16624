package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/stream"
)

var errUnassigned = errors.New("records came from a partition that was not assigned")

// decider applies the rule to the partitions that this instance owns.
type decider struct {
	*run

	reader *stream.Reader
	// shards has an entry for each partition, which is nil until it has been restored.
	shards map[int32]*shard
}

func newDecider(r *run) *decider {
	return &decider{run: r, reader: r.job.NewReader(), shards: map[int32]*shard{}}
}

func (d *decider) prepare(ctx context.Context, moved map[int32]bool) error {
	// A partition that comes back may have been another instance's meanwhile.
	for partition, owned := range moved {
		if d.drop(partition); !owned {
			delete(d.shards, partition)
		}
	}
	missing := map[int32]*shard{}
	for partition, kept := range d.shards {
		switch {
		case kept != nil:
			kept.Tidy()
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
		s.Deduper = d.job.NewDeduper(0, d.source().partitions)
	}
	return s
}

func (d *decider) drop(partition int32) {
	if kept := d.shards[partition]; kept != nil {
		kept.Close()
	}
	d.shards[partition] = nil
}

func (d *decider) handle(ctx context.Context, b *batch, partition int32, records []*kgo.Record) (stop *stream.Event, err error) {
	direct := d.job.Action.Partitioned
	events := make([]stream.Event, 0, len(records))
	for _, record := range records {
		switch {
		case record.Attrs.IsControl():
		case direct:
			events = append(events, eventOf(record, d.reader))
		default:
			if events, err = unseal(events, record); err != nil {
				return nil, err
			}
		}
	}
	if len(events) == 0 {
		return nil, nil
	}
	owner := d.shards[partition]
	if owner == nil {
		return nil, errUnassigned
	}
	done, err := owner.Deliver(ctx, events, b.outputs)
	if err != nil {
		return nil, err
	}
	b.changelog = owner.appendChanges(b.changelog)
	b.reports = append(b.reports, func() { d.job.Report(done, direct) })
	if len(done) < len(events) {
		stop = &events[len(done)]
	}
	return stop, nil
}

func (d *decider) finish(*batch) {}

func (d *decider) reset() {
	for partition := range d.shards {
		d.drop(partition)
	}
}
