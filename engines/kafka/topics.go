package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/stream"
	"github.com/onerow/onerow/internal/nearest"
)

const (
	// setupTimeout bounds the questions that are asked of the brokers at the start.
	setupTimeout = 30 * time.Second
	// usualLimit is assumed of a topic whose settings may not be read.
	usualLimit = 1_000_012
	// headroom is more than all that onerow adds to a record.
	headroom = 2 << 10
	// brokerDefault leaves a new topic's partitions or replicas to the broker.
	brokerDefault = -1
)

// topic is what is known of a topic.
type topic struct {
	name       string
	partitions int32
	// limit is the size of the largest batch that it takes.
	limit int
	// cleanup is the cleanup.policy, or "" if that may not be read.
	cleanup string
}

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
	found := topic{name: name, partitions: int32(len(listed[name].Partitions)), limit: usualLimit}
	described, _ := a.DescribeTopicConfigs(ctx, name) // Not every user or broker may, and the defaults do.
	configs, _ := described.On(name, nil)
	for _, config := range configs.Configs {
		if limit, err := strconv.Atoi(config.MaybeValue()); err == nil && config.Key == "max.message.bytes" {
			found.limit = min(max(limit, headroom), stream.MaxEventSize+1<<20)
		} else if config.Key == "cleanup.policy" {
			found.cleanup = config.MaybeValue()
		}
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
	_, err = a.CreateTopic(ctx, wanted.partitions, brokerDefault, configs, wanted.name)
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable && refusal != kerr.TopicAlreadyExists {
		return found, engines.Refused.Errorf("%s/%s does not exist, and the broker will not make it: %v\nMake it with the settings %v%s.",
			a.cluster.name, wanted.name, err, settings, partitionsPhrase(wanted.partitions))
	} else if err == nil {
		a.say(fmt.Sprintf("Made the topic %s/%s.", a.cluster.name, wanted.name))
	} else if !errors.Is(err, kerr.TopicAlreadyExists) {
		return found, err
	}
	// The other brokers hear of it a moment later.
	for pause(ctx, 50*time.Millisecond) {
		if found, err = a.describe(ctx, wanted.name); !isAny(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable) {
			return found, err
		}
	}
	return found, ctx.Err()
}

func partitionsPhrase(partitions int32) string {
	if partitions == brokerDefault {
		return ""
	}
	return fmt.Sprintf(" and %d partitions", partitions)
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// position is how far a group has come in a partition.
type position struct{ committed, end int64 }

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

func (a *admin) positions(ctx context.Context, l leg) (map[int32]position, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cluster.sessionTimeout)
	defer cancel()
	committed, err := a.committed(ctx, l.group)
	if err != nil {
		return nil, err
	}
	positions, err := a.extent(ctx, l.topic.name)
	for partition, at := range positions {
		at.committed = max(at.committed, committed[l.topic.name][partition].At)
		positions[partition] = at
	}
	return positions, err
}
