package rank

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/onerow/onerow/engines"
)

// leader is the best row so far of one key.
type leader struct {
	key, order uint64
	row        Row
	copies     int64
}

// bytesPerLeader counts a leader, its slots and the offset of its tail.
const bytesPerLeader = 64

// pass is the part of a bucket whose hashes start with the given bits. The zero pass is all of it.
type pass struct {
	depth  int
	prefix uint64
}

const deepestPass = 20

var errTableFull = errors.New("the table has reached its memory cap")

// table ranks one bucket after another, on one goroutine.
type table struct {
	ranker      *Ranker
	lose        func([]Row)
	worstWanted int
	memoryCap   int

	// A slot holds one more than the index of a leader, or zero.
	slots   []uint32
	leaders []leader
	// tailAt says where in tails each leader's tail starts.
	tailAt                []int
	tails                 []uint64
	mostLeaders, mostTail int
	losers                []Row
	reader                chunkReader

	stats engines.Stats
	worst []Key
}

// rank does a bucket with too many keys in two halves. Rows that lost before the table filled
// up did lose to a row with their key, so they stay losers.
func (t *table) rank(ctx context.Context, bucket int, part pass) error {
	t.reset(t.ranker.mostRecords(bucket), part)
	err := t.ranker.eachChunk(bucket, &t.reader, func(words []uint64) error {
		if len(t.leaders) >= t.mostLeaders || len(t.tails) >= t.mostTail {
			return errTableFull
		}
		t.add(words, part)
		if len(t.losers) >= 4096 {
			t.flush()
			return ctx.Err()
		}
		return nil
	})
	t.flush()
	if errors.Is(err, errTableFull) {
		if err := t.rank(ctx, bucket, pass{part.depth + 1, part.prefix << 1}); err != nil {
			return err
		}
		return t.rank(ctx, bucket, pass{part.depth + 1, part.prefix<<1 | 1})
	} else if err != nil {
		return err
	}
	t.count(bucket)
	return ctx.Err()
}

func (t *table) reset(records int, part pass) {
	t.mostLeaders, t.mostTail = t.memoryCap/2/bytesPerLeader, t.memoryCap/2/8
	if part.depth == deepestPass {
		t.mostLeaders, t.mostTail = math.MaxInt32, math.MaxInt
	}
	// The cap is checked between chunks, so there must be slots for one chunk more.
	slots := 1 << bits.Len(uint(2*min(records, t.mostLeaders+largestChunk)))
	t.slots = slices.Grow(t.slots[:0], slots)[:slots]
	clear(t.slots)
	t.leaders, t.tailAt, t.tails = t.leaders[:0], t.tailAt[:0], t.tails[:0]
}

func (t *table) flush() {
	t.lose(t.losers)
	t.losers = t.losers[:0]
}

func (t *table) add(words []uint64, part pass) {
	layout, mask, slots := t.ranker.layout, t.ranker.hashMask, t.slots
	for len(words) >= headWords {
		record := words[:layout.size(words)]
		words = words[len(record):]
		key, row := record[keyWord], Row(record[rowWord])
		if part.depth > 0 && mix(key, passSeed)&mask>>(64-part.depth) != part.prefix {
			continue
		}
		for slot := scale(mix(key, slotSeed)&mask, len(slots)); ; slot = (slot + 1) & (len(slots) - 1) {
			index := int(slots[slot]) - 1
			if index < 0 {
				t.leaders = append(t.leaders, leader{key: key, order: record[orderWord], row: row, copies: 1})
				slots[slot] = uint32(len(t.leaders))
				if layout.hasTail() {
					t.tailAt = append(t.tailAt, len(t.tails))
					t.tails = append(t.tails, record[headWords:]...)
				}
				break
			}
			if best := &t.leaders[index]; best.key == key && layout.sameKey(record, key, best.row, t.tail(index)) {
				t.challenge(index, record)
				break
			}
		}
	}
}

// tail starts with a leader's tail, and may go on past it.
func (t *table) tail(index int) []uint64 {
	if !t.ranker.layout.hasTail() {
		return nil
	}
	return t.tails[t.tailAt[index]:]
}

