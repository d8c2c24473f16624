package columns

import (
	"errors"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// selection is the rows to take from one row group.
type selection struct {
	RowGroup
	count int64
	// wanted has a bit for each row up to the last one wanted. It is nil if all are.
	wanted []uint64
	last   int64
}

func newSelection(rows *roaring.Bitmap, group RowGroup) *selection {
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
	return writeBatch(to.(*ChunkWriter), values, defined, repeated)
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
func (f *File) openMover(way route, chosen *selection, together int) (mover, error) {
	base := moverBase{route: way, file: f, chosen: chosen, row: -1}
	if way.column == noColumn {
		return newMover[int64](base, together)
	}
	var err error
	if base.pages, err = f.openPages(chosen.RowGroup, way.column, together); err != nil {
		return nil, err
	}
	base.chunk = base.pages.decode()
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
	return nil, damageError{fmt.Errorf("unknown physical type %s", base.chunk.Type())}
}

type moverBase struct {
	route
	file   *File
	chosen *selection
	// pages and chunk are nil if nothing is read, or nothing more.
	pages *chunkPages
	chunk file.ColumnChunkReader
	// full is the old definition level at which there is a value.
	full    int16
	convert conversion
	vector  Vector

	// row is the last one of which a level was read, and begun counts the rows of which one was sent.
	row, levelsRead, begun int64
}

type typedMover[T parquet.ColumnTypes] struct {
	moverBase
	// buffer is read into, and unsent is what is left of it. The values may point into a page.
	buffer, unsent levelBatch[T]
}

// levelBatch is a run of levels, and the values of those that have one.
type levelBatch[T parquet.ColumnTypes] struct {
	values            []T
	defined, repeated []int16
}

func newMover[T parquet.ColumnTypes](base moverBase, together int) (_ mover, err error) {
	size := min(max(65536/together, 64), 4096)
	if base.chunk == nil || base.chunk.Descriptor().MaxRepetitionLevel() == 0 {
		size = int(min(int64(size), base.chosen.Rows))
	}
	m := &typedMover[T]{moverBase: base, buffer: levelBatch[T]{make([]T, size), make([]int16, size), make([]int16, size)}}
	if m.field != nil && !m.absent {
		m.convert, err = conversionFor(m.chunk.Descriptor(), *m.field)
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
	m.chunk, m.pages, m.buffer, m.unsent, m.vector = nil, nil, levelBatch[T]{}, levelBatch[T]{}, Vector{}
}

func (m *typedMover[T]) rows() int64 {
	return m.begun - boolAsInt(len(m.unsent.repeated) > 0 && m.unsent.repeated[0] > 0)
}

// fill reads until it has a level to send. At the end it closes the chunk.
func (m *typedMover[T]) fill() error {
	for len(m.unsent.defined) == 0 {
		if err := m.file.ctx.Err(); err != nil {
			return err
		}
		read, err := m.read()
		switch {
		case err != nil:
			return readError(err)
		case len(read.defined) == 0 && m.row+1 != m.chosen.Rows:
			return errShortColumn
		case len(read.defined) == 0 || m.row > m.chosen.last && m.row+1 < m.chosen.Rows:
			m.close()
			return nil
		}
		if m.unsent, err = m.choose(read); err != nil {
			return err
		}
	}
	return nil
}

func (m *typedMover[T]) read() (levelBatch[T], error) {
	into := m.buffer
	clear(into.defined) // A required column leaves them as they are.
	levels, values := int64(len(into.defined)), 0
	switch {
	case m.chunk == nil:
		levels = min(levels, m.chosen.Rows-m.levelsRead)
	case !m.chunk.HasNext():
		return levelBatch[T]{}, m.chunk.Err()
	default:
		if m.pages.holdsBytes() {
			levels = min(levels, m.pages.levelsWithin(m.levelsRead))
		}
		var err error
		if levels, values, err = m.chunk.(pageReader[T]).ReadBatchInPage(levels, into.values, into.defined, into.repeated); err != nil {
			return levelBatch[T]{}, err
		}
		if levels == 0 || values != count(into.defined[:levels], m.full) {
			return levelBatch[T]{}, errShortColumn
		}
	}
	if m.inherited != nil {
		values = m.inherit(any(into.values).([]int64), into.defined[:levels], values)
	}
	m.levelsRead += levels
	return levelBatch[T]{into.values[:values], into.defined[:levels], into.repeated[:levels]}, nil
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

var errLevel = damageError{errors.New("a column has a level that its type does not allow")}

// choose keeps the levels of the chosen rows, in place, and translates them.
func (m *typedMover[T]) choose(batch levelBatch[T]) (levelBatch[T], error) {
	var nextValue, values, levels int
	row, hasValues := m.row, !m.absent
	for level, defined := range batch.defined {
		repeated := batch.repeated[level]
		if repeated == 0 {
			row++
		}
		if int(defined) >= len(m.levels) || defined < 0 || row < 0 {
			return batch, errLevel
		}
		hasValue := hasValues && defined == m.full
		if m.chosen.has(row) && (hasValues || repeated <= m.depth) {
			batch.defined[levels], batch.repeated[levels] = m.levels[defined], repeated
			levels++
			if hasValue {
				batch.values[values] = batch.values[nextValue]
				values++
			}
		}
		nextValue += int(boolAsInt(hasValue))
	}
	m.row = row
	return levelBatch[T]{batch.values[:values], batch.defined[:levels], batch.repeated[:levels]}, nil
}

func (m *typedMover[T]) move(to sink, bytes int64, finishRow bool) (bool, error) {
	batch := m.unsent
	total, longest := lengthsOf(batch.values)
	if err := m.file.checkRowSize(longest); err != nil {
		return false, err
	}
	levels, values := len(batch.defined), len(batch.values)
	if levelBytes := heldLevelBytes(to.Descr()); total+int64(levels)*levelBytes > bytes {
		levels, values = batch.within(to.Descr().MaxDefinitionLevel(), levelBytes, bytes, finishRow)
	}
	if levels == 0 {
		return false, nil
	}
	m.unsent = levelBatch[T]{batch.values[values:], batch.defined[levels:], batch.repeated[levels:]}
	m.begun += int64(count(batch.repeated[:levels], 0))
	if err := m.send(to, batch.values[:values], batch.defined[:levels], batch.repeated[:levels]); err != nil {
		return false, err
	}
	return true, m.fill()
}

// within returns how much of the batch takes the given bytes. With finishRow, that is at least a row.
func (b levelBatch[T]) within(full int16, levelBytes, bytes int64, finishRow bool) (levels, values int) {
	for ; levels < len(b.defined); levels++ {
		finishRow = finishRow && (levels == 0 || b.repeated[levels] > 0)
		hasValue := b.defined[levels] == full && values < len(b.values)
		if bytes -= levelBytes; hasValue {
			length, _ := lengthsOf(b.values[values : values+1])
			bytes -= length
		}
		if bytes < 0 && !finishRow {
			break
		}
		values += int(boolAsInt(hasValue))
	}
	return levels, values
}

func (m *typedMover[T]) send(to sink, values []T, defined, repeated []int16) error {
	if m.field == nil {
		return put(to, values, defined, repeated)
	}
	m.vector.reset()
	switch narrow, isFloat32 := any(values).([]float32); {
	case m.absent && m.standIn != nil:
		for range count(defined, to.Descr().MaxDefinitionLevel()) {
			m.vector.Append(m.field.Kind, m.standIn)
		}
	case m.absent:
	case m.chunk.Type() == to.Descr().PhysicalType() && m.field.Kind != Decimal && (m.field.Kind.IsFloat() || !m.field.Kind.IsInt()):
		return put(to, values, defined, repeated) // A vector would lose the sign of a zero, and copy long values.
	case isFloat32:
		wide := make([]float64, len(narrow))
		for i, number := range narrow {
			wide[i] = float64(number)
		}
		return put(to, wide, defined, repeated)
	default:
		appendStored(&m.vector, values, m.field.Type)
		if err := m.convert(&m.vector); err != nil {
			return readError(err)
		}
	}
	return putVector(to, m.field.Kind, &m.vector, defined, repeated)
}

// lengthsOf measures byte arrays. It returns zeros for other values.
func lengthsOf[T parquet.ColumnTypes](values []T) (total, longest int64) {
	switch typed := any(values).(type) {
	case []parquet.ByteArray:
		for _, value := range typed {
			total, longest = total+int64(len(value)), max(longest, int64(len(value)))
		}
	case []parquet.FixedLenByteArray:
		if len(typed) > 0 {
			longest = int64(len(typed[0]))
		}
		total = longest * int64(len(typed))
	}
	return total, longest
}

// moveAll takes a whole chunk along a route.
func (f *File) moveAll(way route, chosen *selection, to sink) error {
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
