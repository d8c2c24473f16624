package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/internal/stream"
)

const (
	// setupTimeout bounds each step of a stream's start.
	setupTimeout = time.Minute
	// usualLimit is assumed of a topic whose settings may not be read.
	usualLimit = 1_000_012
	// largestBatch holds the largest event.
	largestBatch = stream.MaxEventSize + 1<<20
	// headroom is more than all that onerow adds to a record.
	headroom = 2 << 10
	// brokerDefault leaves a new topic's partitions or replicas to the broker.
	brokerDefault = -1
)

// topic is what is known of a topic.
type topic struct {
	name       string
	id         kadm.TopicID
	partitions int32
	replicas   int16
	// limit is the size of the largest batch that it takes, after compression.
	limit int
	// settings is empty if they may not be read. Its own lists those that are not the broker's defaults.
	settings map[string]string
	own      []string

	compressor kgo.Compressor
}

// sibling describes a topic to make, which is to be as durable as this one.
func (t *topic) sibling(name string, partitions int32) topic {
	wanted := topic{name: name, partitions: partitions, replicas: brokerDefault}
	if t.replicas > 1 {
		wanted.replicas = t.replicas
	}
	return wanted
}

var (
	unlimitedRetention = map[string]string{"retention.ms": "-1", "retention.bytes": "-1"}
	deadLetterSettings = map[string]string{"cleanup.policy": "delete"}
	// keepingSettings say which records a topic takes, and for how long it keeps them.
	keepingSettings = []string{
		"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms",
		"message.timestamp.after.max.ms", "message.timestamp.before.max.ms",
	}
)

// admin looks at topics and groups.
type admin struct {
	*kadm.Client

	client  *kgo.Client
	cluster *Cluster
	say     func(string)
}

func (c *Cluster) newAdmin(say func(string)) (*admin, error) {
	client, err := kgo.NewClient(c.with(kgo.RetryTimeout(5 * time.Second))...)
	if err != nil {
		return nil, err
	}
	return &admin{Client: kadm.NewClient(client), client: client, cluster: c, say: say}, nil
}

// describe fails with kerr.UnknownTopicOrPartition if there is no such topic.
func (a *admin) describe(ctx context.Context, name string) (topic, error) {
	listed, err := a.ListTopics(ctx, name)
	if err == nil {
		err = listed[name].Err
	}
	if err != nil {
		return topic{}, fmt.Errorf("topic %s: %w", name, err)
	}
	detail := listed[name]
	found := topic{
		name: name, id: detail.ID, partitions: int32(len(detail.Partitions)), replicas: int16(detail.Partitions.NumReplicas()),
		limit: usualLimit, settings: map[string]string{}, compressor: a.cluster.compressor,
	}
	described, err := a.DescribeTopicConfigs(ctx, name)
	configs, _ := described.On(name, nil)
	// Not every user or broker may read settings, and the defaults then do.
	if err = cmp.Or(err, configs.Err); kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) || isUnreachable(err) {
		return found, fmt.Errorf("topic %s: %w", name, err)
	}
	for _, config := range configs.Configs {
		if found.settings[config.Key] = config.MaybeValue(); config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			found.own = append(found.own, config.Key)
		}
	}
	if limit, err := strconv.Atoi(found.settings["max.message.bytes"]); err == nil {
		found.limit = min(max(limit, headroom), largestBatch)
	}
	return found, nil
}

func (a *admin) source(ctx context.Context, name string) (topic, error) {
	found, err := a.describe(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		others, _ := a.ListTopics(ctx) // They only help the message.
		err = engines.Invalid.Errorf("%s/%s: no such topic. Topics in %[1]s: %[3]s.", a.cluster.name, name, nearest.List(name, others.Names()))
	}
	return found, err
}

