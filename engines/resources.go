package engines

import "sync/atomic"

// Resources is what a worker lends to its engines.
type Resources struct {
	Memory *Memory
	// ScratchDir is a private folder for what does not fit in memory.
	ScratchDir string
	// StateDir remembers which snapshots were ranked. Without it every run scans in full.
	StateDir string
	// SplitRows is one worker's share of a table: a run with more rows to read is spread over
	// the workers. Zero means never.
	SplitRows int64
	// ReadOrder is what an Optimize on this connection does where it does not say.
	ReadOrder bool
}

// Memory is the allowance that all of a worker's runs share. Who is denied some spills to disk.
type Memory struct {
	limit int64
	used  atomic.Int64
}

// NewMemory returns an allowance of limit bytes.
func NewMemory(limit int64) *Memory { return &Memory{limit: limit} }

// Limit is the size of the whole allowance.
func (m *Memory) Limit() int64 { return m.limit }

// Take claims bytes, if that many are left.
func (m *Memory) Take(bytes int64) bool {
	if m.used.Add(bytes) > m.limit {
		m.used.Add(-bytes)
		return false
	}
	return true
}

// Return gives back bytes that were taken.
func (m *Memory) Return(bytes int64) { m.used.Add(-bytes) }
