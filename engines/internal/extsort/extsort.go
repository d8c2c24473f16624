// Package extsort sorts more records than fit in memory, by writing sorted runs to a scratch file and merging them.
package extsort

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// entryBytes is the memory that a record takes beside its own bytes.
	entryBytes = 24
	readBuffer = 32 << 10
)

// Sorter orders records by their keys, which are compared as bytes. Records with equal keys keep their order. It is not
// safe for concurrent use.
type Sorter struct {
	maxBytes   int
	scratchDir string

	// data holds the records that are in memory, as they are written to the file: the key's length, the value's length,
	// the key and the value.
	data    []byte
	entries []entry

	file *os.File
	// runEnds are the offsets at which the file's runs end.
	runEnds []int64
}

// entry is a record in memory. Its prefix decides most comparisons without touching the record.
type entry struct {
	prefix     uint64
	start, end int
}

// New returns a Sorter that holds about this many bytes in memory. It must be closed.
func New(maxBytes int64, scratchDir string) *Sorter {
	return &Sorter{maxBytes: int(maxBytes), scratchDir: scratchDir}
}

// Close removes the scratch file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // Its content is no longer needed.
		_ = os.Remove(s.file.Name())
	}
	*s = Sorter{}
}

// Add adds a copy of a record.
func (s *Sorter) Add(key, value []byte) error {
	var prefix [8]byte
	copy(prefix[:], key)
	start := len(s.data)
	if needed := start + headerBytes + len(key) + len(value); needed > cap(s.data) {
		s.data = append(make([]byte, 0, max(needed, min(4*needed, s.maxBytes+needed-start))), s.data...) // append would copy far more often.
	}
	s.data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(s.data, uint32(len(key))), uint32(len(value)))
	s.data = append(append(s.data, key...), value...)
	s.entries = append(s.entries, entry{binary.BigEndian.Uint64(prefix[:]), start, len(s.data)})
	if len(s.data)+entryBytes*len(s.entries) < s.maxBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("spilling a sort to disk (free some space, set TMPDIR, or raise --memory-limit): %w", err)
	}
	return nil
}

const headerBytes = 8

func split(record []byte) (key, value []byte) {
	end := headerBytes + binary.LittleEndian.Uint32(record)
	return record[headerBytes:end], record[end:]
}

func (s *Sorter) sort() {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		first, _ := split(s.data[a.start:a.end])
		second, _ := split(s.data[b.start:b.end])
		return cmp.Or(bytes.Compare(first, second), a.start-b.start)
	})
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.scratchDir, "sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // It then disappears even if the process is killed. Windows refuses this.
		s.runEnds = []int64{0}
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 256<<10)
	for _, each := range s.entries {
		_, _ = out.Write(s.data[each.start:each.end]) // Flush repeats the error.
	}
	s.runEnds = append(s.runEnds, s.runEnds[len(s.runEnds)-1]+int64(len(s.data)))
	s.data, s.entries = s.data[:0], s.entries[:0]
	return out.Flush()
}

// Sorted returns a reader of the records in order. Nothing may be added after it.
func (s *Sorter) Sorted() (*Reader, error) {
	if s.file == nil {
		s.sort()
		return &Reader{data: s.data, entries: s.entries}, nil
	}
	if err := s.spill(); err != nil {
		return nil, err
	}
	s.data, s.entries = nil, nil
	reader, buffer := new(Reader), min(max(s.maxBytes/len(s.runEnds), 4<<10), readBuffer)
	for i, end := range s.runEnds[1:] {
		next := &run{in: bufio.NewReaderSize(io.NewSectionReader(s.file, s.runEnds[i], end-s.runEnds[i]), buffer), number: i}
		if err := next.advance(); err == nil {
			heap.Push(&reader.runs, next)
		} else if !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return reader, nil
}
