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
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
)

func byTTL(ttl string) streams.Action {
	return streams.Action{Keys: engines.Names{"id"}, Time: "at", TTL: ttl}
}

func byWindow(window string) streams.Action {
	return streams.Action{Keys: engines.Names{"id"}, Time: "at", Window: window}
}

func newTestJob(t testing.TB, action streams.Action) *Job {
	t.Helper()
	resources := engines.Resources{Memory: budget.NewMemory(1 << 30), ScratchDir: t.TempDir()}
	job, err := NewJob(action, resources, streams.Watcher{Meter: &streams.Meter{}})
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
	streams.Counts
}

func (o outcome) lines() []string { return strings.Split(strings.TrimSuffix(o.text, "\n"), "\n") }

func pipe(t testing.TB, job *Job, in io.Reader, dead Sink) outcome {
	var out bytes.Buffer
	err := job.RunLines(t.Context(), in, Outputs{Passed: &LineSink{Out: &out}, Dead: dead})
	return outcome{text: out.String(), err: err, Counts: job.Watcher.Meter.Status().Counts}
}

func try(t testing.TB, action streams.Action, lines ...string) outcome {
	return pipe(t, newTestJob(t, action), strings.NewReader(strings.Join(lines, "\n")), nil)
}

func through(t testing.TB, action streams.Action, lines ...string) outcome {
	t.Helper()
	got := try(t, action, lines...)
	require.NoError(t, got.err)
	return got
}
