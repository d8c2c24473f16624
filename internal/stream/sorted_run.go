package stream

import (
	"bufio"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/budget"
)

const (
	// runHeader starts a run's file, and names its format.
	runHeader   = "onerow stream state, format 1\n\x00\x00"
	pageEntries = 64
	// keysPerWord gives the filter 13 bits a key, so that about one unseen key in 80 costs a read.
	keysPerWord = 5
)

// sortedRun is a file of entries, sorted by hash. It is written once, and read by this process alone.
type sortedRun struct {
	file   *os.File
	memory *budget.Memory
	count  int
	// maxExpiry is the latest Expiry of its entries.
	maxExpiry int64
	// pageStarts holds the Lo that each page starts with.
	pageStarts []uint64
	// filter is a Bloom filter with each key's bits in one word. It is nil if memory was denied.
	filter []uint64
	page   [pageEntries * EntrySize]byte
}

// writeRun merges up to count entries into a new run. If several cursors have a key, the first
// cursor's entry wins.
func writeRun(resources engines.Resources, cursors []*cursor, count int, watermark int64) (*sortedRun, error) {
	file, err := os.CreateTemp(resources.ScratchDir, "stream-state-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Unlink it now where the OS allows, so that a kill leaves nothing behind.
	r := &sortedRun{file: file, memory: resources.Memory, maxExpiry: minTime}
	if words := count/keysPerWord + 1; r.memory.TryAcquire(8 * int64(words)) {
		r.filter = make([]uint64, words)
	}
	out := bufio.NewWriterSize(file, 256<<10)
	_, _ = out.WriteString(runHeader) // Flush returns the first error.
	for entry, more := popMin(cursors); more; entry, more = popMin(cursors) {
		if entry.Expiry >= watermark {
			r.index(entry)
			_, _ = out.Write(entry.AppendTo(out.AvailableBuffer()))
		}
	}
	err = out.Flush()
	for _, c := range cursors {
		err = errors.Join(err, c.err)
	}
	if err != nil {
		r.close()
	}
	return r, err
}

func (r *sortedRun) index(entry Entry) {
	if r.count%pageEntries == 0 {
		r.pageStarts = append(r.pageStarts, entry.Lo)
	}
	if r.filter != nil {
		word, mask := r.filterBits(entry.Hi, entry.Lo)
		*word |= mask
	}
	r.count++
	r.maxExpiry = max(r.maxExpiry, entry.Expiry)
}

// filterBits does not use the top bits of hi, because they chose the key's partition.
func (r *sortedRun) filterBits(hi, lo uint64) (word *uint64, mask uint64) {
	index, _ := bits.Mul64(lo, uint64(len(r.filter)))
	return &r.filter[index], 1<<(hi&63) | 1<<(hi>>6&63) | 1<<(hi>>12&63) | 1<<(hi>>18&63) | 1<<(hi>>24&63)
}

// find returns the key's entry, or an empty one.
func (r *sortedRun) find(hi, lo uint64) (Entry, error) {
	if r.filter != nil {
		if word, mask := r.filterBits(hi, lo); *word&mask != mask {
			return Entry{}, nil
		}
	}
	after, _ := slices.BinarySearch(r.pageStarts, lo)
	for page := max(after-1, 0); page < len(r.pageStarts) && r.pageStarts[page] <= lo; page++ {
		data, err := r.read(r.page[:], page*pageEntries)
		if err != nil {
			return Entry{}, err
		}
		for ; len(data) > 0; data = data[EntrySize:] {
			if entry := decodeEntry(data); entry.Lo == lo && entry.Hi == hi {
				return entry, nil
			}
		}
	}
	return Entry{}, nil
}

// read fills the buffer with entries, from the one with this index, as far as there are any.
func (r *sortedRun) read(buffer []byte, first int) ([]byte, error) {
	buffer = buffer[:min(len(buffer), (r.count-first)*EntrySize)]
	if _, err := r.file.ReadAt(buffer, int64(len(runHeader))+int64(first)*EntrySize); err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return buffer, nil
}

func (r *sortedRun) dropFilter() {
	r.memory.Release(8 * int64(len(r.filter)))
	r.filter = nil
}

func (r *sortedRun) close() {
	r.dropFilter()
	_ = r.file.Close() // Nothing in it is needed any more.
	_ = os.Remove(r.file.Name())
}

// cursor goes through sorted entries: those of a slice, or of a run.
type cursor struct {
	entries []Entry
	run     *sortedRun
	// next is the index in the run of the first entry that has not been read.
	next    int
	buffer  []byte
	decoded []Entry
	err     error
}

func (r *sortedRun) cursor() *cursor { return &cursor{run: r, buffer: make([]byte, 64<<10)} }

func (c *cursor) refill() {
	if c.run == nil || c.next == c.run.count || c.err != nil {
		return
	}
	var data []byte
	data, c.err = c.run.read(c.buffer, c.next)
	for c.decoded = c.decoded[:0]; len(data) > 0; data = data[EntrySize:] {
		c.decoded = append(c.decoded, decodeEntry(data))
	}
	c.entries, c.next = c.decoded, c.next+len(c.decoded)
}

// popMin removes the smallest key from every cursor that has it, and returns the entry of the first
// such cursor.
func popMin(cursors []*cursor) (smallest Entry, found bool) {
	for _, c := range cursors {
		if len(c.entries) == 0 {
			c.refill()
		}
		if len(c.entries) > 0 && (!found || compareHashes(c.entries[0], smallest) < 0) {
			smallest, found = c.entries[0], true
		}
	}
	for _, c := range cursors {
		if len(c.entries) > 0 && c.entries[0].Lo == smallest.Lo && c.entries[0].Hi == smallest.Hi {
			c.entries = c.entries[1:]
		}
	}
	return smallest, found
}
