package keyscan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/rank"
)

// keyEncoder encodes batches of column values as the ranker's records. It belongs to one goroutine, and reuses its
// buffers.
type keyEncoder struct {
	rule   *BoundRule
	writer *rank.Writer

	file *FileScan
	// origins reads the current file's row origins. It is set only if the file has OriginRanks.
	origins      *lake.OriginReader
	batchOrigins []lake.RowOrigin

	// selected holds the sorted indexes of the batch's rows that have not been filtered out. allIndexes is 0, 1,
	// 2, ….
	selected, allIndexes []int32
	// markers is the part of selected that is delete markers.
	markers []int32
	// These have an entry for each selected row.
	rows              []rank.Row
	gathered          []int64
	orders, sequences []uint64

	key, order []byte
}

func (e *keyEncoder) beginFile(ctx context.Context, file *FileScan, source pqread.Source) (err error) {
	if file != e.file && len(file.OriginRanks) > 0 {
		e.origins, err = lake.ReadOrigins(ctx, file.file, source)
	}
	e.file = file
	return err
}

func (e *keyEncoder) addBatch(batch columns.Batch, skipped *roaring.Bitmap) error {
	keys, rest := batch.Vectors[:len(e.rule.keyColumns)], batch.Vectors[len(e.rule.keyColumns):]
	order, tested := rest[:len(e.rule.orderColumns)], rest[len(e.rule.orderColumns):]

	e.selectAllBut(batch, skipped)
	for i := range e.rule.Conditions {
		e.selected = e.rule.Conditions[i].Select(tested[i], e.selected)
	}
	if err := e.checkReadable(batch.Vectors); err != nil {
		return err
	}
	atomic.AddInt64(&e.file.Rows, int64(len(e.selected)))
	mayBeMissing := slices.ContainsFunc(keys, func(key *columns.Vector) bool { return len(key.Null) > 0 }) || e.mayBeEmpty(keys)
	if mayBeMissing {
		atomic.AddInt64(&e.file.NullKeyRows, e.countMissingKeys(keys))
	}

	e.setRows(rank.Row(e.file.FirstRow+batch.First), keys, mayBeMissing)
	e.flagMarkers(tested[len(e.rule.Conditions):])
	return e.write(batch, keys, order)
}

// addTombstones adds a batch of the rule's RankedColumns.
func (e *keyEncoder) addTombstones(batch columns.Batch) error {
	keys, order := batch.Vectors[:len(e.rule.keyColumns)], batch.Vectors[len(e.rule.keyColumns):]
	e.selectAllBut(batch, roaring.New())
	e.setRows(0, keys, true)
	for i := range e.rows {
		e.rows[i] |= rank.Tombstone
	}
	return e.write(batch, keys, order)
}

func (e *keyEncoder) flagMarkers(tested []*columns.Vector) {
	if len(tested) == 0 {
		return
	}
	e.markers = append(e.markers[:0], e.selected...)
	for i := range tested {
		e.markers = e.rule.markerConditions[i].Select(tested[i], e.markers)
	}
	for _, row := range e.markers {
		at, _ := slices.BinarySearch(e.selected, row)
		e.rows[at] |= rank.Marker
	}
}

func (e *keyEncoder) write(batch columns.Batch, keys, order []*columns.Vector) error {
	e.setOrders(order)
	if err := e.setSequences(batch); err != nil {
		return err
	}
	switch {
	case e.rule.Layout.WideKey:
		return e.addWide(keys, order)
	case e.rule.Layout.TieBreak:
		return e.writer.AddNarrowWithTieBreak(e.rows, e.gather(keys[0]), e.orders, e.sequences)
	}
	return e.writer.AddNarrow(e.rows, e.gather(keys[0]), e.orders)
}

// setSequences sets each row's position in the write order. It is the tie-break if the rule has order columns, and
// the order value itself if not.
func (e *keyEncoder) setSequences(batch columns.Batch) (err error) {
	e.sequences = slices.Grow(e.sequences[:0], len(e.selected))[:len(e.selected)]
	if e.origins == nil {
		return nil
	}
	if e.batchOrigins, err = e.origins.AppendRows(e.batchOrigins[:0], batch.First, int64(batch.Rows)); err != nil {
		return err
	}
	to := e.sequences
	if !e.rule.Layout.Ordered {
		to = e.orders
	}
	for i, row := range e.selected {
		to[i] = e.file.sequenceOf(e.batchOrigins[row])
	}
	return nil
}

// mayBeEmpty reports whether any selected row may have a key that is all empty text. It checks only the first key
// column, which is enough to rule out most batches.
func (e *keyEncoder) mayBeEmpty(keys []*columns.Vector) bool {
	for i := 0; e.rule.isTextKey && i < len(e.selected); i++ {
		if e.rule.keyColumns[0].IsEmptyText(keys[0], int(e.selected[i])) {
			return true
		}
	}
	return false
}

