package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines"
)

// format is the version of all that a stream stores in Kafka: the stamp on its offsets, the
// envelopes in its repartition topic, and its changelog.
const format = 1

const stampLayout = "onerow %d %016x"

// setUp checks the cluster and the stream's past, and makes the topics that are missing.
func (r *run) setUp(ctx context.Context, from string) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	source, err := r.admin.source(ctx, from)
	if err != nil {
		return err
	}
	r.legs = []leg{{group: r.name, topic: source}}
	for _, step := range []func(context.Context) error{r.checkTransactions, r.checkStamps, r.checkRetention, r.makeOwnTopics, r.makeOutputs} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) source() topic { return r.legs[0].topic }

// deciding is the leg that holds the state.
func (r *run) deciding() leg { return r.legs[len(r.legs)-1] }

// supports reports whether the brokers know a request, in at least this version.
func (r *run) supports(ctx context.Context, key kmsg.Key, version int16) (bool, error) {
	brokers, err := r.admin.ApiVersions(ctx)
	for _, broker := range brokers {
		if err = broker.Err; err == nil {
			newest, known := broker.KeyMaxVersion(int16(key))
			return known && newest >= version, nil
		}
	}
	return false, err
}

func (r *run) checkTransactions(ctx context.Context) error {
	if r.job.Action.AtLeastOnce {
		return nil
	}
	// Only from this version on does the broker refuse the commit of an instance that was given up on.
	supported, err := r.supports(ctx, kmsg.TxnOffsetCommit, 3)
	if supported {
		err = r.tryTransactionalID(ctx)
	}
	if !supported && err == nil || isAny(err, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat) {
		return engines.Refused.Errorf("Connection %s has no transactions (Kafka has them from 2.5), so events cannot be written exactly once. "+
			"Nothing was changed.\nUse --at-least-once: no event is lost, but one may be written again after a crash.", r.cluster.name)
	}
	return err
}

// tryTransactionalID finds out a service that lists the requests, and has them on some tiers only.
func (r *run) tryTransactionalID(ctx context.Context) error {
	client, err := kgo.NewClient(r.cluster.with(r.transactional()...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	_, _, err = client.ProducerID(ctx)
	return err
}

// transactional gives each client an id of its own: it is the group that fences off an old one.
func (r *run) transactional() []kgo.Opt {
	return []kgo.Opt{kgo.TransactionalID(r.name + "-" + rand.Text()), kgo.TransactionTimeout(r.cluster.sessionTimeout)}
}

// stamp goes with each committed offset.
func (r *run) stamp() string { return fmt.Sprintf(stampLayout, format, r.job.Fingerprint()) }

// checkStamps keeps a stream from being taken over by other settings, under which it would drop other events.
func (r *run) checkStamps(ctx context.Context) error {
	committed, err := r.admin.committed(ctx, r.name)
	for _, offset := range committed.Sorted() {
		var version int
		var fingerprint uint64
		if _, err := fmt.Sscanf(offset.Metadata, stampLayout, &version, &fingerprint); err != nil && version <= format {
			continue // The user has set this offset.
		}
		if version > format {
			return newerFormat("The stream " + r.name)
		}
		if fingerprint != r.job.Fingerprint() || offset.Topic != r.source().name {
			return engines.Refused.Errorf("The stream %s has run with another source, key, time field, window or --partitioned. Nothing was changed.\n"+
				"Use the settings that it had, or start a new stream, from the topic's beginning, with another --name.", r.name)
		}
	}
	return err
}

// checkRetention tells of events that the broker deleted while the stream was stopped.
func (r *run) checkRetention(ctx context.Context) error {
	source := r.source().name
	starts, err := r.admin.ListStartOffsets(ctx, source)
	if err != nil {
		return err
	}
	committed, err := r.admin.committed(ctx, r.name)
	for partition, offset := range committed[source] {
		if start := starts[source][partition].Offset; offset.At >= 0 && offset.At < start {
			r.job.Watcher.Say(fmt.Sprintf("%s/%s, partition %d: offsets %d to %d were deleted before the stream read them.",
				r.cluster.name, source, partition, offset.At, start-1))
		}
	}
	return err
}

func (r *run) makeOwnTopics(ctx context.Context) (err error) {
	if !r.job.Action.Partitioned {
		if err := r.makeRepartition(ctx); err != nil {
			return err
		}
	}
	partitions := r.deciding().topic.partitions
	r.changelog, err = r.admin.ensure(ctx, topic{name: r.name + "-changelog", partitions: partitions}, map[string]string{
		"cleanup.policy": "compact",
		// The segment that is being written is never compacted, and a restore reads all of it.
		"segment.ms": strconv.FormatInt(time.Hour.Milliseconds(), 10),
	})
	switch {
	case err != nil:
		return err
	case r.changelog.partitions != partitions:
		return r.partitionsChanged()
	case r.changelog.cleanup != "" && r.changelog.cleanup != "compact":
		return engines.Refused.Errorf("%s/%s would lose the stream's state with time. Set its cleanup.policy to compact.", r.cluster.name, r.changelog.name)
	}
	return nil
}

func (r *run) partitionsChanged() error {
	return engines.Refused.Errorf("%s/%s and %s differ in their number of partitions, so keys are no longer where their state is.\n"+
		"Give both the same number, which lets some duplicates through for one TTL or window.", r.cluster.name, r.deciding().topic.name, r.changelog.name)
}

func (r *run) makeRepartition(ctx context.Context) (err error) {
	settings := map[string]string{"cleanup.policy": "delete"}
	if r.trims, err = r.supports(ctx, kmsg.DeleteRecords, 0); err != nil {
		return err
	} else if r.trims {
		settings["retention.ms"] = "-1" // It holds the only copy that is still to be read.
	}
	source := r.source()
	name := r.name + "-repartition"
	repartition, err := r.admin.ensure(ctx, topic{name: name, partitions: source.partitions, limit: source.limit + headroom}, settings)
	if err == nil && repartition.cleanup != "" && repartition.cleanup != "delete" {
		err = engines.Refused.Errorf("%s/%s would lose events to compaction. Set its cleanup.policy to delete.", r.cluster.name, name)
	}
	r.legs[0].routes = true
	r.legs = append(r.legs, leg{group: name, topic: repartition})
	return err
}

func (r *run) makeOutputs(ctx context.Context) (err error) {
	source := r.source()
	if name := r.passed.Topic; name != "" {
		r.passed.topic, err = r.admin.ensure(ctx, topic{name: name, partitions: source.partitions, limit: source.limit}, nil)
	}
	if name := r.dead.Topic; name != "" && err == nil {
		r.dead.topic, err = r.admin.ensure(ctx, topic{name: name, partitions: 1, limit: source.limit + headroom}, nil)
	}
	return err
}
