package kafka

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

func TestSameIDOnTwoPartitionsPassesOnce(t *testing.T) {
	r := newRig(t, 3)
	events := many("a", 200, 1)
	for _, partition := range []string{"0", "2"} {
		r.Kcat(strings.Join(events, "\n"), "-P", "-t", r.in, "-p", partition)
	}
	status := r.finish()
	require.ElementsMatch(t, events, r.Read(r.out))
	require.Equal(t, []int64{400, 200, 200, 0, 0}, counts(status))
	for _, suffix := range []string{repartitionSuffix, verdictsSuffix} {
		require.Less(t, len(strings.Join(r.Read(r.action.Name+suffix), "")), 20*envelopeSize, "what has been read is deleted")
	}
}

func TestRecordThatPassesKeepsItsBytesKeyHeadersAndTime(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.action.Keys, r.action.Time, r.action.MissingKey = engines.Names{"@header:id"}, "", streams.MissingKeyPass
		now := time.Now()
		id := func(id string) []kgo.RecordHeader {
			return []kgo.RecordHeader{{Key: "onerow", Value: []byte("theirs")}, {Key: "id", Value: []byte(id)}, {Key: "null"}}
		}
		passing := []*kgo.Record{
			{Key: []byte("k\xff"), Value: []byte("\x00\x01 not JSON\n\xfe"), Headers: id("1"), Timestamp: now},
			{Key: []byte("tombstone"), Headers: id("2"), Timestamp: now},
			{Key: []byte{}, Value: []byte{}, Timestamp: now},
			{Value: []byte("after the TTL"), Headers: id("1"), Timestamp: now.Add(5001 * time.Millisecond)},
		}
		r.Produce(r.in, passing...)
		const whole = "%K|%k|%S|%s|%h|%T"
		want := r.ReadAs(r.in, whole)
		r.Produce(r.in, &kgo.Record{Value: []byte("copy"), Headers: id("2"), Timestamp: now.Add(5 * time.Second)})
		require.Equal(t, []int64{5, 4, 1, 0, 0}, counts(r.finish()))
		require.ElementsMatch(t, want, r.ReadAs(r.out, whole))
	})
}

func TestRecordsKeyAndValueCanBeTheKey(t *testing.T) {
	r := newRig(t, 1)
	r.action.Keys, r.action.Time, r.action.TTL = engines.Names{"@key", "@value"}, "", "1h"
	r.Kcat("ab:c\na:bc\nab:c\nab:d\n", "-P", "-t", r.in, "-K", ":")
	r.finish()
	require.ElementsMatch(t, []string{"ab:c", "a:bc", "ab:d"}, r.ReadAs(r.out, "%k:%s"))
}

func TestInvalidEventStopsTheStreamBeforeItsOffset(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Write(r.in, 1, event("a", 1), event("b", 1), "secret", `{"at":1}`, `{"at":1}`, event("c", 1), event("a", 1))
		for range 2 {
			_, err := r.try()
			require.ErrorContains(t, err, r.in+", partition 1, offset 2: it is not a JSON object")
			require.NotContains(t, err.Error(), "secret")
			require.Equal(t, engines.Invalid, engines.KindOf(err))
			// A transaction's offsets reach the group a moment after its commit has returned.
			require.Eventually(t, func() bool { return r.Committed(r.action.Name, r.in, 1) == 2 }, time.Minute, 20*time.Millisecond)
			require.ElementsMatch(t, []string{event("a", 1), event("b", 1)}, r.Read(r.out))
		}

		r.dead = r.in + "-invalid"
		require.Equal(t, []int64{5, 1, 1, 0, 3}, counts(r.finish()))
		require.ElementsMatch(t, []string{event("a", 1), event("b", 1), event("c", 1)}, r.Read(r.out))
		letters := r.ReadAs(r.dead, "%s %h")
		require.Len(t, letters, 3)
		require.Regexp(t, `^secret onerow-reason=it is not a JSON object.*,onerow-source=partition 1, offset 2$`, letters[0])
		require.Regexp(t, `^{"at":1} onerow-reason=the key "id" is missing.*offset 4$`, letters[2])
	})
}

