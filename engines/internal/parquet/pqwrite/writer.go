// Package pqwrite writes Parquet files that have a checksum on every page, and only statistics that hold
// for every engine.
package pqwrite

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Writer writes a Parquet file with a checksum on every page. arrow-go encodes the values, but its
// own file writer has no way to write checksums. Every Parquet file that we write goes through here.
type Writer struct {
	// Notes become the footer's key-value metadata. They may be set until Close.
	Notes map[string]string
	// Attachment is stored for File.Attachment to return. It may be set until Close.
	Attachment []byte

	Out        *offsetWriter
	properties *parquet.WriterProperties
	footer     *metadata.FileMetaDataBuilder
	indexes    *metadata.PageIndexBuilder
	// measured marks the columns of byte arrays, whose bounds a ChunkWriter finds by itself.
	measured []bool
	Groups   int
	Rows     int64
}

// offsetWriter knows how far into the file it is.
type offsetWriter struct {
	io.Writer
	Offset int64
}

func (w *offsetWriter) Tell() int64 { return w.Offset }

func (w *offsetWriter) Write(data []byte) (int, error) {
	written, err := w.Writer.Write(data)
	w.Offset += int64(written)
	return written, err
}

// NewWriter starts a file. It writes version 1 data pages, which every engine reads.
func NewWriter(out io.Writer, root *schema.GroupNode, options ...parquet.WriterProperty) (*Writer, error) {
	layout := schema.NewSchema(root)
	w := &Writer{Notes: map[string]string{}, Out: &offsetWriter{Writer: out}, measured: make([]bool, layout.NumColumns())}
	// Each batch is taken whole, so that pages end only between batches.
	options = append(slices.Clip(options), parquet.WithBatchSize(math.MaxInt32))
	asked := parquet.NewWriterProperties(options...)
	for i, column := range layout.Columns() {
		if column.PhysicalType() == parquet.Types.ByteArray && column.SortOrder() == schema.SortUNSIGNED && asked.StatisticsEnabledFor(column.Path()) {
			w.measured[i], options = true, append(options, parquet.WithStatsFor(column.Path(), false))
		}
	}
	w.properties = parquet.NewWriterProperties(options...)
	w.footer = metadata.NewFileMetadataBuilder(layout, w.properties, nil)
	if w.properties.PageIndexEnabled() {
		w.indexes = &metadata.PageIndexBuilder{Schema: layout}
	}
	_, err := io.WriteString(w.Out, pqfile.ParquetMagic)
	return w, err
}

// WriteRowGroup calls fill for each physical column in turn. All must be given the same number of rows.
func (w *Writer) WriteRowGroup(fill func(column int, to *ChunkWriter) error) error {
	if w.indexes != nil {
		if err := w.indexes.AppendRowGroup(); err != nil {
			return err
		}
	}
	group := w.footer.AppendRowGroup()
	for column := range group.NumColumns() {
		rows, err := w.writeChunk(group.NextColumnChunk(), column, fill)
		if err != nil {
			return err
		}
		if column > 0 && int64(rows) != group.NumRows() {
			return fmt.Errorf("column %d was given %d rows, and those before it %d", column, rows, group.NumRows())
		}
		group.SetNumRows(rows)
	}
	w.Rows += group.NumRows()
	w.Groups++
	return group.Finish(0, int16(w.Groups-1))
}

func (w *Writer) writeChunk(
	footer *metadata.ColumnChunkMetaDataBuilder, column int, fill func(int, *ChunkWriter) error,
) (rows int, err error) {
	pages, err := w.newPageWriter(footer, column)
	if err != nil {
		return 0, err
	}
	chunk := &ChunkWriter{ColumnChunkWriter: file.NewColumnChunkWriter(footer, pages, w.properties)}
	chunk.isIndexed = w.indexes != nil
	if w.measured[column] {
		chunk.bounds, pages.columnIndex = &byteBounds{index: pages.columnIndex}, nil
	}
	if err := fill(column, chunk); err != nil {
		return 0, err
	}
	if chunk.hasDisputedOrder() {
		pages.columnIndex = nil
	}
	if err := chunk.Close(); err != nil {
		return 0, err
	}
	return chunk.RowsWritten(), chunk.setStatistics(footer)
}

// Close writes the footer. It does not close the output.
func (w *Writer) Close() error {
	if err := w.writeAttachment(); err != nil {
		return err
	}
	if err := w.writePageIndexes(); err != nil {
		return err
	}
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(w.Notes)) {
		// Append refuses a value that is not UTF-8, yet other writers store such notes.
		var note metadata.KeyValueMetadata
		if err := note.Append("", ""); err != nil {
			return err
		}
		note[0].Key, note[0].Value = key, new(w.Notes[key])
		footer.FileMetaData.KeyValueMetadata = append(footer.FileMetaData.KeyValueMetadata, note...)
	}
	start := w.Out.Offset
	if _, err := footer.WriteTo(w.Out, nil); err != nil {
		return err
	}
	_, err = w.Out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.Out.Offset-start)), pqfile.ParquetMagic...))
	return err
}

func (w *Writer) writePageIndexes() error {
	if w.indexes == nil {
		return nil
	}
	var location metadata.PageIndexLocation
	w.indexes.Finish()
	if err := w.indexes.WriteTo(w.Out, &location); err != nil {
		return err
	}
	return w.footer.SetPageIndexLocation(location)
}
