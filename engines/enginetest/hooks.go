package enginetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onerow/onerow/internal/faults"
)

// ErrInjected is the error that tests inject at a fault point.
var ErrInjected = errors.New("injected fault")

// Once returns a context in which event happens the first time that a run reaches the point.
// The test fails if none does.
func Once(ctx context.Context, t testing.TB, point faults.Point, event func() error) context.Context {
	var reached atomic.Bool
	t.Cleanup(func() { assert.True(t, reached.Load(), "the run never reached %q", point) })
	return faults.With(ctx, func(at faults.Point) error {
		if at == point && !reached.Swap(true) {
			return event()
		}
		return faults.At(ctx, at)
	})
}

// Meanwhile is Once for an event that does not fail the step, such as another writer's commit.
func Meanwhile(ctx context.Context, t testing.TB, point faults.Point, event func()) context.Context {
	return Once(ctx, t, point, func() error {
		event()
		return nil
	})
}

// Freeze starts a step and returns once it is paused at the point, still holding its locks and other
// resources. Calling wake resumes the step and returns its error.
func Freeze(t testing.TB, point faults.Point, step func(context.Context) error) (wake func() error) {
	t.Helper()
	frozen, thawed, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	ctx := Meanwhile(t.Context(), t, point, func() {
		close(frozen)
		<-thawed
	})
	go func() { ended <- step(ctx) }()
	select {
	case <-frozen:
	case err := <-ended:
		t.Fatalf("the step ended before %q: %v", point, err)
	}
	wake = sync.OnceValue(func() error {
		close(thawed)
		return <-ended
	})
	t.Cleanup(func() { _ = wake() })
	return wake
}
