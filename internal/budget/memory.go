// Package budget accounts for the memory that all of a worker's runs share.
package budget

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Memory is the memory budget that all of a worker's runs share. A caller that is denied memory spills to
// disk.
type Memory struct {
	limit int64
	used  atomic.Int64
	// reserved is counted separately from used, because a caller may hold used bytes while it waits to
	// reserve.
	reserved *semaphore.Weighted
}

// Limit is the size of the whole budget.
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

// Reserve is for work that cannot spill to disk, and must wait instead. It returns once all reservations,
// including this one, fit in the limit. One that is larger than the limit runs alone. The caller must release
// it before it reserves again.
func (m *Memory) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	bytes = min(bytes, max(m.limit, 1))
	if err := m.reserved.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	return func() { m.reserved.Release(bytes) }, nil
}

// NewMemory returns a budget of limit bytes.
func NewMemory(limit int64) *Memory {
	return &Memory{limit: limit, reserved: semaphore.NewWeighted(max(limit, 1))}
}
