package lake

import (
	"sync/atomic"

	"github.com/onerow/onerow/engines"
)

// ProgressMeter adds up the progress of many goroutines and reports it to the attempt.
type ProgressMeter struct {
	attempt  engines.Attempt
	template engines.Progress
	done     atomic.Int64
}

// NewProgressMeter returns a meter that counts up to total, and reports zero progress at once.
func NewProgressMeter(attempt engines.Attempt, doing string, total int64, unit string) *ProgressMeter {
	meter := &ProgressMeter{attempt: attempt, template: engines.Progress{Doing: doing, Total: total, Unit: unit}}
	meter.Add(0)
	return meter
}

// Add reports that this many more units are done. It is safe for concurrent use.
func (m *ProgressMeter) Add(done int64) {
	progress := m.template
	progress.Done = m.done.Add(done)
	m.attempt.Report(progress)
}
