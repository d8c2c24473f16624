package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/stream"
)

const (
	maxBatch = 20_000
	// maxPollWait is how often a stage runs while no records arrive.
	maxPollWait = 250 * time.Millisecond
	// recoveryPeriod is how long a member with nothing to commit must run before an earlier error is
	// cleared from the status.
	recoveryPeriod = 5 * time.Second
)

// stage processes the records of a consumer group. It is a router or a decider.
type stage interface {
	// await returns how long the next poll may wait for records, or 0 if the stage wants none yet.
	await(ctx context.Context) (pollFor time.Duration, err error)
	// prepare precedes each batch. It is given the member's partitions, and those of them that were just assigned.
	prepare(ctx context.Context, owned map[int32]checkpoint, reassigned map[int32]bool) error
	// process fills the batch.
	process(ctx context.Context, b *batch, polled map[int32][]*kgo.Record) error
	// reset discards everything that was not committed.
	reset()
}

// member is this instance's membership of one consumer group. A rebalance waits for the current batch
// to finish.
type member struct {
	*run

	group  *consumerGroup
	stage  stage
	client *kgo.Client
	// session is nil without transactions.
	session *kgo.GroupTransactSession
	// input is the group's topic, as it was when the member joined.
	input   topic
	outputs *outputs

	rebalances rebalanceEvents
	// checkpoints holds the latest checkpoint of every partition that was ever assigned.
	checkpoints map[int32]checkpoint
	// uncommitted marks the partitions whose checkpoint still has to be committed.
	uncommitted map[int32]bool
}

// serve joins a consumer group and processes batches until ctx ends or something fails.
func (r *run) serve(ctx context.Context, group *consumerGroup) error {
	m := &member{run: r, group: group, stage: newDecider(r), checkpoints: map[int32]checkpoint{}, uncommitted: map[int32]bool{}}
	if group.routes {
		m.stage = newRouter(r)
	}
	if err := m.join(ctx); err != nil {
		return err
	}
	graceCtx, release := stream.WithGracePeriod(ctx)
	defer release()
	defer m.stage.reset()
	defer m.leave(graceCtx)
	for joined := time.Now(); ctx.Err() == nil; {
		if err := m.step(ctx, graceCtx); err != nil {
			return err
		}
		if time.Since(joined) > recoveryPeriod {
			r.job.Notice(group.name, "")
		}
		m.client.AllowRebalance()
	}
	return nil
}

func (m *member) join(ctx context.Context) (err error) {
	if m.input, err = m.admin.describe(ctx, m.group.topic.name); err != nil {
		return err
	}
	if m.outputs, err = m.describeOutputs(ctx); err != nil {
		return err
	}
	options := m.cluster.consumerOptions(append(m.cluster.producerOptions(),
		kgo.ConsumerGroup(m.group.name),
		kgo.ConsumeTopics(m.input.name),
		kgo.Balancers(versionedBalancer{kgo.CooperativeStickyBalancer()}),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(m.cluster.sessionTimeout),
		kgo.HeartbeatInterval(min(m.cluster.sessionTimeout/8, time.Second)),
		// A rebalance may have to wait for a restore.
		kgo.RebalanceTimeout(5*time.Minute),
		kgo.OnOffsetsFetched(m.onAssigned),
		kgo.OnPartitionsRevoked(m.rebalances.onRevoked),
		kgo.OnPartitionsLost(m.rebalances.onRevoked),
	)...)
	if m.job.Action.AtLeastOnce {
		m.client, err = kgo.NewClient(options...)
	} else if m.session, err = kgo.NewGroupTransactSession(append(options, m.transactionOptions()...)...); err == nil {
		m.client = m.session.Client()
	}
	return err
}

// leave leaves the group so that its partitions are reassigned at once, rather than after the session
// timeout.
func (m *member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	m.client.AllowRebalance()
	_ = m.client.LeaveGroupContext(ctx) // On failure, the session timeout has the same effect.
	go m.client.Close()                 // It waits for a broker that is down.
}

