// Package parallel runs a function on many items at once. The first error stops the rest.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
)

// OnCores calls do for each item, on one goroutine for each core.
func OnCores[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	return Each(ctx, runtime.GOMAXPROCS(0), items, do)
}

// ForIO calls do for each item, on enough goroutines for work that mostly waits for a store or a server.
func ForIO[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	return Each(ctx, max(8, runtime.GOMAXPROCS(0)), items, do)
}

// Each calls do for each item, on at most the given number of goroutines. Items are started in order.
func Each[T any](ctx context.Context, goroutines int, items []T, do func(context.Context, T) error) error {
	return WithState(ctx, goroutines, items, func() func(context.Context, T) error { return do })
}

// WithState is Each for work that reuses buffers. Each goroutine calls start once, and uses the
// function that it returns for all of its items.
func WithState[T any](ctx context.Context, goroutines int, items []T, start func() func(context.Context, T) error) error {
	var started atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(goroutines, len(items)) {
		group.Go(func() (err error) {
			defer recoverInto(&err)
			do := start()
			for next := started.Add(1) - 1; next < int64(len(items)); next = started.Add(1) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(ctx, items[next]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// recoverInto turns a panic into an error. Temporal catches a panic only on an activity's own
// goroutine, so one here would otherwise end every run on the worker.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = engines.Failed.Errorf("onerow has a bug (%s). Please report this:\n%s", DescribePanic(cause), debug.Stack())
	}
}

// DescribePanic omits the value of a panic, which could contain row data, unless it is a runtime error.
func DescribePanic(value any) string {
	if fault, ok := value.(runtime.Error); ok {
		return fault.Error()
	}
	return fmt.Sprintf("a panic of type %T", value)
}

// Indexes returns the numbers from 0 to n-1, as items for work that needs each item's position.
func Indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
