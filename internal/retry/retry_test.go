package retry_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/retry"
)

func TestDelaysDoubleUpToTheLongest(t *testing.T) {
	backoff := retry.Backoff{First: 30 * time.Millisecond, Longest: 3 * time.Second}
	for failures, want := range map[int]time.Duration{1: backoff.First, 2: 2 * backoff.First, 5: 16 * backoff.First, 1000: backoff.Longest} {
		require.InEpsilon(t, want, backoff.Delay(failures), 0.34)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, retry.Backoff{First: time.Hour, Longest: time.Hour}.Wait(ctx, 1), context.Canceled)
}
