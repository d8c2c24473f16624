package stream

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
)

func fileWith(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func gzipped(t *testing.T, text string) []byte {
	var data bytes.Buffer
	out := gzip.NewWriter(&data)
	_, err := io.WriteString(out, text)
	require.NoError(t, err)
	require.NoError(t, out.Close())
	return data.Bytes()
}

func TestFilesAreReadInTurnWhateverTheirCompression(t *testing.T) {
	a, b, c, d, e := line("1", 1), line("2", 1), line("3", 1), line("4", 1), line("5", 1)
	action := byTTL("5s")
	action.Files = []string{
		fileWith(t, "no-line-end", []byte(a)),
		fileWith(t, "empty", nil),
		fileWith(t, "joined.gz", slices.Concat(gzipped(t, "\uFEFF"+a+"\r\n"), gzipped(t, b))),
		streams.Stdin,
		fileWith(t, "misnamed.gz", zstd.EncodeTo(nil, []byte(d+"\n"+b+"\n"))),
		fileWith(t, "last", []byte(e+"\n\nbroken\n")),
	}
	got := pipe(t, newTestJob(t, action), bytes.NewReader(gzipped(t, c)), nil)
	require.Equal(t, []string{a, b, c, d, e}, got.lines())
	require.ErrorContains(t, got.err, action.Files[5]+", line 3: it is not a JSON object")
}

func TestCompressedFileThatIsCutShortFails(t *testing.T) {
	text := formatEvents(disordered(rand.New(rand.NewPCG(1, 4)), 50_000, 1<<30, 100, 0))
	for _, whole := range [][]byte{gzipped(t, text), zstd.EncodeTo(nil, []byte(text))} {
		for _, length := range []int{5, len(whole) / 2, len(whole) - 1} {
			action := byTTL("5s")
			action.Files = []string{fileWith(t, "events", whole[:length])}
			got := try(t, action)
			require.ErrorContains(t, got.err, action.Files[0]+" could not be read past line")
			require.Zero(t, got.Invalid)
		}
	}
}

func TestMistakesInFilesShowBeforeAnyEventIsWritten(t *testing.T) {
	in := fileWith(t, "in", nil)
	out, err := os.Open(fileWith(t, "out", nil))
	require.NoError(t, err)
	defer out.Close()
	for complaint, action := range map[string]streams.Action{
		"An input cannot be read":      {Files: []string{in, in + "x"}},
		"is a folder":                  {Files: []string{t.TempDir()}},
		"both an input and the output": {Files: []string{out.Name()}},
		"in is also the stream's":      {Files: []string{in}, DeadLetter: in},
		"out is also the stream's":     {DeadLetter: out.Name()},
	} {
		require.ErrorContains(t, CheckFiles(action, os.Stdin, out), complaint)
	}
	require.NoError(t, CheckFiles(streams.Action{Files: []string{in, streams.Stdin}, DeadLetter: os.DevNull}, os.Stdin, out))
}

func TestCommandsThatShareAStateGiveTheResultOfOne(t *testing.T) {
	for seed, limit := range []int64{1 << 30, 1} {
		events := disordered(rand.New(rand.NewPCG(uint64(seed), 5)), 100_000, 40_000, 100, 20)
		action := actionFor(300, 20, seed == 0)
		action.State = filepath.Join(t.TempDir(), "new", "state")
		var out string
		for part := range slices.Chunk(events, 17_000) {
			job := newTestJob(t, action)
			job.Resources.Memory = budget.NewMemory(limit)
			got := pipe(t, job, strings.NewReader(formatEvents(part)), nil)
			require.NoError(t, got.err)
			out += got.text
		}
		require.True(t, formatEvents(plainMap(events, 300, seed == 0)) == out)
	}
}

func TestSavedStateFollowsTheWindowWhenTheProducersClockIsAhead(t *testing.T) {
	action, local := byTTL("1m"), int(time.Now().Add(9*time.Hour).Unix())
	action.State = t.TempDir()
	for part := range 30 {
		var events []modelEvent
		for i := 60 * part; i < 60*(part+1); i++ {
			events = append(events, modelEvent{id: i, second: local + i})
		}
		through(t, action, formatEvents(events))
	}
	saved, err := os.Stat(filepath.Join(action.State, savedName))
	require.NoError(t, err)
	require.Less(t, saved.Size(), int64(400*EntrySize))
}

// interrupter ends a context once an event has been written.
type interrupter struct{ cancel context.CancelFunc }

func (i interrupter) Write(context.Context, []*Event) error {
	i.cancel()
	return nil
}

func TestCommandThatDoesNotFinishLeavesTheStateAsItWas(t *testing.T) {
	action := streams.Action{Keys: engines.Names{"id"}, State: t.TempDir()}
	first, second := line("1", 1), line("2", 1)
	through(t, action, first)

	require.ErrorContains(t, try(t, action, second, "invalid").err, "is as it was")
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorContains(t, newTestJob(t, action).RunLines(ctx, strings.NewReader(second), Outputs{Passed: interrupter{cancel}}), "Interrupted")

	require.Equal(t, []string{second}, through(t, action, first, second).lines())
}

func TestStateThatCannotBeTrustedIsRefused(t *testing.T) {
	action := byTTL("5s")
	action.State = t.TempDir()
	through(t, action, line("1", 1))
	refused := func(action streams.Action, complaint string) {
		t.Helper()
		got := try(t, action, line("2", 1))
		require.ErrorContains(t, got.err, complaint)
		require.Empty(t, got.text)
	}
	other := action
	other.Keys = engines.Names{"at"}
	refused(other, "made with another key")

	lock := flock.New(filepath.Join(action.State, "lock"))
	require.NoError(t, lock.Lock())
	refused(action, "Another command is using the state")
	require.NoError(t, lock.Close())

	path := filepath.Join(action.State, savedName)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[len(whole)-10] ^= 1
	for _, damaged := range [][]byte{nil, whole[:len(whole)-EntrySize], flipped} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		refused(action, "cut short or damaged")
	}
}
