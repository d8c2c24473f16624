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
	// defaultMaxMessageBytes is assumed for a topic whose settings cannot be read.
	defaultMaxMessageBytes = 1_000_012
	// maxBatchBytes is large enough for the largest event.
	maxBatchBytes = stream.MaxEventSize + 1<<20
	// headroom is an upper bound on the bytes that onerow adds to a record.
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
	// maxMessageBytes is the size of the largest batch that it takes, after compression.
	maxMessageBytes int
	// settings is empty if the user may not read them. overrides lists those that are set on the topic
	// itself.
	settings  map[string]string
	overrides []string

	compressor kgo.Compressor
}

// sibling describes a topic to create with the same replication factor as this one.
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
	// inheritedSettings are copied from the source to a new output. They control which records a topic
	// accepts, and how long it keeps them.
	inheritedSettings = []string{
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
	client, err := kgo.NewClient(c.clientOptions(kgo.RetryTimeout(5 * time.Second))...)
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
		maxMessageBytes: defaultMaxMessageBytes, settings: map[string]string{}, compressor: a.cluster.compressor,
	}
	described, err := a.DescribeTopicConfigs(ctx, name)
	configs, _ := described.On(name, nil)
	// Some users may not read settings, and some brokers do not offer them. The defaults are then
	// assumed.
	if err = cmp.Or(err, configs.Err); kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) || isUnreachable(err) {
		return found, fmt.Errorf("topic %s: %w", name, err)
	}
	for _, config := range configs.Configs {
		found.settings[config.Key] = config.MaybeValue()
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			found.overrides = append(found.overrides, config.Key)
		}
	}
	if limit, err := strconv.Atoi(found.settings["max.message.bytes"]); err == nil {
		found.maxMessageBytes = min(max(limit, headroom), maxBatchBytes)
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
	if wanted.maxMessageBytes > defaultMaxMessageBytes {
		settings["max.message.bytes"] = strconv.Itoa(wanted.maxMessageBytes)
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
	// The new topic's metadata takes a moment to reach the other brokers.
	for retry.Sleep(ctx, 50*time.Millisecond) == nil {
		if found, err = a.describe(ctx, wanted.name); !isAny(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable) {
			return found, err
		}
	}
	return found, ctx.Err()
}

// ensureOutput creates an output topic with the source's retention. Records keep their timestamps, so
// a shorter retention would delete old events as soon as they arrive.
func (a *admin) ensureOutput(ctx context.Context, name string, source *topic) (topic, error) {
	settings := map[string]string{}
	for i, key := range inheritedSettings {
		// Hosted services reject many settings, so after the first two, copy only those that the source
		// overrides.
		if value, known := source.settings[key]; known && (i < 2 || slices.Contains(source.overrides, key)) {
			settings[key] = value
		}
	}
	wanted := source.sibling(name, source.partitions)
	wanted.maxMessageBytes = source.maxMessageBytes
	return a.ensure(ctx, wanted, settings)
}

// disableRetention turns off retention on a topic that was created by hand, or by a release that left
// some limits at the broker's defaults.
func (a *admin) disableRetention(ctx context.Context, t *topic) error {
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

// ensurePartitions returns once the topic has at least so many partitions.
func (a *admin) ensurePartitions(ctx context.Context, name string, partitions int32) error {
	for {
		found, err := a.describe(ctx, name)
		if err != nil || found.partitions >= partitions {
			return err
		}
		grown, err := a.UpdatePartitions(ctx, int(partitions), name)
		if err = errors.Join(err, grown.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) { // InvalidPartitions means that it already has them.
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
