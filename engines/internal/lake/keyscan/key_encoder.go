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

// keyEncoder turns batches into the ranker's records, on one goroutine and in buffers that it keeps.
type keyEncoder struct {
	rule   *BoundRule
	writer *rank.Writer

	file *FileScan
	// origins is the file's, where it has OriginRanks.
	origins      *lake.OriginReader
	batchOrigins []lake.RowOrigin

	// selected holds, in order, the rows of the batch that are still in. counting is 0, 1, 2, ….
	selected, counting []int32
	// These have an entry for each selected row.
	rows              []rank.Row
	gathered          []int64
	orders, sequences []uint64

	key, order []byte
}

func (f *keyEncoder) beginFile(ctx context.Context, file *FileScan, source pqread.Source) (err error) {
	if file != f.file && len(file.OriginRanks) > 0 {
		f.origins, err = lake.ReadOrigins(ctx, file.file, source)
	}
	f.file = file
	return err
}

func (f *keyEncoder) feed(batch columns.Batch, skipped *roaring.Bitmap) error {
	keys, rest := batch.Vectors[:len(f.rule.keyColumns)], batch.Vectors[len(f.rule.keyColumns):]
	order, tested := rest[:len(f.rule.orderColumns)], rest[len(f.rule.orderColumns):]

	f.selectAllBut(batch, skipped)
	for i := range f.rule.Conditions {
		f.selected = f.rule.Conditions[i].Select(tested[i], f.selected)
	}
	if err := f.checkReadable(batch.Vectors); err != nil {
		return err
	}
	atomic.AddInt64(&f.file.Rows, int64(len(f.selected)))
	mayBeMissing := slices.ContainsFunc(keys, func(key *columns.Vector) bool { return len(key.Null) > 0 }) || f.mayBeEmpty(keys)
	if mayBeMissing {
		atomic.AddInt64(&f.file.NullKeyRows, f.countMissingKeys(keys))
	}

	f.setRows(rank.Row(f.file.First+batch.First), keys, mayBeMissing)
	f.setOrders(order)
	if err := f.setSequences(batch); err != nil {
		return err
	}
	switch {
	case f.rule.Layout.WideKey:
		return f.addWide(keys, order)
	case f.rule.Layout.TieBreak:
		return f.writer.AddNarrowWithTieBreak(f.rows, f.gather(keys[0]), f.orders, f.sequences)
	}
	return f.writer.AddNarrow(f.rows, f.gather(keys[0]), f.orders)
}

// setSequences gives each row its place in the order of writing. Without order columns, that is its order.
func (f *keyEncoder) setSequences(batch columns.Batch) (err error) {
	f.sequences = slices.Grow(f.sequences[:0], len(f.selected))[:len(f.selected)]
	if f.origins == nil {
		return nil
	}
	if f.batchOrigins, err = f.origins.AppendRows(f.batchOrigins[:0], batch.First, int64(batch.Rows)); err != nil {
		return err
	}
	to := f.sequences
	if !f.rule.Layout.Ordered {
		to = f.orders
	}
	for i, row := range f.selected {
		to[i] = lake.WithIndex(f.batchOrigins[row], f.file.OriginRanks[f.batchOrigins[row]>>32])
	}
	return nil
}

// mayBeEmpty looks at the key's first column alone, so that most batches are spared a look at the others.
func (f *keyEncoder) mayBeEmpty(keys []*columns.Vector) bool {
	for i := 0; f.rule.isTextKey && i < len(f.selected); i++ {
		if f.rule.keyColumns[0].IsEmptyText(keys[0], int(f.selected[i])) {
			return true
		}
	}
	return false
}

// missing returns the mark of a row whose key has a NULL or is all empty text, or else zero.
func (f *keyEncoder) missing(keys []*columns.Vector, row int) rank.Row {
	if columns.HasNull(keys, row) {
		return rank.NullKey
	}
	for i, key := range keys {
		if !f.rule.isTextKey || !f.rule.keyColumns[i].IsEmptyText(key, row) {
			return 0
		}
	}
	return rank.EmptyKey
}

