package streams

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/testbed"
)

var (
	chaosRounds      = flag.Uint64("chaos.rounds", 4, "rounds of the chaos test; any four in a row have every kind of fault")
	chaosSeed        = flag.Uint64("chaos.seed", 1, "seed of the first round; each next round has the next")
	chaosAtLeastOnce = flag.Bool("chaos.at-least-once", false, "take the transactions out, which must make the test fail")
)

// site is what all rounds share: three brokers, and a Java consumer. Rounds run side by side, so
// each also meets the broker crashes of the others.
type site struct {
	*kafkatest.Cluster

	// crashing lets one broker be down at a time, which is all that three replicas survive.
	crashing sync.Mutex

	reading  sync.Mutex
	requests io.Writer
	replies  *bufio.Scanner
}

var sharedSite = sync.OnceValues(func() (_ *site, err error) {
	s := &site{}
	if s.Cluster, err = kafkatest.Start(context.Background(), kafkatest.Options{Brokers: 3}); err != nil {
		return nil, err
	}
	java, err := kafkatest.Java(true, "testdata/CommittedReader.java", s.Addresses())
	if err != nil {
		return nil, err
	}
	reader := exec.Command(java[0], java[1:]...)
	if s.requests, err = reader.StdinPipe(); err != nil {
		return nil, err
	}
	replies, err := reader.StdoutPipe()
	s.replies = bufio.NewScanner(replies)
	if err != nil {
		return nil, err
	}
	return s, reader.Start()
})

func (s *site) readCommitted(t *testing.T, topic string) (lines []string) {
	s.reading.Lock()
	defer s.reading.Unlock()
	_, err := fmt.Fprintln(s.requests, topic)
	require.NoError(t, err)
	for {
		require.True(t, s.replies.Scan(), "the Java consumer has ended")
		if s.replies.Text() == "" {
			return lines
		}
		lines = append(lines, s.replies.Text())
	}
}

// round is a stream that is fed without pause while faults are done to it.
type round struct {
	*kafkatest.Broker

	t         *testing.T
	site      *site
	random    *rand.Rand
	in, out   string
	plan      plan
	feed      *feed
	producer  *kgo.Client
	instances []*instance
}

const (
	firstPartitions = 3
	// roundsAtOnce does not follow the number of cores, since a round mostly waits for timeouts.
	roundsAtOnce = 5
)

func newRound(t *testing.T, seed uint64, partitioned bool) *round {
	s, err := sharedSite()
	testbed.Require(t, err)
	r := &round{Broker: kafkatest.Connect(t, s.Cluster), t: t, site: s, random: rand.New(rand.NewPCG(seed, 0))}
	r.SessionTimeout = "8s" // It is also the time limit of a transaction, which must outlast a broker's failover.
	r.in = r.NewTopic(firstPartitions)
	r.out = r.in + "-clean"
	r.feed = &feed{random: rand.New(rand.NewPCG(seed, 1)), partitioned: partitioned, partitions: firstPartitions}
	// Keys expire all through a round, so a stream that read the topic again would not know them.
	r.plan = plan{Settings: r.Settings(), Action: streams.Action{
		Name: r.in + "-stream", From: "bus/" + r.in, To: "bus/" + r.out, Keys: engines.Names{"id"}, MissingKey: streams.MissingKeyPass,
		Time: "at", TTL: "2s", Lateness: "6s", Partitioned: partitioned, AtLeastOnce: *chaosAtLeastOnce,
	}}
	r.producer, err = kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Addresses, ",")...), kgo.DisableClientMetrics(),
		kgo.DefaultProduceTopic(r.in), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	t.Cleanup(r.producer.Close)
	return r
}

// play does the faults in turn, lets the stream finish, and compares its output with the feed.
func (r *round) play(faults []fault) outcome {
	stop, fed := make(chan struct{}), make(chan error, 1)
	go func() { fed <- r.feed.run(r.t.Context(), r.producer, stop) }()
	r.startInstances()
	for _, next := range faults {
		r.awaitProgress()
		r.t.Log(next.name)
		next.do(r)
	}
	r.awaitProgress()
	close(stop)
	require.NoError(r.t, <-fed)
	r.stopInstances(syscall.SIGTERM)
	last := r.plan
	last.Action.UntilEnd = true
	last.start(r.t).requireNoFailure()

	lines := r.site.readCommitted(r.t, r.out)
	r.t.Logf("%d records in, %d out", len(r.feed.sent), len(lines))
	return r.feed.compare(lines)
}

func TestChaos(t *testing.T) {
	t.Parallel()
	var rounds errgroup.Group
	rounds.SetLimit(roundsAtOnce)
	for seed := *chaosSeed; seed < *chaosSeed+*chaosRounds; seed++ {
		rounds.Go(func() error {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				r := newRound(t, seed, seed%3 == 0)
				require.Zero(t, r.play(r.chooseFaults(seed)))
			})
			return nil
		})
	}
	require.NoError(t, rounds.Wait())
}

func TestChaosFindsRepeatsWhenTransactionsAreTakenOut(t *testing.T) {
	t.Parallel()
	r := newRound(t, 0, true)
	r.plan.Action.AtLeastOnce = true
	wrong := r.play([]fault{{"kill after a write", func(r *round) { r.signalAt(kafka.Written, 3, syscall.SIGKILL).requireNoFailure() }}})
	require.Positive(t, wrong.Repeated)
	require.Zero(t, wrong.Lost)
}
