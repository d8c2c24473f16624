package retry_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/retry"
)

func TestDelaysDoubleUpToTheLongest(t *testing.T) {
	backoff := retry.Backoff{Initial: 30 * time.Millisecond, Max: 3 * time.Second}
	for failures, want := range map[int]time.Duration{1: backoff.Initial, 2: 2 * backoff.Initial, 5: 16 * backoff.Initial, 1000: backoff.Max} {
		require.InEpsilon(t, want, backoff.Delay(failures), 0.34)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, retry.Backoff{Initial: time.Hour, Max: time.Hour}.Wait(ctx, 1), context.Canceled)
}