// gather returns the selected rows' values. They are valid until the next call.
func (f *keyEncoder) gather(from *columns.Vector) []int64 {
	if len(f.selected) == len(from.Ints) {
		return from.Ints
	}
	f.gathered = f.gathered[:0]
	for _, row := range f.selected {
		f.gathered = append(f.gathered, from.Ints[row])
	}
	return f.gathered
}

func (f *keyEncoder) setRows(first rank.Row, keys []*columns.Vector, mayBeMissing bool) {
	rows := slices.Grow(f.rows[:0], len(f.selected))[:len(f.selected)]
	for i, row := range f.selected {
		rows[i] = first + rank.Row(row)
	}
	for i := 0; mayBeMissing && i < len(rows); i++ {
		rows[i] |= f.missing(keys, int(f.selected[i]))
	}
	f.rows = rows
}

func (f *keyEncoder) selectAllBut(batch columns.Batch, skipped *roaring.Bitmap) {
	for len(f.counting) < batch.Rows {
		f.counting = append(f.counting, int32(len(f.counting)))
	}
	f.selected = f.selected[:0]
	next := 0
	if !skipped.IsEmpty() {
		positions := skipped.Iterator()
		positions.AdvanceIfNeeded(uint32(batch.First))
		for positions.HasNext() && int64(positions.PeekNext()) < batch.First+int64(batch.Rows) {
			row := int(int64(positions.Next()) - batch.First)
			f.selected, next = append(f.selected, f.counting[next:row]...), row+1
		}
	}
	f.selected = append(f.selected, f.counting[next:batch.Rows]...)
}

func (f *keyEncoder) checkReadable(vectors []*columns.Vector) error {
	for _, vector := range vectors {
		for _, unreadable := range vector.Unreadable {
			if _, counts := slices.BinarySearch(f.selected, unreadable.Row); counts {
				return unreadable.Why
			}
		}
	}
	return nil
}

// countMissingKeys also drops those rows, if they equal no other.
func (f *keyEncoder) countMissingKeys(keys []*columns.Vector) (count int64) {
	f.selected = slices.DeleteFunc(f.selected, func(row int32) bool {
		if f.missing(keys, int(row)) == 0 {
			return false
		}
		count++
		return f.rule.NullsDistinct
	})
	return count
}

// setOrders makes a narrow order's values unsigned, with the better one greater.
func (f *keyEncoder) setOrders(order []*columns.Vector) {
	f.orders = slices.Grow(f.orders[:0], len(f.selected))[:len(f.selected)]
	if len(order) == 0 || f.rule.Layout.WideOrder {
		return // f.orders holds zeros, unless setSequences fills it.
	}
	flip := uint64(1 << 63)
	if f.rule.Layout.FirstWins {
		flip = ^flip
	}
	values, orders := f.gather(order[0]), f.orders
	for i, value := range values {
		orders[i] = uint64(value) ^ flip
	}
	if isFloat := f.rule.orderColumns[0].Kind().IsFloat(); isFloat || len(order[0].Null) > 0 {
		for i, value := range values {
			if order[0].IsNull(int(f.selected[i])) || isFloat && value == columns.NaN {
				orders[i] = 0
				f.rows[i] |= rank.NoOrder
			}
		}
	}
}

func (f *keyEncoder) addWide(keys, order []*columns.Vector) error {
	isOneText := len(keys) == 1 && len(keys[0].Ints) == 0
	for i, marked := range f.rows {
		row := int(f.selected[i])
		var key []byte
		if isOneText {
			key = keys[0].Bytes(row)
		} else {
			f.key = columns.AppendKey(f.key[:0], keys, row, marked&rank.NullKey != 0)
			key = f.key
		}
		if f.rule.Layout.WideOrder {
			f.order = f.order[:0]
			for at, values := range order {
				f.order = columns.AppendOrder(f.order, f.rule.orderColumns[at].Kind(), values, row, f.rule.Layout.FirstWins)
			}
		}
		if err := f.writer.AddWideWithTieBreak(marked, key, f.orders[i], f.order, f.sequences[i]); err != nil {
			return err
		}
	}
	return nil
}
