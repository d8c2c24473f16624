package lake

import (
	"sync/atomic"

	"github.com/onerow/onerow/engines"
)

// ProgressMeter reports progress that many goroutines make.
type ProgressMeter struct {
	attempt engines.Attempt
	shape   engines.Progress
	done    atomic.Int64
}

func NewProgressMeter(attempt engines.Attempt, doing string, total int64, unit string) *ProgressMeter {
	made := &ProgressMeter{attempt: attempt, shape: engines.Progress{Doing: doing, Total: total, Unit: unit}}
	made.Add(0)
	return made
}

func (m *ProgressMeter) Add(done int64) {
	progress := m.shape
	progress.Done = m.done.Add(done)
	m.attempt.Report(progress)
}
