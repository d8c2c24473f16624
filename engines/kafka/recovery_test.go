package kafka

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

var allPoints = []faults.Point{Routing + Marked, Routing + Written, Routing + Committed, Marked, Written, Logged, Committed}

func failOnceAt(point faults.Point) (hook faults.Hook, failed *atomic.Bool) {
	failed = &atomic.Bool{}
	return func(now faults.Point) error {
		if now == point && !failed.Swap(true) {
			return errors.New("the network is down")
		}
		return nil
	}, failed
}

func (r *rig) writeTwice(events []string) {
	r.Write(r.in, 0, events...)
	r.Write(r.in, 1, events...)
}

func TestFaultAtAnyPointLeavesEachEventOnce(t *testing.T) {
	t.Parallel()
	for _, point := range allPoints {
		t.Run(string(point), func(t *testing.T) {
			r := newRig(t, 2)
			var failed *atomic.Bool
			r.hook, failed = failOnceAt(point)
			events := many("a", 100, 1)
			r.writeTwice(events)
			require.Equal(t, []int64{200, 100, 100, 0, 0}, counts(r.finish()))
			require.True(t, failed.Load())
			require.ElementsMatch(t, events, r.Read(r.out))
		})
	}
}

func withoutTransactions(t *testing.T) *kafkatest.Broker {
	versions := kversion.Stable()
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.TxnOffsetCommit, kmsg.DeleteRecords} {
		versions.SetMaxKeyVersion(int16(key), -1)
	}
	return kafkatest.NewFake(t, kfake.MaxVersions(versions))
}

func TestBrokerWithoutTransactionsNeedsAtLeastOnce(t *testing.T) {
	t.Parallel()
	lowTier := kafkatest.NewFake(t)
	lowTier.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.UnsupportedForMessageFormat, Count: -1})
	for _, broker := range []*kafkatest.Broker{withoutTransactions(t), lowTier} {
		r := rigOn(t, broker, 1)
		_, err := r.try()
		require.ErrorContains(t, err, "has no transactions")
		require.ErrorContains(t, err, "--at-least-once")
		require.Equal(t, engines.Refused, engines.KindOf(err))
		require.Nil(t, r.Fake.TopicInfo(r.action.Name+"-changelog"))
	}
}

func TestAtLeastOnceLosesNothingAtAnyPoint(t *testing.T) {
	t.Parallel()
	for _, point := range allPoints {
		t.Run(string(point), func(t *testing.T) {
			t.Parallel()
			r := rigOn(t, withoutTransactions(t), 2)
			var failed *atomic.Bool
			r.hook, failed = failOnceAt(point)
			r.action.AtLeastOnce = true
			events := many("a", 100, 1)
			r.writeTwice(events)
			r.finish()
			require.True(t, failed.Load())
			out := r.Read(r.out)
			if point == Written { // Only a crash just here repeats events.
				out = slices.Compact(slices.Sorted(slices.Values(out)))
			}
			require.ElementsMatch(t, events, out)
		})
	}
}

func TestCommitThatTheGroupRefusesIsDoneAgain(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]kmsg.Key{"exactly once": kmsg.TxnOffsetCommit, "at least once": kmsg.OffsetCommit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rigOn(t, kafkatest.NewFake(t), 2)
			r.action.AtLeastOnce = key == kmsg.OffsetCommit
			for _, group := range []string{r.action.Name, r.action.Name + "-repartition"} {
				r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Group: group, Err: kerr.IllegalGeneration, Count: 2})
			}
			events := many("a", 100, 1)
			r.writeTwice(events)
			require.Equal(t, []int64{200, 100, 100, 0, 0}, counts(r.finish()))
			require.ElementsMatch(t, events, r.Read(r.out))
		})
	}
}

func TestBrokersBeforeTheNewTransactionProtocolWork(t *testing.T) {
	t.Parallel()
	r := rigOn(t, kafkatest.NewFake(t, kfake.MaxVersions(kversion.V2_5_0())), 2)
	r.hook, _ = failOnceAt(Logged)
	events := many("a", 100, 1)
	r.writeTwice(events)
	r.finish()
	require.ElementsMatch(t, events, r.Read(r.out))
}

func TestInstancesShareTheWorkAndHandOverTheState(t *testing.T) {
	r := newRig(t, 4)
	events := many("a", 200, 1)
	r.Write(r.in, 0, events...)
	first := r.start(false)
	awaitDecided(200, first)
	second, sent := r.start(false), 200
	for ; second.meter.Status().Dropped == 0; sent += 200 {
		r.Write(r.in, int32(sent/200%4), events...)
		awaitDecided(sent+200, first, second)
	}
	first.stop()
	r.Write(r.in, 3, events...)
	awaitDecided(sent+200, first, second)
	require.EqualValues(t, 200, second.meter.Status().StateKeys)
	require.Zero(t, second.stop().Processed)
	require.ElementsMatch(t, events, r.Read(r.out))
}

