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

// entry holds the best row found so far for one key.
type entry struct {
	key, order uint64
	row        Row
	copies     int64
}

// bytesPerEntry is the memory for an entry, its slots and the offset of its tail.
const bytesPerEntry = 64

// pass selects the records of a bucket whose hashes start with the given bits. The zero pass selects all of them.
type pass struct {
	depth  int
	prefix uint64
}

const (
	maxPassDepth    = 20
	membersPerFlush = 4096
)

var errTableFull = errors.New("the table has reached its memory cap")

// hashTable ranks one bucket after another, on one goroutine.
type hashTable struct {
	ranker     *Ranker
	onMembers  func([]Member)
	maxTopKeys int
	memoryCap  int

	// A slot holds the index of an entry plus one, or zero if it is empty.
	slots   []uint32
	entries []entry
	// tailAt holds the offset in tails of each entry's tail.
	tailAt                   []int
	tails                    []uint64
	maxEntries, maxTailWords int
	members                  []Member
	reader                   chunkReader

	stats   engines.Stats
	topKeys []Key
}

// rank ranks one pass of a bucket. If the keys do not fit in the table, it splits the pass in two and ranks each
// half. Losers that were reported before the table filled up remain valid, because each lost to a row with the
// same key.
func (t *hashTable) rank(ctx context.Context, bucket int, part pass) error {
	t.reset(t.ranker.maxRecords(bucket), part)
	err := t.ranker.eachChunk(bucket, &t.reader, func(words []uint64) error {
		if len(t.entries) >= t.maxEntries || len(t.tails) >= t.maxTailWords {
			return errTableFull
		}
		t.add(words, part)
		if len(t.members) >= membersPerFlush {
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
	if t.ranker.onGrouped != nil {
		return cmp.Or(t.listGroups(bucket, part), ctx.Err())
	}
	t.reportWinners(bucket)
	t.flush()
	return ctx.Err()
}

func (t *hashTable) reset(records int, part pass) {
	t.maxEntries, t.maxTailWords = t.memoryCap/2/bytesPerEntry, t.memoryCap/2/8
	if part.depth == maxPassDepth {
		t.maxEntries, t.maxTailWords = math.MaxInt32, math.MaxInt
	}
	// The limit is checked only between chunks, so there must be slots for one extra chunk.
	slots := 1 << bits.Len(uint(2*min(records, t.maxEntries+maxChunkWords)))
	t.slots = slices.Grow(t.slots[:0], slots)[:slots]
	clear(t.slots)
	t.entries, t.tailAt, t.tails = t.entries[:0], t.tailAt[:0], t.tails[:0]
}

func (t *hashTable) flush() {
	t.onMembers(t.members)
	t.members = t.members[:0]
}

func (t *hashTable) report(key uint64, row Row, role Role) {
	if role != Loser || !row.isTombstone() {
		t.members = append(t.members, Member{Row: row, Group: groupOf(key, t.ranker.hashMask), Role: role})
	}
}

func (t *hashTable) add(words []uint64, part pass) {
	layout, mask, slots, only := t.ranker.layout, t.ranker.hashMask, t.slots, t.ranker.only
	for len(words) >= headWords {
		record := words[:layout.size(words)]
		words = words[len(record):]
		key, row := record[keyWord], Row(record[rowWord])
		if part.depth > 0 && mix(key, passSeed)&mask>>(64-part.depth) != part.prefix || only != nil && !only(groupOf(key, mask)) {
			continue
		}
		for slot := scale(mix(key, slotSeed)&mask, len(slots)); ; slot = (slot + 1) & (len(slots) - 1) {
			index := int(slots[slot]) - 1
			if index < 0 {
				t.entries = append(t.entries, entry{key: key, order: record[orderWord], row: row, copies: row.count()})
				slots[slot] = uint32(len(t.entries))
				if layout.hasTail() {
					t.tailAt = append(t.tailAt, len(t.tails))
					t.tails = append(t.tails, record[headWords:]...)
				}
				break
			}
			if best := &t.entries[index]; best.key == key && layout.sameKey(record, key, best.row, t.tail(index)) {
				t.keepBetter(index, record)
				break
			}
		}
	}
}

// tail returns a slice that starts with an entry's tail, and may extend past its end.
func (t *hashTable) tail(index int) []uint64 {
	if !t.ranker.layout.hasTail() {
		return nil
	}
	return t.tails[t.tailAt[index]:]
}

// sameKey is the only function that decides whether two keys are equal.
func (l Layout) sameKey(record []uint64, key uint64, row Row, tail []uint64) bool {
	if record[keyWord] != key || (Row(record[rowWord])^row)&(NullKey|packedUUID) != 0 {
		return false
	}
	if !l.WideKey {
		return true
	}
	words := wordsFor(keyLength(key))
	return bytes.Equal(asBytes(record[headWords:][:words]), asBytes(tail[:words]))
}

// keepBetter compares a record with the best row so far of its key, keeps the better one, and records the other as
// a loser.
func (t *hashTable) keepBetter(index int, record []uint64) {
	layout, best := t.ranker.layout, &t.entries[index]
	order, row := record[orderWord], Row(record[rowWord])
	best.copies += row.count()

	var lead int
	keyWords := wordsFor(keyLength(best.key))
	if layout.WideOrder {
		lead = bytes.Compare(asBytes(record[headWords+keyWords:])[:order], asBytes(t.tail(index)[keyWords:])[:best.order])
	} else if lead = cmp.Compare(order, best.order); lead == 0 {
		lead = cmp.Compare(best.row&NoOrder, row&NoOrder)
	}
	if lead == 0 {
		if !row.isTombstone() && !best.row.isTombstone() {
			row, best.row = row|tied, best.row|tied
		}
		if layout.TieBreak {
			lead = cmp.Compare(record[len(record)-1], t.tail(index)[layout.tailSize(best.key, best.order)-1])
		}
		lead = cmp.Or(lead, cmp.Compare(row.age(), best.row.age()))
		if layout.FirstWins {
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
		t.report(best.key, row, Loser)
	case lead > 0:
		t.report(best.key, best.row, Loser)
		if layout.WideOrder || layout.TieBreak {
			t.replaceTail(index, record[headWords:], layout.tailSize(best.key, best.order))
		}
		best.order, best.row = order, row
	default:
		// The same row was added twice, and must not lose to itself.
		best.copies -= row.count()
	}
}

func (t *hashTable) replaceTail(index int, tail []uint64, room int) {
	if len(tail) <= room {
		copy(t.tail(index), tail)
		return
	}
	t.tailAt[index] = len(t.tails)
	t.tails = append(t.tails, tail...)
}

// reportWinners reports and counts the keys that lose rows.
func (t *hashTable) reportWinners(bucket int) {
	stats := &t.stats
	for index := range t.entries {
		best := &t.entries[index]
		isDeleted := best.row&Marker != 0
		if best.copies == 0 || best.copies == 1 && !isDeleted {
			stats.MaxCopies = max(stats.MaxCopies, best.copies)
			continue
		}
		stats.AddKey(best.copies, isDeleted, best.row&MissingKey != 0)
		if best.row&tied != 0 && t.ranker.layout.Ordered {
			stats.Ties++
		}
		if best.row&undecided != 0 {
			stats.UndecidedKeys++
		}
		if t.maxTopKeys > 0 && !isDeleted {
			t.updateTopKeys(bucket, index)
		}
		t.report(best.key, best.row, roleOfWinner(best.row))
		if len(t.members) >= membersPerFlush {
			t.flush()
		}
	}
}

func (t *hashTable) updateTopKeys(bucket, index int) {
	best := t.entries[index]
	if len(t.topKeys) == t.maxTopKeys {
		least := t.topKeys[len(t.topKeys)-1]
		if best.copies < least.Copies || best.copies == least.Copies && best.row.Number() > least.Rows[0] {
			return
		}
	}
	record := []uint64{best.key, best.order, uint64(best.row)}
	record = append(record, t.tail(index)[:t.ranker.layout.size(record)-headWords]...)
	key := Key{Copies: best.copies, Rows: []int64{best.row.Number()}, bucket: bucket, record: record}
	t.topKeys = keepTopKeys(append(t.topKeys, key), t.maxTopKeys)
}
