package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

// The suffixes that make the names of a stream's own topics.
const (
	changelogSuffix   = "-changelog"
	offsetsSuffix     = "-offsets"
	repartitionSuffix = "-repartition"
	verdictsSuffix    = "-verdicts"
)

// setUp checks the cluster and the stream's previous runs, and creates any missing topics.
func (r *run) setUp(ctx context.Context, from string) error {
	setupCtx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	source, err := r.admin.source(setupCtx, from)
	if err != nil {
		return err
	}
	r.groups = []*consumerGroup{{name: r.name, topic: source}}
	r.sourcePartitions.Store(source.partitions)
	for _, step := range []func(context.Context) error{
		r.checkCoordinators, r.checkTransactions, r.checkOffsetMetadata, r.checkPreviousRuns, r.createInternalTopics, r.measureLag, r.createOutputs,
	} {
		if err := r.retry(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// retry repeats a setup step while the cluster recovers from a lost broker, or creates its
// coordinators on first use.
func (r *run) retry(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	for {
		err := step(ctx)
		if err == nil || engines.KindOf(r.cluster.explain(err)) != "" || retry.Sleep(ctx, 200*time.Millisecond) != nil {
			return err
		}
	}
}

func (r *run) source() *topic { return &r.groups[0].topic }

// stateGroup returns the consumer group that holds the state.
func (r *run) stateGroup() *consumerGroup { return r.groups[len(r.groups)-1] }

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

func (r *run) checkCoordinators(ctx context.Context) error {
	if problem := r.admin.coordinatorProblem(ctx, !r.job.Action.AtLeastOnce); problem != "" {
		return engines.Refused.Errorf("Connection %s: %s Nothing was changed.", r.cluster.name, problem)
	}
	return nil
}

func (r *run) checkTransactions(ctx context.Context) error {
	if r.job.Action.AtLeastOnce {
		return nil
	}
	// Only from this version does the broker reject a commit from an instance that was evicted from the
	// group.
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

// tryTransactionalID detects a hosted service that advertises the transaction APIs but supports them
// only on some tiers.
func (r *run) tryTransactionalID(ctx context.Context) error {
	client, err := kgo.NewClient(r.cluster.clientOptions(r.transactionOptions()...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	_, _, err = client.ProducerID(ctx)
	return err
}

// transactionOptions gives each client a unique transactional ID. Zombie instances are fenced by the
// consumer group instead.
func (r *run) transactionOptions() []kgo.Opt {
	return []kgo.Opt{kgo.TransactionalID(r.name + "-" + rand.Text()), kgo.TransactionTimeout(r.cluster.sessionTimeout)}
}

func (r *run) createInternalTopics(ctx context.Context) (err error) {
	if !r.job.Action.Partitioned {
		if err := r.createRepartitionTopics(ctx); err != nil {
			return err
		}
	}
	// The segment that is being written is never compacted, and a restore reads all of it.
	compacted := map[string]string{"cleanup.policy": "compact", "segment.ms": strconv.FormatInt(time.Hour.Milliseconds(), 10)}
	partitions := r.stateGroup().topic.partitions
	if r.changelog, err = r.ensureInternalTopic(ctx, changelogSuffix, partitions, compacted); err != nil {
		return err
	} else if r.changelog.partitions != partitions {
		return r.partitionsChanged()
	}
	compacted["segment.bytes"] = smallSegment
	r.offsets, err = r.ensureInternalTopic(ctx, offsetsSuffix, 1, compacted)
	return err
}

// smallSegment is 50 MiB, the least that some hosted services allow. The broker frees disk by the segment.
const smallSegment = "52428800"

// ensureInternalTopic creates one of the stream's internal topics, and refuses an existing one whose
// cleanup.policy would lose records.
func (r *run) ensureInternalTopic(ctx context.Context, suffix string, partitions int32, settings map[string]string) (topic, error) {
	wanted := r.source().sibling(r.name+suffix, partitions)
	if suffix == repartitionSuffix {
		wanted.maxMessageBytes = r.source().maxMessageBytes + headroom
	}
	own, err := r.admin.ensure(ctx, wanted, settings)
	if policy, known := own.settings["cleanup.policy"]; err == nil && known && policy != settings["cleanup.policy"] {
		err = engines.Refused.Errorf("%s/%s would lose records that the stream needs. Set its cleanup.policy to %s.", r.cluster.name, own.name, settings["cleanup.policy"])
	}
	return own, err
}

func (r *run) partitionsChanged() error {
	return engines.Refused.Errorf("%s/%s and %s differ in their number of partitions, so keys are no longer where their state is.\n"+
		"Give both the same number, which lets some duplicates through for one TTL or window.", r.cluster.name, r.stateGroup().topic.name, r.changelog.name)
}

// createRepartitionTopics creates the repartition and verdicts topics. The stream deletes their
// records once it has consumed them, so the broker's retention must be off, whatever its defaults are.
func (r *run) createRepartitionTopics(ctx context.Context) (err error) {
	settings := map[string]string{"cleanup.policy": "delete"}
	if r.canDeleteRecords, err = r.supports(ctx, kmsg.DeleteRecords, 0); err != nil {
		return err
	} else if r.canDeleteRecords {
		maps.Copy(settings, unlimitedRetention)
		settings["segment.bytes"] = smallSegment
	}
	repartition, err := r.ensureInternalTopic(ctx, repartitionSuffix, r.source().partitions, settings)
	if err != nil {
		return err
	}
	r.groups[0].routes = true
	r.groups = append(r.groups[:1], &consumerGroup{name: repartition.name, topic: repartition})
	if r.verdicts, err = r.ensureInternalTopic(ctx, verdictsSuffix, r.source().partitions, settings); err != nil || !r.canDeleteRecords {
		return err
	}
	return cmp.Or(r.admin.disableRetention(ctx, &repartition), r.admin.disableRetention(ctx, &r.verdicts))
}

func (r *run) createOutputs(ctx context.Context) (err error) {
	source := r.source()
	if name := r.passed.Topic; name != "" {
		_, err = r.admin.ensureOutput(ctx, name, source)
	}
	if name := r.dead.Topic; name != "" && err == nil {
		wanted := source.sibling(name, 1)
		wanted.maxMessageBytes = source.maxMessageBytes + headroom
		_, err = r.admin.ensure(ctx, wanted, deadLetterSettings)
	}
	return err
}
