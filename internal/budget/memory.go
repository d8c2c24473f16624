// Package budget accounts for the memory that all of a worker's runs share.
package budget

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Memory is the allowance that all of a worker's runs share. Who is denied some spills to disk.
type Memory struct {
	limit int64
	used  atomic.Int64
	// reserved counts apart from used, whose holders may be the very ones that wait.
	reserved *semaphore.Weighted
}

// Limit is the size of the whole allowance.
func (m *Memory) Limit() int64 { return m.limit }

// TryAcquire claims bytes, if that many are left.
func (m *Memory) TryAcquire(bytes int64) bool {
	if m.used.Add(bytes) > m.limit {
		m.used.Add(-bytes)
		return false
	}
	return true
}

// Release gives back bytes that were taken.
func (m *Memory) Release(bytes int64) { m.used.Add(-bytes) }

// Reserve is for work that cannot spill, and must wait its turn instead. It returns once the
// reservations, with this one, fit in the limit. One that is larger than the limit runs alone.
// The caller must release it before it reserves again.
func (m *Memory) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	bytes = min(bytes, max(m.limit, 1))
	if err := m.reserved.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	return func() { m.reserved.Release(bytes) }, nil
}

// NewMemory returns an allowance of limit bytes.
func NewMemory(limit int64) *Memory {
	return &Memory{limit: limit, reserved: semaphore.NewWeighted(max(limit, 1))}
}
