package pqwrite

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// dictionary numbers the distinct values of a column chunk, in the order in which they first appear.
type dictionary struct {
	// width is the column's pqfile.PlainWidth.
	width int
	// entries holds the values in PLAIN encoding. Entry i lies between offsets[i] and offsets[i+1].
	entries []byte
	offsets []uint32
	// slots is a hash table. A slot has half of a value's hash in its upper bits, and its index plus one in the lower.
	slots []uint64
}

func newDictionary(width int) *dictionary {
	return &dictionary{width: width, offsets: []uint32{0}, slots: make([]uint64, 64)}
}

func (d *dictionary) len() int { return len(d.offsets) - 1 }

func (d *dictionary) entry(index uint32) []byte {
	return d.entries[d.offsets[index]:d.offsets[index+1]]
}

// appendIndexes appends the index of each of some PLAIN values, and adds those that are new.
func (d *dictionary) appendIndexes(to []uint32, values []byte) []uint32 {
	for len(values) > 0 {
		value := values[:pqfile.PlainSize(values, d.width)]
		to, values = append(to, d.indexOf(value)), values[len(value):]
	}
	return to
}

func (d *dictionary) indexOf(value []byte) uint32 {
	var hash uint64
	if len(value) == 8 { // The most common size is worth more than a call.
		high, low := bits.Mul64(binary.LittleEndian.Uint64(value)^0x2545f4914f6cdd1d, 0x9e3779b97f4a7c15)
		hash = (high ^ low) >> 32
	} else {
		hash = xxh3.Hash(value) >> 32
	}
	mask := uint64(len(d.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		switch slot := d.slots[at]; {
		case slot == 0:
			return d.add(value, hash, at)
		case slot>>32 == hash && d.isAt(uint32(slot)-1, value):
			return uint32(slot) - 1
		}
	}
}

func (d *dictionary) isAt(index uint32, value []byte) bool {
	if d.width == 8 {
		return binary.LittleEndian.Uint64(d.entries[8*index:]) == binary.LittleEndian.Uint64(value)
	}
	return bytes.Equal(d.entry(index), value)
}

func (d *dictionary) add(value []byte, hash, at uint64) uint32 {
	d.entries = append(d.entries, value...)
	d.offsets = append(d.offsets, uint32(len(d.entries)))
	d.slots[at] = hash<<32 | uint64(d.len())
	if 2*d.len() > len(d.slots) {
		d.grow()
	}
	return uint32(d.len() - 1)
}

func (d *dictionary) grow() {
	slots := make([]uint64, 2*len(d.slots))
	mask := uint64(len(slots) - 1)
	for _, slot := range d.slots {
		if slot == 0 {
			continue
		}
		at := slot >> 32 & mask
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	d.slots = slots
}

// finalSize estimates how large the dictionary will become, from the repeats among the values so far.
func (d *dictionary) finalSize(values int) float64 {
	// Among n values drawn from d, about n²/2d are repeats.
	distinct := float64(values) * float64(values) / (2 * max(float64(values-d.len()), 0.5))
	return distinct * float64(len(d.entries)) / float64(d.len())
}
