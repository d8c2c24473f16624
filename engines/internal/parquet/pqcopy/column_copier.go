package pqcopy

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// sink is a *pqwrite.ChunkWriter, a *pqwrite.Statistics or a *columnBuffer. It keeps no reference to a batch.
type sink interface {
	Descr() *schema.Column
	Write(pqfile.PlainBatch) error
}

var plainBuffers = sync.Pool{New: func() any { return new([]byte) }}

// put writes dense values (no entries for NULLs) and their levels to a sink, about a page at a time.
func put[T parquet.ColumnTypes](to sink, values []T, defLevels, repLevels []int16) error {
	plain := plainBuffers.Get().(*[]byte)
	defer plainBuffers.Put(plain)
	total, _ := pqfile.ByteArrayLengths(values)
	for rest := (pqfile.LevelBatch[T]{Values: values, DefLevels: defLevels, RepLevels: repLevels}); len(rest.DefLevels) > 0; {
		levels, count := len(rest.DefLevels), len(rest.Values)
		if total > pqwrite.PageBytes {
			levels, count = rest.PrefixWithin(to.Descr().MaxDefinitionLevel(), 0, pqwrite.PageBytes, true)
		}
		*plain = pqfile.AppendPlain((*plain)[:0], rest.Values[:count])
		if err := to.Write(pqfile.PlainBatch{Values: *plain, DefLevels: rest.DefLevels[:levels], RepLevels: rest.RepLevels[:levels]}); err != nil {
			return err
		}
		rest = pqfile.LevelBatch[T]{Values: rest.Values[count:], DefLevels: rest.DefLevels[levels:], RepLevels: rest.RepLevels[levels:]}
	}
	return nil
}

// columnCopier copies the selected rows of one column chunk as a columnMapping describes, a batch at a time.
type columnCopier interface {
	// copyBatch sends at most one batch, and no more than a columnBuffer can hold in the given bytes. With
	// finishRow, that limit does not apply to the first row. It reports whether it sent anything.
	copyBatch(to sink, bytes int64, finishRow bool) (bool, error)
	// rows returns the number of complete rows that have been sent.
	rows() int64
	close()
}

// openCopier opens a column chunk for copying. openColumns is how many chunks share the memory budget for pages.
func (s sourceFile) openCopier(mapping columnMapping, selected *selection, openColumns int) (columnCopier, error) {
	base := copierBase{columnMapping: mapping, file: s, selected: selected, row: -1}
	if mapping.column == noColumn {
		return newCopier[int64](base, openColumns)
	}
	var err error
	if base.pages, err = s.OpenPages(selected.RowGroup, mapping.column, openColumns); err != nil {
		return nil, err
	}
	base.chunk = base.pages.NewDecoder()
	base.maxDefLevel = base.chunk.Descriptor().MaxDefinitionLevel()
	switch base.chunk.Type() {
	case parquet.Types.Boolean:
		return newCopier[bool](base, openColumns)
	case parquet.Types.Int32:
		return newCopier[int32](base, openColumns)
	case parquet.Types.Int64:
		return newCopier[int64](base, openColumns)
	case parquet.Types.Int96:
		return newCopier[parquet.Int96](base, openColumns)
	case parquet.Types.Float:
		return newCopier[float32](base, openColumns)
	case parquet.Types.Double:
		return newCopier[float64](base, openColumns)
	case parquet.Types.ByteArray:
		return newCopier[parquet.ByteArray](base, openColumns)
	case parquet.Types.FixedLenByteArray:
		return newCopier[parquet.FixedLenByteArray](base, openColumns)
	}
	return nil, pqfile.MarkDamaged(fmt.Errorf("unknown physical type %s", base.chunk.Type()))
}

type copierBase struct {
	columnMapping
	file     sourceFile
	selected *selection
	// pages and chunk are nil if the mapping has no source column, and after close.
	pages *pqfile.ChunkPages
	chunk file.ColumnChunkReader
	// maxDefLevel is the source column's maximum definition level.
	maxDefLevel int16
	convert     pqread.Conversion
	vector      columns.Vector

	// row is the last row that a level was read from. rowsStarted counts the rows of which at least one level
	// was sent.
	row, levelsRead, rowsStarted int64
}

type typedCopier[T parquet.ColumnTypes] struct {
	copierBase
	// buffer receives each read, and unsent is the part that has not been sent yet. The values may point into a
	// page.
	buffer *pqfile.LevelBatch[T]
	unsent pqfile.LevelBatch[T]
}

// batchPools holds a *sync.Pool of batches for each type. A merge of small files would otherwise spend much of its time
// on allocating them.
var batchPools sync.Map

func batchPool[T parquet.ColumnTypes]() *sync.Pool {
	pool, _ := batchPools.LoadOrStore(reflect.TypeFor[T](), new(sync.Pool))
	return pool.(*sync.Pool)
}

