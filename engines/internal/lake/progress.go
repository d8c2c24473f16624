package lake

import (
	"sync/atomic"

	"github.com/onerow/onerow/engines"
)

// meter reports progress that many goroutines make.
type meter struct {
	attempt engines.Attempt
	shape   engines.Progress
	done    atomic.Int64
}

func newMeter(attempt engines.Attempt, doing string, total int64, unit string) *meter {
	made := &meter{attempt: attempt, shape: engines.Progress{Doing: doing, Total: total, Unit: unit}}
	made.add(0)
	return made
}

func (m *meter) add(done int64) {
	progress := m.shape
	progress.Done = m.done.Add(done)
	m.attempt.Report(progress)
}
