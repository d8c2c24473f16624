package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// chunkedReader gives its text in pieces of any size, as a pipe does.
type chunkedReader struct {
	text   string
	random *rand.Rand
	limit  int
}

func (d *chunkedReader) Read(buffer []byte) (int, error) {
	if d.text == "" {
		return 0, io.EOF
	}
	n := copy(buffer[:min(len(buffer), 1+d.random.IntN(cmp.Or(d.limit, 2000)))], d.text)
	d.text = d.text[n:]
	return n, nil
}

func withDeadLetters(t *testing.T, action streams.Action, text string) (got outcome, letters []deadLetter) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "invalid.jsonl")
	dead, err := OpenDeadLetterFile(path)
	require.NoError(t, err)
	got = pipe(t, newTestJob(t, action), strings.NewReader(text), dead)
	require.NoError(t, got.err)
	require.NoError(t, dead.Close())
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(written) {
		letters = append(letters, deadLetter{})
		require.NoError(t, json.Unmarshal(line, &letters[len(letters)-1]))
	}
	return got, letters
}

var invalidEvents = []struct{ event, reason string }{
	{`secret`, "not a JSON object"},
	{`{"id":"secret","at":1`, "it is cut short"},
	{`{"id":"secret","at":NaN}`, "it breaks at byte 21; JSON has no NaN"},
	{"{\"id\":\"secret\",\"at\":1}\r{}", "bare carriage return"},
	{`{"id":"secret","at":1}{}`, "not a JSON object"},
	{`[{"id":"secret","at":1}]`, "jq -c"},
	{"\xff\x00secret", "not a JSON object"},
	{`{"ID":"secret","at":1}`, `the key "id" is missing`},
	{`{"ID":"secret","at":1}`, `the key "id" is missing`},
	{`{"id":null,"at":1}`, `the key "id" is missing or null`},
	{`{"id":"","at":1}`, `the key "id" is empty`},
	{`{"id":[],"at":1}`, `the key "id" is empty`},
	{`null`, `the key "id" is missing`},
	{`{"id":"secret"}`, `the time "at" is missing`},
	{`{"id":"secret","at":"secret"}`, `the time "at" is not a time`},
	{`{"id":1,"at":1,"x":` + strings.Repeat("[", 1_000_000) + `}`, "nested more than 10000 deep"},
}

func TestInvalidEventsGoToTheDeadLetterFileWithTheirReason(t *testing.T) {
	var text string
	for _, invalid := range invalidEvents {
		text += invalid.event + "\n"
	}
	got, letters := withDeadLetters(t, byTTL("5s"), text+line(`"secret"`, 1))
	require.Equal(t, []string{line(`"secret"`, 1)}, got.lines())
	require.Len(t, letters, len(invalidEvents))
	require.EqualValues(t, len(invalidEvents), got.Invalid)
	for i, invalid := range invalidEvents {
		require.Contains(t, letters[i].Reason, invalid.reason)
		require.EqualValues(t, i+1, letters[i].Line)
		require.Equal(t, invalid.event, letters[i].Event+string(letters[i].EventBase64))
	}
}

func TestInvalidEventStopsAStreamWithoutADeadLetterOutput(t *testing.T) {
	for _, invalid := range invalidEvents {
		got := try(t, byTTL("5s"), line("1", 1), "", invalid.event, line("2", 1))
		require.Equal(t, []string{line("1", 1)}, got.lines())
		require.ErrorContains(t, got.err, "stdin, line 3: ")
		require.ErrorContains(t, got.err, invalid.reason)
		require.NotContains(t, got.err.Error(), "secret")
		require.Equal(t, engines.Invalid, engines.KindOf(got.err))
	}
}

func TestStreamFailsWhenTooManyEventsAreInvalid(t *testing.T) {
	valid, invalid := line("1", 1)+"\n", `{"idd":1,"at":1}`+"\n"
	for _, c := range []struct {
		limit     *float64
		text      string
		complaint string
	}{
		{nil, strings.Repeat(invalid, 3), `Every event was invalid, and went to the dead-letter output. The last was line 3: the key "id" is missing`},
		{nil, valid + strings.Repeat(invalid, 3000), ""},
		{new(1.0), strings.Repeat(invalid, 3000), ""},
		{new(0.25), invalid + strings.Repeat(valid, 3), ""},
		{new(0.25), invalid + strings.Repeat(valid, 2), "1 of 3 events were invalid, which is more than --max-invalid 0.25"},
		{new(0.0), valid + invalid, "1 of 2 events"},
	} {
		action := byTTL("5s")
		action.DeadLetter, action.MaxInvalid = "dead", c.limit
		got := pipe(t, newTestJob(t, action), strings.NewReader(c.text), &LineSink{Out: io.Discard})
		if c.complaint == "" {
			require.NoError(t, got.err)
		} else {
			require.ErrorContains(t, got.err, c.complaint)
		}
	}
	require.ErrorContains(t, pipe(t, newTestJob(t, byTTL("5s")), endless(invalid), &LineSink{Out: io.Discard}).err, "Every event was invalid")
}

