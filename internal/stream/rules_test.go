package stream

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

func TestDropDoesNotRefreshTTL(t *testing.T) {
	got := through(t, byTTL("5s"), copies("A", 0, 4, 8, 12)...)
	require.Equal(t, copies("A", 0, 8), got.lines())
	require.Equal(t, []int64{4, 2, 2, 0, 0, 1}, []int64{got.Ingested, got.Processed, got.Dropped, got.Late, got.Invalid, got.AfterTTL})
}

func TestEventAtExactlyTheTTLIsDropped(t *testing.T) {
	require.Equal(t, copies("A", 0), through(t, byTTL("5s"), copies("A", 0, 5)...).lines())
	require.Equal(t, copies("A", 0, 5.000000001), through(t, byTTL("5s"), copies("A", 0, 5.000000001)...).lines())
}

func TestWindowsAreAlignedToTheEpoch(t *testing.T) {
	var lines []string
	for _, clock := range []string{"12:04:59", "12:05:00", "12:09:59.999", "12:00:00"} {
		lines = append(lines, line(`"A"`, `"2026-08-05T`+clock+`Z"`))
	}
	require.Equal(t, lines[:2], through(t, byWindow("5m"), lines...).lines())
	require.Equal(t, copies("A", -1, 0, -11), through(t, byWindow("10s"), copies("A", -1, 0, -10, -11)...).lines())
}

func TestEventFromTheFarFutureExpiresNothing(t *testing.T) {
	now := time.Now()
	first, future := line(`"A"`, quoted(now)), line(`"B"`, `"2099-01-01T00:00:00Z"`)
	for _, action := range []streams.Action{byTTL("5m"), byWindow("5m")} {
		got := through(t, action, first, future, first, future)
		require.Equal(t, []string{first, future}, got.lines())
		require.Zero(t, got.Late)
	}
}

func TestEventIsADuplicateOnlyOfOneWithinTheTTLBeforeOrAfterIt(t *testing.T) {
	const future, hour = 4_000_000_000, 3600
	passing := copies("A", future, 0, hour, 2*hour)
	require.Equal(t, passing, through(t, byTTL("5m"), slices.Concat(passing, copies("A", 2*hour, future))...).lines())

	action := byTTL("5s")
	action.Lateness = "1h"
	passing = copies("A", 100, 0, 50, 94)
	require.Equal(t, passing, through(t, action, slices.Concat(passing, copies("A", 105, 95, -5, 5, 45, 55, 89))...).lines())
}

func TestStateIsBoundedWhenTheProducersClockIsAhead(t *testing.T) {
	local := int(time.Now().Add(9 * time.Hour).Unix())
	var events []modelEvent
	for i := range 200_000 {
		events = append(events, modelEvent{id: i - i%10/9*500, second: local + i/100})
	}
	job := newTestJob(t, byTTL("10s"))
	out, peak := runWatched(t, job, formatEvents(events))
	require.True(t, formatEvents(plainMap(events, 10, false)) == out)
	require.Less(t, peak.keys, int64(20_000))
	require.Contains(t, peak.notice, "A time without a zone is read as UTC")
	require.EqualValues(t, len(events), job.Watcher.Meter.Status().Ahead)
}

func TestBurstOfEventsFromTheFutureExpiresNothing(t *testing.T) {
	now := int(time.Now().Unix())
	events := []modelEvent{{id: -1, second: now}}
	for i := range 5000 {
		events = append(events, modelEvent{id: i, second: now + 3600 + i%7*100_000})
	}
	got := through(t, byTTL("5m"), formatEvents(append(events, events[0])))
	require.Equal(t, []int64{1, 0}, []int64{got.Dropped, got.Late})
}

func TestKeyFromYearsAheadIsKeptForAboutADay(t *testing.T) {
	deduper := newTestJob(t, byTTL("5m")).NewDeduper(0, 1)
	events := []Event{{Hash: xxh3.Uint128{Lo: 1}, Time: time.Now().AddDate(50, 0, 0).UnixNano(), IsClaim: true}}
	_, err := deduper.Deliver(t.Context(), events, Outputs{Passed: &LineSink{}})
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(engines.Day), time.Unix(0, slices.Collect(deduper.Changes())[0].Expiry), time.Hour)
}

func TestRetractedEventDropsNoOther(t *testing.T) {
	for _, action := range []streams.Action{byTTL("5s"), byWindow("5s")} {
		action.Lateness = "1h"
		claim := func(kind Kind, second int64) Event {
			return Event{Kind: kind, Hash: xxh3.Uint128{Lo: 1}, Time: second * int64(time.Second), IsClaim: true}
		}
		events := []Event{
			claim(Keyed, 0), claim(Keyed, 20), claim(Keyed, 40), claim(Retraction, 0), claim(Retraction, 40),
			claim(Keyed, 21), claim(Keyed, 1), claim(Keyed, 41), claim(Keyed, 2),
		}
		_, err := newTestJob(t, action).NewDeduper(0, 1).Deliver(t.Context(), events, Outputs{Passed: &LineSink{}})
		require.NoError(t, err)
		require.Equal(t, []bool{false, true, true, false}, []bool{events[5].Passes(), events[6].Passes(), events[7].Passes(), events[8].Passes()})
	}
}

