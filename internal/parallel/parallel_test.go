package parallel_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

func TestEveryItemIsDoneOnceWithinTheLimit(t *testing.T) {
	done := make([]int, 1000)
	var goroutines atomic.Int32
	err := parallel.WithState(t.Context(), 3, parallel.Indexes(len(done)), func() func(context.Context, int) error {
		goroutines.Add(1)
		return func(_ context.Context, i int) error {
			done[i]++
			return nil
		}
	})
	require.NoError(t, err)
	require.Equal(t, slices.Repeat([]int{1}, len(done)), done)
	require.EqualValues(t, 3, goroutines.Load())
}

func TestTheFirstErrorStopsTheRest(t *testing.T) {
	broken, last := errors.New("broken"), 0
	err := parallel.Each(t.Context(), 1, parallel.Indexes(10), func(_ context.Context, i int) error {
		last = i
		return map[int]error{4: broken}[i]
	})
	require.ErrorIs(t, err, broken)
	require.Equal(t, 4, last)
}

func TestAPanicFailsTheWorkAndNotTheProcess(t *testing.T) {
	err := parallel.OnCores(t.Context(), []int{0}, func(context.Context, int) error { panic("a row's value") })
	require.Equal(t, engines.Failed, engines.KindOf(err))
	require.NotContains(t, err.Error(), "a row's value")
}
