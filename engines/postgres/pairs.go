package postgres

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/budget"
)

// address is a row's physical location. A ctid repeats across partitions, so it includes the tableoid.
type address struct {
	table uint64
	// tid holds the block number, and in its low 16 bits the offset within the block.
	tid uint64
}

func decodeAddress(tableoid, ctid []byte) address {
	return address{
		table: uint64(binary.BigEndian.Uint32(tableoid)),
		tid:   uint64(binary.BigEndian.Uint32(ctid))<<16 | uint64(binary.BigEndian.Uint16(ctid[4:])),
	}
}

// deletedKey stands in for the survivor of the nth key that has none.
func deletedKey(n int64) address { return address{tid: uint64(n)} }

// isRow is false for a deletedKey and for a tombstone. No table has the OID 0.
func (a address) isRow() bool { return a.table != 0 }

type addresses []address

func (a addresses) tables() []uint32 {
	return each(a, func(at address) uint32 { return uint32(at.table) })
}

func (a addresses) tids() pgtype.FlatArray[pgtype.TID] {
	return each(a, func(at address) pgtype.TID {
		return pgtype.TID{BlockNumber: uint32(at.tid >> 16), OffsetNumber: uint16(at.tid), Valid: true}
	})
}

// distinct sorts the addresses in place.
func (a addresses) distinct() addresses {
	slices.SortFunc(a, func(x, y address) int {
		if x.table != y.table {
			return cmp.Compare(x.table, y.table)
		}
		return cmp.Compare(x.tid, y.tid)
	})
	return slices.Compact(a)
}

type pair struct{ loser, survivor address }

type pairs []pair

func (p pairs) losers() addresses  { return each(p, func(one pair) address { return one.loser }) }
func (p pairs) winners() addresses { return each(p, func(one pair) address { return one.survivor }) }

// survivors returns the rows that stay.
func (p pairs) survivors() addresses {
	return slices.DeleteFunc(p.winners(), func(at address) bool { return !at.isRow() })
}

// split separates the losers of the keys that keep a row from those of deleted keys.
func (p pairs) split() (duplicates, ofDeletedKeys addresses) {
	for _, one := range p {
		if one.survivor.isRow() {
			duplicates = append(duplicates, one.loser)
		} else {
			ofDeletedKeys = append(ofDeletedKeys, one.loser)
		}
	}
	return duplicates, ofDeletedKeys
}

const (
	// bytesPerPair is the memory for one pair, with the copies that are made to send it.
	bytesPerPair = 256
	pairWords    = 4
	minListBytes = 64 * bytesPerPair
	maxListBytes = 1 << 20 * bytesPerPair
)

// pairList holds one batch of pairs in memory, and any others in a scratch file.
type pairList struct {
	count     int64
	batchSize int
	last      pairs
	release   func()

	scratchDir string
	file       *os.File
}

// reserveListMemory reserves as much as the memory budget can spare. minListBytes is granted even if
// the budget is exhausted.
func reserveListMemory(memory *budget.Memory) (size int64, release func()) {
	for size = min(maxListBytes, memory.Limit()/4); size > minListBytes; size /= 2 {
		if memory.TryAcquire(size) {
			return size, func() { memory.Release(size) }
		}
	}
	return minListBytes, func() {}
}

func newPairList(resources engines.Resources) *pairList {
	size, release := reserveListMemory(resources.Memory)
	return &pairList{batchSize: int(size / bytesPerPair), release: release, scratchDir: resources.ScratchDir}
}

// listOf makes a list of one batch, which needs no closing.
func listOf(batch pairs) *pairList {
	return &pairList{count: int64(len(batch)), batchSize: max(len(batch), 1), last: batch}
}

func (l *pairList) add(one pair) error {
	if len(l.last) == l.batchSize {
		if err := l.spill(); err != nil {
			return fmt.Errorf("writing a scratch file: %w", err)
		}
	}
	l.last = append(l.last, one)
	l.count++
	return nil
}

func (l *pairList) spill() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp(l.scratchDir, "pairs-"); err != nil {
			return err
		}
		// Unlink the file now, so that it disappears even if the process is killed. If that fails, close
		// removes it.
		_ = os.Remove(l.file.Name())
	}
	words := make([]uint64, 0, len(l.last)*pairWords)
	for _, one := range l.last {
		words = append(words, one.loser.table, one.loser.tid, one.survivor.table, one.survivor.tid)
	}
	l.last = l.last[:0]
	return binary.Write(l.file, binary.NativeEndian, words)
}

// eachBatch hands over the pairs in the order in which they were added.
func (l *pairList) eachBatch(use func(pairs) error) error {
	if l.file != nil {
		if _, err := l.file.Seek(0, 0); err != nil {
			return err
		}
	}
	for range (l.count - int64(len(l.last))) / int64(l.batchSize) {
		words := make([]uint64, l.batchSize*pairWords)
		if err := binary.Read(l.file, binary.NativeEndian, words); err != nil {
			return fmt.Errorf("reading a scratch file: %w", err)
		}
		batch := make(pairs, 0, l.batchSize)
		for w := range slices.Chunk(words, pairWords) {
			batch = append(batch, pair{address{w[0], w[1]}, address{w[2], w[3]}})
		}
		if err := use(batch); err != nil {
			return err
		}
	}
	if len(l.last) == 0 {
		return nil
	}
	return use(l.last)
}

// loadAll makes one batch of all the pairs, for statements that must see them together.
func (l *pairList) loadAll() error {
	all := make(pairs, 0, l.count)
	err := l.eachBatch(func(batch pairs) error {
		all = append(all, batch...)
		return nil
	})
	l.last, l.batchSize = all, max(l.batchSize, len(all))
	return err
}

func (l *pairList) close() {
	l.release()
	if l.file != nil {
		_ = l.file.Close() // Nothing is read from it again.
		_ = os.Remove(l.file.Name())
	}
}
