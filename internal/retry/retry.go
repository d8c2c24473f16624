// Package retry provides the backoff and the cancellable sleep that retry loops use.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff is a wait that doubles with each failure. Each wait is up to a third shorter or longer, so that
// clients which failed together do not try again together.
type Backoff struct{ Initial, Max time.Duration }

// Delay returns the wait after the given number of failures in a row, counted from 1.
func (b Backoff) Delay(failures int) (delay time.Duration) {
	series := backoff.ExponentialBackOff{InitialInterval: b.Initial, MaxInterval: b.Max, Multiplier: 2, RandomizationFactor: 1.0 / 3}
	const enoughToReachLongest = 32
	for range min(max(failures, 1), enoughToReachLongest) {
		delay = series.NextBackOff()
	}
	return delay
}

// Wait sleeps for the Delay.
func (b Backoff) Wait(ctx context.Context, failures int) error { return Sleep(ctx, b.Delay(failures)) }

// Sleep returns the context's error if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
