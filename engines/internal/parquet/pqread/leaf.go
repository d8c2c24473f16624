package pqread

import (
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// leafReader reads one of a file's physical columns.
type leafReader struct {
	Pages *pqfile.ChunkPages
	chunk file.ColumnChunkReader
	// levelsRead counts the levels that have been read.
	levelsRead int64
	// readPage appends the values of up to len(defLevels) levels from the current page.
	readPage func(into *columns.Vector, defLevels, repLevels []int16) (levels int, err error)
	convert  Conversion

	// The most recent batch. Its values are dense: there are no entries for NULLs.
	defLevels, repLevels []int16
	values               columns.Vector
}

// viaBuffer returns a readPage function that decodes into a buffer of the physical type, and then calls store to
// append the buffer to the vector.
func viaBuffer[T any](reader pqfile.BatchReader[T], store func(*columns.Vector, []T)) func(*columns.Vector, []int16, []int16) (int, error) {
	var buffer []T
	return func(into *columns.Vector, defLevels, repLevels []int16) (int, error) {
		buffer = columns.Resize(buffer, len(defLevels))
		levels, read, err := reader.ReadBatchInPage(int64(len(defLevels)), buffer, defLevels, repLevels)
		store(into, buffer[:read])
		return int(levels), err
	}
}

func storeInts[T any](asInt func(T) int64) func(*columns.Vector, []T) {
	return func(into *columns.Vector, values []T) {
		for _, value := range values {
			into.Ints = append(into.Ints, asInt(value))
		}
	}
}

// storeBytes copies, because what the reader returns points into a page that it will reuse.
func storeBytes[T ~[]byte](into *columns.Vector, values []T) {
	data, ends := into.Data, into.Ends
	for _, value := range values {
		data = append(data, value...)
		ends = append(ends, len(data))
	}
	into.Data, into.Ends = data, ends
}

func newLeafReader(pages *pqfile.ChunkPages, as columns.Type, convert Conversion) *leafReader {
	result := &leafReader{Pages: pages, chunk: pages.NewDecoder(), convert: convert}
	switch typed := result.chunk.(type) {
	case *file.Int64ColumnChunkReader:
		result.readPage = func(into *columns.Vector, defLevels, repLevels []int16) (int, error) {
			start := len(into.Ints)
			into.Ints = columns.Resize(into.Ints, start+len(defLevels))
			levels, read, err := typed.ReadBatchInPage(int64(len(defLevels)), into.Ints[start:], defLevels, repLevels)
			into.Ints = into.Ints[:start+read]
			return int(levels), err
		}
	case *file.Int32ColumnChunkReader:
		result.readPage = viaBuffer(typed, func(into *columns.Vector, values []int32) {
			for _, value := range values {
				into.Ints = append(into.Ints, int64(value))
			}
		})
	case *file.BooleanColumnChunkReader:
		result.readPage = viaBuffer(typed, storeInts(columns.BoolAsInt))
	case *file.Float32ColumnChunkReader:
		result.readPage = viaBuffer(typed, storeInts(func(number float32) int64 { return columns.FloatValue(float64(number)).Int }))
	case *file.Float64ColumnChunkReader:
		result.readPage = viaBuffer(typed, storeInts(func(number float64) int64 { return columns.FloatValue(number).Int }))
	case *file.Int96ColumnChunkReader:
		result.readPage = viaBuffer(typed, storeInts(func(stamp parquet.Int96) int64 { return int96Ticks(stamp, as.Nanos) }))
	case *file.ByteArrayColumnChunkReader:
		result.readPage = viaBuffer(typed, storeBytes[parquet.ByteArray])
	case *file.FixedLenByteArrayColumnChunkReader:
		result.readPage = viaBuffer(typed, storeBytes[parquet.FixedLenByteArray])
	}
	return result
}

// fit returns how many of the next levels, up to the given number, fit in the column's memory budget.
func (l *leafReader) fit(levels int) (int, error) {
	if !l.Pages.IsByteArray() {
		return levels, nil
	} else if !l.chunk.HasNext() {
		return levels, pqfile.ClassifyReadError(l.chunk.Err())
	}
	return int(min(int64(levels), l.Pages.LevelsWithinBudget(l.levelsRead))), nil
}

// read replaces the batch with the given number of levels, or with fewer at the end of the column chunk.
func (l *leafReader) read(levels int) error {
	l.values.Reset()
	if int64(cap(l.values.Data)) > max(4*l.Pages.MemoryBudget, 64<<10) {
		l.values.Data = nil // Release a buffer that grew to fit a large value.
	}
	l.defLevels, l.repLevels = columns.Resize(l.defLevels, levels), columns.Resize(l.repLevels, levels)
	got := 0
	for got < levels && l.chunk.HasNext() {
		more, err := l.readPage(&l.values, l.defLevels[got:], l.repLevels[got:])
		if err != nil {
			return pqfile.ClassifyReadError(err)
		} else if more == 0 {
			return pqfile.ErrShortColumn
		}
		got += more
	}
	l.defLevels, l.repLevels = l.defLevels[:got], l.repLevels[:got]
	l.levelsRead += int64(got)
	if err := l.chunk.Err(); err != nil {
		return pqfile.ClassifyReadError(err)
	}
	if maxDefLevel := l.chunk.Descriptor().MaxDefinitionLevel(); l.values.Len() < got && l.values.Len() != pqfile.CountLevel(l.defLevels, maxDefLevel) {
		return pqfile.ErrShortColumn
	}
	return pqfile.ClassifyReadError(l.convert(&l.values))
}

// cursor reads a physical column one level at a time. Nested values need that, because the number of levels
// varies from row to row.
type cursor struct {
	*leafReader
	level, value int
}

// noLevel is what peek returns at the end of the column chunk. It is less than any real level.
const noLevel = math.MinInt16

// peek returns the next definition and repetition level without consuming them.
func (c *cursor) peek() (defLevel, repLevel int16, err error) {
	if c.level == len(c.defLevels) {
		c.level, c.value = 0, 0
		levels, err := c.fit(int(min(c.Pages.MemoryBudget/32, 1024)))
		if err == nil {
			err = c.read(levels)
		}
		if err != nil || len(c.defLevels) == 0 {
			return noLevel, noLevel, err
		}
	}
	return c.defLevels[c.level], c.repLevels[c.level], nil
}

// next consumes one level. The value is only meaningful if the definition level was the column's maximum.
func (c *cursor) next() (columns.Value, error) {
	defLevel, _, err := c.peek()
	if err != nil {
		return columns.Value{}, err
	} else if defLevel == noLevel {
		return columns.Value{}, pqfile.ErrShortColumn
	}
	c.level++
	if defLevel < c.chunk.Descriptor().MaxDefinitionLevel() {
		return columns.Value{}, nil
	}
	c.value++
	return c.values.Value(c.value - 1), nil
}

// skipValue consumes one level, and then all following levels whose repetition level is greater than depth.
func (c *cursor) skipValue(depth int16) error {
	for {
		if _, err := c.next(); err != nil {
			return err
		}
		if _, repLevel, err := c.peek(); err != nil || repLevel <= depth {
			return err
		}
	}
}
