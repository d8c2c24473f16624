package stream

import (
	"iter"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
)

// state remembers keys: the newest in a table in memory, and what did not fit in runs on disk.
// Whether an entry has expired depends on the horizon alone, never on where it is or on when
// the last sweep was, so the memory limit cannot change a result.
type state struct {
	resources engines.Resources
	table     table
	// taken is the part of the allowance that the table holds.
	taken int64
	// runs has the oldest, which is also the largest, first.
	runs    []*run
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
	// A table this small is not counted against the allowance, so that every partition has one.
	freeSlots = 8 << 10
	// A table is made this many times as large as what it holds.
	roominess = 3
)

func newState(resources engines.Resources) *state {
	return &state{resources: resources, table: newTable(), sweptTo: never}
}

// reserve begins a batch. No entry moves until the next one, which is what makes undo simple.
func (s *state) reserve(entries int, horizon int64) error {
	s.journal = s.journal[:0]
	if s.failure == nil && !s.table.fits(entries) && !s.sweep(entries, horizon) {
		s.failure = s.spill(entries, horizon)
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

// sweep removes what has expired, and fits the table to what is left. It fails if it cannot
// leave enough room that the next sweep is far off.
func (s *state) sweep(more int, horizon int64) bool {
	s.sweptAt, s.sweptTo = time.Now(), horizon
	s.table.purge(horizon)
	s.runs = slices.DeleteFunc(s.runs, func(r *run) bool {
		if r.until < horizon {
			r.close()
		}
		return r.until < horizon
	})
	needed, slots := s.table.used+more, len(s.table.slots)
	if 2*needed < slots && slots <= max(4*roominess*needed, freeSlots) {
		return true
	}
	return s.resize(max(roominess*needed, 64)) || 2*needed < slots
}

func (s *state) resize(slots int) bool {
	bytes := int64(max(slots-freeSlots, 0)) * EntrySize
	if !s.resources.Memory.TryAcquire(bytes) {
		return false
	}
	s.table.resize(slots)
	s.resources.Memory.Release(s.taken)
	s.taken = bytes
	return true
}

// spill empties the table into a new run. Runs of like size are merged, so that there are few.
func (s *state) spill(more int, horizon int64) error {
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
	merged, err := writeRun(s.resources, cursors, count, horizon)
	if err != nil {
		return err
	}
	for _, old := range s.runs[kept:] {
		old.close()
	}
	s.runs = append(s.runs[:kept], merged)
	clear(slots)
	if s.table.used = 0; !s.table.fits(more) || len(slots) < freeSlots {
		s.table.resize(max(2*more, freeSlots)) // One batch must fit, whatever the allowance.
	}
	return nil
}

// find returns the key's entry unless there is none or it has expired, and the slot to put one in.
func (s *state) find(hi, lo uint64, horizon int64) (*Entry, int) {
	slot := s.table.slotOf(hi, lo)
	entry := &s.table.slots[slot]
	for i := len(s.runs) - 1; i >= 0 && entry.empty(); i-- {
		var err error
		if s.found, err = s.runs[i].find(hi, lo); err != nil {
			s.failure = err
		}
		entry = &s.found
	}
	if entry.empty() || entry.Until < horizon {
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

// undo takes back all that the batch put.
func (s *state) undo() {
	for _, change := range slices.Backward(s.journal) {
		if s.table.slots[change.slot] = change.before; change.before.empty() {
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
func (s *state) each(horizon int64, visit func(Entry)) error {
	visitAll := func(entries []Entry) {
		for _, entry := range entries {
			if !entry.empty() && entry.Until >= horizon {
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
		total.memory += 8 * int64(len(r.filter)+len(r.firsts))
		total.disk += int64(r.count) * EntrySize
	}
	return total
}

func (s *state) close() {
	for _, r := range s.runs {
		r.close()
	}
	s.resources.Memory.Release(s.taken)
	s.table, s.runs, s.journal, s.taken = table{}, nil, nil, 0
}
