package rank

import (
	"bufio"
	"context"
	"io"

	"github.com/onerow/onerow/engines"
)

// NewPartitioner returns a Ranker that divides its rows into shuffle partitions instead of ranking them. All rows
// with the same key go to the same partition number, in every partitioner with the same number of partitions.
func NewPartitioner(ctx context.Context, layout Layout, partitions int, resources engines.Resources) *Ranker {
	return newRanker(ctx, layout, resources, shuffleSeed, partitions)
}

// WritePartition writes out one shuffle partition of a Ranker from NewPartitioner.
func (r *Ranker) WritePartition(partition int, to io.Writer) error {
	out := bufio.NewWriterSize(to, streamBuffer)
	if err := r.eachChunk(partition, new(chunkReader), func(words []uint64) error { return writeChunk(out, words) }); err != nil {
		return err
	}
	return out.Flush()
}

// AddPartition adds the rows that WritePartition wrote.
func (w *Writer) AddPartition(partition *io.SectionReader) error {
	layout := w.ranker.layout
	// Use a large buffer: partitions are read from an object store, where each read is a request.
	reader := chunkReader{in: bufio.NewReaderSize(partition, int(min(partition.Size(), 8<<20)))}
	return reader.each(partition, func(words []uint64) error {
		for len(words) > 0 {
			size := layout.size(words)
			record, err := w.reserve(w.bucketOf(words[keyWord]), size)
			if err != nil {
				return err
			}
			words = words[copy(record, words[:size]):]
		}
		return nil
	})
}
