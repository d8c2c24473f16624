package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines/streams"
)

// Streams holds the activity that runs a stream. Its method's name is in stored histories.
type Streams struct {
	// Run runs one instance until ctx ends, which is no error.
	Run func(ctx context.Context, action streams.Action, watcher streams.Watcher) error
}

var errStreamStopped = errors.New("the stream was stopped")

// RunStream runs one instance of a stream, and sends its status as the heartbeat. It continues from the counts
// of the previous attempt, and returns success when it is cancelled.
func (s *Streams) RunStream(ctx context.Context, action streams.Action) (streams.Counts, error) {
	var earlier streams.Stats
	_ = activity.GetHeartbeatDetails(ctx, &earlier) // The first attempt has none.
	meter := &streams.Meter{}
	meter.Update(func(status *streams.Stats) { status.Counts = earlier.Counts })

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ended := make(chan error)
	go func() { ended <- s.Run(running, action, streamWatcher(ctx, action, meter)) }()

	timeout := activity.GetInfo(ctx).HeartbeatTimeout
	ticker := time.NewTicker(min(time.Second, timeout/beatsPerTimeout))
	defer ticker.Stop()
	var beats heartbeatThrottle
	for draining := activity.GetWorkerStopChannel(ctx); ; {
		select {
		case <-draining:
			draining = nil
			stop(errors.New("the worker is stopping"))
		case now := <-ticker.C:
			if !beats.isDue(now, meter.Status(), timeout) {
				continue
			}
			if err := sendStreamHeartbeat(ctx, meter); err != nil {
				stop(err)
			}
		case err := <-ended:
			if cause := context.Cause(running); errors.Is(cause, errStreamStopped) {
				err = nil
			} else if cause != nil && !IsFinal(err) {
				err = cause
			}
			if err != nil {
				_ = sendStreamHeartbeat(ctx, meter) // For the next attempt.
			}
			return meter.Status().Counts, Failure(err)
		}
	}
}

// heartbeatThrottle skips most heartbeats while the status is unchanged, because Temporal Cloud bills each
// one.
type heartbeatThrottle struct {
	sentAt time.Time
	status streams.Stats
}

func (h *heartbeatThrottle) isDue(now time.Time, status streams.Stats, timeout time.Duration) bool {
	const jitter = 10 * time.Millisecond // A tick that comes a moment early must not wait for the next.
	if status == h.status && now.Sub(h.sentAt) < timeout/beatsPerTimeout-jitter {
		return false
	}
	h.sentAt, h.status = now, status
	return true
}

// sendStreamHeartbeat returns an error only if the stream must stop. It ignores a Temporal outage, because
// Kafka already keeps instances from conflicting.
func sendStreamHeartbeat(ctx context.Context, meter *streams.Meter) error {
	info := activity.GetInfo(ctx)
	sending, cancel := context.WithTimeout(ctx, info.HeartbeatTimeout)
	defer cancel()
	err := activity.GetClient(ctx).RecordActivityHeartbeat(sending, info.TaskToken, meter.Status())
	if _, replaced := errors.AsType[*serviceerror.NotFound](err); replaced {
		return err
	} else if temporal.IsCanceledError(err) {
		return errStreamStopped
	}
	return nil
}

func streamWatcher(ctx context.Context, action streams.Action, meter *streams.Meter) streams.Watcher {
	log, name := activity.GetLogger(ctx), action.StreamName()
	return streams.Watcher{
		Meter: meter,
		Say:   func(sentence string) { log.Info(sentence, "stream", name) },
		Log: func(decisions []streams.Decision) {
			for _, decision := range decisions {
				log.Info(decision.Decision, "stream", name, "event", decision.Event, "key_hash", decision.KeyHash, "reason", decision.Reason)
			}
		},
	}
}