func sized(id, size int) string {
	start := fmt.Sprintf(`{"id":%d,"at":1,"pad":"`, id)
	return start + strings.Repeat("x", size-len(start)-2) + `"}`
}

func TestEventOverTheSizeLimitIsInvalidAndKeptWhole(t *testing.T) {
	largest, over, huge := sized(1, MaxEventSize), sized(2, MaxEventSize+1), sized(3, MaxEventSize+2*readSize)
	got, letters := withDeadLetters(t, byTTL("5s"), strings.Join([]string{largest, over, huge, line("4", 1)}, "\r\n"))
	require.True(t, largest+"\n"+line("4", 1)+"\n" == got.text)
	require.Equal(t, []int64{4, 2}, []int64{got.Ingested, got.Invalid})
	kept := map[int64]string{}
	for _, letter := range letters {
		require.Contains(t, letter.Reason, "16 MiB")
		kept[letter.Line] += letter.Event
	}
	require.True(t, kept[2] == over && kept[3] == huge && len(kept) == 2)
}

// endless repeats its text.
type endless string

func (e endless) Read(buffer []byte) (int, error) {
	return copy(buffer, strings.Repeat(string(e), len(buffer)/len(e))), nil
}

func TestLineWithoutEndIsRefusedAtTheLimit(t *testing.T) {
	require.ErrorContains(t, pipe(t, newTestJob(t, byTTL("5s")), endless("x"), nil).err, "line 1: it is larger than the 16 MiB")
}

func TestPassingEventKeepsItsBytes(t *testing.T) {
	event := " { \"z\" :\t1.50e0 , \"at\": 1, \"id\":\"\\u0061\", \"z\":\"<é\xff>\" } "
	require.Equal(t, event+"\n", through(t, byTTL("5s"), event).text)
}

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	first, second := line(`"é"`, 1), line(`"b"`, 1)
	clean := first + "\n" + second + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":                first + "\r\n" + first + "\r\n" + second + "\r\n",
		"blank lines, no end": "\n" + first + "\n \t\r\n\n" + first + "\n" + second,
		"joined, with marks":  "\uFEFF" + first + "\n\uFEFF" + clean,
		"UTF-16":              utf16,
	} {
		got := pipe(t, newTestJob(t, byTTL("5s")), &chunkedReader{text: text, random: rand.New(rand.NewPCG(1, 1)), limit: 3}, nil)
		require.NoError(t, got.err, name)
		require.Equal(t, clean, got.text, name)
	}
	require.Zero(t, through(t, byTTL("5s")).Ingested)
}

func TestEventIsWrittenBeforeTheNextArrives(t *testing.T) {
	in, feed := io.Pipe()
	results, out := io.Pipe()
	defer feed.Close()
	ctx, stop := context.WithCancel(t.Context())
	job, ended := newTestJob(t, byTTL("5s")), make(chan error)
	go func() { ended <- job.RunLines(ctx, in, Outputs{Passed: &LineSink{Out: out}}) }()
	lines := bufio.NewScanner(results)
	for _, id := range []string{"1", "2"} {
		_, err := io.WriteString(feed, line(id, 1)+"\n")
		require.NoError(t, err)
		require.True(t, lines.Scan())
		require.Equal(t, line(id, 1), lines.Text())
	}
	stop()
	require.NoError(t, <-ended)
}

func BenchmarkLines(b *testing.B) {
	const events = 1_000_000
	var text bytes.Buffer
	for i := range events {
		fmt.Fprintf(&text, `{"id":"%032x","at":"2026-08-05T12:%02d:%02dZ","user_id":"u42","action":"click"}`+"\n", i-i%10/9, i/60_000, i/1000%60)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		require.NoError(b, newTestJob(b, byTTL("5m")).RunLines(b.Context(), bytes.NewReader(text.Bytes()), Outputs{Passed: &LineSink{Out: io.Discard}}))
	}
}
