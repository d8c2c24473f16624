package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

const busPartitions = 4

// bus is a site with a topic of events, each of which is sent more than once.
type bus struct {
	*site
	*kafkatest.Broker

	in, out string
	sent    []string
}

func newBus(t *testing.T, moreConnections string) *bus {
	b := &bus{site: newSite(t, nil), Broker: kafkatest.New(t)}
	b.in, b.out = b.NewTopic(busPartitions), b.NewTopic(2)
	b.write("onerow.yaml", "connections:\n  bus: "+b.Connection()+"\n  mirror: "+b.Connection()+"\n"+moreConnections)
	return b
}

// send writes new events to each partition, and copies of them and of older ones to the next.
func (b *bus) send() {
	for partition := range int32(busPartitions) {
		old := slices.Clone(b.sent[len(b.sent)/2:][:min(len(b.sent)/2, 10)])
		for range 10 {
			b.sent = append(b.sent, click(fmt.Sprint("e", len(b.sent)), 1))
		}
		b.Write(b.in, partition, b.sent[len(b.sent)-10:]...)
		b.Write(b.in, (partition+1)%busPartitions, append(old, b.sent[len(b.sent)-10:]...)...)
	}
}

func (b *bus) command(more ...string) []string {
	return slices.Concat(byEventID, []string{"--from", "bus/" + b.in, "--to", "bus/" + b.out, "--name", b.in + "-stream"}, more)
}

func (b *bus) requireEachEventOnce() {
	b.site.t.Helper()
	require.Equal(b.site.t, slices.Sorted(slices.Values(b.sent)), slices.Sorted(slices.Values(b.Read(b.out))))
}

func TestStreamInstanceThatWakesAfterItsTimeWritesNothing(t *testing.T) {
	t.Parallel()
	b := newBus(t, "")
	b.send()
	frozen := make(chan struct{})
	sleeper := b.runWith(at(kafka.StateUpdated, func(p *process) error {
		p.signal(syscall.SIGSTOP)
		close(frozen)
		return nil
	}), b.command()...)
	workflowtest.Receive(t, frozen)
	b.run(b.command("--until-end")...).exits(0)

	sleeper.signal(syscall.SIGCONT)
	b.send()
	require.Eventually(t, func() bool { return len(b.Read(b.out)) >= len(b.sent) }, workflowtest.WaitTimeout, 4*workflowtest.PollInterval)
	b.run(b.command("--until-end")...).exits(0)
	sleeper.signal(syscall.SIGTERM)
	sleeper.exits(0)
	b.requireEachEventOnce()
}

func TestStreamGoesBetweenPipesTopicsAndTables(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	store.Exec(t, "CREATE TABLE clicks (event_id text PRIMARY KEY, action text)")
	b := newBus(t, "  shop: "+store.Connection()+"\n")
	events := []string{click("a", 1), click("b", 1)}
	b.pipe(jsonLines(events[0], "invalid", events[0], events[1]), "--to", "bus/"+b.in, "--dead-letter", "bus/"+b.out).exits(0)
	require.ElementsMatch(t, events, b.Read(b.in))
	require.Equal(t, []string{"invalid"}, b.Read(b.out))

	b.Write(b.in, 3, events[1], "{\n  \"event_id\": \"c\",\n  \"timestamp\": 1\n}")
	from := []string{"--from", "bus/" + b.in, "--until-end", "--json"}
	p := b.pipe(nil, from...).exits(0)
	require.ElementsMatch(t, append(events, `{"event_id":"c","timestamp":1}`), strings.Fields(p.stdout.String()))
	require.Equal(t, []int64{4, 3, 1, 0, 0}, streamCounts(p))

	b.pipe(nil, append(from, "--to", "shop/public/clicks")...).exits(0)
	require.Equal(t, []string{"a click", "b click", "c"}, store.Query(t, "SELECT concat_ws(' ', event_id, action) FROM clicks ORDER BY 1"))

	across := append(slices.Clone(from), "--to", "mirror/"+b.in+"-copy")
	b.pipe(nil, across...).exits(3, "no transaction can span", "--at-least-once")
	b.pipe(nil, append(across, "--at-least-once")...).exits(0)
	require.Len(t, b.Read(b.in+"-copy"), 3)
}

func TestWorkersHostAStreamAndCarryItOnAfterAKill(t *testing.T) {
	t.Parallel()
	b := newBus(t, "")
	b.onCluster()
	b.send()
	first := b.worker(killAt(kafka.ChangelogWritten), quickToGiveUp)
	name := printed[client.StreamInfo](b.run(b.command("--detach", "--json")...)).Name
	require.Equal(t, killed, first.wait())
	b.run(b.command("--detach")...).exits(3, "already running")

	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	second := b.worker(nil, "--metrics-listen", address)
	awaitMetric(t, address, fmt.Sprintf("onerow_stream_processed_total{stream=%q} %d", name, len(b.sent)))
	require.Eventually(t, func() bool {
		streams := printed[[]client.StreamInfo](b.run("streams", "--json"))
		return len(streams) == 1 && streams[0].Processed == int64(len(b.sent)) && streams[0].StateKeys == int64(len(b.sent))
	}, workflowtest.WaitTimeout, 4*workflowtest.PollInterval)

	b.worker(nil)
	second.signal(os.Interrupt)
	second.exits(0)
	b.send()
	require.Eventually(t, func() bool { return len(b.Read(b.out)) >= len(b.sent) }, workflowtest.WaitTimeout, 4*workflowtest.PollInterval)
	require.EqualValues(t, len(b.sent), printed[workflows.StreamResult](b.run("streams", "stop", name, "--json")).Processed)
	b.requireEachEventOnce()
}

func TestServeHostsAStreamWithoutACluster(t *testing.T) {
	t.Parallel()
	b := newBus(t, "")
	b.send()
	info := printed[client.StreamInfo](b.run(b.command("--detach", "--json")...))
	require.Contains(t, info.Notice, "only while onerow serve is running")
	awaitAll := func() {
		require.Eventually(t, func() bool { return len(b.Read(b.out)) >= len(b.sent) }, workflowtest.WaitTimeout, 4*workflowtest.PollInterval)
	}

	first := b.startServer(nil)
	awaitAll()
	first.signal(syscall.SIGTERM)
	first.exits(0)
	b.send()
	second := b.startServer(nil)
	awaitAll()
	_, listed := second.request("GET", "streams", "")
	require.Contains(t, listed, info.Name)
	require.EqualValues(t, len(b.sent), printed[workflows.StreamResult](b.run("streams", "stop", info.Name, "--json")).Processed)
	b.requireEachEventOnce()

	second.signal(syscall.SIGTERM)
	second.exits(0)
	b.run(b.command("--detach")...).exits(0)
	b.run("streams", "stop", info.Name).exits(0)
	require.Equal(t, client.Cancelled, printed[[]client.StreamInfo](b.run("streams", "--json"))[0].Status)
}