// ensure makes the wanted topic unless one of its name exists, and returns the one that does.
func (a *admin) ensure(ctx context.Context, wanted topic, settings map[string]string) (topic, error) {
	found, err := a.describe(ctx, wanted.name)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return found, err
	}
	settings = maps.Collect(maps.All(settings))
	if wanted.limit > usualLimit {
		settings["max.message.bytes"] = strconv.Itoa(wanted.limit)
	}
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	_, err = a.CreateTopic(ctx, wanted.partitions, wanted.replicas, configs, wanted.name)
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable && refusal != kerr.TopicAlreadyExists {
		return found, engines.Refused.Errorf("%s/%s does not exist, and the broker will not make it: %v\nMake it with the settings %v%s.",
			a.cluster.name, wanted.name, err, settings, partitionsPhrase(wanted.partitions))
	} else if err == nil {
		a.say(fmt.Sprintf("Made the topic %s/%s.", a.cluster.name, wanted.name))
	} else if !errors.Is(err, kerr.TopicAlreadyExists) {
		return found, err
	}
	// The other brokers hear of it a moment later.
	for retry.Sleep(ctx, 50*time.Millisecond) == nil {
		if found, err = a.describe(ctx, wanted.name); !isAny(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable) {
			return found, err
		}
	}
	return found, ctx.Err()
}

// ensureOutput makes an output that keeps records as the source does. They keep their timestamps,
// so with a shorter retention it would delete old events as soon as it got them.
func (a *admin) ensureOutput(ctx context.Context, name string, source *topic) (topic, error) {
	settings := map[string]string{}
	for i, key := range keepingSettings {
		// Hosted services refuse many settings, so past the first two only those go that the source has itself.
		if value, known := source.settings[key]; known && (i < 2 || slices.Contains(source.own, key)) {
			settings[key] = value
		}
	}
	wanted := source.sibling(name, source.partitions)
	wanted.limit = source.limit
	return a.ensure(ctx, wanted, settings)
}

// liftRetention is for a topic that was made by hand, or by a release that left some limits to the broker.
func (a *admin) liftRetention(ctx context.Context, t *topic) error {
	for key, unlimited := range unlimitedRetention {
		if value, known := t.settings[key]; !known || value == unlimited {
			continue
		}
		altered, err := a.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &unlimited}}, t.name)
		if err != nil {
			return err
		} else if result, _ := altered.On(t.name, nil); result.Err != nil {
			return engines.Refused.Errorf("%s/%s would lose records that the stream has yet to read, and the broker will not change it: %w\n"+
				"Set its %s to -1.", a.cluster.name, t.name, result.Err, key)
		}
	}
	return nil
}

// grow returns once the topic has at least so many partitions.
func (a *admin) grow(ctx context.Context, name string, partitions int32) error {
	for {
		found, err := a.describe(ctx, name)
		if err != nil || found.partitions >= partitions {
			return err
		}
		grown, err := a.UpdatePartitions(ctx, int(partitions), name)
		if err = errors.Join(err, grown.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) { // Or it has them by now.
			return fmt.Errorf("adding partitions to %s: %w", name, err)
		}
		if retry.Sleep(ctx, 100*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
}

func partitionsPhrase(partitions int32) string {
	if partitions == brokerDefault {
		return ""
	}
	return fmt.Sprintf(" and %d partitions", partitions)
}

// position is how far a group has come in a partition. It is never before the partition's start.
type position struct {
	committed, end int64
	// missed is the number of offsets before committed that the broker deleted unread.
	missed int64
}

func (a *admin) committed(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	committed, err := a.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return committed, errors.Join(err, committed.Error())
}

// extent returns the positions of a group that has read nothing of a topic.
func (a *admin) extent(ctx context.Context, name string) (map[int32]position, error) {
	starts, err := a.ListStartOffsets(ctx, name)
	if err != nil {
		return nil, err
	}
	ends, err := a.ListEndOffsets(ctx, name)
	positions := map[int32]position{}
	for partition, end := range ends[name] {
		positions[partition] = position{committed: starts[name][partition].Offset, end: end.Offset}
	}
	if err = errors.Join(err, starts.Error(), ends.Error()); err == nil && len(positions) == 0 {
		err = fmt.Errorf("topic %s: %w", name, kerr.UnknownTopicOrPartition)
	}
	return positions, err
}

func (a *admin) positions(ctx context.Context, l *leg) (map[int32]position, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cluster.sessionTimeout)
	defer cancel()
	committed, err := a.committed(ctx, l.group)
	if err != nil {
		return nil, err
	}
	positions, err := a.extent(ctx, l.topic.name)
	for partition, at := range positions {
		if offset, found := committed[l.topic.name][partition]; found && offset.At >= 0 {
			at.committed, at.missed = max(at.committed, offset.At), max(at.committed-offset.At, 0)
		}
		positions[partition] = at
	}
	return positions, err
}
