package budget_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/budget"
)

func TestAReservationWaitsForRoomAndAnOversizedOneRunsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := budget.NewMemory(100)
		reserve := func(bytes int64) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return memory.Reserve(ctx, bytes)
		}
		release, err := reserve(60)
		require.NoError(t, err)
		_, err = reserve(60)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		release()
		_, err = reserve(1000)
		require.NoError(t, err)
		_, err = reserve(1)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
