package extsort

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Reader yields sorted records, from memory or by merging runs.
type Reader struct {
	data    []byte
	entries []entry
	runs    runHeap
	started bool
	value   []byte
}

// Next returns the next record, which is valid until the next call. After the last one, the error is io.EOF.
func (r *Reader) Next() (key, value []byte, err error) {
	if len(r.entries) > 0 {
		key, value = split(r.data[r.entries[0].start:r.entries[0].end])
		r.entries = r.entries[1:]
		return key, value, nil
	}
	if r.started && len(r.runs) > 0 {
		if err := r.runs[0].advance(); err == nil {
			heap.Fix(&r.runs, 0)
		} else if errors.Is(err, io.EOF) {
			heap.Pop(&r.runs)
		} else {
			return nil, nil, err
		}
	}
	if r.started = true; len(r.runs) == 0 {
		return nil, nil, io.EOF
	}
	first := r.runs[0]
	r.value = slices.Grow(r.value[:0], first.valueBytes)[:first.valueBytes]
	_, err = io.ReadFull(first.in, r.value)
	return first.key, r.value, unexpectedIfEOF(err)
}

func unexpectedIfEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// run is a sorted part of the scratch file, and the key of its current record. The value, which may be large, is read only
// when its turn comes.
type run struct {
	in         *bufio.Reader
	number     int
	key        []byte
	valueBytes int
}

func (r *run) advance() error {
	header, err := r.in.Peek(headerBytes)
	if err != nil {
		return err
	}
	keyBytes := int(binary.LittleEndian.Uint32(header))
	r.key, r.valueBytes = slices.Grow(r.key[:0], keyBytes)[:keyBytes], int(binary.LittleEndian.Uint32(header[4:]))
	_, _ = r.in.Discard(headerBytes) // They are buffered.
	_, err = io.ReadFull(r.in, r.key)
	return unexpectedIfEOF(err)
}

// runHeap implements heap.Interface.
type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(x any)   { *h = append(*h, x.(*run)) }

func (h runHeap) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].number-h[j].number) < 0
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
