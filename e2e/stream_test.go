package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows/workflowtest"
)

var byEventID = []string{"stream", "--key", "event_id", "--time", "timestamp", "--ttl", "5s"}

func click(id string, second int) string {
	return fmt.Sprintf(`{"event_id":%q,"timestamp":%d,"action":"click"}`, id, second)
}

func (s *site) pipe(input io.Reader, more ...string) *process {
	p := newProcess(s.t, s.dir, s.env, nil, append(byEventID, more...)...)
	p.command.Stdin = input
	return p.start()
}

func jsonLines(lines ...string) io.Reader { return strings.NewReader(strings.Join(lines, "\n") + "\n") }

// streamCounts returns ingested, processed, dropped, late and invalid from the last line of stderr.
func streamCounts(p *process) []int64 {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	var c streams.Counts
	require.NoError(p.t, json.Unmarshal([]byte(lines[len(lines)-1]), &c))
	return []int64{c.Ingested, c.Processed, c.Dropped, c.Late, c.Invalid}
}

func awaitMetric(t *testing.T, address, sample string) {
	t.Helper()
	require.Eventually(t, func() bool {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return strings.Contains(string(text), "\n"+sample+"\n")
	}, workflowtest.WaitTimeout, workflowtest.PollInterval, sample)
}

func TestStreamPipesWithoutAServerOrAHome(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.write("onerow.yaml", "not: [a config")
	events := []string{click("secret", 0), click("secret", 4), click("secret", 8), "{}", click("b", 100), click("c", 1)}
	p := s.pipe(jsonLines(events...), "--dead-letter", "invalid.jsonl", "--log-events").exits(0,
		"process line 1, key hash", "drop    line 2, key hash", "invalid line 4: the key",
		"6 ingested, 4 processed, 1 dropped, 1 late, 1 invalid.", "Duplicates came up to 4s after the first event", "within 5 seconds  100.0%")
	require.Equal(t, []string{events[0], events[2], events[4], events[5]}, strings.Fields(p.stdout.String()))
	require.NotContains(t, p.stderr.String(), "secret")
	require.FileExists(t, filepath.Join(s.dir, "invalid.jsonl"))
	require.NoDirExists(t, s.home)

	p = s.pipe(jsonLines(events...), "--json").exits(2, "stdin, line 4: the key")
	require.Equal(t, []int64{4, 2, 1, 0, 1}, streamCounts(p))
}

func TestStreamShowsMetricsAndEndsCleanlyOnInterrupt(t *testing.T) {
	t.Parallel()
	in, feed, err := os.Pipe()
	require.NoError(t, err)
	defer feed.Close()
	defer in.Close()
	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	p := newSite(t, nil).pipe(in, "--json", "--metrics-listen", address)
	_, err = io.Copy(feed, jsonLines(click("a", 0), click("a", 1)))
	require.NoError(t, err)
	awaitMetric(t, address, `onerow_stream_dropped_total{stream="stdin"} 1`)
	awaitMetric(t, address, `onerow_stream_state_keys{stream="stdin"} 1`)
	p.signal(os.Interrupt)
	require.Equal(t, []int64{2, 1, 1, 0, 0}, streamCounts(p.exits(0)))
}

func TestStreamThatIsKilledLosesNoEventOfItsState(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	command := []string{"stream", "--key", "@value", "--except", "timestamp", "--state", "seen"}
	s.write("09.jsonl", click("a", 1)+"\n"+click("a", 2))
	require.Equal(t, click("a", 1)+"\n", s.run(append(command, "09.jsonl")...).exits(0).stdout.String())

	s.write("10.jsonl", click("a", 3)+"\n"+click("b", 4))
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
		in, feed, err := os.Pipe()
		require.NoError(t, err)
		p := newProcess(t, s.dir, s.env, nil, append(command, "10.jsonl", "-", "--log-events")...)
		p.command.Stdin = in
		p.start().says("process 10.jsonl, line 2").signal(signal)
		require.NotZero(t, p.wait())
		require.NoError(t, errors.Join(in.Close(), feed.Close()))
	}
	require.Equal(t, click("b", 4)+"\n", s.run(append(command, "10.jsonl")...).exits(0).stdout.String())
	require.Empty(t, s.run(append(command, "09.jsonl", "10.jsonl")...).exits(0).stdout.String())
}

func TestMistakesInAStreamAreUsageErrors(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.write("onerow.yaml", "connections:\n  bus: {engine: kafka, brokers: [127.0.0.1:1]}\n  dwh: {engine: delta, root: .}\n")
	for flags, complaint := range map[string]string{
		"--window 5m":                    "either a TTL or a window",
		"--key @key":                     "needs --from",
		"--except sent":                  "needs --key @value",
		"--max-invalid 0.1":              "needs --dead-letter",
		"--max-invalid 5":                "a fraction from 0 to 1",
		"--from bus/a --state seen":      "keeps its state in Kafka",
		"missing.jsonl":                  "An input cannot be read",
		"--lateness soon":                "not a duration",
		"--from bus/a --to bus/a":        "must all differ",
		"--from buss/a":                  `no connection "buss"`,
		"--to dwh/sales/orders":          "is not Kafka",
		"--dead-letter buss/invalid":     "neither a topic of a connection nor a file",
		"--from bus/a --detach":          `needs "from" and "to"`,
		"--metrics-listen 127.0.0.1:nil": "needs a free address",
	} {
		s.pipe(nil, strings.Fields(flags)...).exits(2, complaint)
	}
}