func TestWithoutATimeFieldAKeyIsRememberedForEver(t *testing.T) {
	lines := []string{`{"id":1}`, `{"id":2}`, `{"id":1.0}`}
	require.Equal(t, lines[:2], through(t, streams.Action{Keys: engines.Names{"id"}}, lines...).lines())
	require.Equal(t, lines[:2], through(t, streams.Action{Keys: engines.Names{"id"}, TTL: "1h"}, lines...).lines())
}

func TestExceptLeavesFieldsOutOfTheWholeEvent(t *testing.T) {
	action := streams.Action{Keys: engines.Names{"@value"}, Except: engines.Names{"sent", "meta.try", "items.0.at"}}
	passing := []string{
		`{"a":1,"sent":1,"meta":{"try":1,"by":"x"},"items":[{"at":1},{"at":1}]}`,
		`{"a":1,"meta":{"by":"y"},"items":[{},{"at":1}]}`,
		`{"a":1,"meta":{"by":"x"},"items":[{},{"at":2}]}`,
		`{"a":1,"meta":{"by":"x","sent":1},"items":[{},{"at":1}]}`,
	}
	duplicate := ` {"items":[{"at":9},{"at":1}], "meta":{"by":"\u0078"},"sent":[2],"meta.try":5,"a":1.0}`
	require.Equal(t, passing, through(t, action, append(passing, duplicate)...).lines())
	require.ErrorContains(t, try(t, action, `{"sent":1}`).err, `the key "@value" is empty`)
	require.ErrorContains(t, try(t, action, `text`).err, "not a JSON object")
}

func TestPathsIndexListsAndTakeTheLastOfARepeatedMember(t *testing.T) {
	action := streams.Action{Keys: engines.Names{"items.01.id"}, MissingKey: streams.MissingKeyPass}
	passing := []string{`{"items":[{"id":1},{"id":2}]}`, `{"items":[{"id":2},{"id":1}]}`, `{"items":[0,{"id":2}],"items":[]}`, `{"items":{"1":{"id":2}}}`}
	require.Equal(t, passing, through(t, action, append(passing, `{"items":{"01":{"id":7,"id":2}}}`)...).lines())
}

func TestEventOlderThanTheStatePassesAsLate(t *testing.T) {
	for _, action := range []streams.Action{byTTL("5s"), byWindow("5s")} {
		passing := slices.Concat(copies("A", 0), copies("B", 100), copies("A", 1))
		got := through(t, action, append(passing, copies("A", 1)...)...)
		require.Equal(t, passing, got.lines(), "a copy of the late event is a proven duplicate")
		require.Equal(t, []int64{3, 1, 1}, []int64{got.Processed, got.Late, got.Dropped})

		action.Lateness = "99s"
		got = through(t, action, passing...)
		require.Equal(t, passing[:2], got.lines())
		require.Zero(t, got.Late)
	}
}

func TestKeysAreEqualByValue(t *testing.T) {
	for _, pair := range []struct {
		a, b  string
		equal bool
	}{
		{`"a"`, `"\u0061"`, true}, {`"😀/\n"`, `"\ud83d\uDE00\/\u000a"`, true},
		{`1`, `1.0`, true}, {`100`, `1e2`, true}, {`0.5`, `50E-2`, true}, {`0`, `-0.0`, true}, {`true`, ` true`, true},
		{`9007199254740992`, `9007199254740993`, false}, {`1e400`, `1e401`, false}, {`1e99999999999`, `1e99999999998`, false},
		{`1`, `-1`, false}, {`1`, `10`, false}, {`1`, `"1"`, false}, {`true`, `"true"`, false},
		{`"a"`, `"A"`, false}, {`"a"`, `"a "`, false}, {`"\ud800"`, `"\ud801"`, false}, {"\"\xff\"", "\"\xfe\"", false},
		{`{"a":1,"b":[2,null]}`, `{ "b": [2.0, null], "\u0061": 1 }`, true}, {`{"a":1,"a":2}`, `{"a":2}`, true},
		{`[1,2]`, `[2,1]`, false}, {`[[1],2]`, `[[1,2]]`, false}, {`{"a":null,"b":1}`, `{"b":1}`, false}, {`[[]]`, `[{}]`, false},
		{`{"a":"bc"}`, `{"ab":"c"}`, false}, {`{"\ud800":1}`, `{"\ud801":1}`, false}, {`[1]`, `{"\u0000\u0000\u0000\u0000":1}`, false},
	} {
		got := through(t, byTTL("5s"), line(pair.a, 0), line(pair.b, 0))
		require.Equal(t, pair.equal, got.Dropped == 1, "%s and %s", pair.a, pair.b)
	}
}

