package pqcopy

import (
	"errors"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// selection is the rows to take from one row group.
type selection struct {
	pqfile.RowGroup
	count int64
	// wanted has a bit for each row up to the last one wanted. It is nil if all are.
	wanted []uint64
	last   int64
}

func newSelection(rows *roaring.Bitmap, group pqfile.RowGroup) *selection {
	chosen := &selection{RowGroup: group, last: group.Rows - 1}
	chosen.count = int64(rows.CardinalityInRange(uint64(group.First), uint64(group.First+group.Rows)))
	if chosen.count == group.Rows {
		return chosen
	}
	positions := rows.Iterator()
	positions.AdvanceIfNeeded(uint32(group.First))
	for range chosen.count {
		chosen.last = int64(positions.Next()) - group.First
		for int64(len(chosen.wanted)) <= chosen.last/64 {
			chosen.wanted = append(chosen.wanted, 0)
		}
		chosen.wanted[chosen.last/64] |= 1 << (chosen.last % 64)
	}
	return chosen
}

func (s *selection) has(row int64) bool {
	return row >= 0 && row <= s.last && (s.wanted == nil || s.wanted[row>>6]&(1<<(row&63)) != 0)
}

// sink is a *ChunkWriter or a column that is held in memory.
type sink interface{ Descr() *schema.Column }

// put takes the values side by side, without the NULLs. The sink keeps no reference to them.
func put[T parquet.ColumnTypes](to sink, values []T, defined, repeated []int16) error {
	if buffer, isHeld := to.(*heldValues[T]); isHeld {
		buffer.add(values, defined, repeated)
		return nil
	}
	return pqwrite.WriteBatch(to.(*pqwrite.ChunkWriter), values, defined, repeated)
}

// mover takes the chosen rows of one column chunk along a route, a batch at a time.
type mover interface {
	// move sends at most a batch, and only what takes the given number of bytes to hold. With finishRow,
	// that bound does not apply to the first row. It reports whether it sent anything.
	move(to sink, bytes int64, finishRow bool) (bool, error)
	// rows is the number of rows that have been sent whole.
	rows() int64
	close()
}

// openMover opens one of the chunks, of the given number, that are read side by side.
func (f sourceFile) openMover(way route, chosen *selection, together int) (mover, error) {
	base := moverBase{route: way, file: f, chosen: chosen, row: -1}
	if way.column == noColumn {
		return newMover[int64](base, together)
	}
	var err error
	if base.pages, err = f.OpenPages(chosen.RowGroup, way.column, together); err != nil {
		return nil, err
	}
	base.chunk = base.pages.Decode()
	base.full = base.chunk.Descriptor().MaxDefinitionLevel()
	switch base.chunk.Type() {
	case parquet.Types.Boolean:
		return newMover[bool](base, together)
	case parquet.Types.Int32:
		return newMover[int32](base, together)
	case parquet.Types.Int64:
		return newMover[int64](base, together)
	case parquet.Types.Int96:
		return newMover[parquet.Int96](base, together)
	case parquet.Types.Float:
		return newMover[float32](base, together)
	case parquet.Types.Double:
		return newMover[float64](base, together)
	case parquet.Types.ByteArray:
		return newMover[parquet.ByteArray](base, together)
	case parquet.Types.FixedLenByteArray:
		return newMover[parquet.FixedLenByteArray](base, together)
	}
	return nil, pqfile.Damage(fmt.Errorf("unknown physical type %s", base.chunk.Type()))
}

type moverBase struct {
	route
	file   sourceFile
	chosen *selection
	// pages and chunk are nil if nothing is read, or nothing more.
	pages *pqfile.ChunkPages
	chunk file.ColumnChunkReader
	// full is the old definition level at which there is a value.
	full    int16
	convert pqread.Conversion
	vector  columns.Vector

	// row is the last one of which a level was read, and begun counts the rows of which one was sent.
	row, levelsRead, begun int64
}

type typedMover[T parquet.ColumnTypes] struct {
	moverBase
	// buffer is read into, and unsent is what is left of it. The values may point into a page.
	buffer, unsent pqfile.LevelBatch[T]
}

func newMover[T parquet.ColumnTypes](base moverBase, together int) (_ mover, err error) {
	size := min(max(65536/together, 64), 4096)
	if base.chunk == nil || base.chunk.Descriptor().MaxRepetitionLevel() == 0 {
		size = int(min(int64(size), base.chosen.Rows))
	}
	m := &typedMover[T]{moverBase: base, buffer: pqfile.LevelBatch[T]{make([]T, size), make([]int16, size), make([]int16, size)}}
	if m.field != nil && !m.absent {
		m.convert, err = pqread.ConversionFor(m.chunk.Descriptor(), *m.field)
	}
	if err == nil {
		err = m.fill()
	}
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *typedMover[T]) close() {
	if m.chunk != nil {
		_ = m.chunk.Close() // It only releases memory.
	}
	m.chunk, m.pages, m.buffer, m.unsent, m.vector = nil, nil, pqfile.LevelBatch[T]{}, pqfile.LevelBatch[T]{}, columns.Vector{}
}

func (m *typedMover[T]) rows() int64 {
	return m.begun - columns.BoolAsInt(len(m.unsent.Repeated) > 0 && m.unsent.Repeated[0] > 0)
}

// fill reads until it has a level to send. At the end it closes the chunk.
func (m *typedMover[T]) fill() error {
	for len(m.unsent.Defined) == 0 {
		if err := m.file.Ctx.Err(); err != nil {
			return err
		}
		read, err := m.read()
		switch {
		case err != nil:
			return pqfile.ReadError(err)
		case len(read.Defined) == 0 && m.row+1 != m.chosen.Rows:
			return pqfile.ErrShortColumn
		case len(read.Defined) == 0 || m.row > m.chosen.last && m.row+1 < m.chosen.Rows:
			m.close()
			return nil
		}
		if m.unsent, err = m.choose(read); err != nil {
			return err
		}
	}
	return nil
}

func (m *typedMover[T]) read() (pqfile.LevelBatch[T], error) {
	into := m.buffer
	clear(into.Defined) // A required column leaves them as they are.
	levels, values := int64(len(into.Defined)), 0
	switch {
	case m.chunk == nil:
		levels = min(levels, m.chosen.Rows-m.levelsRead)
	case !m.chunk.HasNext():
		return pqfile.LevelBatch[T]{}, m.chunk.Err()
	default:
		if m.pages.HoldsBytes() {
			levels = min(levels, m.pages.LevelsWithin(m.levelsRead))
		}
		var err error
		if levels, values, err = m.chunk.(pqfile.PageReader[T]).ReadBatchInPage(levels, into.Values, into.Defined, into.Repeated); err != nil {
			return pqfile.LevelBatch[T]{}, err
		}
		if levels == 0 || values != pqfile.Count(into.Defined[:levels], m.full) {
			return pqfile.LevelBatch[T]{}, pqfile.ErrShortColumn
		}
	}
	if m.inherited != nil {
		values = m.inherit(any(into.Values).([]int64), into.Defined[:levels], values)
	}
	m.levelsRead += levels
	return pqfile.LevelBatch[T]{into.Values[:values], into.Defined[:levels], into.Repeated[:levels]}, nil
}

// inherit spreads the stored values to their rows, and gives the other rows those of their positions.
func (m *moverBase) inherit(values []int64, defined []int16, stored int) int {
	for row := len(defined) - 1; row >= 0; row-- {
		if stored > 0 && defined[row] == m.full {
			stored--
			values[row] = values[stored]
		} else {
			values[row] = m.inherited.First + m.inherited.Step*(m.chosen.First+m.levelsRead+int64(row))
		}
		defined[row] = m.full
	}
	return len(defined)
}

var errLevel = pqfile.Damage(errors.New("a column has a level that its type does not allow"))

// choose keeps the levels of the chosen rows, in place, and translates them.
func (m *typedMover[T]) choose(batch pqfile.LevelBatch[T]) (pqfile.LevelBatch[T], error) {
	var nextValue, values, levels int
	row, hasValues := m.row, !m.absent
	for level, defined := range batch.Defined {
		repeated := batch.Repeated[level]
		if repeated == 0 {
			row++
		}
		if int(defined) >= len(m.levels) || defined < 0 || row < 0 {
			return batch, errLevel
		}
		hasValue := hasValues && defined == m.full
		if m.chosen.has(row) && (hasValues || repeated <= m.depth) {
			batch.Defined[levels], batch.Repeated[levels] = m.levels[defined], repeated
			levels++
			if hasValue {
				batch.Values[values] = batch.Values[nextValue]
				values++
			}
		}
		nextValue += int(columns.BoolAsInt(hasValue))
	}
	m.row = row
	return pqfile.LevelBatch[T]{batch.Values[:values], batch.Defined[:levels], batch.Repeated[:levels]}, nil
}

func (m *typedMover[T]) move(to sink, bytes int64, finishRow bool) (bool, error) {
	batch := m.unsent
	total, longest := pqfile.LengthsOf(batch.Values)
	if err := m.file.CheckRowSize(longest); err != nil {
		return false, err
	}
	levels, values := len(batch.Defined), len(batch.Values)
	if levelBytes := heldLevelBytes(to.Descr()); total+int64(levels)*levelBytes > bytes {
		levels, values = batch.Within(to.Descr().MaxDefinitionLevel(), levelBytes, bytes, finishRow)
	}
	if levels == 0 {
		return false, nil
	}
	m.unsent = pqfile.LevelBatch[T]{batch.Values[values:], batch.Defined[levels:], batch.Repeated[levels:]}
	m.begun += int64(pqfile.Count(batch.Repeated[:levels], 0))
	if err := m.send(to, batch.Values[:values], batch.Defined[:levels], batch.Repeated[:levels]); err != nil {
		return false, err
	}
	return true, m.fill()
}

func (m *typedMover[T]) send(to sink, values []T, defined, repeated []int16) error {
	if m.field == nil {
		return put(to, values, defined, repeated)
	}
	m.vector.Reset()
	switch narrow, isFloat32 := any(values).([]float32); {
	case m.absent && m.standIn != nil:
		for range pqfile.Count(defined, to.Descr().MaxDefinitionLevel()) {
			m.vector.Append(m.field.Kind, m.standIn)
		}
	case m.absent:
	case m.chunk.Type() == to.Descr().PhysicalType() && m.field.Kind != columns.Decimal && (m.field.Kind.IsFloat() || !m.field.Kind.IsInt()):
		return put(to, values, defined, repeated) // A vector would lose the sign of a zero, and copy long values.
	case isFloat32:
		wide := make([]float64, len(narrow))
		for i, number := range narrow {
			wide[i] = float64(number)
		}
		return put(to, wide, defined, repeated)
	default:
		pqread.AppendStored(&m.vector, values, m.field.Type)
		if err := m.convert(&m.vector); err != nil {
			return pqfile.ReadError(err)
		}
	}
	return putVector(to, m.field.Kind, &m.vector, defined, repeated)
}

// moveAll takes a whole chunk along a route.
func (f sourceFile) moveAll(way route, chosen *selection, to sink) error {
	from, err := f.openMover(way, chosen, 1)
	if err != nil {
		return err
	}
	defer from.close()
	for moved := true; moved && err == nil; {
		moved, err = from.move(to, math.MaxInt64, false)
	}
	return err
}
