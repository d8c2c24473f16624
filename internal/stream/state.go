package stream

import (
	"iter"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
)

// state stores the keys that were seen: the newest in a hash table in memory, and the rest in sorted
// runs on disk. Whether an entry has expired depends only on the watermark, not on where it is stored
// or when the last sweep ran, so the memory limit cannot change a result.
type state struct {
	resources engines.Resources
	table     table
	// reservedBytes is the part of the memory budget that the table holds.
	reservedBytes int64
	// runs has the oldest, which is also the largest, first.
	runs    []*sortedRun
	journal []change
	// found holds the entry that was last read from a run.
	found   Entry
	sweptAt time.Time
	sweptTo int64
	// failure is the disk's error, after which the state is of no use.
	failure error
}

// change is a slot that the current batch wrote, and what it held.
type change struct {
	slot   int
	before Entry
}

type size struct{ keys, memory, disk int64 }

const (
	// freeSlots are not counted against the memory budget, so that every partition can have a small
	// table.
	freeSlots = 8 << 10
	// growthFactor is the ratio of slots to entries after a resize.
	growthFactor = 3
)

func newState(resources engines.Resources) *state {
	return &state{resources: resources, table: newTable(), sweptTo: minTime}
}

// reserve starts a batch and makes room for its entries. No entry moves until the next batch, which
// keeps rollBack simple.
func (s *state) reserve(entries int, watermark int64) error {
	s.journal = s.journal[:0]
	if s.failure == nil && !s.table.fits(entries) && !s.sweep(entries, watermark) {
		s.failure = s.spill(entries, watermark)
	}
	return s.err()
}

func (s *state) err() error {
	if s.failure == nil {
		return nil
	}
	return engines.Failed.Errorf("The stream's state does not fit in memory, and the disk failed: %v. "+
		"Make room in %s, or raise --memory-limit.", s.failure, s.resources.ScratchDir)
}

// sweep removes expired entries and resizes the table for the rest. It returns false if it cannot free
// enough room to avoid another sweep soon.
func (s *state) sweep(more int, watermark int64) bool {
	s.sweptAt, s.sweptTo = time.Now(), watermark
	s.table.purge(watermark)
	s.runs = slices.DeleteFunc(s.runs, func(r *sortedRun) bool {
		if r.maxExpiry < watermark {
			r.close()
		}
		return r.maxExpiry < watermark
	})
	needed, slots := s.table.used+more, len(s.table.slots)
	if 2*needed < slots && slots <= max(4*growthFactor*needed, freeSlots) {
		return true
	}
	return s.resize(max(growthFactor*needed, 64)) || 2*needed < slots
}

func (s *state) resize(slots int) bool {
	bytes := int64(max(slots-freeSlots, 0)) * EntrySize
	if !s.resources.Memory.TryAcquire(bytes) {
		return false
	}
	s.table.resize(slots)
	s.resources.Memory.Release(s.reservedBytes)
	s.reservedBytes = bytes
	return true
}

// spill empties the table into a new run. Runs of like size are merged, so that there are few.
func (s *state) spill(more int, watermark int64) error {
	slots := s.table.slots
	entries := slices.DeleteFunc(slots, func(entry Entry) bool { return entry.empty() })
	slices.SortFunc(entries, compareHashes)
	count, kept := len(entries), len(s.runs)
	cursors := []*cursor{{entries: entries}}
	for ; kept > 0 && s.runs[kept-1].count <= 2*count; kept-- {
		count += s.runs[kept-1].count
		cursors = append(cursors, s.runs[kept-1].cursor())
		s.runs[kept-1].dropFilter()
	}
	merged, err := writeRun(s.resources, cursors, count, watermark)
	if err != nil {
		return err
	}
	for _, old := range s.runs[kept:] {
		old.close()
	}
	s.runs = append(s.runs[:kept], merged)
	clear(slots)
	s.table.used = 0
	if !s.table.fits(more) || len(slots) < freeSlots {
		s.table.resize(max(2*more, freeSlots)) // One batch must fit, whatever the memory budget.
	}
	return nil
}

// find returns the key's entry unless there is none or it has expired, and the slot to put one in.
func (s *state) find(hi, lo uint64, watermark int64) (*Entry, int) {
	slot := s.table.slotOf(hi, lo)
	entry := &s.table.slots[slot]
	for i := len(s.runs) - 1; i >= 0 && entry.empty(); i-- {
		var err error
		if s.found, err = s.runs[i].find(hi, lo); err != nil {
			s.failure = err
		}
		entry = &s.found
	}
	if entry.empty() || entry.Expiry < watermark {
		return nil, slot
	}
	return entry, slot
}

func (s *state) put(slot int, entry Entry) {
	before := s.table.slots[slot]
	if before.empty() {
		s.table.used++
	}
	s.journal = append(s.journal, change{slot, before})
	s.table.slots[slot] = entry
}

// rollBack reverts every put of the current batch.
func (s *state) rollBack() {
	for _, change := range slices.Backward(s.journal) {
		s.table.slots[change.slot] = change.before
		if change.before.empty() {
			s.table.used--
		}
	}
	s.journal = s.journal[:0]
}

func (s *state) changes() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, change := range s.journal {
			if !yield(s.table.slots[change.slot]) {
				return
			}
		}
	}
}

// each calls visit with the entries that have not expired. Of those with one key, the newest comes last.
func (s *state) each(watermark int64, visit func(Entry)) error {
	visitAll := func(entries []Entry) {
		for _, entry := range entries {
			if !entry.empty() && entry.Expiry >= watermark {
				visit(entry)
			}
		}
	}
	for _, r := range s.runs {
		c := r.cursor()
		for c.refill(); len(c.entries) > 0; c.refill() {
			visitAll(c.entries)
			c.entries = nil
		}
		if c.err != nil {
			return c.err
		}
	}
	visitAll(s.table.slots)
	return nil
}

func (s *state) size() size {
	total := size{keys: int64(s.table.used), memory: int64(len(s.table.slots)) * EntrySize}
	for _, r := range s.runs {
		total.keys += int64(r.count)
		total.memory += 8 * int64(len(r.filter)+len(r.pageStarts))
		total.disk += int64(r.count) * EntrySize
	}
	return total
}

func (s *state) close() {
	for _, r := range s.runs {
		r.close()
	}
	s.resources.Memory.Release(s.reservedBytes)
	s.table, s.runs, s.journal, s.reservedBytes = table{}, nil, nil, 0
}
