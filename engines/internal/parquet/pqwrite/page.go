package pqwrite

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// pageWriter writes the pages of one column chunk.
type pageWriter struct {
	// arrow-go's page writer is only used for compression, and only if zstd is nil.
	file.PageWriter
	zstd   *zstdChooser
	out    *offsetWriter
	footer *metadata.ColumnChunkMetaDataBuilder

	rows      int
	sizes     metadata.ChunkMetaInfo
	encodings metadata.EncodingStats
	// The indexes are nil if the chunk has no page index.
	columnIndex metadata.ColumnIndexBuilder
	offsetIndex *metadata.OffsetIndexBuilder
}

func (w *Writer) newPageWriter(footer *metadata.ColumnChunkMetaDataBuilder, column int) (_ *pageWriter, err error) {
	pages := &pageWriter{
		out: w.out, footer: footer, sizes: metadata.ChunkMetaInfo{IndexPageOffset: -1},
		encodings: metadata.EncodingStats{DictEncodingStats: map[parquet.Encoding]int32{}, DataEncodingStats: map[parquet.Encoding]int32{}},
	}
	if w.indexes != nil {
		if pages.columnIndex, err = w.indexes.GetColumnIndexBuilder(column); err != nil {
			return nil, err
		}
		if pages.offsetIndex, err = w.indexes.GetOffsetIndexBuilder(column); err != nil {
			return nil, err
		}
	}
	path := footer.Descr().Path()
	codec, level := w.properties.CompressionFor(path), compress.DefaultCompressionLevel
	if codec == compress.Codecs.Zstd && w.ZstdLevel == 0 {
		pages.zstd = new(zstdChooser)
	} else if codec == compress.Codecs.Zstd {
		level = w.ZstdLevel
	}
	pages.PageWriter, err = file.NewPageWriter(nil, codec, level, nil, 0, 0, w.properties.Allocator(), false, nil, nil)
	return pages, err
}

func (p *pageWriter) Compress(buffer *bytes.Buffer, page []byte) []byte {
	if p.zstd == nil {
		return p.PageWriter.Compress(buffer, page)
	}
	buffer.Grow(len(page) + len(page)/64 + 64)
	return p.zstd.compress(buffer.AvailableBuffer(), page)
}

func (p *pageWriter) WriteDictionaryPage(page *file.DictionaryPage) (int64, error) {
	stored := page.Data()
	if p.zstd != nil {
		// What suits indexes into the dictionary says nothing about values, here or in any pages that follow.
		*p.zstd = zstdChooser{}
	}
	if p.HasCompressor() {
		stored = p.Compress(new(bytes.Buffer), stored)
	}
	p.sizes.DictPageOffset = p.out.offset
	p.encodings.DictEncodingStats[parquet.Encoding(page.Encoding())]++
	return p.writePage(page, len(page.Data()), stored, dictionaryHeaderField, page.NumValues(), int32(page.Encoding()))
}

func (p *pageWriter) WriteDataPage(page file.DataPage) (int64, error) {
	start := p.out.offset
	if p.sizes.DataPageOffset == 0 {
		p.sizes.DataPageOffset = start
	}
	p.sizes.NumValues += int64(page.NumValues())
	p.encodings.DataEncodingStats[parquet.Encoding(page.Encoding())]++
	levels := int32(parquet.Encodings.RLE)
	written, err := p.writePage(page, int(page.UncompressedSize()), page.Data(),
		dataHeaderField, page.NumValues(), int32(page.Encoding()), levels, levels)
	if err == nil && p.columnIndex != nil {
		err = p.columnIndex.AddPage(new(page.Statistics()))
	}
	if err == nil && p.offsetIndex != nil {
		err = p.offsetIndex.AddPage(start, page.FirstRowIndex(), int32(written))
	}
	return written, err
}

// These are the numbers of the fields of Parquet's PageHeader that describe one type of page.
const (
	dataHeaderField       = 5
	dictionaryHeaderField = 7
)

// writePage writes a PageHeader and the page. The header is in Thrift's compact protocol: four integers, and
// then a struct for the page type, whose fields are also integers.
func (p *pageWriter) writePage(page file.Page, size int, stored []byte, detailsField byte, details ...int32) (int64, error) {
	const lastInteger, structType, endOfStruct = 4, 12, 0
	header := appendThriftIntegers(nil, int32(page.Type()), int32(size), int32(len(stored)), int32(crc32.ChecksumIEEE(stored)))
	header = append(header, (detailsField-lastInteger)<<4|structType)
	header = append(appendThriftIntegers(header, details...), endOfStruct, endOfStruct)
	p.sizes.UncompressedSize += int64(len(header) + size)
	p.sizes.CompressedSize += int64(len(header) + len(stored))
	if _, err := p.out.Write(header); err != nil {
		return 0, err
	}
	_, err := p.out.Write(stored)
	return int64(len(header) + len(stored)), err
}

// appendThriftIntegers appends the values as the i32 fields 1, 2, 3 and so on of a Thrift struct.
func appendThriftIntegers(to []byte, values ...int32) []byte {
	const nextField, int32Type = 1 << 4, 5
	for _, value := range values {
		to = binary.AppendVarint(append(to, nextField|int32Type), int64(value))
	}
	return to
}

// Close ends the chunk. An index that is left unfinished is not written.
func (p *pageWriter) Close(hasDictionary, fellBack bool) error {
	if p.columnIndex != nil {
		if err := p.columnIndex.Finish(); err != nil {
			return err
		}
	}
	return p.footer.Finish(p.sizes, hasDictionary, fellBack, p.encodings)
}
