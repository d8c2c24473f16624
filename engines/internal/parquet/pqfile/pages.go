package pqfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

const (
	// readBuffer is how much of a column is fetched from an object store at a time.
	readBuffer = 1 << 20
	// localReadBuffer is for headers and small pages. Larger ones go straight to their place.
	localReadBuffer = 16 << 10
)

// storedPages reads a column chunk's pages as the file has them. arrow-go's own reader ignores
// checksums, lacks LZ4, fails on empty pages, and takes whatever memory a page asks for.
type storedPages struct {
	in       *bufio.Reader
	protocol thrift.TProtocol
	codec    compress.Compression
	size     int64
	// levelsLeft counts those in the pages whose headers are yet to be read.
	levelsLeft int64
}

func (f *File) storedPages(group RowGroup, column int, bufferSize int64) (*storedPages, error) {
	footer := f.Parquet.MetaData()
	chunk := footer.RowGroups[group.Index].Columns[column]
	if chunk.IsSetCryptoMetadata() {
		return nil, f.errEncrypted()
	}
	start, size := f.ChunkRange(group, column)
	if start < 0 || size < 0 || size > f.Stored.Size()-start {
		return nil, damageError{errors.New("a column lies outside the file")}
	}
	if footer.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		size += 100 // These versions left the dictionary's header out of the size.
	}
	in := bufio.NewReaderSize(io.NewSectionReader(markedReader{f.Stored}, start, size), int(min(size, bufferSize)))
	return &storedPages{
		in: in, protocol: newHeaderProtocol(in), size: size,
		codec: compress.Compression(chunk.MetaData.Codec), levelsLeft: chunk.MetaData.NumValues,
	}, nil
}

// ChunkRange is where a column chunk lies in the file.
func (f *File) ChunkRange(group RowGroup, column int) (start, size int64) {
	chunk := f.Parquet.MetaData().RowGroups[group.Index].Columns[column].GetMetaData()
	if chunk == nil {
		return 0, 0 // It is encrypted.
	}
	start = chunk.GetDataPageOffset()
	if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	return start, chunk.GetTotalCompressedSize()
}

// nextHeader moves on to the next page that has content. Its body must be read next.
func (s *storedPages) nextHeader() (pageHeader, error) {
	for {
		header, err := readPageHeader(s.protocol)
		switch {
		case err != nil:
			return header, err
		case int64(header.storedSize) > s.size || header.isData() && int64(header.levels) > s.levelsLeft:
			return header, errors.New("a page is larger than its column")
		case header.kind == file.PageTypeDictionaryPage:
			return header, nil
		case header.isData() && header.levels > 0:
			s.levelsLeft -= int64(header.levels)
			return header, nil
		}
		if _, err := s.in.Discard(int(header.storedSize)); err != nil {
			return header, err
		}
	}
}

func (s *storedPages) codecOf(header pageHeader) compress.Compression {
	if header.uncompressed {
		return compress.Codecs.Uncompressed
	}
	return s.codec
}

// storedBodies holds buffers for compressed bytes, so that open columns need not keep one each.
var storedBodies = sync.Pool{New: func() any { return new([]byte) }}

// readBody checks and decompresses a page, into the buffer if that is large enough.
func (s *storedPages) readBody(header pageHeader, buffer []byte) ([]byte, error) {
	body := columns.Resize(buffer[:0], int(header.size))
	stored, codec := body, s.codecOf(header)
	if codec != compress.Codecs.Uncompressed {
		pooled := storedBodies.Get().(*[]byte)
		defer storedBodies.Put(pooled)
		*pooled = columns.Resize((*pooled)[:0], int(header.storedSize))
		stored = *pooled
	} else if header.size != header.storedSize {
		return nil, errPageSize
	}
	if _, err := io.ReadFull(s.in, stored); err != nil {
		return nil, fmt.Errorf("reading a page: %w", err)
	}
	if header.hasChecksum && crc32.ChecksumIEEE(stored) != header.checksum {
		return nil, ErrChecksum
	}
	if codec == compress.Codecs.Uncompressed {
		return body, nil
	}
	levels := copy(body, stored[:header.levelBytes()])
	return body, decompress(codec, body[levels:], stored[levels:])
}

// pageSource adapts a function that returns pages, and then nil, to arrow-go's decoders.
type pageSource struct {
	// The methods that are left to this nil interface serve seeking, which we never do.
	file.PageReader
	next    func() (file.Page, error)
	release func()
	page    file.Page
	err     error
}

func (p *pageSource) Next() bool {
	if p.page = nil; p.err == nil {
		p.page, p.err = p.next()
	}
	return p.page != nil && p.err == nil
}

func (p *pageSource) Page() file.Page { return p.page }
func (p *pageSource) Err() error      { return p.err }

// GetDictionaryPage is called only for a page whose dictionary did not come before it.
func (p *pageSource) GetDictionaryPage() (*file.DictionaryPage, error) {
	return nil, errors.New("a column lacks its dictionary")
}

