package enginetest

import (
	"context"
	"errors"
	"sync"

	"github.com/onerow/onerow/engines"
)

// ErrSuperseded is what Save returns to an attempt that a later one has replaced.
var ErrSuperseded = errors.New("this attempt has been given up on")

// Journal stands in for a workflow's history: it stores a run's checkpoint, tracks which attempt is current,
// and records every progress report. The zero value is ready to use.
type Journal struct {
	// OnReport, if set, is called with each progress report, on any goroutine.
	OnReport func(engines.Progress)

	mutex      sync.Mutex
	current    *attempt
	checkpoint string
	reports    []engines.Progress
}

// Attempt starts a new attempt. Earlier attempts can no longer save a checkpoint.
func (j *Journal) Attempt() engines.Attempt {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.current = &attempt{journal: j, checkpoint: j.checkpoint}
	return j.current
}

// Reports returns all that has been reported so far.
func (j *Journal) Reports() []engines.Progress {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.reports[:len(j.reports):len(j.reports)]
}

type attempt struct {
	journal    *Journal
	checkpoint string
}

func (a *attempt) Report(progress engines.Progress) {
	a.journal.mutex.Lock()
	a.journal.reports = append(a.journal.reports, progress)
	a.journal.mutex.Unlock()
	if a.journal.OnReport != nil {
		a.journal.OnReport(progress)
	}
}

func (a *attempt) Checkpoint() string {
	a.journal.mutex.Lock()
	defer a.journal.mutex.Unlock()
	return a.checkpoint
}

func (a *attempt) Save(ctx context.Context, checkpoint string) error {
	a.journal.mutex.Lock()
	defer a.journal.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if a.journal.current != a {
		return ErrSuperseded
	}
	a.checkpoint, a.journal.checkpoint = checkpoint, checkpoint
	return nil
}
