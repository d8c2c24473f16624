package stream

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// Entry is the stored state of one key.
type Entry struct {
	// Hi and Lo are the key's hash.
	Hi, Lo uint64
	// Time is that of the event that passed.
	Time int64
	// Expiry is the last watermark at which the entry is kept.
	Expiry int64
}

// EntrySize is the size of an Entry, in memory and encoded.
const EntrySize = 32

// AppendTo encodes the entry, for the disk and the changelog.
func (e Entry) AppendTo(data []byte) []byte {
	for _, word := range [...]uint64{e.Hi, e.Lo, uint64(e.Time), uint64(e.Expiry)} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

// decodeEntry is the reverse of AppendTo.
func decodeEntry(data []byte) Entry {
	word := binary.LittleEndian.Uint64
	return Entry{Hi: word(data), Lo: word(data[8:]), Time: int64(word(data[16:])), Expiry: int64(word(data[24:]))}
}

// DecodeEntries decodes a whole number of entries.
func DecodeEntries(data []byte) []Entry {
	entries := make([]Entry, 0, len(data)/EntrySize)
	for ; len(data) > 0; data = data[EntrySize:] {
		entries = append(entries, decodeEntry(data))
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
	// salt prevents crafted IDs from all hashing to the same slots.
	salt uint64
	// prefetchSum keeps the compiler from optimizing away the reads in prefetch.
	prefetchSum uint64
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

// prefetch reads the keys' slots back to back, so that the cache misses overlap.
func (t *table) prefetch(los []uint64) {
	var sum uint64
	for _, lo := range los {
		slot := t.home(lo)
		sum += t.slots[slot].Lo + t.slots[min(slot+2, len(t.slots)-1)].Lo
	}
	t.prefetchSum = sum
}

func (t *table) fits(more int) bool { return 4*(t.used+more) < 3*len(t.slots) }

// purge removes expired entries in place. It starts at an empty slot, so each entry is reinserted only
// after all entries before it in its probe sequence.
func (t *table) purge(watermark int64) {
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
			part[i] = Entry{}
			if entry.Expiry >= watermark {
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
