// Package pqwrite writes Parquet files that have a checksum on every page, and only those statistics that are
// correct for every query engine.
package pqwrite

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Writer writes a Parquet file with a checksum on every page. arrow-go only builds the footer: its
// own writer has no checksums, and takes twice as long. Every Parquet file that we write goes through here.
type Writer struct {
	// KeyValueMetadata is written to the footer. It may be changed until Close.
	KeyValueMetadata map[string]string
	// Attachment is stored in the file, for pqfile.File.Attachment to return. It may be set until Close.
	Attachment []byte
	// ZstdLevel is the level for zstd pages. With zero, it is chosen for each column from a sample.
	ZstdLevel int

	out        *offsetWriter
	properties *parquet.WriterProperties
	footer     *metadata.FileMetaDataBuilder
	indexes    *metadata.PageIndexBuilder
	// RowGroups and Rows count what has been written so far.
	RowGroups int
	Rows      int64
}

// offsetWriter tracks the current offset in the file.
type offsetWriter struct {
	io.Writer
	offset int64
}

func (w *offsetWriter) Tell() int64 { return w.offset }

func (w *offsetWriter) Write(data []byte) (int, error) {
	written, err := w.Writer.Write(data)
	w.offset += int64(written)
	return written, err
}

// dictionaryBytes is the default limit of a dictionary, as in Iceberg.
const dictionaryBytes = 2 << 20

// NewWriter starts a file. It writes version 1 data pages, which every engine reads.
func NewWriter(out io.Writer, root *schema.GroupNode, options ...parquet.WriterProperty) (*Writer, error) {
	layout := schema.NewSchema(root)
	w := &Writer{KeyValueMetadata: map[string]string{}, out: &offsetWriter{Writer: out}}
	w.properties = parquet.NewWriterProperties(append([]parquet.WriterProperty{parquet.WithDictionaryPageSizeLimit(dictionaryBytes)}, options...)...)
	w.footer = metadata.NewFileMetadataBuilder(layout, w.properties, nil)
	if w.properties.PageIndexEnabled() {
		w.indexes = &metadata.PageIndexBuilder{Schema: layout}
	}
	_, err := io.WriteString(w.out, pqfile.Magic)
	return w, err
}

// Codec returns the compression of the pages.
func (w *Writer) Codec() compress.Compression { return w.properties.Compression() }

// BytesWritten returns the size of the file so far.
func (w *Writer) BytesWritten() int64 { return w.out.offset }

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
	for _, key := range slices.Sorted(maps.Keys(w.KeyValueMetadata)) {
		// Append rejects a value that is not UTF-8, but other writers store such values. So append an empty
		// entry, and then fill it in.
		var entry metadata.KeyValueMetadata
		if err := entry.Append("", ""); err != nil {
			return err
		}
		entry[0].Key, entry[0].Value = key, new(w.KeyValueMetadata[key])
		footer.FileMetaData.KeyValueMetadata = append(footer.FileMetaData.KeyValueMetadata, entry...)
	}
	start := w.out.offset
	if _, err := footer.WriteTo(w.out, nil); err != nil {
		return err
	}
	_, err = w.out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.out.offset-start)), pqfile.Magic...))
	return err
}

func (w *Writer) writePageIndexes() error {
	if w.indexes == nil {
		return nil
	}
	var location metadata.PageIndexLocation
	w.indexes.Finish()
	if err := w.indexes.WriteTo(w.out, &location); err != nil {
		return err
	}
	return w.footer.SetPageIndexLocation(location)
}
