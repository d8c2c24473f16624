package kafka

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// outgoing is a record whose partition has been chosen.
type outgoing struct {
	record *kgo.Record
	to     *topic
	// event is nil unless the record is that of an event that passed.
	event *stream.Event
}

func (t *topic) outgoing(record *kgo.Record) outgoing {
	record.Topic = t.name
	return outgoing{record: record, to: t}
}

// batchOverhead is an upper bound on the size of a record batch's header.
const batchOverhead = 70

// encodedSize is an upper bound on the bytes that a record adds to a batch before compression.
func encodedSize(record *kgo.Record) int {
	const recordOverhead, headerOverhead = 30, 10
	size := recordOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// spareBytes is how many more bytes the record could have, and still go into the topic uncompressed.
func (t *topic) spareBytes(record *kgo.Record) int {
	return t.maxMessageBytes - batchOverhead - encodedSize(record)
}

// fits reports whether the topic takes the record in a batch of its own. The broker measures that
// after compression.
func (t *topic) fits(record *kgo.Record) bool {
	if t.spareBytes(record) >= 0 {
		return true
	} else if t.compressor == nil || encodedSize(record) > maxBatchBytes-batchOverhead {
		return false
	}
	compressed, _ := t.compressor.Compress(new(bytes.Buffer), record.Value)
	return t.spareBytes(record)+len(record.Value)-len(compressed) >= 0
}

// producerOptions returns the options of a client for produce, which chooses partitions and sizes batches.
func (c *Cluster) producerOptions() []kgo.Opt {
	compression := kgo.ProducerBatchCompression(kgo.NoCompression())
	if c.compressor != nil {
		compression = kgo.WithCompressor(c.compressor)
	}
	return []kgo.Opt{
		compression,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(4 * maxBatch),
		kgo.ProducerLinger(50 * time.Millisecond), // Each batch ends with a flush.
		kgo.ProducerBatchMaxBytes(maxBatchBytes),
	}
}

// produce returns when the brokers have acknowledged all of the records, or ctx ends. On failure it
// returns the records that failed and those that it did not send.
//
// The client applies its batch size limit before compression, so it would reject a large event that
// the broker accepts. That limit is therefore raised, and each flush sends at most one batch of
// records to a partition.
func produce(ctx context.Context, client *kgo.Client, records []outgoing) (unsent []outgoing, err error) {
	type partition struct {
		topic  *topic
		number int32
	}
	type failure struct {
		record *kgo.Record
		err    error
	}
	for len(records) > 0 {
		var later []outgoing
		var failures []failure // Promises are called one at a time, and before Flush returns.
		promise := func(record *kgo.Record, err error) {
			if err != nil {
				failures = append(failures, failure{record, err})
			}
		}
		filled := map[partition]int{}
		for _, next := range records {
			at := partition{next.to, next.record.Partition}
			before := filled[at]
			after := before + encodedSize(next.record)
			filled[at] = after
			if before > 0 && after > min(next.to.maxMessageBytes, defaultMaxMessageBytes)-batchOverhead {
				later = append(later, next)
			} else {
				client.Produce(ctx, next.record, promise)
			}
		}
		if err := client.Flush(ctx); err != nil {
			return nil, err
		}
		if len(failures) > 0 {
			failed := map[*kgo.Record]bool{}
			for _, f := range failures {
				failed[f.record] = true
			}
			unsent = slices.DeleteFunc(slices.Clone(records), func(o outgoing) bool { return !failed[o.record] })
			return append(unsent, later...), fmt.Errorf("writing %s: %w", failures[0].record.Topic, failures[0].err)
		}
		records = later
	}
	return nil, nil
}

// produceBisecting produces records, and splits a rejected group in half until the broker has accepted
// each record or rejected it on its own.
func produceBisecting(ctx context.Context, client *kgo.Client, records []outgoing, refused func(outgoing, error)) error {
	unsent, err := produce(ctx, client, records)
	switch half := (len(unsent) + 1) / 2; {
	case !isRecordError(err):
		return err
	case len(records) == 1:
		refused(records[0], err)
		return nil
	default:
		if err := produceBisecting(ctx, client, unsent[:half], refused); err != nil {
			return err
		}
		return produceBisecting(ctx, client, unsent[half:], refused)
	}
}
