package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/stream"
)

// Output is where some of a stream's events go: a Topic of the source's cluster, which takes
// part in its transactions, or else a Sink, which is written before each commit.
type Output struct {
	Topic string
	Sink  stream.Sink

	topic topic
}

// leg is a consumer group, and the topic that it reads.
type leg struct {
	group string
	topic topic
	// routes means that events go on to the next leg.
	routes bool
}

// run is one instance of a stream.
type run struct {
	cluster      *Cluster
	job          *stream.Job
	name         string
	admin        *admin
	legs         []leg
	changelog    topic
	passed, dead Output
	// trims means that what has been read of the repartition topic can be deleted.
	trims bool

	mutex   sync.Mutex
	notices map[string]string
}

var errReachedEnd = errors.New("the stream reached the end of its source")

// Run deduplicates a topic until ctx ends, which is no error. Once it has started, it waits out
// every fault that may pass. An empty dead output means that an invalid event stops it.
func (c *Cluster) Run(ctx context.Context, job *stream.Job, from string, passed, dead Output) (err error) {
	r := &run{cluster: c, job: job, name: job.Action.StreamName(), passed: passed, dead: dead, notices: map[string]string{}}
	if r.admin, err = c.newAdmin(job.Watcher.Say); err != nil {
		return c.explain(err)
	}
	defer r.admin.Close()
	if err = r.setUp(ctx, from); err == nil {
		err = r.run(ctx)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) || errors.Is(err, errReachedEnd) {
		return nil
	}
	return c.explain(err)
}

func (r *run) run(outer context.Context) error {
	ctx, stop := context.WithCancelCause(context.WithoutCancel(outer))
	defer stop(nil)
	defer context.AfterFunc(outer, func() { stop(nil) })()
	var running sync.WaitGroup
	running.Go(func() { r.watch(ctx) })
	for _, l := range r.legs {
		running.Go(func() {
			err := r.persist(ctx, l)
			if _, stopped := errors.AsType[*stoppedAt](err); stopped && l.routes {
				r.finishRouted(ctx)
			}
			stop(err)
		})
	}
	if r.job.Action.UntilEnd {
		running.Go(func() {
			for _, l := range r.legs {
				r.awaitEnd(ctx, l)
			}
			stop(errReachedEnd)
		})
	}
	running.Wait()
	if errors.Is(context.Cause(ctx), errReachedEnd) {
		_ = r.measureLag(outer) // The last figure is only for the report.
		r.trim(outer)
	}
	return context.Cause(ctx)
}

// finishRouted lets the events before an invalid one come out.
func (r *run) finishRouted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r.awaitEnd(ctx, r.deciding())
}

// persist keeps this instance in a leg's group. After a fault it joins anew, with nothing but
// what was committed.
func (r *run) persist(ctx context.Context, l leg) error {
	const firstPause, longestPause = 200 * time.Millisecond, 15 * time.Second
	for wait := firstPause; ; wait = min(2*wait, longestPause) {
		began := time.Now()
		err := r.serve(ctx, l)
		if ctx.Err() != nil {
			return nil
		}
		if _, elsewhere := errors.AsType[outputError](err); !elsewhere {
			err = r.cluster.explain(err)
		}
		if engines.KindOf(err) != "" {
			return err
		}
		r.notice(l.group, "trying again after: "+err.Error())
		if time.Since(began) > time.Minute {
			wait = firstPause
		}
		if !pause(ctx, wait) {
			return nil
		}
	}
}

// notice says why one part of the stream is held up, or with "" that it no longer is.
func (r *run) notice(part, text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.notices[part] == text {
		return
	}
	r.notices[part] = text
	for _, other := range r.notices {
		text = max(text, other)
	}
	r.job.Watcher.Meter.Update(func(status *engines.StreamStatus) { status.Notice = text })
}

// watch keeps the lag up to date, and the repartition topic short.
func (r *run) watch(ctx context.Context) {
	const trimEvery = 30
	for round := 1; ; round++ {
		if err := r.measureLag(ctx); err == nil {
			r.notice("lag", "")
		} else if ctx.Err() == nil {
			r.notice("lag", "waiting for the brokers: "+r.cluster.explain(err).Error())
		}
		if round%trimEvery == 0 {
			r.trim(ctx)
		}
		if !pause(ctx, time.Second) {
			return
		}
	}
}

func (r *run) measureLag(ctx context.Context) error {
	var lag int64
	for _, l := range r.legs {
		positions, err := r.admin.positions(ctx, l)
		if err != nil {
			return err
		}
		for _, at := range positions {
			lag += max(at.end-at.committed, 0)
		}
	}
	r.job.Watcher.Meter.Update(func(status *engines.StreamStatus) { status.Lag = lag })
	return nil
}

// trim deletes what the group has committed of the repartition topic.
func (r *run) trim(ctx context.Context) {
	if !r.trims {
		return
	}
	committed, err := r.admin.committed(ctx, r.deciding().group)
	committed.KeepFunc(func(offset kadm.OffsetResponse) bool { return offset.Topic == r.deciding().topic.name })
	if err != nil || len(committed) == 0 {
		return // The next round does it.
	}
	deleted, err := r.admin.DeleteRecords(ctx, committed.Offsets())
	if err = r.cluster.explain(errors.Join(err, deleted.Error())); engines.KindOf(err) != "" {
		r.trims = false
		r.job.Watcher.Say(r.deciding().topic.name + " will grow, since what has been read of it cannot be deleted. " + err.Error())
	}
}

// awaitEnd returns when the leg's group, whichever instances do the work, has committed all that
// its topic holds now.
func (r *run) awaitEnd(ctx context.Context, l leg) {
	var goal map[int32]position
	for ok := true; ok; ok = pause(ctx, 100*time.Millisecond) {
		positions, err := r.admin.positions(ctx, l)
		if err != nil {
			continue // watch reports it.
		}
		if goal == nil {
			goal = positions
		}
		reached := true
		for partition, at := range goal {
			reached = reached && positions[partition].committed >= at.end
		}
		if reached {
			return
		}
	}
}