// missingKeyFlag returns rank.NullKey if the row's key has a NULL, rank.EmptyKey if it is all empty text, and
// otherwise zero.
func (e *keyEncoder) missingKeyFlag(keys []*columns.Vector, row int) rank.Row {
	if columns.HasNull(keys, row) {
		return rank.NullKey
	}
	for i, key := range keys {
		if !e.rule.isTextKey || !e.rule.keyColumns[i].IsEmptyText(key, row) {
			return 0
		}
	}
	return rank.EmptyKey
}

// gather returns the selected rows' values. They are valid until the next call.
func (e *keyEncoder) gather(from *columns.Vector) []int64 {
	if len(e.selected) == len(from.Ints) {
		return from.Ints
	}
	e.gathered = e.gathered[:0]
	for _, row := range e.selected {
		e.gathered = append(e.gathered, from.Ints[row])
	}
	return e.gathered
}

func (e *keyEncoder) setRows(first rank.Row, keys []*columns.Vector, mayBeMissing bool) {
	rows := slices.Grow(e.rows[:0], len(e.selected))[:len(e.selected)]
	for i, row := range e.selected {
		rows[i] = first + rank.Row(row)
	}
	for i := 0; mayBeMissing && i < len(rows); i++ {
		rows[i] |= e.missingKeyFlag(keys, int(e.selected[i]))
	}
	e.rows = rows
}

func (e *keyEncoder) selectAllBut(batch columns.Batch, skipped *roaring.Bitmap) {
	for len(e.allIndexes) < batch.Rows {
		e.allIndexes = append(e.allIndexes, int32(len(e.allIndexes)))
	}
	e.selected = e.selected[:0]
	next := 0
	if !skipped.IsEmpty() {
		positions := skipped.Iterator()
		positions.AdvanceIfNeeded(uint32(batch.First))
		for positions.HasNext() && int64(positions.PeekNext()) < batch.First+int64(batch.Rows) {
			row := int(int64(positions.Next()) - batch.First)
			e.selected, next = append(e.selected, e.allIndexes[next:row]...), row+1
		}
	}
	e.selected = append(e.selected, e.allIndexes[next:batch.Rows]...)
}

func (e *keyEncoder) checkReadable(vectors []*columns.Vector) error {
	for _, vector := range vectors {
		for _, unreadable := range vector.Unreadable {
			if _, counts := slices.BinarySearch(e.selected, unreadable.Row); counts {
				return unreadable.Err
			}
		}
	}
	return nil
}

// countMissingKeys counts the selected rows whose key has a NULL or is all empty text. If the rule treats such
// keys as distinct, it also deselects those rows.
func (e *keyEncoder) countMissingKeys(keys []*columns.Vector) (count int64) {
	e.selected = slices.DeleteFunc(e.selected, func(row int32) bool {
		if e.missingKeyFlag(keys, int(row)) == 0 {
			return false
		}
		count++
		return e.rule.NullsDistinct
	})
	return count
}

// setOrders encodes a 64-bit order column as unsigned values, so that the greater value wins.
func (e *keyEncoder) setOrders(order []*columns.Vector) {
	e.orders = slices.Grow(e.orders[:0], len(e.selected))[:len(e.selected)]
	if len(order) == 0 || e.rule.Layout.WideOrder {
		return // e.orders holds zeros, unless setSequences fills it.
	}
	flip := uint64(1 << 63)
	if e.rule.LowestWins[0] {
		flip = ^flip
	}
	values, orders := e.gather(order[0]), e.orders
	for i, value := range values {
		orders[i] = uint64(value) ^ flip
	}
	if isFloat := e.rule.orderColumns[0].Kind().IsFloat(); isFloat || len(order[0].Null) > 0 {
		for i, value := range values {
			if order[0].IsNull(int(e.selected[i])) || isFloat && value == columns.NaN {
				orders[i] = 0
				e.rows[i] |= rank.NoOrder
			}
		}
	}
}

func (e *keyEncoder) addWide(keys, order []*columns.Vector) error {
	isOneText := len(keys) == 1 && len(keys[0].Ints) == 0
	for i, marked := range e.rows {
		row := int(e.selected[i])
		var key []byte
		if isOneText {
			key = keys[0].Bytes(row)
		} else {
			e.key = columns.AppendKey(e.key[:0], keys, row, marked&rank.NullKey != 0)
			key = e.key
		}
		if e.rule.Layout.WideOrder {
			e.order = e.order[:0]
			for at, values := range order {
				e.order = columns.AppendOrder(e.order, e.rule.orderColumns[at].Kind(), values, row, e.rule.LowestWins[at])
			}
		}
		if err := e.writer.AddWideWithTieBreak(marked, key, e.orders[i], e.order, e.sequences[i]); err != nil {
			return err
		}
	}
	return nil
}