func (p *pageSource) Close() error {
	p.release()
	return nil
}

var decoderBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

func (p *pageSource) decodeAs(column *schema.Column) file.ColumnChunkReader {
	//nolint:staticcheck // No other function takes pages from outside arrow-go.
	return file.NewColumnReader(column, p, memory.DefaultAllocator, &decoderBuffers)
}

// ChunkPages gives a column chunk's pages within an allowance of memory. From the first page that
// exceeds it, they are small pages from a scratch file.
type ChunkPages struct {
	file      *File
	column    *schema.Column
	Allowance int64
	stored    *storedPages
	spilled   *spilledPages

	dictionary     file.Page
	DictionarySize int64
	// longestEntry is the length of the dictionary's longest value, or 0 if it has not been measured.
	longestEntry int
	header       pageHeader
	Body         []byte
	// levels counts those in all the pages given so far.
	levels int64
}

// openColumn opens one of the chunks, of the given number, that a goroutine reads side by side.
func (f *File) openColumn(group RowGroup, column, together int) (file.ColumnChunkReader, error) {
	pages, err := f.OpenPages(group, column, together)
	if err != nil {
		return nil, err
	}
	return pages.Decode(), nil
}

func (f *File) OpenPages(group RowGroup, column, together int) (*ChunkPages, error) {
	const leastAllowance = 4 << 10
	allowance := max(f.Limits.Reader/int64(together), leastAllowance)
	bufferSize := int64(readBuffer)
	if storage.IsLocal(f.Path) {
		bufferSize = localReadBuffer
	}
	stored, err := f.storedPages(group, column, min(bufferSize, allowance/4))
	return &ChunkPages{file: f, column: f.Parquet.MetaData().Schema.Column(column), Allowance: allowance, stored: stored}, err
}

func (c *ChunkPages) Decode() file.ColumnChunkReader {
	return (&pageSource{next: c.next, release: c.release}).decodeAs(c.column)
}

func (c *ChunkPages) release() {
	if c.spilled != nil {
		c.file.Scratch.release()
		c.spilled = nil
	}
}

func (c *ChunkPages) next() (_ file.Page, err error) {
	switch {
	case c.spilled != nil:
		return c.nextSpilled()
	case c.stored.levelsLeft <= 0:
		return nil, nil
	}
	if c.header, err = c.stored.nextHeader(); err != nil {
		return nil, err
	}
	size := int64(c.header.size)
	if !c.header.isData() {
		// The decoder makes a slice of the entries, beside the page.
		size += max(size, 24*int64(c.header.levels)*columns.BoolAsInt(c.HoldsBytes()))
	}
	switch {
	case c.DictionarySize+size > c.Allowance:
		c.Body = nil
		if c.spilled, err = c.spill(); err != nil {
			return nil, err
		}
		c.stored = nil
		return c.nextSpilled()
	case c.header.isData():
		c.Body, err = c.stored.readBody(c.header, c.Body)
		c.levels += int64(c.header.levels)
		return c.header.page(c.Body), err
	}
	entries, err := c.stored.readBody(c.header, nil)
	c.dictionary, c.DictionarySize = c.header.page(entries), size
	return c.dictionary, err
}

func (c *ChunkPages) nextSpilled() (_ file.Page, err error) {
	if int64(cap(c.Body)) > 2*c.Allowance {
		c.Body = nil // It held a large value.
	}
	if c.header, c.Body, err = c.spilled.next(c.Body); err != nil || c.header.levels == 0 {
		return nil, err
	}
	c.levels += int64(c.header.levels)
	return c.header.page(c.Body), nil
}

func (c *ChunkPages) HoldsBytes() bool {
	return c.column.PhysicalType() == parquet.Types.ByteArray || c.column.PhysicalType() == parquet.Types.FixedLenByteArray
}

// LevelsWithin returns how many levels, after those already read, can be copied out of the
// current page without their values taking much more than the allowance.
func (c *ChunkPages) LevelsWithin(read int64) int64 {
	inPage := c.levels - read
	switch {
	case c.spilled != nil:
		return max(inPage, c.Allowance/int64(c.spilled.longest+1))
	case c.header.usesDictionary():
		if c.longestEntry == 0 {
			c.longestEntry = max(longestValue(c.column, c.dictionary.Data()), 1)
		}
		return min(inPage, c.Allowance/int64(c.longestEntry)+1)
	case c.header.encoding == parquet.Encodings.DeltaByteArray:
		// Each value may repeat all of the one before.
		return min(inPage, c.Allowance/int64(c.header.size+1)+1)
	}
	return inPage
}

// longestValue measures plainly encoded byte arrays.
func longestValue(column *schema.Column, plain []byte) (longest int) {
	if column.PhysicalType() == parquet.Types.FixedLenByteArray {
		return column.TypeLength()
	}
	for len(plain) >= 4 {
		length := int(min(int64(binary.LittleEndian.Uint32(plain)), int64(len(plain)-4)))
		longest, plain = max(longest, length), plain[4+length:]
	}
	return longest
}
