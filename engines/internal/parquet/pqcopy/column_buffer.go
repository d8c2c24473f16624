package pqcopy

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// columnBuffer holds one physical column of some rows in memory. Its last row may be incomplete.
type columnBuffer struct {
	column *schema.Column
	width  int
	// values are in PLAIN encoding. If their width is fixed, a NULL takes as much room as a value. If not, it takes
	// none, and ends holds where each level's value ends.
	values               []byte
	ends                 []int
	defLevels, repLevels []int16
	// starts holds the index of each row's first level. It is only used for repeated columns.
	starts []int
	// longest is the length of the longest value.
	longest int64
}

func newColumnBuffer(column *schema.Column) *columnBuffer {
	return &columnBuffer{column: column, width: pqfile.PlainWidth(column)}
}

// bufferBytesPerLevel returns the memory that a columnBuffer needs for each level, excluding the content of byte
// arrays.
func bufferBytesPerLevel(column *schema.Column) int64 {
	value := int64(pqfile.PlainWidth(column))
	if value == 0 {
		value = pqfile.LengthBytes + 8
	}
	return value + 2 + 2*columns.BoolAsInt(column.MaxRepetitionLevel() > 0)
}

func (b *columnBuffer) Descr() *schema.Column { return b.column }

// bytes returns the buffer's memory use.
func (b *columnBuffer) bytes() int64 {
	return int64(len(b.values) + 8*(len(b.ends)+len(b.starts)) + 2*(len(b.defLevels)+len(b.repLevels)))
}

// offset returns where a level's value starts.
func (b *columnBuffer) offset(level int) int {
	if b.width > 0 || level == 0 {
		return level * b.width
	}
	return b.ends[level-1]
}

func (b *columnBuffer) Write(batch pqfile.PlainBatch) error {
	if b.column.MaxRepetitionLevel() > 0 {
		for i, level := range batch.RepLevels {
			if level == 0 {
				b.starts = append(b.starts, len(b.defLevels)+i)
			}
		}
		b.repLevels = append(b.repLevels, batch.RepLevels...)
	}
	b.defLevels = append(reserve(b.defLevels, len(batch.DefLevels)), batch.DefLevels...)
	b.values = reserve(b.values, max(len(batch.Values), len(batch.DefLevels)*b.width))
	maxDefLevel, rest := b.column.MaxDefinitionLevel(), batch.Values
	switch b.longest = max(b.longest, int64(b.width)); {
	case b.width == 0:
		b.ends = reserve(b.ends, len(batch.DefLevels))
		end := len(b.values)
		for _, level := range batch.DefLevels {
			if level == maxDefLevel {
				size := pqfile.PlainSize(rest, 0)
				end, rest, b.longest = end+size, rest[size:], max(b.longest, int64(size))
			}
			b.ends = append(b.ends, end)
		}
		b.values = append(b.values, batch.Values...)
	case len(rest) == len(batch.DefLevels)*b.width:
		b.values = append(b.values, rest...)
	default:
		for _, level := range batch.DefLevels {
			if level == maxDefLevel {
				b.values, rest = append(b.values, rest[:b.width]...), rest[b.width:]
			} else {
				b.values = b.values[:len(b.values)+b.width]
			}
		}
	}
	return nil
}

// reserve makes room by doubling. append would grow by a quarter, and touch memory that may never be used.
func reserve[S ~[]E, E any](slice S, more int) S {
	if len(slice)+more <= cap(slice) {
		return slice
	}
	return append(make(S, 0, 2*len(slice)+more), slice...)
}

// levelsOf returns where a row's levels start and end.
func (b *columnBuffer) levelsOf(row int) (first, end int) {
	switch {
	case b.column.MaxRepetitionLevel() == 0:
		return row, row + 1
	case row+1 < len(b.starts):
		return b.starts[row], b.starts[row+1]
	}
	return b.starts[row], len(b.defLevels)
}

// appendValues appends the values of some levels, with nothing for a NULL.
func (b *columnBuffer) appendValues(to []byte, first, end int) []byte {
	if b.width == 0 || end-first > 1 && pqfile.AllEqual(b.defLevels[first:end], b.column.MaxDefinitionLevel()) {
		return append(to, b.values[b.offset(first):b.offset(end)]...)
	}
	for level := first; level < end; level++ {
		if b.defLevels[level] == b.column.MaxDefinitionLevel() {
			to = append(to, b.values[level*b.width:][:b.width]...)
		}
	}
	return to
}

const levelsPerBatch = 4096

// writeRows writes these rows, in this order.
func (b *columnBuffer) writeRows(to *pqwrite.ChunkWriter, rows []int32) error {
	var batch pqfile.PlainBatch
	var spans [][2]int
	for len(rows) > 0 {
		batch = pqfile.PlainBatch{Values: batch.Values[:0], DefLevels: batch.DefLevels[:0], RepLevels: batch.RepLevels[:0]}
		some := rows[:min(int64(len(rows)), levelsPerBatch, pqwrite.PageBytes/4/(b.longest+1)+1)]
		switch first := int(some[0]); {
		case b.column.MaxRepetitionLevel() > 0:
			some = some[:b.gatherRepeated(&batch, some)]
		case int(some[len(some)-1]) == first+len(some)-1 && slices.IsSorted(some):
			batch.Values, batch.DefLevels = b.appendValues(batch.Values, first, first+len(some)), append(batch.DefLevels, b.defLevels[first:][:len(some)]...)
		default:
			spans = b.gather(&batch, some, spans[:0])
		}
		if err := to.Write(batch); err != nil {
			return err
		}
		rows = rows[len(some):]
	}
	return nil
}

