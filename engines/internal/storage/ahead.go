package storage

import (
	"context"
	"slices"
	"sync"

	"github.com/onerow/onerow/internal/budget"
)

// Expect says that a range will soon be read from its start to its end. An object store begins
// to fetch it, as far as there is memory, and a local file is left to the operating system.
func Expect(file File, offset, length int64) {
	if remote, isRemote := file.(*object); isRemote && offset >= 0 {
		remote.ahead.expect(offset, min(offset+length, remote.tailStart()))
	}
}

// FirstFetch is the most that Expect holds in memory until the range is first read from.
const FirstFetch = blockSize

type allowanceKey struct{}

// WithAllowance gives the files that are opened in a context their own memory to read ahead in.
func WithAllowance(ctx context.Context, memory *budget.Memory) context.Context {
	return context.WithValue(ctx, allowanceKey{}, memory)
}

func allowance(ctx context.Context, otherwise *budget.Memory) *budget.Memory {
	if own, hasOwn := ctx.Value(allowanceKey{}).(*budget.Memory); hasOwn {
		return own
	}
	return otherwise
}

// readAhead holds the blocks of one file that were fetched before they were asked for.
type readAhead struct {
	fetch  func(data []byte, offset int64) error
	memory *budget.Memory

	mu        sync.Mutex
	stretches []*stretch
}

// stretch is what is left to read of an expected range. Its blocks follow each other up to next.
type stretch struct {
	start, next, end int64
	blocks           []*block
}

type block struct {
	offset int64
	// data and err may be read once done is closed.
	data []byte
	err  error
	done chan struct{}
}

func (b *block) end() int64 { return b.offset + int64(len(b.data)) }

func (r *readAhead) expect(start, end int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if start < end && r.find(start) == nil {
		added := &stretch{start: start, next: start, end: end}
		r.stretches = append(r.stretches, added)
		r.fill(added, 1)
	}
}

func (r *readAhead) find(offset int64) *stretch {
	for _, candidate := range r.stretches {
		if candidate.start <= offset && offset < candidate.end {
			return candidate
		}
	}
	return nil
}

// claim returns the block that holds an offset, or nil if the caller must fetch the range itself.
func (r *readAhead) claim(offset, length int64) (found *block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	within := r.find(offset)
	if within == nil {
		return nil
	}
	r.pass(within, offset)
	r.fill(within, blocksAtOnce)
	reached := offset + length
	if len(within.blocks) > 0 {
		found = within.blocks[0]
		reached = min(reached, found.end())
	}
	if r.pass(within, reached); reached >= within.end {
		r.stretches = slices.DeleteFunc(r.stretches, func(other *stretch) bool { return other == within })
	}
	return found
}

// pass frees what lies before an offset.
func (r *readAhead) pass(s *stretch, offset int64) {
	for len(s.blocks) > 0 && s.blocks[0].end() <= offset {
		r.memory.Release(int64(len(s.blocks[0].data)))
		s.blocks = slices.Delete(s.blocks, 0, 1)
	}
	s.start, s.next = offset, max(s.next, offset)
}

func (r *readAhead) fill(s *stretch, blocks int) {
	for len(s.blocks) < blocks && s.next < s.end {
		size := min(s.end-s.next, blockSize)
		if !r.memory.TryAcquire(size) {
			return
		}
		added := &block{offset: s.next, data: make([]byte, size), done: make(chan struct{})}
		s.blocks, s.next = append(s.blocks, added), added.end()
		go func() {
			defer close(added.done)
			added.err = r.fetch(added.data, added.offset)
		}()
	}
}

func (r *readAhead) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, left := range r.stretches {
		r.pass(left, left.end)
	}
	r.stretches = nil
}
