package rank

import (
	"bufio"
	"context"
	"io"

	"github.com/onerow/onerow/engines"
)

// NewDealer returns a Ranker that is not for ranking: it deals its rows into shares, so that
// all rows of one key, from any dealer, are in the share of the same number.
func NewDealer(ctx context.Context, layout Layout, shares int, resources engines.Resources) *Ranker {
	return newRanker(ctx, layout, resources, shareSeed, shares)
}

// WriteShare writes out one of a dealer's shares.
func (r *Ranker) WriteShare(share int, to io.Writer) error {
	out := bufio.NewWriterSize(to, streamBuffer)
	if err := r.eachChunk(share, new(chunkReader), func(words []uint64) error { return writeChunk(out, words) }); err != nil {
		return err
	}
	return out.Flush()
}

// AddShare adds the rows that WriteShare wrote.
func (w *Writer) AddShare(share *io.SectionReader) error {
	layout := w.ranker.layout
	// Shares come from an object store, where each read is a request.
	reader := chunkReader{in: bufio.NewReaderSize(share, int(min(share.Size(), 8<<20)))}
	return reader.each(share, func(words []uint64) error {
		for len(words) > 0 {
			size := layout.size(words)
			// For a wide key this word holds 32 bits of its hash, which is plenty for choosing a bucket.
			record, err := w.reserve(scale(mix(words[keyWord], w.ranker.seed)&w.ranker.hashMask, len(w.open)), size)
			if err != nil {
				return err
			}
			words = words[copy(record, words[:size]):]
		}
		return nil
	})
}
