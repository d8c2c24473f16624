package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/kafka/kafkatest"
)

const (
	partitions  = 8
	loadSeconds = 10
)

// trial is a pair of topics, and the events that were sent to the first.
type trial struct {
	options

	client      *kgo.Client
	in, out     string
	partitioned bool
	events      *generator
}

func (o options) kafka(ctx context.Context) error {
	brokers, kind := os.Getenv(kafkatest.Variable), "the brokers of "+kafkatest.Variable
	if brokers == "" {
		fake, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			return err
		}
		defer fake.Close()
		brokers, kind = fake.ListenAddrs()[0], "kfake, which shares the cores"
	}
	if err := os.WriteFile(o.config(), []byte("connections: {bus: {engine: kafka, brokers: ["+brokers+"]}}\n"), 0o600); err != nil {
		return err
	}
	fmt.Printf("One instance, exactly once, %d partitions, on %s. The rate is through a backlog of %d events, start included. "+
		"Latency is from producer to read_committed consumer, at %d events a second.\n\n", partitions, kind, o.kafkaEvents, o.load)
	fmt.Println("| input | events a second | events a CPU second | median latency | 99th percentile |\n|---|---|---|---|---|")
	for _, partitioned := range []bool{false, true} {
		if err := o.kafkaRow(ctx, brokers, partitioned); err != nil {
			return err
		}
	}
	return nil
}

func (o options) config() string { return filepath.Join(o.dir, "onerow.yaml") }

func (o options) kafkaRow(ctx context.Context, brokers string, partitioned bool) error {
	name := "bench-" + rand.Text()[:8]
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.DefaultProduceTopic(name), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()))
	if err != nil {
		return err
	}
	defer client.Close()
	t := &trial{options: o, client: client, in: name, out: name + "-clean", partitioned: partitioned, events: newGenerator()}
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, -1, nil, name); err != nil {
		return err
	}
	used, err := t.backlog(ctx)
	if err != nil {
		return err
	}
	delays, err := t.latencies(ctx)
	if err != nil {
		return err
	}
	input := map[bool]string{false: "repartitioned", true: "`--partitioned`"}[partitioned]
	fmt.Printf("| %s | %.0f | %.0f | %d ms | %d ms |\n", input, float64(o.kafkaEvents)/used.wall.Seconds(), float64(o.kafkaEvents)/used.cpu.Seconds(),
		delays[len(delays)/2].Milliseconds(), delays[len(delays)*99/100].Milliseconds())
	return nil
}

func (t *trial) stream(ctx context.Context, flags ...string) *exec.Cmd {
	return t.command(ctx, append(flags, "--config", t.config(), "--from", "bus/"+t.in, "--to", "bus/"+t.out,
		"--partitioned="+strconv.FormatBool(t.partitioned))...)
}

// send stamps each record with the time at which it was due, so that a producer that falls behind hides no delay.
func (t *trial) send(ctx context.Context, count int, due time.Time) {
	for range count {
		event, number := t.events.next()
		if !t.partitioned {
			number = t.events.made
		}
		t.client.Produce(ctx, &kgo.Record{Value: event, Partition: int32(number % partitions), Timestamp: due}, nil)
	}
}

func (t *trial) backlog(ctx context.Context) (usage, error) {
	t.send(ctx, t.kafkaEvents, time.Now())
	if err := t.client.Flush(ctx); err != nil {
		return usage{}, err
	}
	used, err := measure(t.stream(ctx, "--until-end"))
	if err != nil {
		return used, err
	}
	return used, used.check(t.events)
}

// latencies returns, in order, how long each event took.
func (t *trial) latencies(ctx context.Context) (delays []time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	command := t.stream(ctx)
	if err := command.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, command.Process.Signal(os.Interrupt), command.Wait()) }()
	t.client.AddConsumeTopics(t.out)
	if err := t.awaitRestore(ctx); err != nil {
		return nil, err
	}

	began, before, sent := time.Now().Truncate(time.Millisecond), t.events.unique, make(chan int, 1)
	go func() {
		const ticksPerSecond = 200
		for tick := range loadSeconds * ticksPerSecond {
			due := began.Add(time.Duration(tick) * time.Second / ticksPerSecond)
			time.Sleep(time.Until(due))
			t.send(ctx, t.load/ticksPerSecond, due)
		}
		sent <- t.events.unique - before
	}()
	for wanted := -1; len(delays) != wanted && ctx.Err() == nil; {
		for _, record := range t.poll(ctx) {
			if !record.Timestamp.Before(began) {
				delays = append(delays, time.Since(record.Timestamp))
			}
		}
		if len(sent) > 0 {
			wanted = <-sent
		}
	}
	slices.Sort(delays)
	return delays, ctx.Err()
}

// awaitRestore sends a trickle until events come out of every partition's state.
func (t *trial) awaitRestore(ctx context.Context) error {
	for received := 0; received < 20*partitions && ctx.Err() == nil; {
		t.send(ctx, 2*partitions, time.Now().Add(-time.Second))
		received += len(t.poll(ctx))
	}
	return ctx.Err()
}

func (t *trial) poll(ctx context.Context) []*kgo.Record {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	return t.client.PollFetches(ctx).Records()
}
