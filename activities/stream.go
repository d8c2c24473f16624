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

// Streams is the step that hosts a stream. Its method's name is in stored histories.
type Streams struct {
	// Run runs one instance until ctx ends, which is no error.
	Run func(ctx context.Context, action streams.Action, watcher streams.Watcher) error
}

var errStreamStopped = errors.New("the stream was stopped")

// RunStream runs one instance of a stream, with its status as the heartbeat. It takes up the
// counts of the attempt before it, and succeeds when it is cancelled.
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
	var beats heartbeats
	for draining := activity.GetWorkerStopChannel(ctx); ; {
		select {
		case <-draining:
			draining = nil
			stop(errors.New("the worker is stopping"))
		case now := <-ticker.C:
			if !beats.isDue(now, meter.Status(), timeout) {
				continue
			}
			if err := beatStream(ctx, meter); err != nil {
				stop(err)
			}
		case err := <-ended:
			if cause := context.Cause(running); errors.Is(cause, errStreamStopped) {
				err = nil
			} else if cause != nil && !IsFinal(err) {
				err = cause
			}
			if err != nil {
				_ = beatStream(ctx, meter) // For the next attempt.
			}
			return meter.Status().Counts, Failure(err)
		}
	}
}

// heartbeats spares an idle stream those that would say nothing new, since Temporal Cloud bills each.
type heartbeats struct {
	sentAt time.Time
	status streams.Stats
}

func (h *heartbeats) isDue(now time.Time, status streams.Stats, timeout time.Duration) bool {
	const jitter = 10 * time.Millisecond // A tick that comes a moment early must not wait for the next.
	if status == h.status && now.Sub(h.sentAt) < timeout/beatsPerTimeout-jitter {
		return false
	}
	h.sentAt, h.status = now, status
	return true
}

// beatStream returns a reason to stop. That Temporal is away is none: Kafka keeps instances apart.
func beatStream(ctx context.Context, meter *streams.Meter) error {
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
			for _, made := range decisions {
				log.Info(made.Decision, "stream", name, "event", made.Event, "key_hash", made.KeyHash, "reason", made.Reason)
			}
		},
	}
}
