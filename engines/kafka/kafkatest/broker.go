// Package kafkatest gives tests and benchmarks Apache Kafka on loopback.
package kafkatest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/internal/testbed"
)

// BrokersEnv is the environment variable that lists existing brokers, without TLS or SASL, to use instead of
// starting one.
const BrokersEnv = "ONEROW_TEST_KAFKA"

// WaitTimeout is how long a test waits for something that should come soon, on a busy machine.
const WaitTimeout = 3 * time.Minute

// Broker is a cluster, and a client of it.
type Broker struct {
	// Addresses are joined by commas.
	Addresses string
	// SessionTimeout is as short as the broker and a busy machine allow.
	SessionTimeout string
	Admin          *kadm.Client
	// Fake is nil for a real broker.
	Fake *kfake.Cluster

	t      testing.TB
	client *kgo.Client
}

// shared is the cluster that all tests in this process use. It stops when the process exits.
var shared = sync.OnceValues(func() (*Cluster, error) { return Start(context.Background(), Options{Brokers: 1}) })

// New returns the brokers that BrokersEnv names, or else an Apache Kafka broker that the package's tests share.
func New(t testing.TB) *Broker {
	t.Helper()
	if addresses := os.Getenv(BrokersEnv); addresses != "" {
		return connect(t, &Broker{Addresses: addresses, SessionTimeout: "6s"})
	}
	return Connect(t, Shared(t))
}

// Shared returns the cluster that New uses unless BrokersEnv is set.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	cluster, err := shared()
	testbed.Require(t, err)
	return cluster
}

// Connect returns a client of a cluster.
func Connect(t testing.TB, cluster *Cluster) *Broker {
	t.Helper()
	return connect(t, &Broker{Addresses: cluster.Addresses(), SessionTimeout: "6s"})
}

// NewFake returns franz-go's kfake, for a fault that a real broker cannot be made to have.
func NewFake(t testing.TB, options ...kfake.Opt) *Broker {
	t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	fake.ControlKey(kmsg.JoinGroup.Int16(), shortenRebalance)
	return connect(t, &Broker{Addresses: strings.Join(fake.ListenAddrs(), ","), SessionTimeout: "3s", Fake: fake})
}

// shortenRebalance works around a kfake bug. After kfake evicts a member that was waiting to sync, it
// miscounts the members that have joined, and the rebalance ends only when it times out.
func shortenRebalance(request kmsg.Request) (kmsg.Response, error, bool) {
	request.(*kmsg.JoinGroupRequest).RebalanceTimeoutMillis = 10_000
	return nil, nil, false
}

func connect(t testing.TB, b *Broker) *Broker {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(b.Addresses, ",")...), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(32<<20), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	b.t, b.client, b.Admin = t, client, kadm.NewClient(client)
	return b
}

// Settings are those of a connection to the broker.
func (b *Broker) Settings() map[string]string {
	return map[string]string{"brokers": b.Addresses, "session_timeout": b.SessionTimeout}
}

// Connection is Settings in YAML.
func (b *Broker) Connection() string {
	return fmt.Sprintf("{engine: kafka, brokers: [%s], session_timeout: %s}", b.Addresses, b.SessionTimeout)
}

// NewTopic makes a topic with a name of its own. Settings are written name=value.
func (b *Broker) NewTopic(partitions int32, settings ...string) string {
	b.t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:10])
	configs := map[string]*string{"retention.ms": new("-1")} // Tests date their records in the past.
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	b.Await(func() error {
		if _, err := b.Admin.CreateTopic(b.t.Context(), partitions, -1, configs, name); !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		return nil
	})
	b.awaitPartitions(name, partitions)
	return name
}

// GrowPartitions increases the partition count of a topic to the given number.
func (b *Broker) GrowPartitions(topic string, partitions int32) {
	b.t.Helper()
	b.Await(func() error {
		grown, err := b.Admin.UpdatePartitions(b.t.Context(), int(partitions), topic)
		if err = errors.Join(err, grown.Error()); !errors.Is(err, kerr.InvalidPartitions) {
			return err
		}
		return nil
	})
	b.awaitPartitions(topic, partitions)
	b.client.ForceMetadataRefresh()
}

