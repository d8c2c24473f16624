package pqfile

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

const (
	// readBuffer is how much of a column is fetched from an object store at a time.
	readBuffer = 1 << 20
	// localReadBuffer is small, because it only serves headers and small pages. Larger reads bypass the buffer.
	localReadBuffer = 16 << 10
)

// pageSource adapts a function to the page reader interface that arrow-go's decoders need. The function returns
// nil after the last page.
type pageSource struct {
	// This interface is nil. The methods that pageSource does not override are only used for seeking, which we
	// never do.
	file.PageReader
	next    func() (file.Page, error)
	release func()
	page    file.Page
	err     error
}

func (p *pageSource) Next() bool {
	p.page = nil
	if p.err == nil {
		p.page, p.err = p.next()
	}
	return p.page != nil && p.err == nil
}

func (p *pageSource) Page() file.Page { return p.page }
func (p *pageSource) Err() error      { return p.err }

// GetDictionaryPage always fails. arrow-go only calls it when a dictionary-encoded page has no dictionary page
// before it.
func (p *pageSource) GetDictionaryPage() (*file.DictionaryPage, error) {
	return nil, errors.New("a column lacks its dictionary")
}

func (p *pageSource) Close() error {
	p.release()
	return nil
}

var decoderBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

func (p *pageSource) decodeAs(column *schema.Column) file.ColumnChunkReader {
	return file.NewColumnReader(column, p, memory.DefaultAllocator, &decoderBuffers)
}

// ChunkPages reads a column chunk's pages within a memory budget. When a page exceeds the budget, the rest of
// the chunk is rewritten as small pages in a scratch file, and read from there.
type ChunkPages struct {
	file   *File
	column *schema.Column
	// MemoryBudget is how many bytes the dictionary page and the current data page may take together.
	MemoryBudget int64
	raw          *rawPageReader
	spilled      *spilledPages

	dictionary file.Page
	// DictionarySize is roughly how much memory the dictionary takes once it is decoded.
	DictionarySize int64
	// longestEntry is the length of the dictionary's longest value, or 0 if it has not been measured.
	longestEntry int
	header       pageHeader
	// Body is the current data page, decompressed.
	Body []byte
	// Bypass, if set, is asked about each data page before it is decompressed.
	Bypass Bypass
	// levels is the number of levels in all the pages returned so far.
	levels int64
}

// OpenPages opens a column chunk. openColumns is how many chunks the goroutine has open at once, which share
// Limits.ReaderBytes equally.
func (f *File) OpenPages(group RowGroup, column, openColumns int) (*ChunkPages, error) {
	const minBudget = 4 << 10
	memoryBudget := max(f.Limits.ReaderBytes/int64(openColumns), minBudget)
	bufferSize := int64(readBuffer)
	if storage.IsLocal(f.Path) {
		bufferSize = localReadBuffer
	}
	stored, err := f.newRawPageReader(group, column, min(bufferSize, memoryBudget/4))
	return &ChunkPages{file: f, column: f.Parquet.MetaData().Schema.Column(column), MemoryBudget: memoryBudget, raw: stored}, err
}

// NewDecoder returns an arrow-go column reader over the pages. The caller must close it.
func (c *ChunkPages) NewDecoder() file.ColumnChunkReader {
	return (&pageSource{next: c.next, release: c.release}).decodeAs(c.column)
}

func (c *ChunkPages) release() {
	if c.spilled != nil {
		c.file.Scratch.release()
		c.spilled = nil
	}
}

func (c *ChunkPages) next() (_ file.Page, err error) {
	if c.spilled != nil {
		return c.nextSpilled()
	}
	if found, err := c.nextToDecode(); !found {
		return nil, err
	}
	size := int64(c.header.size)
	if !c.header.isData() {
		// The decoder keeps a slice of the dictionary's entries in addition to the page.
		size += max(size, 24*int64(c.header.numValues)*columns.BoolAsInt(c.IsByteArray()))
	}
	switch {
	case c.DictionarySize+size > c.MemoryBudget:
		c.Body = nil
		if c.spilled, err = c.spill(); err != nil {
			return nil, err
		}
		c.raw = nil
		return c.nextSpilled()
	case c.header.isData():
		c.Body, err = c.raw.readBody(c.header, c.Body)
		c.levels += int64(c.header.numValues)
		return c.header.page(c.Body), err
	}
	entries, err := c.raw.readBody(c.header, nil)
	c.dictionary, c.DictionarySize = c.header.page(entries), size
	return c.dictionary, err
}

func (c *ChunkPages) nextSpilled() (_ file.Page, err error) {
	if int64(cap(c.Body)) > 2*c.MemoryBudget {
		c.Body = nil // Release a buffer that grew to fit a large value.
	}
	if c.header, c.Body, err = c.spilled.next(c.Body); err != nil || c.header.numValues == 0 {
		return nil, err
	}
	c.levels += int64(c.header.numValues)
	return c.header.page(c.Body), nil
}

// IsByteArray reports whether the physical type is BYTE_ARRAY or FIXED_LEN_BYTE_ARRAY.
func (c *ChunkPages) IsByteArray() bool {
	return c.column.PhysicalType() == parquet.Types.ByteArray || c.column.PhysicalType() == parquet.Types.FixedLenByteArray
}

// LevelsWithinBudget returns how many more levels can be decoded from the current page before their values take
// much more than MemoryBudget. read is the number of levels decoded from the chunk so far.
func (c *ChunkPages) LevelsWithinBudget(read int64) int64 {
	inPage := c.levels - read
	switch {
	case c.spilled != nil:
		return max(inPage, c.MemoryBudget/int64(c.spilled.longest+1))
	case c.header.usesDictionary():
		if c.longestEntry == 0 {
			c.longestEntry = max(longestValue(c.column, c.dictionary.Data()), 1)
		}
		return min(inPage, c.MemoryBudget/int64(c.longestEntry)+1)
	case c.header.encoding == parquet.Encodings.DeltaByteArray:
		// With prefix encoding, every value can be as long as the whole page.
		return min(inPage, c.MemoryBudget/int64(c.header.size+1)+1)
	}
	return inPage
}

// longestValue returns the length of the longest of some PLAIN-encoded byte arrays.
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
