package stream

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// Entry is what is remembered of a key.
type Entry struct {
	// Hi and Lo are the key's hash.
	Hi, Lo uint64
	// Time is that of the event that passed.
	Time int64
	// Until is the last horizon at which the entry is kept.
	Until int64
}

// EntrySize is the size of an Entry, in memory and encoded.
const EntrySize = 32

// AppendTo encodes the entry, for the disk and the changelog.
func (e Entry) AppendTo(data []byte) []byte {
	for _, word := range [...]uint64{e.Hi, e.Lo, uint64(e.Time), uint64(e.Until)} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

// DecodeEntry is the reverse of AppendTo.
func DecodeEntry(data []byte) Entry {
	word := binary.LittleEndian.Uint64
	return Entry{Hi: word(data), Lo: word(data[8:]), Time: int64(word(data[16:])), Until: int64(word(data[24:]))}
}

// DecodeEntries decodes a whole number of entries.
func DecodeEntries(data []byte) []Entry {
	entries := make([]Entry, 0, len(data)/EntrySize)
	for ; len(data) > 0; data = data[EntrySize:] {
		entries = append(entries, DecodeEntry(data))
	}
	return entries
}

func (e *Entry) empty() bool { return e.Hi|e.Lo == 0 }

func compareHashes(a, b Entry) int {
	if a.Lo != b.Lo {
		return cmp.Compare(a.Lo, b.Lo)
	}
	return cmp.Compare(a.Hi, b.Hi)
}

// table is a hash table with linear probing. Expired entries stay in it until a sweep.
type table struct {
	slots []Entry
	used  int
	// salt keeps chosen ids from being made to crowd into one place.
	salt uint64
	// warmed keeps the compiler from leaving out the reads of warm.
	warmed uint64
}

func newTable() table { return table{salt: rand.Uint64() | 1} }

func (t *table) home(lo uint64) int {
	slot, _ := bits.Mul64(lo*t.salt, uint64(len(t.slots)))
	return int(slot)
}

// slotOf returns the key's slot, or the empty one where it belongs.
func (t *table) slotOf(hi, lo uint64) int {
	for slot := t.home(lo); ; slot++ {
		if slot == len(t.slots) {
			slot = 0
		}
		if entry := &t.slots[slot]; entry.Lo == lo && entry.Hi == hi || entry.empty() {
			return slot
		}
	}
}

// warm reads the keys' slots in a row, so that the processor waits for them all at once.
func (t *table) warm(los []uint64) {
	var sum uint64
	for _, lo := range los {
		slot := t.home(lo)
		sum += t.slots[slot].Lo + t.slots[min(slot+2, len(t.slots)-1)].Lo
	}
	t.warmed = sum
}

func (t *table) fits(more int) bool { return 4*(t.used+more) < 3*len(t.slots) }

// purge removes expired entries in place. It starts after an empty slot, so that each entry is
// put back only after all that could be in its way.
func (t *table) purge(horizon int64) {
	if t.used == 0 {
		return
	}
	start := 0
	for !t.slots[start].empty() {
		start++
	}
	for _, part := range [][]Entry{t.slots[start:], t.slots[:start]} {
		for i, entry := range part {
			if entry.empty() {
				continue
			}
			if part[i] = (Entry{}); entry.Until >= horizon {
				t.slots[t.slotOf(entry.Hi, entry.Lo)] = entry
			} else {
				t.used--
			}
		}
	}
}

func (t *table) resize(slots int) {
	old := t.slots
	t.slots = make([]Entry, slots)
	for _, entry := range old {
		if !entry.empty() {
			t.slots[t.slotOf(entry.Hi, entry.Lo)] = entry
		}
	}
}
