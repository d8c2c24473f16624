package kafka

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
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

// batchFraming is more than a batch adds to its records.
const batchFraming = 70

// encodedSize is at least what a record adds to a batch before compression.
func encodedSize(record *kgo.Record) int {
	const recordFraming, headerFraming = 30, 10
	size := recordFraming + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerFraming + len(header.Key) + len(header.Value)
	}
	return size
}

// room is how many more bytes the record could have, and still go into the topic uncompressed.
func (t *topic) room(record *kgo.Record) int { return t.limit - batchFraming - encodedSize(record) }

// fits reports whether the topic takes the record in a batch of its own. The broker measures that
// after compression.
func (t *topic) fits(record *kgo.Record) bool {
	if t.room(record) >= 0 {
		return true
	} else if t.compressor == nil || encodedSize(record) > largestBatch-batchFraming {
		return false
	}
	compressed, _ := t.compressor.Compress(new(bytes.Buffer), record.Value)
	return t.room(record)+len(record.Value)-len(compressed) >= 0
}

// producing returns the options of a client for produce, which chooses partitions and sizes batches.
func (c *Cluster) producing() []kgo.Opt {
	compression := kgo.ProducerBatchCompression(kgo.NoCompression())
	if c.compressor != nil {
		compression = kgo.WithCompressor(c.compressor)
	}
	return []kgo.Opt{
		compression,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(4 * maxBatch),
		kgo.ProducerLinger(50 * time.Millisecond), // Each batch ends with a flush.
		kgo.ProducerBatchMaxBytes(largestBatch),
	}
}

// produce returns when the brokers have all the records, or ctx ends. If some fail, it returns
// those and the ones that it did not send.
//
// The client limits a batch before compression, so it would refuse a large event that the broker
// takes. That limit is therefore lifted, and each flush is given one batch's worth for a partition.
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
			if filled[at] = after; before > 0 && after > min(next.to.limit, usualLimit)-batchFraming {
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

// isolate writes records in ever smaller groups, until the broker has taken each or refused it alone.
func isolate(ctx context.Context, client *kgo.Client, records []outgoing, refused func(outgoing, error)) error {
	unsent, err := produce(ctx, client, records)
	switch half := (len(unsent) + 1) / 2; {
	case !isRefusal(err):
		return err
	case len(records) == 1:
		refused(records[0], err)
		return nil
	default:
		if err := isolate(ctx, client, unsent[:half], refused); err != nil {
			return err
		}
		return isolate(ctx, client, unsent[half:], refused)
	}
}

func (c *Cluster) setCompression(config Config) (err error) {
	usual := "snappy"
	if strings.Contains(strings.Join(config.Brokers, ","), ".servicebus.") {
		usual = "none" // Event Hubs takes only gzip, and not on every tier.
	}
	name := strings.ToLower(cmp.Or(config.Compression, usual))
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[name]
	if !known {
		return engines.Invalid.Errorf("compression must be none, gzip, snappy, lz4 or zstd.")
	}
	if c.compressor, err = kgo.DefaultCompressor(codec); c.compressor != nil && config.Compression == "" {
		c.compressor = escalating{c.compressor}
	}
	return err
}

// escalating turns to zstd for a large event that the usual codec leaves large, since the source
// may have taken the event only because its producer did the same.
type escalating struct{ usual kgo.Compressor }

func (e escalating) Compress(buffer *bytes.Buffer, data []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	compressed, codec := e.usual.Compress(buffer, data, flags...)
	if len(data) <= usualLimit || len(compressed) <= usualLimit/2 || slices.Contains(flags, kgo.CompressDisableZstd) {
		return compressed, codec
	}
	return zstd.EncodeTo(nil, data), kgo.CodecZstd // The client's own encoder looks back only 64 KiB.
}