// awaitPartitions waits until the brokers know the partitions, which is a moment after the controller does.
func (b *Broker) awaitPartitions(name string, partitions int32) {
	b.t.Helper()
	b.Await(func() error {
		ends, err := b.Admin.ListEndOffsets(b.t.Context(), name)
		if err = errors.Join(err, ends.Error()); err == nil && len(ends[name]) != int(partitions) {
			err = kerr.UnknownTopicOrPartition
		}
		return err
	})
}

// Await repeats a request until it works.
func (b *Broker) Await(request func() error) {
	b.t.Helper()
	require.NoError(b.t, testbed.Await(b.t.Context(), WaitTimeout, request))
}

// Setting returns a setting of a topic.
func (b *Broker) Setting(topic, name string) string {
	b.t.Helper()
	var described kadm.ResourceConfigs
	b.Await(func() (err error) {
		if described, err = b.Admin.DescribeTopicConfigs(b.t.Context(), topic); err != nil {
			return err
		}
		return described[0].Err
	})
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

// Set changes a setting of a topic.
func (b *Broker) Set(topic, name, value string) {
	b.t.Helper()
	b.Await(func() error {
		_, err := b.Admin.AlterTopicConfigs(b.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
		if err == nil && b.Setting(topic, name) != value {
			err = fmt.Errorf("%s of %s is not yet %s", name, topic, value)
		}
		return err
	})
}

// ExpireOffsets deletes the groups and their offsets, as the broker does once a group has been empty for a
// week.
func (b *Broker) ExpireOffsets(groups ...string) {
	b.t.Helper()
	for _, group := range groups {
		b.Await(func() error {
			_, err := b.Admin.DeleteGroup(b.t.Context(), group)
			if errors.Is(err, kerr.GroupIDNotFound) {
				return nil
			}
			return err
		})
	}
}

// Produce writes records to the partitions that they name.
func (b *Broker) Produce(topic string, records ...*kgo.Record) {
	b.t.Helper()
	for _, record := range records {
		record.Topic = topic
	}
	require.NoError(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// Write writes values to a partition.
func (b *Broker) Write(topic string, partition int32, values ...string) {
	b.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	b.Produce(topic, records...)
}

// Kcat runs kcat, which is built on another client library than ours, and returns what it printed.
func (b *Broker) Kcat(input string, arguments ...string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), WaitTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, testbed.Tool(b.t, "bin", "kcat"), append([]string{"-b", b.Addresses}, arguments...)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	require.NoError(b.t, err, stderr.String())
	return string(output)
}

// Read returns the values that a read_committed consumer gets from a topic.
func (b *Broker) Read(topic string) []string {
	b.t.Helper()
	return b.ReadAs(topic, "%s")
}

// ReadAs is Read with one of kcat's formats for each record.
func (b *Broker) ReadAs(topic, format string) []string {
	b.t.Helper()
	const end = "\x1e\n"
	records := strings.Split(b.Kcat("", "-C", "-t", topic, "-e", "-q", "-Z", "-f", format+end,
		"-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=10"), end)
	return records[:len(records)-1]
}

// Committed returns a group's offset in a partition, or 0 if it has none.
func (b *Broker) Committed(group, topic string, partition int32) int64 {
	b.t.Helper()
	var offsets kadm.OffsetResponses
	b.Await(func() (err error) {
		offsets, err = b.Admin.FetchOffsets(b.t.Context(), group)
		if err == nil || errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		// franz-go keeps sending this request to a coordinator that is down, until another kind of request fails there.
		_, _ = (&kmsg.HeartbeatRequest{Group: group}).RequestWith(b.t.Context(), b.client)
		return err
	})
	return offsets[topic][partition].At
}
