package kafka

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

// storedTopic is a topic of a stream, and the offsets of the group that reads it.
type storedTopic struct {
	// Suffix follows the stream's name, and is empty for the source.
	Suffix  string
	Cleanup string
	Records []storedRecord
	// Offsets count the records above, which lack the markers of transactions.
	Offsets []kadm.Offset
}

type storedRecord struct {
	Partition  int32
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

// withFormatOneStream loads what a release with format 1 left when it was killed. It had written a, b
// and c, and moved the source's offsets past a, d, e and d, which were in the repartition topic.
func withFormatOneStream(t *testing.T) *rig {
	r := newRig(t, 2)
	r.out = r.NewTopic(1)
	data, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	var topics []storedTopic
	require.NoError(t, json.Unmarshal(data, &topics))
	for _, stored := range topics {
		name := r.in
		if stored.Suffix != "" {
			name = r.action.Name + stored.Suffix
			_, err := r.Admin.CreateTopic(t.Context(), 2, -1, map[string]*string{"cleanup.policy": &stored.Cleanup}, name)
			require.NoError(t, err)
		}
		var records []*kgo.Record
		for _, record := range stored.Records {
			records = append(records, &kgo.Record{Partition: record.Partition, Key: record.Key, Value: record.Value, Headers: record.Headers})
		}
		r.Produce(name, records...)
		offsets := kadm.Offsets{}
		for _, offset := range stored.Offsets {
			offset.Topic = name
			offsets.Add(offset)
		}
		r.Await(func() error { return r.Admin.CommitAllOffsets(t.Context(), r.action.Name+stored.Suffix, offsets) })
	}
	return r
}

func TestStreamInFormatOneIsResumedWithItsStateAndTheEventsInFlight(t *testing.T) {
	r := withFormatOneStream(t)
	r.Write(r.in, 0, event("b", 102), event("d", 102), event("f", 102), event("late", 1))
	require.Equal(t, []int64{4, 4, 4, 1, 0}, counts(r.finish()))
	out := r.Read(r.out)
	require.ElementsMatch(t, []string{event("d", 101), event("e", 101)}, out[:2], "the events in flight come first")
	require.Equal(t, []string{event("f", 102), event("late", 1)}, out[2:])

	r.expireOffsets()
	r.Write(r.in, 0, event("c", 103), event("e", 103), event("f", 103))
	require.Equal(t, []int64{3, 0, 3, 0, 0}, counts(r.finish()), "the offsets have been copied")
}

func TestStreamInFormatOneWhoseOffsetsHaveExpiredIsRefused(t *testing.T) {
	r := withFormatOneStream(t)
	r.expireOffsets()
	_, err := r.try()
	require.ErrorContains(t, err, "kafka-consumer-groups --reset-offsets")
	require.Equal(t, engines.Refused, engines.KindOf(err))
	require.Empty(t, r.Read(r.out))
}

func TestInstanceWaitsUntilThoseOfFormatOneHaveLeft(t *testing.T) {
	r := newRig(t, 1)
	r.Write(r.in, 0, event("a", 1))
	older, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Addresses, ",")...), kgo.ConsumerGroup(r.action.Name),
		kgo.ConsumeTopics(r.in), kgo.DisableAutoCommit())
	require.NoError(t, err)
	defer older.Close()
	require.NoError(t, older.PollFetches(t.Context()).Err())

	running := r.start(false)
	eventually(t, func() bool { return strings.Contains(running.meter.Status().Notice, "another release of onerow") })
	older.Close()
	awaitDecided(1, running)
	running.stop()
}