// noise is text that does not compress.
func noise(size int) string {
	data := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.RawURLEncoding.EncodeToString(data)
}

func TestEventTooLargeForItsOutputIsKeptInPiecesAndDropsNoOther(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.in, r.dead = r.NewTopic(1, "max.message.bytes=4000000"), r.NewTopic(1)
		large := fmt.Sprintf(`{"id":"a","at":1,"pad":%q}`, noise(2_500_000))
		r.Write(r.in, 0, large, event("a", 1))
		require.Equal(t, []int64{2, 1, 0, 0, 1}, counts(r.finish()))
		require.Equal(t, []string{event("a", 1)}, r.Read(r.out))
		require.True(t, large == strings.Join(r.Read(r.dead), ""))
		require.Regexp(t, "raise its max.message.bytes.*onerow-part=1.3$", r.ReadAs(r.dead, "%h")[2])
	})
}

func TestInvalidEventThatFitsNowhereStopsTheStream(t *testing.T) {
	r := newRig(t, 1)
	r.dead = r.NewTopic(1, "max.message.bytes=10000")
	r.Produce(r.in, &kgo.Record{Key: make([]byte, 20_000), Value: []byte("invalid")})
	_, err := r.try()
	require.ErrorContains(t, err, "too large for the dead-letter topic")
	require.Zero(t, r.Committed(r.action.Name, r.in, 0))
}

func TestAbortedInputIsNotRead(t *testing.T) {
	r := newRig(t, 1)
	producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Addresses, ",")...), kgo.TransactionalID(r.in), kgo.DefaultProduceTopic(r.in))
	require.NoError(t, err)
	defer producer.Close()
	for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), kgo.StringRecord(event("a", i))).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), end))
	}
	require.Equal(t, []int64{1, 1, 0, 0, 0}, counts(r.finish()))
	require.Equal(t, []string{event("a", 1)}, r.Read(r.out))
}

func TestExpiryWaitsForTheSlowestSourcePartition(t *testing.T) {
	r := newRig(t, 2)
	r.action.Idle = "1h"
	old, recent := many("old", 50, 0), many("recent", 50, 1000)
	r.Write(r.in, 0, slices.Concat(old, recent)...)
	r.finish()

	r.Write(r.in, 1, old...)
	require.Equal(t, []int64{50, 0, 50, 0, 0}, counts(r.finish()), "partition 1 was behind, so its copies are still known")

	// One event moves the time of every shard, though only one of them gets it.
	r.Write(r.in, 1, event("caught up", 1000))
	r.finish()
	r.Write(r.in, 1, slices.Concat(old, recent)...)
	require.Equal(t, []int64{100, 50, 50, 50, 0}, counts(r.finish()))
}

func TestIdlePartitionDoesNotHoldBackExpiry(t *testing.T) {
	r := newRig(t, 3)
	r.action.Idle = "300ms"
	r.Write(r.in, 0, event("a", 0), event("b", 1000))
	running := r.start(false)
	for probe := 1; running.meter.Status().Late == 0; probe++ {
		r.Write(r.in, 0, event(fmt.Sprint("probe", probe), 0))
		awaitDecided(2+probe, running)
	}
	running.stop()
}

func TestEventFromTheFarFutureExpiresNothingThroughRepartitioning(t *testing.T) {
	r := newRig(t, 1)
	now := int(time.Now().Unix())
	r.Write(r.in, 0, event("a", now), `{"id":"b","at":"2099-01-01T00:00:00Z"}`)
	r.finish()
	r.Write(r.in, 0, event("a", now))
	require.Equal(t, []int64{1, 0, 1, 0, 0}, counts(r.finish()))
}
