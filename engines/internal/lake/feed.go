package lake

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/rank"
)

// fewestRowsPerPiece keeps a file whole where opening it again would cost more than it gains.
const fewestRowsPerPiece = 256 << 10

// skipFunc returns the positions in a file that are not to be ranked.
type skipFunc func(context.Context, *File) (*roaring.Bitmap, error)

// piece is the row groups of a file that start in a range of positions.
type piece struct {
	file     *surveyed
	from, to int64
	skipped  func() (*roaring.Bitmap, error)
}

// feed gives the ranker every row of the files that is not skipped or filtered out, and tallies them.
func (s *step) feed(ctx context.Context, ranker *rank.Ranker, files []*surveyed, skip skipFunc, progress *meter) error {
	// With few files, each is cut up so that no core stands idle.
	pieceRows := max(span(files)/int64(4*runtime.GOMAXPROCS(0)), fewestRowsPerPiece)
	var pieces []*piece
	for _, file := range files {
		file.Tally = Tally{}
		skipped := sync.OnceValues(func() (*roaring.Bitmap, error) { return skip(ctx, file.file) })
		for from := int64(0); from < file.Span; from += pieceRows {
			pieces = append(pieces, &piece{file: file, from: from, to: from + pieceRows, skipped: skipped})
		}
	}
	return inParallel(ctx, pieces, func() func(context.Context, *piece) error {
		return (&feeder{rule: s.rule, info: s.info, writer: ranker.NewWriter(), progress: progress}).feedPiece
	})
}

// feeder turns batches into the ranker's records, on one goroutine and in buffers that it keeps.
type feeder struct {
	rule     rule
	info     Info
	writer   *rank.Writer
	progress *meter

	excluded   []bool
	rows       []rank.Row
	keys       []int64
	orders     []uint64
	key, order []byte
}

func (f *feeder) feedPiece(ctx context.Context, part *piece) error {
	skipped, err := part.skipped()
	if part.skipped = nil; err != nil { // The bitmap is freed with the file's last piece.
		return err
	}
	source, err := open(ctx, f.info, part.file.file)
	if err != nil {
		return err
	}
	defer source.Close()
	for _, group := range source.RowGroups() {
		if group.First < part.from || group.First >= part.to {
			continue
		}
		ruledOut := func(test columns.Condition) bool { return !test.MayAdmit(source.Bounds(group, test.Column.Path)) }
		if slices.ContainsFunc(f.rule.filter, ruledOut) {
			f.progress.add(group.Rows)
			continue
		}
		err := source.Each(ctx, group, f.rule.columns(), func(batch columns.Batch) error {
			defer f.progress.add(int64(batch.Rows))
			return f.feedBatch(part.file, batch, skipped)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) feedBatch(file *surveyed, batch columns.Batch, skipped *roaring.Bitmap) error {
	keys, rest := batch.Vectors[:len(f.rule.keys)], batch.Vectors[len(f.rule.keys):]
	order, tested := rest[:len(f.rule.order)], rest[len(f.rule.order):]

	f.rows = slices.Grow(f.rows[:0], batch.Rows)[:batch.Rows]
	for row := range f.rows {
		f.rows[row] = rank.Row(file.First + batch.First + int64(row))
	}
	f.exclude(batch, tested, skipped)
	admitted := int64(batch.Rows)
	for _, out := range f.excluded {
		if out {
			admitted--
		}
	}
	atomic.AddInt64(&file.Rows, admitted)
	atomic.AddInt64(&file.NullKeyRows, f.markNullKeys(keys))
	f.setOrders(order)

	if f.rule.layout.WideKey {
		return f.addWide(keys, order)
	}
	return f.addNarrow(keys[0])
}

// exclude leaves f.excluded empty if no row can be.
func (f *feeder) exclude(batch columns.Batch, tested []*columns.Vector, skipped *roaring.Bitmap) {
	f.excluded = f.excluded[:0]
	if len(tested) == 0 && skipped.IsEmpty() {
		return
	}
	f.excluded = append(f.excluded, make([]bool, batch.Rows)...)
	positions := skipped.Iterator()
	positions.AdvanceIfNeeded(uint32(batch.First))
	for positions.HasNext() && int64(positions.PeekNext()) < batch.First+int64(batch.Rows) {
		f.excluded[int64(positions.Next())-batch.First] = true
	}
	for i, condition := range f.rule.filter {
		condition.Exclude(tested[i], f.excluded)
	}
}

func (f *feeder) isExcluded(row int) bool { return len(f.excluded) > 0 && f.excluded[row] }

// markNullKeys counts the admitted rows with a NULL in the key, and excludes them if they equal no other.
func (f *feeder) markNullKeys(keys []*columns.Vector) (count int64) {
	if !slices.ContainsFunc(keys, func(key *columns.Vector) bool { return len(key.Null) > 0 }) {
		return 0
	}
	f.excluded = append(f.excluded, make([]bool, len(f.rows)-len(f.excluded))...)
	for row := range f.rows {
		if !f.excluded[row] && columns.HasNull(keys, row) {
			count++
			f.rows[row] |= rank.NullKey
			f.excluded[row] = f.rule.NullsDistinct
		}
	}
	return count
}

// setOrders makes a narrow order's values unsigned, with the better one greater.
func (f *feeder) setOrders(order []*columns.Vector) {
	f.orders = slices.Grow(f.orders[:0], len(f.rows))[:len(f.rows)]
	if len(order) == 0 || f.rule.layout.WideOrder {
		return // Nothing ever writes to f.orders, so it holds zeros.
	}
	flip := uint64(1 << 63)
	if f.rule.layout.FirstWins {
		flip = ^flip
	}
	values := order[0]
	for row, value := range values.Ints {
		f.orders[row] = uint64(value) ^ flip
	}
	if isFloat := f.rule.order[0].Kind().IsFloat(); isFloat || len(values.Null) > 0 {
		for row, value := range values.Ints {
			if values.IsNull(row) || isFloat && value == columns.NaN {
				f.orders[row] = 0
				f.rows[row] |= rank.NoOrder
			}
		}
	}
}

func (f *feeder) addNarrow(key *columns.Vector) error {
	if len(f.excluded) == 0 {
		return f.writer.AddNarrow(f.rows, key.Ints, f.orders)
	}
	f.keys = f.keys[:0]
	for row, out := range f.excluded {
		if kept := len(f.keys); !out {
			f.rows[kept], f.orders[kept], f.keys = f.rows[row], f.orders[row], append(f.keys, key.Ints[row])
		}
	}
	return f.writer.AddNarrow(f.rows[:len(f.keys)], f.keys, f.orders)
}

func (f *feeder) addWide(keys, order []*columns.Vector) error {
	isOneText := len(keys) == 1 && len(keys[0].Ints) == 0
	for row, marked := range f.rows {
		if f.isExcluded(row) {
			continue
		}
		var key []byte
		if isOneText {
			key = keys[0].Bytes(row)
		} else {
			f.key = columns.AppendKey(f.key[:0], keys, row, marked&rank.NullKey != 0)
			key = f.key
		}
		if f.rule.layout.WideOrder {
			f.order = f.order[:0]
			for i, values := range order {
				f.order = columns.AppendOrder(f.order, f.rule.order[i].Kind(), values, row, f.rule.layout.FirstWins)
			}
		}
		if err := f.writer.AddWide(marked, key, f.orders[row], f.order); err != nil {
			return err
		}
	}
	return nil
}
