package pqwrite

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// pageWriter compresses and writes the pages of one column chunk.
type pageWriter struct {
	compress compressFunc
	out      *offsetWriter
	footer   *metadata.ColumnChunkMetaDataBuilder
	// held are the pages that wait for their dictionary, which must come first in the file.
	held      []dataPage
	heldBytes int

	rows      int
	sizes     metadata.ChunkMetaInfo
	encodings metadata.EncodingStats
	// The indexes are nil if the chunk has no page index.
	columnIndex metadata.ColumnIndexBuilder
	offsetIndex *metadata.OffsetIndexBuilder
}

type dataPage struct {
	pqfile.StoredPage
	encoding parquet.Encoding
	firstRow int
}

// compressFunc compresses a page, into the buffer if that is large enough.
type compressFunc func(buffer, page []byte, encoding parquet.Encoding) []byte

func (w *Writer) newCompressor(path string) (compressFunc, error) {
	kind, level := w.properties.CompressionFor(path), compress.DefaultCompressionLevel
	if kind == compress.Codecs.Zstd && w.ZstdLevel == 0 {
		// What suits indexes into a dictionary says nothing about values.
		choosers := map[parquet.Encoding]*zstdChooser{parquet.Encodings.Plain: {}, parquet.Encodings.RLEDict: {}}
		return func(buffer, page []byte, encoding parquet.Encoding) []byte {
			return choosers[encoding].compress(slices.Grow(buffer[:0], len(page)+len(page)/64+64), page)
		}, nil
	} else if kind == compress.Codecs.Zstd {
		level = w.ZstdLevel
	}
	codec, err := compress.GetCodec(kind)
	return func(buffer, page []byte, _ parquet.Encoding) []byte {
		return codec.EncodeLevel(columns.Resize(buffer[:0], int(codec.CompressBound(int64(len(page))))), page, level)
	}, err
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
	pages.compress, err = w.newCompressor(footer.Descr().Path())
	return pages, err
}

var compressedBuffers = sync.Pool{New: func() any { return new([]byte) }}

// addPage compresses a page's body and writes it, or holds it if it needs the dictionary.
func (p *pageWriter) addPage(page dataPage, body []byte, stats *Statistics) error {
	if p.columnIndex != nil {
		if err := p.columnIndex.AddPage(stats.encode()); err != nil {
			return err
		}
	}
	buffer := compressedBuffers.Get().(*[]byte)
	defer compressedBuffers.Put(buffer)
	*buffer = p.compress(*buffer, body, page.encoding)
	page.Size, page.Stored = len(body), *buffer
	if page.encoding == parquet.Encodings.Plain {
		return p.writeDataPage(page)
	}
	page.Stored = slices.Clone(page.Stored)
	p.held, p.heldBytes = append(p.held, page), p.heldBytes+len(page.Stored)
	return nil
}

func (p *pageWriter) writeDictionary(entries []byte, count int) error {
	p.sizes.DictPageOffset = p.out.offset
	p.encodings.DictEncodingStats[parquet.Encodings.Plain]++
	stored := p.compress(nil, entries, parquet.Encodings.Plain)
	err := p.writePage(file.PageTypeDictionaryPage, len(entries), stored, dictionaryHeaderField, int32(count), int32(parquet.Encodings.Plain))
	for i := 0; err == nil && i < len(p.held); i++ {
		err = p.writeDataPage(p.held[i])
	}
	p.held = nil
	return err
}

func (p *pageWriter) writeDataPage(page dataPage) error {
	start := p.out.offset
	if p.sizes.DataPageOffset == 0 {
		p.sizes.DataPageOffset = start
	}
	p.sizes.NumValues += int64(page.Levels)
	p.encodings.DataEncodingStats[page.encoding]++
	levels := int32(parquet.Encodings.RLE)
	err := p.writePage(file.PageTypeDataPage, page.Size, page.Stored, dataHeaderField, int32(page.Levels), int32(page.encoding), levels, levels)
	if err == nil && p.offsetIndex != nil {
		err = p.offsetIndex.AddPage(start, int64(page.firstRow), int32(p.out.offset-start))
	}
	return err
}

// These are the numbers of the fields of Parquet's PageHeader that describe one type of page.
const (
	dataHeaderField       = 5
	dictionaryHeaderField = 7
)

// writePage writes a PageHeader and the page. The header is in Thrift's compact protocol: four integers, and
// then a struct for the page type, whose fields are also integers.
func (p *pageWriter) writePage(kind file.PageType, size int, stored []byte, detailsField byte, details ...int32) error {
	const lastInteger, structType, endOfStruct = 4, 12, 0
	header := appendThriftIntegers(nil, int32(kind), int32(size), int32(len(stored)), int32(crc32.ChecksumIEEE(stored)))
	header = append(header, (detailsField-lastInteger)<<4|structType)
	header = append(appendThriftIntegers(header, details...), endOfStruct, endOfStruct)
	p.sizes.UncompressedSize += int64(len(header) + size)
	p.sizes.CompressedSize += int64(len(header) + len(stored))
	if _, err := p.out.Write(header); err != nil {
		return err
	}
	_, err := p.out.Write(stored)
	return err
}

// appendThriftIntegers appends the values as the i32 fields 1, 2, 3 and so on of a Thrift struct.
func appendThriftIntegers(to []byte, values ...int32) []byte {
	const nextField, int32Type = 1 << 4, 5
	for _, value := range values {
		to = binary.AppendVarint(append(to, nextField|int32Type), int64(value))
	}
	return to
}

// close ends the chunk. An index that is left unfinished is not written.
func (p *pageWriter) close(rows int, stats *Statistics) error {
	if p.columnIndex != nil && !stats.hasAmbiguousOrder() {
		if err := p.columnIndex.Finish(); err != nil {
			return err
		}
	}
	p.rows = rows
	stats.writeTo(p.footer)
	// The list of encodings has PLAIN in any case, for the dictionary or for the values.
	return p.footer.Finish(p.sizes, p.sizes.DictPageOffset > 0, false, p.encodings)
}
