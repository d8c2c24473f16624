package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
)

type modelEvent struct{ id, second int }

// plainMap follows the two rules, and forgets nothing.
func plainMap(events []modelEvent, span int, windowed bool) (passing []modelEvent) {
	passed := map[int][]int{}
	for _, event := range events {
		if !slices.ContainsFunc(passed[event.id], func(second int) bool {
			if windowed {
				return second/span == event.second/span
			}
			return max(second-event.second, event.second-second) <= span
		}) {
			passed[event.id], passing = append(passed[event.id], event.second), append(passing, event)
		}
	}
	return passing
}

func formatEvents(events []modelEvent) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(line(strconv.Itoa(event.id), event.second) + "\n")
	}
	return text.String()
}

// disordered makes events that are at most so many seconds behind the latest.
func disordered(random *rand.Rand, count, keys, perSecond, behind int) (events []modelEvent) {
	for i := range count {
		events = append(events, modelEvent{id: random.IntN(keys), second: 1000 + i/perSecond - random.IntN(behind+1)})
	}
	return events
}

func actionFor(span, lateness int, windowed bool) streams.Action {
	action := byTTL(fmt.Sprint(span, "s"))
	if windowed {
		action = byWindow(action.TTL)
	}
	action.Lateness = fmt.Sprint(lateness, "s")
	return action
}

func TestStreamAgreesWithAPlainMap(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		span, lateness, windowed := 1+random.IntN(30), random.IntN(40), seed%2 == 0
		events := disordered(random, 1500, 1+random.IntN(300), 1+random.IntN(20), lateness)
		in := &chunkedReader{text: formatEvents(events), random: random}
		got := pipe(t, newTestJob(t, actionFor(span, lateness, windowed)), in, nil)
		require.NoError(t, got.err)
		require.Equal(t, formatEvents(plainMap(events, span, windowed)), got.text, "seed %d", seed)
		require.Zero(t, got.Late, "seed %d", seed)
	}
}

func TestOnlyAProvenDuplicateIsDropped(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		span, windowed := 1+random.IntN(10), seed%2 == 0
		events := disordered(random, 1000, 40, 5, 100)
		got := pipe(t, newTestJob(t, actionFor(span, 5, windowed)), strings.NewReader(formatEvents(events)), nil)
		require.NoError(t, got.err)
		require.Positive(t, got.Late)

		passing, before := got.lines(), []modelEvent{}
		for _, event := range events {
			if len(passing) > 0 && passing[0] == line(strconv.Itoa(event.id), event.second) {
				passing, before = passing[1:], append(before, event)
				continue
			}
			require.True(t, slices.ContainsFunc(before, func(first modelEvent) bool {
				return len(plainMap([]modelEvent{first, event}, span, windowed)) == 1
			}), "seed %d dropped %v", seed, event)
		}
		require.Empty(t, passing)
	}
}

// peakSink notes the largest that the state gets.
type peakSink struct {
	Sink

	meter              *streams.Meter
	keys, memory, disk int64
	notice             string
}

func (s *peakSink) Write(ctx context.Context, events []*Event) error {
	status := s.meter.Status()
	s.keys, s.memory, s.disk = max(s.keys, status.StateKeys), max(s.memory, status.StateBytes), max(s.disk, status.StateDiskBytes)
	s.notice = max(s.notice, status.Notice)
	return s.Sink.Write(ctx, events)
}

func runWatched(t *testing.T, job *Job, text string) (string, *peakSink) {
	var out strings.Builder
	peak := &peakSink{Sink: &LineSink{Out: &out}, meter: job.Watcher.Meter}
	in := &chunkedReader{text: text, random: rand.New(rand.NewPCG(1, 2)), limit: 40_000}
	require.NoError(t, job.RunLines(t.Context(), in, Outputs{Passed: peak}))
	return out.String(), peak
}

func TestStatePastTheMemoryLimitGoesToDiskWithTheSameResult(t *testing.T) {
	for seed, limit := range []int64{1, 1, 400 << 10, 400 << 10} {
		windowed := seed%2 == 0
		events := disordered(rand.New(rand.NewPCG(uint64(seed), 2)), 150_000, 60_000, 100, 20)
		job := newTestJob(t, actionFor(300, 20, windowed))
		job.Resources.Memory = budget.NewMemory(limit)
		out, peak := runWatched(t, job, formatEvents(events))
		require.True(t, formatEvents(plainMap(events, 300, windowed)) == out, "seed %d", seed)
		require.Positive(t, peak.disk)
		require.Less(t, peak.disk, int64(80_000*EntrySize), "expired keys leave the disk")
		require.Less(t, peak.memory, limit+2*freeSlots*EntrySize)
		require.True(t, job.Resources.Memory.TryAcquire(limit), "all memory was given back")
	}
}

func TestStateFollowsTheWindowAndNotTheLengthOfTheStream(t *testing.T) {
	events := make([]modelEvent, 200_000)
	for i := range events {
		events[i] = modelEvent{id: i, second: i / 100}
	}
	_, peak := runWatched(t, newTestJob(t, byTTL("10s")), formatEvents(events))
	require.Less(t, peak.keys, int64(12_000))
}

func TestFullDiskIsAnErrorThatNamesTheWayOut(t *testing.T) {
	job := newTestJob(t, byTTL("1d"))
	job.Resources = engines.Resources{Memory: budget.NewMemory(1), ScratchDir: t.TempDir() + "/missing"}
	got := pipe(t, job, strings.NewReader(formatEvents(disordered(rand.New(rand.NewPCG(1, 3)), 50_000, 1<<30, 100, 0))), nil)
	require.ErrorContains(t, got.err, "raise --memory-limit")
}
