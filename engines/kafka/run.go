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

// consumerGroup is a consumer group and the topic that it reads.
type consumerGroup struct {
	name  string
	topic topic
	// routes is true for the router's group, and false for the group that holds the state.
	routes bool
}

// run is one instance of a stream.
type run struct {
	cluster      *Cluster
	job          *stream.Job
	name         string
	admin        *admin
	groups       []*consumerGroup
	passed, dead Output

	changelog, offsets, verdicts topic
	// canDeleteRecords means that consumed records can be deleted from the repartition and verdicts
	// topics.
	canDeleteRecords bool
	// sourcePartitions follows the source as partitions are added.
	sourcePartitions atomic.Int32
	// backlog is the lag in the repartition topic.
	backlog atomic.Int64
	// deleted holds what reportDeleted last said of each partition.
	deleted sync.Map
	// refused holds why the broker refused some events.
	refused refusals
	// writing lets only one consumer group at a time write to an external sink.
	writing sync.Mutex
}

var errReachedEnd = errors.New("the stream reached the end of its source")

// Run deduplicates a topic until ctx ends, which is not an error. Once started, it retries every
// transient failure. If dead is the zero Output, an invalid event stops the stream.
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
	running.Go(func() { r.monitor(ctx) })
	for _, group := range r.groups {
		running.Go(func() {
			err := r.serveWithRetry(ctx, group)
			if _, stopped := errors.AsType[*stoppedAt](err); stopped && group.routes && r.passed.Unordered {
				r.drainForwarded(ctx)
			}
			stop(err)
		})
	}
	if r.job.Action.UntilEnd {
		running.Go(func() {
			for _, group := range r.groups {
				r.awaitEnd(ctx, group)
			}
			stop(errReachedEnd)
		})
	}
	running.Wait()
	if errors.Is(context.Cause(ctx), errReachedEnd) {
		_ = r.measureLag(outer) // The last figure is only for the report.
		r.deleteConsumedRecords(outer)
	}
	return context.Cause(ctx)
}

// drainForwarded waits until the events forwarded before an invalid one have been written.
func (r *run) drainForwarded(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r.awaitEnd(ctx, r.stateGroup())
}

// serveWithRetry keeps this instance in a consumer group. After a retryable error it rejoins, and
// starts again from what was committed.
func (r *run) serveWithRetry(ctx context.Context, group *consumerGroup) error {
	backoff := retry.Backoff{Initial: 200 * time.Millisecond, Max: 12 * time.Second}
	for failures := 1; ; failures++ {
		began := time.Now()
		err := r.serve(ctx, group)
		if ctx.Err() != nil {
			return nil
		}
		if _, elsewhere := errors.AsType[outputError](err); !elsewhere {
			err = r.cluster.explain(err)
		}
		if engines.KindOf(err) != "" {
			return err
		}
		r.job.Notice(group.name, "trying again after: "+err.Error())
		if time.Since(began) > time.Minute {
			failures = 1
		}
		if backoff.Wait(ctx, failures) != nil {
			return nil
		}
	}
}

// monitor measures the lag, and periodically deletes consumed records from the repartition and
// verdicts topics.
func (r *run) monitor(ctx context.Context) {
	const deleteEvery = 30
	for round := 1; ; round++ {
		if err := r.measureLag(ctx); err == nil {
			r.job.Notice("lag", "")
		} else if ctx.Err() == nil {
			r.job.Notice("lag", "waiting for the brokers: "+r.cluster.explain(err).Error())
		}
		if round%deleteEvery == 0 {
			r.deleteConsumedRecords(ctx)
		}
		if retry.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

func (r *run) measureLag(ctx context.Context) error {
	var lag int64
	for _, group := range r.groups {
		positions, err := r.admin.positions(ctx, group)
		if err != nil {
			return err
		}
		if group == r.groups[0] {
			r.sourcePartitions.Store(int32(len(positions)))
		}
		var behind int64
		for partition, at := range positions {
			behind += max(at.end-at.committed, 0)
			r.reportDeleted(group.topic.name, partition, at.committed-at.missed, at.committed)
		}
		lag += behind
		if !group.routes {
			r.backlog.Store(behind)
		}
	}
	r.job.Watcher.Meter.Update(func(status *streams.Stats) { status.Lag = lag })
	return nil
}

// reportDeleted warns, once, if the offsets from wanted up to the partition's start were deleted
// before the stream read them.
func (r *run) reportDeleted(name string, partition int32, wanted, start int64) {
	if wanted < 0 || wanted >= start {
		return
	}
	sentence := fmt.Sprintf("%s/%s, partition %d: offsets %d to %d were deleted before the stream read them.", r.cluster.name, name, partition, wanted, start-1)
	if last, _ := r.deleted.Swap(fmt.Sprint(name, " ", partition), sentence); last != sentence {
		r.job.Watcher.Say(sentence)
	}
}

// deleteConsumedRecords deletes the claims that have been answered, and the verdicts that have been used.
func (r *run) deleteConsumedRecords(ctx context.Context) {
	if !r.canDeleteRecords {
		return
	}
	read := kadm.Offsets{}
	for _, group := range r.groups {
		committed, _ := r.admin.committed(ctx, group.name) // What this misses, the next call deletes.
		for partition, offset := range committed[group.topic.name] {
			if !group.routes {
				read.AddOffset(group.topic.name, partition, offset.At, -1)
			} else if open, isCurrent, _ := r.decodeMetadata(offset.Metadata); isCurrent {
				read.AddOffset(r.verdicts.name, partition, open.verdictOffset, -1)
			}
		}
	}
	read.KeepFunc(func(offset kadm.Offset) bool { return offset.At > 0 })
	if len(read) == 0 {
		return
	}
	deleted, err := r.admin.DeleteRecords(ctx, read)
	if err = r.cluster.explain(errors.Join(err, deleted.Error())); engines.KindOf(err) != "" {
		r.canDeleteRecords = false
		r.job.Watcher.Say(fmt.Sprintf("%s and %s will grow, since what has been read of them cannot be deleted. %v", r.stateGroup().topic.name, r.verdicts.name, err))
	}
}

// awaitEnd returns when the consumer group has committed up to its topic's current end offsets,
// whichever instances do the work.
func (r *run) awaitEnd(ctx context.Context, group *consumerGroup) {
	var goal map[int32]position
	for ok := true; ok; ok = retry.Sleep(ctx, 100*time.Millisecond) == nil {
		positions, err := r.admin.positions(ctx, group)
		if err != nil {
			continue // monitor reports it.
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
