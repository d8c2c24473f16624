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
	return r.runs[0].key, r.runs[0].value, nil
}

// run is a sorted part of the scratch file, and its current record.
type run struct {
	in                 *bufio.Reader
	number             int
	record, key, value []byte
}

func (r *run) advance() error {
	header, err := r.in.Peek(headerBytes)
	if err != nil {
		return err
	}
	size := headerBytes + int(binary.LittleEndian.Uint32(header)) + int(binary.LittleEndian.Uint32(header[4:]))
	r.record = slices.Grow(r.record[:0], size)[:size]
	if _, err := io.ReadFull(r.in, r.record); err != nil {
		return err
	}
	r.key, r.value = split(r.record)
	return nil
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