// step processes one batch, from poll to commit. Cancelling ctx interrupts only the waiting.
// Processing and committing use graceCtx.
func (m *member) step(ctx, graceCtx context.Context) error {
	if partitions := m.sourcePartitions.Load(); m.group.name == m.name && partitions > m.input.partitions {
		m.input.partitions = partitions
		m.client.ForceMetadataRefresh()
	}
	pollFor, err := m.stage.await(ctx)
	if err != nil || pollFor == 0 && !m.rebalances.pending() {
		return err
	}
	polled, err := m.poll(ctx, pollFor)
	if err != nil {
		return err
	}
	owned, reassigned, revoked := m.takeRebalances()
	if revoked && m.session != nil {
		// After a revocation the session aborts its next transaction. Let that be an empty one, so that no
		// state changes are lost. The records are delivered again, including those that a router buffered
		// from earlier batches.
		if m.group.routes {
			m.stage.reset()
		} else if err := m.stage.prepare(ctx, owned, reassigned); err != nil {
			return err
		}
		return errors.Join(m.session.Begin(), m.abort(graceCtx))
	}
	if err := m.stage.prepare(ctx, owned, reassigned); err != nil {
		return err
	}
	b := m.newBatch(ctx)
	for partition, c := range owned {
		if m.uncommitted[partition] {
			b.next[partition] = c
		}
	}
	if err := m.stage.process(graceCtx, b, polled); err != nil {
		return err
	}
	return m.finish(graceCtx, b)
}

func (m *member) takeRebalances() (owned map[int32]checkpoint, reassigned map[int32]bool, revoked bool) {
	positioned := m.ownedPartitions() // First, so that the assignment of each of them is among the changes.
	assigned, revoked := m.rebalances.take()
	owned, reassigned = map[int32]checkpoint{}, map[int32]bool{}
	for partition, to := range assigned {
		m.checkpoints[partition], m.uncommitted[partition], reassigned[partition] = to.checkpoint, to.stale, true
	}
	for partition := range positioned {
		if c, known := m.checkpoints[partition]; known {
			owned[partition] = c
		}
	}
	return owned, reassigned, revoked
}

// finish commits the batch, and then reports it.
func (m *member) finish(ctx context.Context, b *batch) error {
	if len(b.next) == 0 && len(b.records) == 0 {
		return m.stopAt(b.stop)
	}
	committed, err := m.commit(ctx, b)
	if err != nil || !committed {
		m.stage.reset()
		return err
	}
	maps.Copy(m.checkpoints, b.next)
	m.job.Notice(m.group.name, "")
	for _, report := range b.reports {
		report()
	}
	if b.stop != nil {
		return m.stopAt(b.stop)
	}
	if err := m.job.CheckInvalid(false); err != nil {
		return err
	}
	return faults.At(ctx, m.point(Committed))
}

// stopAt returns the error with which an invalid event, if there is one, stops the stream.
func (m *member) stopAt(event *stream.Event) error {
	if event == nil {
		return nil
	}
	m.job.Report([]stream.Event{*event}, m.group.name == m.name)
	return &stoppedAt{event.StopError(m.cluster.name + "/" + m.source().name)}
}

// stoppedAt is the error of a stream that an invalid event stopped.
type stoppedAt struct{ error }

func (s *stoppedAt) Unwrap() error { return s.error }

// poll returns with rebalances blocked.
func (m *member) poll(ctx context.Context, wait time.Duration) (map[int32][]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	fetches := m.client.PollRecords(ctx, maxBatch)
	polled := map[int32][]*kgo.Record{}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			polled[fetched.Partition] = append(polled[fetched.Partition], fetched.Records...)
		}
	})
	return polled, m.fetchError(fetches)
}

// fetchError leaves out the errors that the client deals with by itself.
func (r *run) fetchError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		switch lost, isLoss := errors.AsType[*kgo.ErrDataLoss](failure.Err); {
		case isLoss:
			r.job.Watcher.Say(fmt.Sprintf("The broker has lost records: %v.", lost))
		case isAny(failure.Err, context.DeadlineExceeded, context.Canceled, kerr.UnknownMemberID, kerr.IllegalGeneration):
			continue
		case failure.Topic == "":
			return failure.Err
		default:
			return fmt.Errorf("reading %s: %w", failure.Topic, failure.Err)
		}
	}
	return nil
}