func TestKeyOfSeveralFieldsKeepsThemApart(t *testing.T) {
	action := byTTL("5s")
	action.Keys, action.Time = engines.Names{"user.id", "kind"}, "meta.at"
	event := func(user, kind string) string {
		return fmt.Sprintf(`{"kind":%q,"user":{"id":%q},"meta":{"at":1}}`, kind, user)
	}
	passing := []string{event("ab", "c"), event("a", "bc"), event("", "abc"), event("abc", "")}
	flat := `{"other":{"user":{"id":"x"}},"user.id":"ab","\u006bind":"c","meta.at":1}`
	require.Equal(t, passing, through(t, action, append(passing, event("a", "bc"), flat)...).lines())
}

func TestEventsWithoutAKeyAreNeverEqual(t *testing.T) {
	action := byTTL("5s")
	action.MissingKey = streams.MissingKeyPass
	lines := slices.Repeat([]string{`{"at":1}`, line("null", 1), line(`""`, 1), `{}`, `null`}, 2)
	got := through(t, action, lines...)
	require.Equal(t, lines, got.lines())
	require.EqualValues(t, 10, got.Processed)
}

func TestTimesAreReadAsInstants(t *testing.T) {
	want := time.Date(2026, 8, 5, 12, 34, 56, 0, time.UTC).UnixNano()
	for text, offset := range map[string]time.Duration{
		`"2026-08-05T12:34:56Z"`: 0, `"2026-08-05t12:34:56z"`: 0, `"2026-08-05 12:34:56"`: 0, `"2026/08/05 12:34:56 UTC"`: 0,
		`"2026-08-05T14:34:56+02:00"`: 0, `"2026-08-05T07:04:56-0530"`: 0, `"2026-08-06 00:34:56 +12"`: 0,
		`"2026-08-05T14:34:56\u002B02:00"`: 0, `" 2026-08-05T12:34:56.000Z "`: 0,
		`1785933296`: 0, `1785933296000`: 0, `1785933296000000`: 0, `1785933296000000000`: 0, `"1785933296"`: 0, `1.785933296e9`: 0,
		`"2026-08-05T12:34:56,25Z"`: 250 * time.Millisecond, `1785933296.25`: 250 * time.Millisecond, `1785933296250`: 250 * time.Millisecond,
		`"2026-08-05T12:34:56.1234567891Z"`: 123456789, `1785933296.123456789`: 123456789,
		`"2026-08-05T12:34Z"`: -56 * time.Second, `"2026-08-05"`: -(12*time.Hour + 34*time.Minute + 56*time.Second),
	} {
		got, ok := parseTime([]byte(text), guessUnit)
		require.True(t, ok, text)
		require.Equal(t, want+int64(offset), got, text)
	}
	for _, text := range []string{
		`"yesterday"`, `""`, `true`, `{}`, `[1]`, `"2026-02-30T00:00:00Z"`, `"2026-13-01"`, `"2026-08-05T24:00:00Z"`, `"2026-08-05T"`,
		`"2026-08-05T12:34:56+2"`, `"2026-08-05T12:34:56 CEST"`, `"2026-08-05T12:34:56."`, `"08/05/2026"`, `"20260805"`, `20260805123456`,
		`"0001-01-01T00:00:00Z"`, `"9999-12-31T00:00:00Z"`, `1e30`, `9999999999999999999`, `"2026-08-05 01:02:03 PM"`,
	} {
		_, ok := parseTime([]byte(text), guessUnit)
		require.False(t, ok, text)
	}
}

func TestTimeUnitDisambiguatesSmallEpochNumbers(t *testing.T) {
	action := byTTL("5s")
	action.TimeUnit = "ms"
	require.Equal(t, copies("A", 0, 5001), through(t, action, copies("A", 0, 4000, 5001)...).lines())
}

func TestDelaysOfDuplicatesAreCounted(t *testing.T) {
	got := through(t, byTTL("1h"), slices.Concat(copies("A", 0, 0, 3), copies("B", 200), copies("A", 0))...)
	require.Equal(t, streams.DelayCounts{Counts: [12]int64{0: 1, 2: 1, 5: 1}, LongestSeconds: 200}, got.Delays)
}

func TestTimeFollowsTheSlowestSourceThatIsNotIdle(t *testing.T) {
	c := newClock(0, 3)
	c.advance(0, 100)
	c.advance(1, 50)
	require.EqualValues(t, int64(minTime), c.now, "one source has not been heard of")
	c.markIdle(2)
	require.EqualValues(t, 50, c.now)
	c.advance(2, 60)
	c.advance(1, 90)
	require.EqualValues(t, 60, c.now, "a source that wakes counts again")
	c.markIdle(2)
	c.advance(0, 900)
	c.advance(1, 900)
	require.EqualValues(t, 100, c.now, "a source is idle only as long as it says so")
	c.advance(2, 70)
	require.EqualValues(t, 100, c.now, "time never goes back")
}