func takeBatch[T parquet.ColumnTypes](size int) *pqfile.LevelBatch[T] {
	batch, isReused := batchPool[T]().Get().(*pqfile.LevelBatch[T])
	if !isReused {
		batch = new(pqfile.LevelBatch[T])
	}
	batch.Values, batch.DefLevels, batch.RepLevels = columns.Resize(batch.Values, size), columns.Resize(batch.DefLevels, size), columns.Resize(batch.RepLevels, size)
	clear(batch.RepLevels) // A column that is not repeated leaves them as they are.
	return batch
}

func newCopier[T parquet.ColumnTypes](base copierBase, openColumns int) (_ columnCopier, err error) {
	size := min(max(65536/openColumns, 64), 4096)
	if base.chunk == nil || base.chunk.Descriptor().MaxRepetitionLevel() == 0 {
		size = int(min(int64(size), base.selected.Rows))
	}
	c := &typedCopier[T]{copierBase: base, buffer: takeBatch[T](size)}
	if c.chunk != nil && c.chunk.Descriptor().MaxRepetitionLevel() == 0 {
		c.pages.Bypass = &c.copierBase
	}
	if c.field != nil && !c.absent {
		c.convert, err = pqread.ConversionFor(c.chunk.Descriptor(), *c.field)
	}
	if err == nil {
		err = c.fill()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *typedCopier[T]) close() {
	if c.chunk != nil {
		_ = c.chunk.Close() // It only releases memory.
	}
	if c.buffer != nil {
		clear(c.buffer.Values) // They may point into a page.
		batchPool[T]().Put(c.buffer)
	}
	c.chunk, c.pages, c.buffer, c.unsent, c.vector = nil, nil, nil, pqfile.LevelBatch[T]{}, columns.Vector{}
}

func (c *typedCopier[T]) rows() int64 {
	return c.rowsStarted - columns.BoolAsInt(len(c.unsent.RepLevels) > 0 && c.unsent.RepLevels[0] > 0)
}

// fill reads until it has a level to send. At the end it closes the chunk.
func (c *typedCopier[T]) fill() error {
	for len(c.unsent.DefLevels) == 0 {
		if err := c.file.Ctx.Err(); err != nil {
			return err
		}
		read, err := c.read()
		switch {
		case err != nil:
			return pqfile.ClassifyReadError(err)
		case len(read.DefLevels) == 0 && c.row+1 != c.selected.Rows:
			return pqfile.ErrShortColumn
		case len(read.DefLevels) == 0 || c.row > c.selected.last && c.row+1 < c.selected.Rows:
			c.close()
			return nil
		}
		if c.unsent, err = c.filterAndMap(read); err != nil {
			return err
		}
	}
	return nil
}

func (c *typedCopier[T]) read() (pqfile.LevelBatch[T], error) {
	into := *c.buffer
	clear(into.DefLevels) // A required column leaves them as they are.
	levels, values := int64(len(into.DefLevels)), 0
	switch {
	case c.chunk == nil:
		levels = min(levels, c.selected.Rows-c.levelsRead)
	case !c.chunk.HasNext():
		return pqfile.LevelBatch[T]{}, c.chunk.Err()
	default:
		if c.pages.IsByteArray() {
			levels = min(levels, c.pages.LevelsWithinBudget(c.levelsRead))
		}
		var err error
		if levels, values, err = c.chunk.(pqfile.BatchReader[T]).ReadBatchInPage(levels, into.Values, into.DefLevels, into.RepLevels); err != nil {
			return pqfile.LevelBatch[T]{}, err
		}
		if levels == 0 || values != pqfile.CountLevel(into.DefLevels[:levels], c.maxDefLevel) {
			return pqfile.LevelBatch[T]{}, pqfile.ErrShortColumn
		}
	}
	if c.inherited != nil {
		values = c.fillInherited(any(into.Values).([]int64), into.DefLevels[:levels], values)
	}
	c.levelsRead += levels
	return pqfile.LevelBatch[T]{Values: into.Values[:values], DefLevels: into.DefLevels[:levels], RepLevels: into.RepLevels[:levels]}, nil
}

// fillInherited moves the dense stored values to their rows, and gives each NULL row the value that it inherits
// from its position.
func (c *copierBase) fillInherited(values []int64, defLevels []int16, stored int) int {
	for row := len(defLevels) - 1; row >= 0; row-- {
		if stored > 0 && defLevels[row] == c.maxDefLevel {
			stored--
			values[row] = values[stored]
		} else {
			values[row] = c.inherited.First + c.inherited.Step*(c.selected.First+c.levelsRead+int64(row))
		}
		defLevels[row] = c.maxDefLevel
	}
	return len(defLevels)
}

var errLevel = pqfile.MarkDamaged(errors.New("a column has a level that its type does not allow"))

// filterAndMap keeps only the selected rows, in place, and maps their definition levels to those of the target
// column.
func (c *typedCopier[T]) filterAndMap(batch pqfile.LevelBatch[T]) (pqfile.LevelBatch[T], error) {
	if !c.absent && len(batch.Values) == len(batch.DefLevels) && c.levels[c.maxDefLevel] == c.maxDefLevel && pqfile.AllEqual(batch.RepLevels, 0) {
		return c.filterFlat(batch), nil
	}
	var nextValue, values, levels int
	row, hasValues := c.row, !c.absent
	for level, defLevel := range batch.DefLevels {
		repLevel := batch.RepLevels[level]
		if repLevel == 0 {
			row++
		}
		if int(defLevel) >= len(c.levels) || defLevel < 0 || row < 0 {
			return batch, errLevel
		}
		hasValue := hasValues && defLevel == c.maxDefLevel
		if c.selected.has(row) && (hasValues || repLevel <= c.depth) {
			batch.DefLevels[levels], batch.RepLevels[levels] = c.levels[defLevel], repLevel
			levels++
			if hasValue {
				batch.Values[values] = batch.Values[nextValue]
				values++
			}
		}
		nextValue += int(columns.BoolAsInt(hasValue))
	}
	c.row = row
	return pqfile.LevelBatch[T]{Values: batch.Values[:values], DefLevels: batch.DefLevels[:levels], RepLevels: batch.RepLevels[:levels]}, nil
}

// filterFlat is filterAndMap for the usual batch, in which each row is one value and all levels are the same.
func (c *typedCopier[T]) filterFlat(batch pqfile.LevelBatch[T]) pqfile.LevelBatch[T] {
	first, rows, kept := c.row+1, int64(len(batch.Values)), len(batch.Values)
	if c.row += rows; c.selected.countIn(first, rows) < rows {
		kept = 0
		for i, value := range batch.Values {
			batch.Values[kept] = value
			kept += int(columns.BoolAsInt(c.selected.has(first + int64(i))))
		}
	}
	return pqfile.LevelBatch[T]{Values: batch.Values[:kept], DefLevels: batch.DefLevels[:kept], RepLevels: batch.RepLevels[:kept]}
}

func (c *typedCopier[T]) copyBatch(to sink, bytes int64, finishRow bool) (bool, error) {
	batch := c.unsent
	total, longest := pqfile.ByteArrayLengths(batch.Values)
	if err := c.file.CheckRowSize(longest); err != nil {
		return false, err
	}
	levels, values := len(batch.DefLevels), len(batch.Values)
	if levelBytes := bufferBytesPerLevel(to.Descr()); total+int64(levels)*levelBytes > bytes {
		levels, values = batch.PrefixWithin(to.Descr().MaxDefinitionLevel(), levelBytes, bytes, finishRow)
	}
	if levels == 0 {
		return false, nil
	}
	c.unsent = pqfile.LevelBatch[T]{Values: batch.Values[values:], DefLevels: batch.DefLevels[levels:], RepLevels: batch.RepLevels[levels:]}
	c.rowsStarted += int64(pqfile.CountLevel(batch.RepLevels[:levels], 0))
	if err := c.send(to, batch.Values[:values], batch.DefLevels[:levels], batch.RepLevels[:levels]); err != nil {
		return false, err
	}
	return true, c.fill()
}

func (c *typedCopier[T]) send(to sink, values []T, defLevels, repLevels []int16) error {
	if c.field == nil {
		return put(to, values, defLevels, repLevels)
	}
	c.vector.Reset()
	switch narrow, isFloat32 := any(values).([]float32); {
	case c.absent && c.fallback != nil:
		for range pqfile.CountLevel(defLevels, to.Descr().MaxDefinitionLevel()) {
			c.vector.Append(c.field.Kind, c.fallback)
		}
	case c.absent:
	case c.chunk.Type() == to.Descr().PhysicalType() && c.field.Kind != columns.Decimal && (c.field.Kind.IsFloat() || !c.field.Kind.IsInt()):
		return put(to, values, defLevels, repLevels) // A vector would lose the sign of a zero, and copy long values.
	case isFloat32:
		wide := make([]float64, len(narrow))
		for i, number := range narrow {
			wide[i] = float64(number)
		}
		return put(to, wide, defLevels, repLevels)
	default:
		pqread.AppendStored(&c.vector, values, c.field.Type)
		if err := c.convert(&c.vector); err != nil {
			return pqfile.ClassifyReadError(err)
		}
	}
	return putVector(to, c.field.Kind, &c.vector, defLevels, repLevels)
}

// copyChunk copies all the selected rows of one column chunk.
func (s sourceFile) copyChunk(mapping columnMapping, selected *selection, to sink) error {
	from, err := s.openCopier(mapping, selected, 1)
	if err != nil {
		return err
	}
	defer from.close()
	for copied := true; copied && err == nil; {
		copied, err = from.copyBatch(to, math.MaxInt64, false)
	}
	return err
}
