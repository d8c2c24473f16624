package pqcopy

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// sortEntry is one row in a sort, with the eight bytes of its key that are being compared.
type sortEntry struct {
	word uint64
	row  int32
}

// sortBytesPerRow is two entries, and the offset of the row's key.
const sortBytesPerRow = 2*16 + 8

// sortByKeys sorts the rows stably.
func sortByKeys(rows []int32, keys *columns.Vector) {
	entries := make([]sortEntry, 2*len(rows))
	for i, row := range rows {
		entries[i].row = row
	}
	sortFrom(0, entries[:len(rows)], entries[len(rows):], keys)
	for i := range rows {
		rows[i] = entries[i].row
	}
}

// sortFrom sorts entries whose keys are equal up to the offset.
func sortFrom(offset int, entries, spare []sortEntry, keys *columns.Vector) {
	const fewRows, longKey = 128, 128
	if len(entries) < fewRows || offset > longKey {
		slices.SortStableFunc(entries, func(a, b sortEntry) int { return bytes.Compare(keys.Bytes(int(a.row)), keys.Bytes(int(b.row))) })
		return
	}
	longest := 0
	for i := range entries {
		var word [8]byte
		key := keys.Bytes(int(entries[i].row))
		copy(word[:], key[min(offset, len(key)):])
		entries[i].word, longest = binary.BigEndian.Uint64(word[:]), max(longest, len(key))
	}
	radixSort(entries, spare[:len(entries)])
	for longest > offset+8 && len(entries) > 0 {
		equal := 1
		for equal < len(entries) && entries[equal].word == entries[0].word {
			equal++
		}
		sortFrom(offset+8, entries[:equal], spare, keys)
		entries = entries[equal:]
	}
}

// radixSort sorts stably by word, and passes over only the bytes that vary.
func radixSort(entries, spare []sortEntry) {
	var varying uint64
	for _, entry := range entries {
		varying |= entry.word ^ entries[0].word
	}
	from, to := entries, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var starts [257]int
		for _, entry := range from {
			starts[int(byte(entry.word>>shift))+1]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, entry := range from {
			start := &starts[byte(entry.word>>shift)]
			to[*start] = entry
			*start++
		}
		from, to = to, from
	}
	copy(entries, from)
}
