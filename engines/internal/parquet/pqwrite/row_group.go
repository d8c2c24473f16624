package pqwrite

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/onerow/onerow/internal/parallel"
)

// FillFunc writes the values of one physical column.
type FillFunc func(column int, to *ChunkWriter) error

// WriteRowGroup calls fill for each physical column in turn. All must be given the same number of rows.
func (w *Writer) WriteRowGroup(fill FillFunc) error {
	return w.writeRowGroup(func(chunks []*pageWriter) error {
		for column, pages := range chunks {
			if err := w.encodeChunk(pages, column, fill); err != nil {
				return err
			}
			if err := pages.place(0); err != nil {
				return err
			}
		}
		return nil
	})
}

// heldChunk keeps a column chunk in memory until its place in the file is known.
type heldChunk struct{ net.Buffers }

func (h *heldChunk) Write(data []byte) (int, error) {
	h.Buffers = append(h.Buffers, slices.Clone(data))
	return len(data), nil
}

// WriteRowGroupOn is WriteRowGroup on several goroutines, which take the columns in the given order. It holds the whole row
// group in memory, compressed.
func (w *Writer) WriteRowGroupOn(ctx context.Context, goroutines int, order []int, fill FillFunc) error {
	// Each chunk is encoded as if it came first, and then moved.
	start := w.out.offset
	return w.writeRowGroup(func(chunks []*pageWriter) error {
		held := make([]heldChunk, len(chunks))
		err := parallel.Each(ctx, goroutines, order, func(_ context.Context, column int) error {
			chunks[column].out = &offsetWriter{Writer: &held[column], offset: start}
			return w.encodeChunk(chunks[column], column, fill)
		})
		for column := 0; err == nil && column < len(chunks); column++ {
			if err = chunks[column].place(w.out.offset - start); err == nil {
				_, err = held[column].WriteTo(w.out)
			}
		}
		return err
	})
}

func (w *Writer) writeRowGroup(write func([]*pageWriter) error) (err error) {
	if w.indexes != nil {
		if err := w.indexes.AppendRowGroup(); err != nil {
			return err
		}
	}
	group := w.footer.AppendRowGroup()
	chunks := make([]*pageWriter, group.NumColumns())
	for column := range chunks {
		if chunks[column], err = w.newPageWriter(group.NextColumnChunk(), column); err != nil {
			return err
		}
	}
	if err := write(chunks); err != nil {
		return err
	}
	for column, chunk := range chunks {
		if chunk.rows != chunks[0].rows {
			return fmt.Errorf("column %d was given %d rows, and those before it %d", column, chunk.rows, chunks[0].rows)
		}
		group.SetNumRows(chunk.rows)
	}
	w.Rows += group.NumRows()
	w.RowGroups++
	return group.Finish(0, int16(w.RowGroups-1))
}

func (w *Writer) encodeChunk(pages *pageWriter, column int, fill FillFunc) error {
	chunk := newChunkWriter(pages, w.properties)
	if err := fill(column, chunk); err != nil {
		return err
	}
	return chunk.close()
}

// place completes the offsets of a closed chunk, which lies this much further on than where it was encoded.
func (p *pageWriter) place(shift int64) error {
	shiftOffsets(p.footer, shift)
	if p.offsetIndex == nil {
		return nil
	}
	return p.offsetIndex.Finish(shift)
}

func shiftOffsets(footer *metadata.ColumnChunkMetaDataBuilder, shift int64) {
	chunk := footer.Contents()
	chunk.FileOffset += shift
	chunk.MetaData.DataPageOffset += shift
	if chunk.MetaData.DictionaryPageOffset != nil {
		*chunk.MetaData.DictionaryPageOffset += shift
	}
}