// gatherRepeated adds rows until the batch is full, and returns how many.
func (b *columnBuffer) gatherRepeated(batch *pqfile.PlainBatch, rows []int32) (added int) {
	for ; added < len(rows) && len(batch.DefLevels) < levelsPerBatch && len(batch.Values) < pqwrite.PageBytes/4; added++ {
		first, end := b.levelsOf(int(rows[added]))
		batch.Values = b.appendValues(batch.Values, first, end)
		batch.DefLevels, batch.RepLevels = append(batch.DefLevels, b.defLevels[first:end]...), append(batch.RepLevels, b.repLevels[first:end]...)
	}
	return added
}

// gather adds scattered rows. Nearly every read misses the cache, and in short loops the processor overlaps those misses.
// spans is scratch space, which it returns.
func (b *columnBuffer) gather(batch *pqfile.PlainBatch, rows []int32, spans [][2]int) [][2]int {
	for _, row := range rows {
		batch.DefLevels = append(batch.DefLevels, b.defLevels[row])
	}
	present, values := b.column.MaxDefinitionLevel(), batch.Values
	for i, row := range rows {
		if batch.DefLevels[i] == present {
			spans = append(spans, [2]int{b.offset(int(row)), b.offset(int(row) + 1)})
		}
	}
	for _, span := range spans {
		switch value := b.values[span[0]:span[1]]; b.width {
		case 4:
			values = binary.LittleEndian.AppendUint32(values, binary.LittleEndian.Uint32(value))
		case 8:
			values = binary.LittleEndian.AppendUint64(values, binary.LittleEndian.Uint64(value))
		default:
			values = append(values, value...)
		}
	}
	batch.Values = values
	return spans
}

// read fills a vector with rows from first, stopping at end or earlier. The column must not be repeated. Text and binary
// values are truncated to maxBytes.
func (b *columnBuffer) read(into *columns.Vector, field columns.Field, first, end, maxBytes int) error {
	convert, err := pqread.ConversionFor(b.column, field)
	if err != nil {
		return err
	}
	end = min(end, first+int(min(levelsPerBatch, pqwrite.PageBytes/(min(b.longest, int64(maxBytes))+1)+1)))
	into.Reset()
	switch b.column.PhysicalType() {
	case parquet.Types.Boolean:
		pqread.AppendStored(into, pqfile.AsNumbers[bool](b.appendValues(nil, first, end)), field.Type)
	case parquet.Types.Int32:
		pqread.AppendStored(into, pqfile.AsNumbers[int32](b.appendValues(nil, first, end)), field.Type)
	case parquet.Types.Int64:
		pqread.AppendStored(into, pqfile.AsNumbers[int64](b.appendValues(nil, first, end)), field.Type)
	case parquet.Types.Int96:
		pqread.AppendStored(into, pqfile.AsNumbers[parquet.Int96](b.appendValues(nil, first, end)), field.Type)
	case parquet.Types.Float:
		pqread.AppendStored(into, pqfile.AsNumbers[float32](b.appendValues(nil, first, end)), field.Type)
	case parquet.Types.Double:
		pqread.AppendStored(into, pqfile.AsNumbers[float64](b.appendValues(nil, first, end)), field.Type)
	default:
		b.readBytes(into, first, end, maxBytes)
	}
	if err := convert(into); err != nil {
		return err
	}
	if into.Len() < end-first {
		into.InsertNulls(field.Kind, b.defLevels[first:end], b.column.MaxDefinitionLevel())
	}
	return nil
}

func (b *columnBuffer) readBytes(into *columns.Vector, first, end, maxBytes int) {
	for level := first; level < end; level++ {
		if b.defLevels[level] != b.column.MaxDefinitionLevel() {
			continue
		}
		value := b.values[b.offset(level):b.offset(level+1)]
		if b.width == 0 {
			value = value[pqfile.LengthBytes:]
		}
		into.Data = append(into.Data, value[:min(len(value), maxBytes)]...)
		into.EndValue()
	}
}

// discard removes the given number of rows from the front.
func (b *columnBuffer) discard(rows int) {
	if rows == 0 {
		return
	}
	_, levels := b.levelsOf(rows - 1)
	bytes := b.offset(levels)
	b.values, b.defLevels = keepFrom(b.values, bytes), keepFrom(b.defLevels, levels)
	if b.column.MaxRepetitionLevel() > 0 {
		b.repLevels, b.starts = keepFrom(b.repLevels, levels), keepFrom(b.starts, rows)
		for i := range b.starts {
			b.starts[i] -= levels
		}
	}
	if b.width == 0 {
		b.ends, b.longest = keepFrom(b.ends, levels), 0
		for i := range b.ends {
			b.ends[i] -= bytes
			b.longest = max(b.longest, int64(b.ends[i]-b.offset(i)))
		}
	}
}

// keepFrom drops the elements before first. It reuses the backing array, unless that was less than a quarter full.
func keepFrom[S ~[]E, E any](slice S, first int) S {
	if cap(slice) > 4*len(slice) {
		return append(S(nil), slice[first:]...)
	}
	return slice[:copy(slice, slice[first:])]
}
