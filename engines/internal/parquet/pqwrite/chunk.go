package pqwrite

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

const (
	// PageBytes is the size at which a page ends. That is checked only between batches.
	PageBytes  = 1 << 20
	pageLevels = 128 << 10
	// maxHeldBytes bounds the pages that wait in memory for their dictionary to be complete.
	maxHeldBytes = 16 << 20
	// After this many values, a dictionary that is going to overflow is given up. Filling it first would be most of the
	// cost of writing such a column.
	dictionarySample = 4096
)

// ChunkWriter encodes one column chunk as pages.
type ChunkWriter struct {
	column *schema.Column
	pages  *pageWriter
	// dictionary is nil once the values are written as PLAIN.
	dictionary      *dictionary
	dictionaryLimit int
	isSampled       bool
	rows            int

	// The page that is being filled.
	*pageBuffers
	firstRow              int
	pageStats, chunkStats *Statistics
}

// pageBuffers holds a page's values as either plain or indexes.
type pageBuffers struct {
	plain, encoded       []byte
	indexes              []uint32
	defLevels, repLevels []int16
}

var pageBufferPool = sync.Pool{New: func() any { return new(pageBuffers) }}

func newChunkWriter(pages *pageWriter, properties *parquet.WriterProperties) *ChunkWriter {
	column := pages.footer.Descr()
	c := &ChunkWriter{
		column: column, pages: pages, dictionaryLimit: int(properties.DictionaryPageSizeLimit()),
		pageBuffers: pageBufferPool.Get().(*pageBuffers), pageStats: NewStatistics(column), chunkStats: NewStatistics(column),
	}
	if properties.DictionaryEnabledFor(column.Path()) && column.PhysicalType() != parquet.Types.Boolean {
		c.dictionary = newDictionary(pqfile.PlainWidth(column))
	}
	return c
}

// Descr returns the column.
func (c *ChunkWriter) Descr() *schema.Column { return c.column }

// Write adds a batch, which should not be much larger than a page. If the file has page indexes, it must end where a
// row does.
func (c *ChunkWriter) Write(batch pqfile.PlainBatch) error {
	if len(batch.Values) >= 2*PageBytes { // It has a large value, which is not worth keeping.
		if err := c.endDictionary(); err != nil {
			return err
		}
	}
	if c.dictionary == nil {
		c.plain = append(c.plain, batch.Values...)
	} else {
		known := len(c.dictionary.entries)
		c.indexes = c.dictionary.appendIndexes(c.indexes, batch.Values)
		if c.pages.columnIndex == nil && !c.pageStats.isFloat() {
			batch.Values = c.dictionary.entries[known:] // Only a new value can change the chunk's bounds.
		}
	}
	c.pageStats.addValues(batch.Values)
	return c.endBatch(batch)
}

// WriteRepeated adds rows that all have one PLAIN value, to a required column.
func (c *ChunkWriter) WriteRepeated(value []byte, rows int) error {
	levels := make([]int16, min(rows, dictionarySample))
	for ; rows > 0; rows -= len(levels) {
		levels = levels[:min(len(levels), rows)]
		c.pageStats.addValues(value)
		if c.dictionary == nil {
			c.plain = append(c.plain, bytes.Repeat(value, len(levels))...)
		} else {
			c.indexes = append(c.indexes, slices.Repeat([]uint32{c.dictionary.indexOf(value)}, len(levels))...)
		}
		if err := c.endBatch(pqfile.PlainBatch{DefLevels: levels}); err != nil {
			return err
		}
	}
	return nil
}

func (c *ChunkWriter) endBatch(batch pqfile.PlainBatch) error {
	c.pageStats.addLevels(batch.DefLevels)
	c.defLevels = append(c.defLevels, batch.DefLevels...)
	if c.column.MaxRepetitionLevel() == 0 {
		c.rows += len(batch.DefLevels)
	} else {
		c.repLevels, c.rows = append(c.repLevels, batch.RepLevels...), c.rows+pqfile.CountLevel(batch.RepLevels, 0)
	}
	if c.dictionary != nil && c.isDictionaryTooLarge() {
		if err := c.endDictionary(); err != nil {
			return err
		}
	}
	if len(c.plain) >= PageBytes || len(c.defLevels) >= pageLevels {
		return c.endPage()
	}
	return nil
}

