package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/stream"
	"github.com/onerow/onerow/internal/testbed"
)

func (r *rig) openSink(name string, from Source) *Sink {
	cluster, err := clusterOf("bus", r.settings)
	require.NoError(r.t, err)
	if from.Topic != "" {
		from.Cluster = cluster
	}
	sink, err := cluster.OpenSink(r.t.Context(), name, from, r.say)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = sink.Close() })
	return sink
}

func TestOutputThatIsMadeKeepsRecordsAsTheSourceDoes(t *testing.T) {
	r := newRig(t, 1)
	settings := []string{"cleanup.policy=compact", "retention.ms=31536000000", "delete.retention.ms=5000", "message.timestamp.after.max.ms=99999999999"}
	r.in = r.NewTopic(1, settings...)
	r.out = r.in + "-out"
	r.finish()
	r.openSink(r.in+"-mirror", Source{Topic: r.in})
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		require.Equal(t, []string{value, value}, []string{r.Setting(r.out, name), r.Setting(r.in+"-mirror", name)}, name)
	}
}

func keyed(key, value string, timestamp time.Time) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(value), Timestamp: timestamp}
}

func TestRecordThatTheBrokerWouldRefuseIsADeadLetter(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.in = r.NewTopic(1, "message.timestamp.after.max.ms=99999999999")
		r.out, r.dead = r.NewTopic(1, "cleanup.policy=compact", "message.timestamp.before.max.ms=3600000"), r.NewTopic(1, "cleanup.policy=compact")
		now := time.Now()
		r.Produce(r.in, kgo.StringRecord(event("a", 1)), keyed("1", event("a", 2), now.AddDate(0, 0, -1)), keyed("2", event("a", 3), now.AddDate(0, 0, 1)),
			keyed("3", event("a", 4), now))
		require.Equal(t, []int64{4, 1, 0, 0, 3}, counts(r.finish()))
		require.Equal(t, []string{event("a", 4)}, r.Read(r.out))
		require.Regexp(t, "no record key.*timestamp is further.*timestamp is further", strings.Join(r.ReadAs(r.dead, "%h"), " "))
	})
}

func TestRecordThatTheBrokerRefusesUnforeseenIsADeadLetter(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.out, r.dead = r.NewTopic(1), r.NewTopic(1)
		running := r.start(false)
		r.Produce(r.in, keyed("0", event("first", 1), time.Now()))
		awaitDecided(1, running)
		r.Set(r.out, "message.timestamp.before.max.ms", "3600000")

		want := []string{event("first", 1), event("a", 1), event("b", 2), event("c", 1)}
		r.Produce(r.in, keyed("1", want[1], time.Now()), keyed("2", event("b", 1), time.Now().AddDate(0, 0, -1)),
			keyed("3", want[2], time.Now()), keyed("4", want[3], time.Now()))
		awaitDecided(5, running)
		require.Equal(t, []int64{5, 4, 0, 0, 1}, counts(running.stop()))
		require.Equal(t, want, r.Read(r.out))
		require.Regexp(t, `^{"id":"b","at":1} onerow-reason=the broker refused it .*INVALID_TIMESTAMP`, r.ReadAs(r.dead, "%s %h")[0])
	})
}

func TestSinkWritesOnceTheEventsBesideOneThatTheBrokerRefuses(t *testing.T) {
	r := newRig(t, 1)
	r.out = r.NewTopic(2)
	sink := r.openSink(r.out, Source{})
	r.Set(r.out, "max.message.bytes", "5000")
	passing := append(many("a", 3000, 1), event("large", 2))
	lines := slices.Insert(slices.Clone(passing), 1500, fmt.Sprintf(`{"id":"large","at":1,"pad":%q}`, noise(10_000)))

	job, err := stream.NewJob(streams.Action{Keys: engines.Names{"id"}}, engines.Resources{Memory: budget.NewMemory(1 << 30)},
		streams.Watcher{Meter: &streams.Meter{}})
	require.NoError(t, err)
	dead := &testSink{}
	require.NoError(t, job.RunLines(t.Context(), strings.NewReader(strings.Join(lines, "\n")+"\n"), stream.Outputs{Passed: sink, Dead: dead}))
	require.Equal(t, slices.Sorted(slices.Values(passing)), slices.Sorted(slices.Values(r.Read(r.out))))
	require.Equal(t, lines[1500:1501], dead.written)
}

func TestLargeEventThatCompressesWellPasses(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.in, r.out = r.NewTopic(1, "max.message.bytes=20000000"), r.NewTopic(1)
		events := []string{
			fmt.Sprintf(`{"id":"plain","at":1,"pad":%q}`, strings.Repeat("x", 2<<20)),
			fmt.Sprintf(`{"id":"only for zstd","at":1,"pad":%q}`, strings.Repeat(noise(200_000), 20)),
		}
		for i := range 8 { // Together they are more than a batch may hold.
			events = append(events, fmt.Sprintf(`{"id":%d,"at":1,"pad":%q}`, i, noise(400_000)))
		}
		r.Write(r.in, 0, events...)
		r.finish()
		require.True(t, slices.Equal(events, r.Read(r.out)))
	})
}

func TestMistypedKeyFailsDespiteADeadLetterTopic(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.action.Keys, r.dead = engines.Names{"idd"}, r.in+"-invalid"
		r.Write(r.in, 0, many("a", 1500, 1)...)
		running := r.start(false)
		<-running.ended
		require.ErrorContains(t, running.err, `the key "idd" is missing`)
		require.Equal(t, engines.Invalid, engines.KindOf(running.err))
	})
}

func TestSingleBrokerWithDefaultSettingsIsExplained(t *testing.T) {
	t.Parallel()
	defaults := []string{offsetsReplicas + "=3", transactionReplicas + "=3", transactionInSync + "=2"}
	broker, err := kafkatest.Start(t.Context(), kafkatest.Options{Brokers: 1, Settings: defaults})
	testbed.Require(t, err)
	t.Cleanup(broker.Close)
	r := rigOn(t, kafkatest.Connect(t, broker), 1)
	const advice = "set offsets.topic.replication.factor=1 (it is 3), transaction.state.log.replication.factor=1 (it is 3), transaction.state.log.min.isr=1 (it is 2)"
	_, err = r.try()
	require.ErrorContains(t, err, advice)
	require.Equal(t, engines.Refused, engines.KindOf(err))

	for healthy, settings := range map[bool]map[string]string{false: r.settings, true: kafkatest.New(t).Settings()} {
		cluster, err := clusterOf("bus", settings)
		require.NoError(t, err)
		checks, err := cluster.CheckAccess(t.Context(), nil)
		require.NoError(t, err)
		last := checks[len(checks)-1]
		require.Equal(t, []bool{healthy, !healthy}, []bool{last.OK, strings.Contains(last.Message, advice)})
	}
}
