package storage

import (
	"context"
	"slices"
	"sync"

	"github.com/onerow/onerow/internal/budget"
)

// Prefetch announces that a range will soon be read sequentially. For an object store it starts fetching the
// range, as far as memory allows. Local files are left to the operating system's read-ahead.
func Prefetch(file File, offset, length int64) {
	if remote, isRemote := file.(*object); isRemote && offset >= 0 {
		remote.ahead.add(offset, min(offset+length, remote.tailStart()))
	}
}

// InitialPrefetchBytes is the most memory that Prefetch uses for a range before the first read from it.
const InitialPrefetchBytes = blockSize

type readAheadBudgetKey struct{}

// WithReadAheadBudget returns a context whose files use the given memory budget for read-ahead, instead of the
// Opener's.
func WithReadAheadBudget(ctx context.Context, memory *budget.Memory) context.Context {
	return context.WithValue(ctx, readAheadBudgetKey{}, memory)
}

func readAheadBudget(ctx context.Context, otherwise *budget.Memory) *budget.Memory {
	if own, hasOwn := ctx.Value(readAheadBudgetKey{}).(*budget.Memory); hasOwn {
		return own
	}
	return otherwise
}

// readAhead holds the blocks of one file that were fetched before they were asked for.
type readAhead struct {
	fetch  func(data []byte, offset int64) error
	memory *budget.Memory

	mu     sync.Mutex
	ranges []*prefetchRange
}

// prefetchRange is the unread part of a range passed to Prefetch. Its blocks are contiguous and end at next.
type prefetchRange struct {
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

func (r *readAhead) add(start, end int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if start < end && r.find(start) == nil {
		added := &prefetchRange{start: start, next: start, end: end}
		r.ranges = append(r.ranges, added)
		r.fill(added, 1)
	}
}

func (r *readAhead) find(offset int64) *prefetchRange {
	for _, candidate := range r.ranges {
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
	r.advance(within, offset)
	r.fill(within, blockConcurrency)
	reached := offset + length
	if len(within.blocks) > 0 {
		found = within.blocks[0]
		reached = min(reached, found.end())
	}
	r.advance(within, reached)
	if reached >= within.end {
		r.ranges = slices.DeleteFunc(r.ranges, func(other *prefetchRange) bool { return other == within })
	}
	return found
}

// advance frees the blocks that end at or before the offset.
func (r *readAhead) advance(s *prefetchRange, offset int64) {
	for len(s.blocks) > 0 && s.blocks[0].end() <= offset {
		r.memory.Release(int64(len(s.blocks[0].data)))
		s.blocks = slices.Delete(s.blocks, 0, 1)
	}
	s.start, s.next = offset, max(s.next, offset)
}

func (r *readAhead) fill(s *prefetchRange, blocks int) {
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
	for _, left := range r.ranges {
		r.advance(left, left.end)
	}
	r.ranges = nil
}