func (c *ChunkWriter) isDictionaryTooLarge() bool {
	if !c.isSampled && len(c.indexes) >= dictionarySample {
		c.isSampled = true
		if len(c.pages.held) == 0 && c.dictionary.finalSize(len(c.indexes)) > float64(c.dictionaryLimit) {
			return true
		}
	}
	return len(c.dictionary.entries) > c.dictionaryLimit || c.pages.heldBytes > maxHeldBytes
}

// endDictionary switches to PLAIN encoding. If no page has used the dictionary yet, the chunk gets none.
func (c *ChunkWriter) endDictionary() error {
	if c.dictionary == nil {
		return nil
	}
	if len(c.pages.held) > 0 || len(c.indexes) > 2*c.dictionary.len() {
		return c.writeDictionary()
	}
	size := 0
	for _, index := range c.indexes {
		size += len(c.dictionary.entry(index))
	}
	if size > 2*len(c.dictionary.entries) { // A long value has many repeats.
		return c.writeDictionary()
	}
	for _, index := range c.indexes {
		c.plain = append(c.plain, c.dictionary.entry(index)...)
	}
	c.dictionary, c.indexes = nil, c.indexes[:0]
	return nil
}

func (c *ChunkWriter) writeDictionary() error {
	if err := c.endPage(); err != nil {
		return err
	}
	complete := c.dictionary
	c.dictionary = nil
	return c.pages.writeDictionary(complete.entries, complete.len())
}

func (c *ChunkWriter) endPage() error {
	if len(c.defLevels) == 0 {
		return nil
	}
	if c.dictionary != nil && c.dictionary.len() == 0 {
		c.dictionary = nil // A page of NULLs must not be the reason for an empty dictionary.
	}
	page := dataPage{StoredPage: pqfile.StoredPage{Levels: len(c.defLevels)}, encoding: parquet.Encodings.Plain, firstRow: c.firstRow}
	c.encoded = appendLevels(c.encoded[:0], c.repLevels, c.column.MaxRepetitionLevel())
	c.encoded = appendLevels(c.encoded, c.defLevels, c.column.MaxDefinitionLevel())
	switch {
	case c.dictionary != nil:
		width := max(bits.Len(uint(c.dictionary.len()-1)), 1)
		c.encoded, page.encoding = appendHybrid(append(c.encoded, byte(width)), c.indexes, width), parquet.Encodings.RLEDict
	case c.column.PhysicalType() == parquet.Types.Boolean:
		c.encoded = appendBooleans(c.encoded, c.plain)
	default:
		c.encoded = append(c.encoded, c.plain...)
	}
	err := c.pages.addPage(page, c.encoded, c.pageStats)
	c.chunkStats.add(c.pageStats)
	c.plain, c.indexes, c.defLevels, c.repLevels = c.plain[:0], c.indexes[:0], c.defLevels[:0], c.repLevels[:0]
	c.firstRow, c.pageStats = c.rows, NewStatistics(c.column)
	return err
}

// CopyPage adds a PLAIN page of another file as it is stored. The column must have the same type, levels and codec
// there, and must not be repeated. The caller must also call SetStatistics, and the file must have no page indexes.
func (c *ChunkWriter) CopyPage(page pqfile.StoredPage) error {
	if err := cmp.Or(c.endDictionary(), c.endPage()); err != nil {
		return err
	}
	c.rows += page.Levels
	return c.pages.writeDataPage(dataPage{StoredPage: page, encoding: parquet.Encodings.Plain})
}

// SetStatistics gives the bounds of all of the chunk's values, and the number of its NULLs. Nothing may be written
// after it.
func (c *ChunkWriter) SetStatistics(least, greatest []byte, nulls int64) {
	c.chunkStats.widen(least, greatest)
	c.chunkStats.nulls = nulls - c.pageStats.nulls // The last page adds its own.
}

func (c *ChunkWriter) close() (err error) {
	if c.dictionary != nil && c.dictionary.len() > 0 {
		err = c.writeDictionary()
	} else {
		err = cmp.Or(c.endDictionary(), c.endPage())
	}
	if err != nil {
		return err
	}
	if cap(c.encoded) <= 4*PageBytes {
		pageBufferPool.Put(c.pageBuffers)
	}
	return c.pages.close(c.rows, c.chunkStats)
}
