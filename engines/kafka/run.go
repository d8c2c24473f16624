package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/internal/stream"
)

// leg is a consumer group, and the topic that it reads.
type leg struct {
	group string
	topic topic
	// routes means that the next leg has the state.
	routes bool
}

// run is one instance of a stream.
type run struct {
	cluster      *Cluster
	job          *stream.Job
	name         string
	admin        *admin
	legs         []*leg
	passed, dead Output

	changelog, offsets, verdicts topic
	// trims means that what has been read of the repartition and verdicts topics can be deleted.
	trims bool
	// sourcePartitions follows the source as partitions are added.
	sourcePartitions atomic.Int32
	// backlog is the lag in the repartition topic.
	backlog atomic.Int64
	// deleted holds what reportDeleted last said of each partition.
	deleted sync.Map
	// refused holds why the broker refused some events.
	refused refusals
	// writing lets one leg at a time write to an output that is no topic of the cluster.
	writing sync.Mutex
}

var errReachedEnd = errors.New("the stream reached the end of its source")

// Run deduplicates a topic until ctx ends, which is no error. Once it has started, it waits out
// every fault that may pass. An empty dead output means that an invalid event stops it.
func (c *Cluster) Run(ctx context.Context, job *stream.Job, from string, passed, dead Output) (err error) {
	r := &run{cluster: c, job: job, name: job.Action.StreamName(), passed: passed, dead: dead}
	if r.admin, err = c.newAdmin(job.Watcher.Say); err != nil {
		return c.explain(err)
	}
	defer r.admin.Close()
	if err = r.setUp(ctx, from); err == nil {
		err = r.run(ctx)
	}
	if ctx.Err() != nil && engines.KindOf(err) == "" {
		return nil
	} else if errors.Is(err, errReachedEnd) {
		return job.CheckInvalid(true)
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
			if _, stopped := errors.AsType[*stoppedAt](err); stopped && l.routes && r.passed.Unordered {
				r.finishForwarded(ctx)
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

// finishForwarded lets the events before an invalid one come out.
func (r *run) finishForwarded(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r.awaitEnd(ctx, r.deciding())
}

// persist keeps this instance in a leg's group. After a fault it joins anew, with nothing but
// what was committed.
func (r *run) persist(ctx context.Context, l *leg) error {
	backoff := retry.Backoff{First: 200 * time.Millisecond, Longest: 12 * time.Second}
	for failures := 1; ; failures++ {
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
		r.job.Notice(l.group, "trying again after: "+err.Error())
		if time.Since(began) > time.Minute {
			failures = 1
		}
		if backoff.Wait(ctx, failures) != nil {
			return nil
		}
	}
}

// watch keeps the lag up to date, and the repartition and verdicts topics short.
func (r *run) watch(ctx context.Context) {
	const trimEvery = 30
	for round := 1; ; round++ {
		if err := r.measureLag(ctx); err == nil {
			r.job.Notice("lag", "")
		} else if ctx.Err() == nil {
			r.job.Notice("lag", "waiting for the brokers: "+r.cluster.explain(err).Error())
		}
		if round%trimEvery == 0 {
			r.trim(ctx)
		}
		if retry.Sleep(ctx, time.Second) != nil {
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
		if l == r.legs[0] {
			r.sourcePartitions.Store(int32(len(positions)))
		}
		var behind int64
		for partition, at := range positions {
			behind += max(at.end-at.committed, 0)
			r.reportDeleted(l.topic.name, partition, at.committed-at.missed, at.committed)
		}
		if lag += behind; !l.routes {
			r.backlog.Store(behind)
		}
	}
	r.job.Watcher.Meter.Update(func(status *streams.Stats) { status.Lag = lag })
	return nil
}

// reportDeleted tells once of the offsets between the one that the stream wants and a partition's start.
func (r *run) reportDeleted(name string, partition int32, wanted, start int64) {
	if wanted < 0 || wanted >= start {
		return
	}
	sentence := fmt.Sprintf("%s/%s, partition %d: offsets %d to %d were deleted before the stream read them.", r.cluster.name, name, partition, wanted, start-1)
	if last, _ := r.deleted.Swap(fmt.Sprint(name, " ", partition), sentence); last != sentence {
		r.job.Watcher.Say(sentence)
	}
}

// trim deletes the claims that have been answered, and the verdicts that have been used.
func (r *run) trim(ctx context.Context) {
	if !r.trims {
		return
	}
	read := kadm.Offsets{}
	for _, l := range r.legs {
		committed, _ := r.admin.committed(ctx, l.group) // What this misses, the next call deletes.
		for partition, offset := range committed[l.topic.name] {
			if !l.routes {
				read.AddOffset(l.topic.name, partition, offset.At, -1)
			} else if open, isCurrent, _ := r.readStamp(offset.Metadata); isCurrent {
				read.AddOffset(r.verdicts.name, partition, open.verdicts, -1)
			}
		}
	}
	read.KeepFunc(func(offset kadm.Offset) bool { return offset.At > 0 })
	if len(read) == 0 {
		return
	}
	deleted, err := r.admin.DeleteRecords(ctx, read)
	if err = r.cluster.explain(errors.Join(err, deleted.Error())); engines.KindOf(err) != "" {
		r.trims = false
		r.job.Watcher.Say(fmt.Sprintf("%s and %s will grow, since what has been read of them cannot be deleted. %v", r.deciding().topic.name, r.verdicts.name, err))
	}
}

// awaitEnd returns when the leg's group, whichever instances do the work, has committed all that
// its topic holds now.
func (r *run) awaitEnd(ctx context.Context, l *leg) {
	var goal map[int32]position
	for ok := true; ok; ok = retry.Sleep(ctx, 100*time.Millisecond) == nil {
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
