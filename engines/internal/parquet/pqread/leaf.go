package pqread

import (
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// leaf reads one of a file's physical columns.
type leaf struct {
	Pages *pqfile.ChunkPages
	chunk file.ColumnChunkReader
	// passed counts the levels that have been read.
	passed int64
	// readPage appends the values of up to len(defined) levels from the current page.
	readPage func(into *columns.Vector, defined, repeated []int16) (levels int, err error)
	convert  Conversion

	// These are the last batch. Values lie side by side, without the NULLs.
	defined, repeated []int16
	values            columns.Vector
}

// through reads into a buffer of the physical type, for store to append to the vector.
func through[T any](reader pqfile.PageReader[T], store func(*columns.Vector, []T)) func(*columns.Vector, []int16, []int16) (int, error) {
	var buffer []T
	return func(into *columns.Vector, defined, repeated []int16) (int, error) {
		buffer = columns.Resize(buffer, len(defined))
		levels, read, err := reader.ReadBatchInPage(int64(len(defined)), buffer, defined, repeated)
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

func newLeaf(pages *pqfile.ChunkPages, as columns.Type, convert Conversion) *leaf {
	made := &leaf{Pages: pages, chunk: pages.Decode(), convert: convert}
	switch typed := made.chunk.(type) {
	case *file.Int64ColumnChunkReader:
		made.readPage = func(into *columns.Vector, defined, repeated []int16) (int, error) {
			start := len(into.Ints)
			into.Ints = columns.Resize(into.Ints, start+len(defined))
			levels, read, err := typed.ReadBatchInPage(int64(len(defined)), into.Ints[start:], defined, repeated)
			into.Ints = into.Ints[:start+read]
			return int(levels), err
		}
	case *file.Int32ColumnChunkReader:
		made.readPage = through(typed, func(into *columns.Vector, values []int32) {
			for _, value := range values {
				into.Ints = append(into.Ints, int64(value))
			}
		})
	case *file.BooleanColumnChunkReader:
		made.readPage = through(typed, storeInts(columns.BoolAsInt))
	case *file.Float32ColumnChunkReader:
		made.readPage = through(typed, storeInts(func(number float32) int64 { return columns.FloatValue(float64(number)).Int }))
	case *file.Float64ColumnChunkReader:
		made.readPage = through(typed, storeInts(func(number float64) int64 { return columns.FloatValue(number).Int }))
	case *file.Int96ColumnChunkReader:
		made.readPage = through(typed, storeInts(func(stamp parquet.Int96) int64 { return int96Ticks(stamp, as.Nanos) }))
	case *file.ByteArrayColumnChunkReader:
		made.readPage = through(typed, storeBytes[parquet.ByteArray])
	case *file.FixedLenByteArrayColumnChunkReader:
		made.readPage = through(typed, storeBytes[parquet.FixedLenByteArray])
	}
	return made
}

// fit returns how many of the next levels, up to the given number, the column has memory for.
func (l *leaf) fit(levels int) (int, error) {
	if !l.Pages.HoldsBytes() {
		return levels, nil
	} else if !l.chunk.HasNext() {
		return levels, pqfile.ReadError(l.chunk.Err())
	}
	return int(min(int64(levels), l.Pages.LevelsWithin(l.passed))), nil
}

// read replaces the batch with up to the given number of levels: fewer only at the column's end.
func (l *leaf) read(levels int) error {
	if l.values.Reset(); int64(cap(l.values.Data)) > max(4*l.Pages.Allowance, 64<<10) {
		l.values.Data = nil // It held a large value.
	}
	l.defined, l.repeated = columns.Resize(l.defined, levels), columns.Resize(l.repeated, levels)
	got := 0
	for got < levels && l.chunk.HasNext() {
		more, err := l.readPage(&l.values, l.defined[got:], l.repeated[got:])
		if err != nil {
			return pqfile.ReadError(err)
		} else if more == 0 {
			return pqfile.ErrShortColumn
		}
		got += more
	}
	l.defined, l.repeated = l.defined[:got], l.repeated[:got]
	l.passed += int64(got)
	if err := l.chunk.Err(); err != nil {
		return pqfile.ReadError(err)
	}
	if full := l.chunk.Descriptor().MaxDefinitionLevel(); l.values.Len() < got && l.values.Len() != pqfile.Count(l.defined, full) {
		return pqfile.ErrShortColumn
	}
	return pqfile.ReadError(l.convert(&l.values))
}

// cursor walks a leaf one level at a time, for values whose rows have no fixed number of levels.
type cursor struct {
	*leaf
	level, value int
}

// noLevel is what a cursor shows at the end of its column. It is less than any real level.
const noLevel = math.MinInt16

// peek returns the next levels without passing them.
func (c *cursor) peek() (defined, repeated int16, err error) {
	if c.level == len(c.defined) {
		c.level, c.value = 0, 0
		levels, err := c.fit(int(min(c.Pages.Allowance/32, 1024)))
		if err == nil {
			err = c.read(levels)
		}
		if err != nil || len(c.defined) == 0 {
			return noLevel, noLevel, err
		}
	}
	return c.defined[c.level], c.repeated[c.level], nil
}

// next passes one level. The value counts only if the definition level is full.
func (c *cursor) next() (columns.Value, error) {
	defined, _, err := c.peek()
	if err != nil {
		return columns.Value{}, err
	} else if defined == noLevel {
		return columns.Value{}, pqfile.ErrShortColumn
	}
	c.level++
	if defined < c.chunk.Descriptor().MaxDefinitionLevel() {
		return columns.Value{}, nil
	}
	c.value++
	return c.values.Value(c.value - 1), nil
}

// skipValue passes one level, and all that follow it inside lists deeper than the given one.
func (c *cursor) skipValue(depth int16) error {
	for {
		if _, err := c.next(); err != nil {
			return err
		}
		if _, repeated, err := c.peek(); err != nil || repeated <= depth {
			return err
		}
	}
}
