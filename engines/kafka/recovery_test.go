package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/stream"
	"github.com/onerow/onerow/internal/testbed"
)

var allPoints = []faults.Point{Routing + StateUpdated, Routing + Written, Routing + Committed, StateUpdated, Written, ChangelogWritten, Committed}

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
			if point == Routing+Written { // Only a crash after events were written repeats them.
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
	r.hook, _ = failOnceAt(ChangelogWritten)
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
	r := newRig(t, 1)
	r.action.Partitioned = true
	running, future := r.start(false), `{"id":"b","at":"2099-01-01T00:00:00Z"}`
	for round := range 10 {
		r.Write(r.in, 0, append(many(fmt.Sprint("round", round, "-"), 100, 100*round), future)...)
		awaitDecided(101*(round+1), running)
	}
	running.stop()
	changelog := r.action.Name + changelogSuffix
	r.Set(changelog, "min.cleanable.dirty.ratio", "0.0")
	r.Set(changelog, "segment.ms", "1")
	r.Write(r.in, 0, future)
	r.finish() // Its write ends the segment.
	eventually(t, func() bool { return len(strings.Join(r.Read(changelog), "")) < 200*stream.EntrySize })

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
	r.deleteBefore(r.in, 0, 3)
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
	for _, change := range []func(*streams.Action){
		func(a *streams.Action) { a.Keys = engines.Names{"at"} },
		func(a *streams.Action) { a.TTL, a.Window = "", "5s" },
		func(a *streams.Action) { a.Partitioned = true },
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
		"changelog": func(r *rig) { r.Produce(r.action.Name+"-changelog", kgo.KeyStringRecord(clockKey, "\x03")) },
		"repartition": func(r *rig) {
			r.Produce(r.action.Name+"-repartition", &kgo.Record{Headers: []kgo.RecordHeader{{Key: envelopeHeader, Value: []byte{3}}}})
		},
		"offsets": func(r *rig) {
			offsets := kadm.Offsets{}
			offsets.Add(kadm.Offset{Topic: r.in, LeaderEpoch: -1, Metadata: "onerow 3 anything"})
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

func TestStreamResumesAfterTheBrokerHasExpiredItsOffsets(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		var events []string
		for second := range 100 {
			events = append(events, event(fmt.Sprint("e", second), 60*second))
		}
		r.Write(r.in, 0, events[:99]...)
		r.Write(r.in, 1, event("other", 6000))
		r.finish()
		r.expireOffsets()
		require.Zero(t, r.finish().Ingested, "with nothing new, it still reaches the end")

		r.expireOffsets()
		r.Write(r.in, 0, events[98:]...)
		require.Equal(t, []int64{2, 1, 1, 0, 0}, counts(r.finish()))
		require.ElementsMatch(t, append(events, event("other", 6000)), r.Read(r.out))

		r.expireOffsets()
		r.action.Keys = engines.Names{"at"}
		_, err := r.try()
		require.ErrorContains(t, err, "another --name")
	})
}

func TestOffsetThatAUserSetOutlivesTheBrokersToo(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Write(r.in, 0, event("skipped", 1))
		r.setOffset(0, 1)
		r.Write(r.in, 1, event("a", 1))
		running := r.start(false)
		eventually(t, func() bool {
			offsets, _ := r.Admin.FetchOffsets(t.Context(), r.action.Name)
			return offsets[r.in][0].Metadata != "" && offsets[r.in][1].At == 1
		})
		running.stop()
		r.expireOffsets()
		r.finish()
		require.Equal(t, []string{event("a", 1)}, r.Read(r.out))
	})
}

func TestSourceThatWasMadeAnewIsReadFromItsBeginning(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		before, after := many("a", 3, 1), many("b", 5, 1)
		r.Write(r.in, 0, before...)
		r.finish()
		_, err := r.Admin.DeleteTopic(t.Context(), r.in)
		require.NoError(t, err)
		r.expireOffsets()
		r.Await(func() error {
			_, err := r.Admin.CreateTopic(t.Context(), 2, -1, nil, r.in)
			return err
		})
		r.Kcat(strings.Join(after, "\n"), "-P", "-t", r.in, "-p", "0")
		r.finish()
		require.ElementsMatch(t, slices.Concat(before, after), r.Read(r.out))
	})
}

// withOpenRound leaves the events claimed and not written.
func withOpenRound(t *testing.T, events ...string) *rig {
	r := newRig(t, 1)
	r.Write(r.in, 0, events...)
	r.crashAt(Routing + Committed)
	require.Empty(t, r.Read(r.out))
	return r
}

func TestOpenRoundOutlivesTheBrokersOffsets(t *testing.T) {
	r := withOpenRound(t, event("a", 1), event("a", 2), event("b", 1))
	r.expireOffsets()
	require.Equal(t, []int64{3, 2, 1, 0, 0}, counts(r.finish()))
	require.Equal(t, []string{event("a", 1), event("b", 1)}, r.Read(r.out))
}

func TestClaimedEventThatLeavesTheSourceDropsNoOther(t *testing.T) {
	r := withOpenRound(t, event("a", 1), event("b", 1), event("a", 2), event("c", 1))
	r.deleteBefore(r.in, 0, 2)
	r.Write(r.in, 0, event("b", 2), event("a", 3))
	r.finish()
	require.Equal(t, []string{event("a", 2), event("c", 1), event("b", 2)}, r.Read(r.out))
}

func TestOffsetThatIsMovedDuringARoundLosesNothing(t *testing.T) {
	t.Parallel()
	a, b, c := event("a", 1), event("b", 1), event("c", 1)
	for offset, want := range map[int64][]string{0: {a, b, c}, 1: {a, b, c}, 2: {a, c, b}} {
		t.Run(fmt.Sprint(offset), func(t *testing.T) {
			r := newRig(t, 1)
			r.Write(r.in, 0, a)
			r.finish()
			r.Write(r.in, 0, b, c)
			r.crashAt(Routing + Committed)
			r.setOffset(0, offset)
			r.Write(r.in, 0, b)
			r.finish()
			require.Equal(t, want, r.Read(r.out))
		})
	}
}

func TestEventsWhoseVerdictsWereDeletedPassUnchecked(t *testing.T) {
	r := newRig(t, 1)
	r.Write(r.in, 0, event("a", 1))
	var rounds atomic.Int32
	r.hook = func(point faults.Point) error {
		if point == Routing+StateUpdated && rounds.Add(1) == 2 {
			return engines.Failed.Errorf("crashed")
		}
		return nil
	}
	_, err := r.try()
	require.ErrorContains(t, err, "crashed")
	r.deleteBefore(r.action.Name+verdictsSuffix, 0, -1)
	require.Equal(t, []int64{1, 1, 0, 1, 0}, counts(r.finish()))
	require.Equal(t, []string{event("a", 1)}, r.Read(r.out))
}

func TestPartitionsThatAreAddedToTheSourceAreRead(t *testing.T) {
	r := newRig(t, 1)
	r.Write(r.in, 0, event("a", 1))
	r.finish()
	r.GrowPartitions(r.in, 3)
	r.Kcat(event("a", 1)+"\n"+event("b", 1), "-P", "-t", r.in, "-p", "2")
	require.Equal(t, []int64{2, 1, 1, 0, 0}, counts(r.finish()))
}