func TestCompactedChangelogHoldsOnlyWhatHasNotExpired(t *testing.T) {
	t.Parallel()
	r := rigOn(t, kafkatest.NewFake(t), 1)
	r.action.Partitioned = true
	running, future := r.start(false), `{"id":"b","at":"2099-01-01T00:00:00Z"}`
	for round := range 10 {
		r.Write(r.in, 0, append(many(fmt.Sprint("round", round, "-"), 100, 100*round), future)...)
		awaitDecided(101*(round+1), running)
	}
	running.stop()
	r.Fake.Compact()

	r.Write(r.in, 0, append(many("round9-", 100, 900), future)...)
	status := r.start(false)
	awaitDecided(101, status)
	require.EqualValues(t, 101, status.meter.Status().StateKeys)
	require.Equal(t, []int64{101, 0, 101, 0, 0}, counts(status.stop()))
}

func TestEventsThatWereDeletedUnreadAreReported(t *testing.T) {
	r := newRig(t, 1)
	r.Write(r.in, 0, event("a", 1))
	r.finish()
	r.Write(r.in, 0, event("b", 1), event("c", 1), event("d", 1))
	_, err := r.Admin.DeleteRecords(t.Context(), kadm.Offsets{r.in: {0: {Topic: r.in, At: 3}}})
	require.NoError(t, err)
	r.finish()
	require.Contains(t, r.said, "bus/"+r.in+", partition 0: offsets 1 to 2 were deleted before the stream read them.")
	require.ElementsMatch(t, []string{event("a", 1), event("d", 1)}, r.Read(r.out))
}

func TestStreamWaitsOutABrokerThatIsDown(t *testing.T) {
	t.Parallel()
	options := []kfake.Opt{kfake.Ports(testbed.FreePort(t)), kfake.DataDir(t.TempDir())}
	r := rigOn(t, kafkatest.NewFake(t, options...), 2)
	before, after := many("a", 50, 1), many("b", 50, 1)
	r.writeTwice(before)
	running := r.start(false)
	awaitDecided(100, running)
	r.Fake.Close()
	eventually(t, func() bool { return running.meter.Status().Notice != "" })

	r.Broker = kafkatest.NewFake(t, options...)
	r.writeTwice(slices.Concat(before, after))
	awaitDecided(300, running)
	running.stop()
	require.ElementsMatch(t, slices.Concat(before, after), r.Read(r.out))
}

func TestOtherSettingsCannotTakeOverAStream(t *testing.T) {
	r := newRig(t, 1)
	r.Write(r.in, 0, event("a", 1))
	r.finish()
	original := r.action
	for _, change := range []func(*engines.StreamAction){
		func(a *engines.StreamAction) { a.Keys = engines.Names{"at"} },
		func(a *engines.StreamAction) { a.TTL, a.Window = "", "5s" },
		func(a *engines.StreamAction) { a.Partitioned = true },
	} {
		change(&r.action)
		_, err := r.try()
		require.ErrorContains(t, err, "another --name")
		require.Equal(t, engines.Refused, engines.KindOf(err))
		r.action = original
	}
	r.action.TTL = "1m"
	r.Write(r.in, 0, event("a", 30))
	require.Equal(t, []int64{1, 0, 1, 0, 0}, counts(r.finish()), "the TTL may change")
}

func TestWhatANewerReleaseStoredIsRefused(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(r *rig){
		"changelog": func(r *rig) { r.Produce(r.action.Name+"-changelog", kgo.KeyStringRecord(clockKey, "\x02")) },
		"repartition": func(r *rig) {
			r.Produce(r.action.Name+"-repartition", &kgo.Record{Headers: []kgo.RecordHeader{{Key: envelopeHeader, Value: []byte{2}}}})
		},
		"offsets": func(r *rig) {
			offsets := kadm.Offsets{}
			offsets.Add(kadm.Offset{Topic: r.in, LeaderEpoch: -1, Metadata: "onerow 2 anything"})
			require.NoError(r.t, r.Admin.CommitAllOffsets(r.t.Context(), r.action.Name, offsets))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.finish()
			store(r)
			r.Write(r.in, 0, event("a", 1))
			_, err := r.try()
			require.ErrorContains(t, err, "written by a newer onerow")
		})
	}
}

func unhex(t *testing.T, text string) []byte {
	data, err := hex.DecodeString(text)
	require.NoError(t, err)
	return data
}

// The bytes are what format 1 stores for the event {"id":"a","n":1.50,"at":1}.
func TestWhatFormatOneStoredIsStillRead(t *testing.T) {
	const (
		hash     = "9ae216ebc41ea290d026d029fe9dfa84"
		second   = "00ca9a3b00000000"
		page     = "01" + hash + second + "00bca06501000000"
		clock    = "01" + "ee0c67d049b6089d" + "0100000000000000" + second + second
		envelope = "01" + "00" + "00000000" + "0900000000000000" + second + hash + "0700000000000000"
	)
	r := newRig(t, 1)
	r.action.Keys = engines.Names{"id", "n"}
	r.finish()
	r.Produce(r.action.Name+"-changelog", kgo.KeySliceRecord([]byte("0"), unhex(t, page)), kgo.KeySliceRecord([]byte("clock"), unhex(t, clock)))
	r.Produce(r.action.Name+"-repartition", &kgo.Record{Value: []byte("copy"), Headers: []kgo.RecordHeader{{Key: "onerow", Value: unhex(t, envelope)}}})
	r.Write(r.in, 0, `{"id":"late","n":1,"at":-5}`, `{"id":"a","n":1.5,"at":2}`)
	require.Equal(t, []int64{2, 1, 2, 1, 0}, counts(r.finish()))
}
