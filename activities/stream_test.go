package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/streams"
)

func TestHeartbeatsOfAnIdleStreamFollowTheTimeout(t *testing.T) {
	inAnHour := func(eventsPerSecond int64) (sent int) {
		var beats heartbeatThrottle
		var status streams.Stats
		for second := range int64(3600) {
			status.Ingested += eventsPerSecond
			if beats.isDue(time.Unix(second, 0), status, 5*time.Minute) {
				sent++
			}
		}
		return sent
	}
	require.Equal(t, 60, inAnHour(0))
	require.Equal(t, 3600, inAnHour(1))
}
