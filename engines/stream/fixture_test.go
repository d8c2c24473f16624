package stream

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func byTTL(ttl string) engines.StreamAction {
	return engines.StreamAction{Keys: engines.Names{"id"}, Time: "at", TTL: ttl}
}

func byWindow(window string) engines.StreamAction {
	return engines.StreamAction{Keys: engines.Names{"id"}, Time: "at", Window: window}
}

func newTestJob(t testing.TB, action engines.StreamAction) *Job {
	t.Helper()
	resources := engines.Resources{Memory: engines.NewMemory(1 << 30), ScratchDir: t.TempDir()}
	job, err := NewJob(action, resources, engines.StreamWatcher{Meter: &engines.StreamMeter{}})
	require.NoError(t, err)
	return job
}

// line is an event whose id and time are given as JSON.
func line(id string, at any) string { return fmt.Sprintf(`{"id":%s,"at":%v}`, id, at) }

// copies makes events of one key, at these seconds.
func copies(id string, seconds ...float64) (lines []string) {
	for _, second := range seconds {
		lines = append(lines, line(`"`+id+`"`, second))
	}
	return lines
}

func quoted(when time.Time) string { return `"` + when.Format(time.RFC3339Nano) + `"` }

type outcome struct {
	text string
	err  error
	engines.StreamCounts
}

func (o outcome) lines() []string { return strings.Split(strings.TrimSuffix(o.text, "\n"), "\n") }

func pipe(t testing.TB, job *Job, in io.Reader, dead Sink) outcome {
	var out bytes.Buffer
	err := job.RunLines(t.Context(), in, Outputs{Passed: &LineSink{Out: &out}, Dead: dead})
	return outcome{text: out.String(), err: err, StreamCounts: job.Watcher.Meter.Status().StreamCounts}
}

func try(t testing.TB, action engines.StreamAction, lines ...string) outcome {
	return pipe(t, newTestJob(t, action), strings.NewReader(strings.Join(lines, "\n")), nil)
}

func through(t testing.TB, action engines.StreamAction, lines ...string) outcome {
	t.Helper()
	got := try(t, action, lines...)
	require.NoError(t, got.err)
	return got
}
