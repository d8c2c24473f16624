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

// setUp checks the cluster and the stream's past, and makes the topics that are missing.
func (r *run) setUp(ctx context.Context, from string) error {
	reaching, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	source, err := r.admin.source(reaching, from)
	if err != nil {
		return err
	}
	r.legs = []*leg{{group: r.name, topic: source}}
	r.sourcePartitions.Store(source.partitions)
	for _, step := range []func(context.Context) error{
		r.checkCoordinators, r.checkTransactions, r.checkStamps, r.checkPast, r.makeOwnTopics, r.measureLag, r.makeOutputs,
	} {
		if err := r.retry(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// retry waits out a cluster that has lost a broker, or is making its coordinators at their first use.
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

func (r *run) source() *topic { return &r.legs[0].topic }

// deciding is the leg that holds the state.
func (r *run) deciding() *leg { return r.legs[len(r.legs)-1] }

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

func (r *run) makeOwnTopics(ctx context.Context) (err error) {
	if !r.job.Action.Partitioned {
		if err := r.makeQueues(ctx); err != nil {
			return err
		}
	}
	// The segment that is being written is never compacted, and a restore reads all of it.
	compacted := map[string]string{"cleanup.policy": "compact", "segment.ms": strconv.FormatInt(time.Hour.Milliseconds(), 10)}
	partitions := r.deciding().topic.partitions
	if r.changelog, err = r.ensureOwn(ctx, changelogSuffix, partitions, compacted); err != nil {
		return err
	} else if r.changelog.partitions != partitions {
		return r.partitionsChanged()
	}
	compacted["segment.bytes"] = smallSegment
	r.offsets, err = r.ensureOwn(ctx, offsetsSuffix, 1, compacted)
	return err
}

// smallSegment is 50 MiB, the least that some hosted services allow. The broker frees disk by the segment.
const smallSegment = "52428800"

// ensureOwn makes one of the stream's own topics, and refuses one whose clean-up would lose records.
func (r *run) ensureOwn(ctx context.Context, suffix string, partitions int32, settings map[string]string) (topic, error) {
	wanted := r.source().sibling(r.name+suffix, partitions)
	if suffix == repartitionSuffix {
		wanted.limit = r.source().limit + headroom
	}
	own, err := r.admin.ensure(ctx, wanted, settings)
	if policy, known := own.settings["cleanup.policy"]; err == nil && known && policy != settings["cleanup.policy"] {
		err = engines.Refused.Errorf("%s/%s would lose records that the stream needs. Set its cleanup.policy to %s.", r.cluster.name, own.name, settings["cleanup.policy"])
	}
	return own, err
}

func (r *run) partitionsChanged() error {
	return engines.Refused.Errorf("%s/%s and %s differ in their number of partitions, so keys are no longer where their state is.\n"+
		"Give both the same number, which lets some duplicates through for one TTL or window.", r.cluster.name, r.deciding().topic.name, r.changelog.name)
}

// makeQueues makes the two topics between the legs. The stream deletes what it has read of them,
// so the broker must delete nothing, whatever its defaults are.
func (r *run) makeQueues(ctx context.Context) (err error) {
	settings := map[string]string{"cleanup.policy": "delete"}
	if r.trims, err = r.supports(ctx, kmsg.DeleteRecords, 0); err != nil {
		return err
	} else if r.trims {
		maps.Copy(settings, unlimitedRetention)
		settings["segment.bytes"] = smallSegment
	}
	repartition, err := r.ensureOwn(ctx, repartitionSuffix, r.source().partitions, settings)
	if err != nil {
		return err
	}
	r.legs[0].routes = true
	r.legs = append(r.legs[:1], &leg{group: repartition.name, topic: repartition})
	if r.verdicts, err = r.ensureOwn(ctx, verdictsSuffix, r.source().partitions, settings); err != nil || !r.trims {
		return err
	}
	return cmp.Or(r.admin.liftRetention(ctx, &repartition), r.admin.liftRetention(ctx, &r.verdicts))
}

func (r *run) makeOutputs(ctx context.Context) (err error) {
	source := r.source()
	if name := r.passed.Topic; name != "" {
		_, err = r.admin.ensureOutput(ctx, name, source)
	}
	if name := r.dead.Topic; name != "" && err == nil {
		wanted := source.sibling(name, 1)
		wanted.limit = source.limit + headroom
		_, err = r.admin.ensure(ctx, wanted, deadLetterSettings)
	}
	return err
}