// sameKey is the one place where two keys are found equal.
func (l Layout) sameKey(record []uint64, key uint64, row Row, tail []uint64) bool {
	if record[keyWord] != key || (Row(record[rowWord])^row)&(NullKey|packed) != 0 {
		return false
	}
	if !l.WideKey {
		return true
	}
	words := wordsFor(keyLength(key))
	return bytes.Equal(asBytes(record[headWords:][:words]), asBytes(tail[:words]))
}

// challenge sets a record against the leader of its key. One of the two loses.
func (t *table) challenge(index int, record []uint64) {
	layout, best := t.ranker.layout, &t.leaders[index]
	order, row := record[orderWord], Row(record[rowWord])
	best.copies++

	var lead int
	keyWords := wordsFor(keyLength(best.key))
	if layout.WideOrder {
		lead = bytes.Compare(asBytes(record[headWords+keyWords:])[:order], asBytes(t.tail(index)[keyWords:])[:best.order])
	} else if lead = cmp.Compare(order, best.order); lead == 0 {
		lead = cmp.Compare(best.row&NoOrder, row&NoOrder)
	}
	if lead == 0 {
		row, best.row = row|tied, best.row|tied
		if layout.TieBreak {
			lead = cmp.Compare(record[len(record)-1], t.tail(index)[layout.tailSize(best.key, best.order)-1])
		}
		if lead = cmp.Or(lead, cmp.Compare(row.Number(), best.row.Number())); layout.FirstWins {
			lead = -lead
		}
	}
	if from := t.ranker.uncertainFrom; len(from) > 0 {
		if lead > 0 && uint64(from[order>>32]) <= best.order>>32 {
			row |= undecided
		} else if lead < 0 && uint64(from[best.order>>32]) <= order>>32 {
			best.row |= undecided
		}
	}
	switch {
	case lead < 0:
		t.losers = append(t.losers, row)
	case lead > 0:
		t.losers = append(t.losers, best.row)
		if layout.WideOrder || layout.TieBreak {
			t.replaceTail(index, record[headWords:], layout.tailSize(best.key, best.order))
		}
		best.order, best.row = order, row
	default:
		// A row that came twice must not lose to itself.
		best.copies--
	}
}

func (t *table) replaceTail(index int, tail []uint64, room int) {
	if len(tail) <= room {
		copy(t.tail(index), tail)
		return
	}
	t.tailAt[index] = len(t.tails)
	t.tails = append(t.tails, tail...)
}

func (t *table) count(bucket int) {
	stats := &t.stats
	if len(t.leaders) > 0 {
		stats.MaxCopies = max(stats.MaxCopies, 1)
	}
	for index := range t.leaders {
		best := &t.leaders[index]
		if best.copies == 1 {
			continue
		}
		stats.DuplicateKeys++
		stats.RowsToRemove += best.copies - 1
		stats.MaxCopies = max(stats.MaxCopies, best.copies)
		stats.Copies.Add(best.copies, 1)
		if best.row&MissingKey != 0 {
			stats.NullKeyRowsToRemove += best.copies - 1
		}
		if best.row&tied != 0 && t.ranker.layout.Ordered {
			stats.Ties++
		}
		if best.row&undecided != 0 {
			stats.UndecidedKeys++
		}
		if t.worstWanted > 0 {
			t.consider(bucket, index)
		}
	}
}

func (t *table) consider(bucket, index int) {
	best := t.leaders[index]
	if len(t.worst) == t.worstWanted {
		least := t.worst[len(t.worst)-1]
		if best.copies < least.Copies || best.copies == least.Copies && best.row.Number() > least.Rows[0] {
			return
		}
	}
	record := []uint64{best.key, best.order, uint64(best.row)}
	record = append(record, t.tail(index)[:t.ranker.layout.size(record)-headWords]...)
	key := Key{Copies: best.copies, Rows: []int64{best.row.Number()}, bucket: bucket, record: record}
	t.worst = Worst(append(t.worst, key), t.worstWanted)
}
