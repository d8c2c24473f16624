// Package kafkatest gives tests a Kafka broker: franz-go's kfake on loopback, or a real one.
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

// Variable holds the addresses of real brokers, without TLS or SASL, to use in kfake's place.
const Variable = "ONEROW_TEST_KAFKA"

// Patience is how long a test waits for something that should come soon, on a busy machine.
const Patience = 3 * time.Minute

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

// New returns the brokers that Variable names, or else a fake of this test's own.
func New(t testing.TB) *Broker {
	t.Helper()
	if addresses := os.Getenv(Variable); addresses != "" {
		return connect(t, &Broker{Addresses: addresses, SessionTimeout: "6s"})
	}
	return NewFake(t)
}

// NewFake is for a test that needs the broker to be a certain way.
func NewFake(t testing.TB, options ...kfake.Opt) *Broker {
	t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	fake.ControlKey(kmsg.JoinGroup.Int16(), shortenRebalance)
	return connect(t, &Broker{Addresses: strings.Join(fake.ListenAddrs(), ","), SessionTimeout: "3s", Fake: fake})
}

// shortenRebalance makes up for kfake, which miscounts who has joined once it has evicted a member
// that was waiting to sync, and then ends the rebalance only by its timeout.
func shortenRebalance(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive // kfake sets the order of results.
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
	_, err := b.Admin.CreateTopic(b.t.Context(), partitions, -1, configs, name)
	require.NoError(b.t, err)
	return name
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
	ctx, cancel := context.WithTimeout(b.t.Context(), Patience)
	defer cancel()
	command := exec.CommandContext(ctx, testbed.Tool(b.t, "bin", "kcat"), append([]string{"-b", b.Addresses}, arguments...)...)
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	require.NoError(b.t, err, complaints.String())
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
	offsets, err := b.Admin.FetchOffsets(b.t.Context(), group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		require.NoError(b.t, err)
	}
	return offsets[topic][partition].At
}
