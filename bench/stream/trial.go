package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/bench/internal/rig"
)

const (
	// The first seconds of the load are not measured, since the program is still cleaning up after the backlog.
	warmupSeconds, loadSeconds = 3, 10
	trialTimeout               = 20 * time.Minute
)

// trial is one program between a pair of topics.
type trial struct {
	options

	brokers, in, out string
	partitioned      bool
	generator        *generator
	client           *kgo.Client
	// received counts the records of the output.
	received int
}

type trialResult struct {
	perSecond, perCPUSecond float64
	peakMiB                 int
	// delays is sorted.
	delays []time.Duration
}

func (t *trial) run(ctx context.Context, p program) (got trialResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if t.client, err = kgo.NewClient(kgo.SeedBrokers(strings.Split(t.brokers, ",")...), kgo.DefaultProduceTopic(t.in), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MaxBufferedBytes(64<<20), kgo.UnknownTopicRetries(-1),
		kgo.FetchIsolationLevel(kgo.ReadCommitted())); err != nil {
		return got, err
	}
	defer t.client.Close()
	created, err := kadm.NewClient(t.client).CreateTopics(ctx, partitions, -1, nil, t.in, t.out)
	if err = errors.Join(err, created.Error()); err != nil {
		return got, err
	}
	defer t.deleteTopics(ctx)
	t.send(ctx, t.kafkaEvents, time.Now())
	command, err := p.command(ctx, t)
	if err = errors.Join(err, t.client.Flush(ctx)); err != nil {
		return got, err
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	process, err := rig.Spawn(command)
	if err != nil {
		return got, err
	}
	t.client.AddConsumeTopics(t.out)
	got = t.backlog(ctx, process)
	got.delays = t.latencies(ctx)
	got.peakMiB = process.PeakMiB()
	process.Stop()
	t.poll(ctx)
	if t.received != t.generator.unique {
		return got, fmt.Errorf("%d events passed, and %d should\n%s", t.received, t.generator.unique, &stderr)
	}
	return got, nil
}

func (t *trial) deleteTopics(ctx context.Context) {
	admin := kadm.NewClient(t.client)
	topics, _ := admin.ListTopics(ctx) // What is left only takes up disk.
	_, _ = admin.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, t.in) })...)
}

// send stamps each record with the time at which it was due, so that a producer that falls behind hides no delay.
func (t *trial) send(ctx context.Context, count int, due time.Time) {
	for range count {
		event, number := t.generator.next()
		if !t.partitioned {
			number = t.generator.generated
		}
		t.client.Produce(ctx, &kgo.Record{Value: event, Partition: int32(number % partitions), Timestamp: due}, nil)
	}
}

// backlog measures throughput on the backlog. It skips the first third, while a JVM warms up. It counts all
// written records, committed or not, since a consumer may lag behind.
func (t *trial) backlog(ctx context.Context, process *rig.Process) trialResult {
	type sample struct {
		at      time.Time
		cpu     time.Duration
		written int64
	}
	await := func(written int) (now sample) {
		for now.written < int64(written) && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
			ends, _ := kadm.NewClient(t.client).ListEndOffsets(ctx, t.out) // The next poll retries.
			now = sample{at: time.Now(), cpu: process.CPUTime()}
			ends.Each(func(end kadm.ListedOffset) { now.written += end.Offset })
		}
		return now
	}
	first, last := await(t.generator.unique/3), await(t.generator.unique)
	for t.received < t.generator.unique && ctx.Err() == nil {
		t.poll(ctx)
	}
	events := float64(last.written-first.written) * float64(t.generator.generated) / float64(t.generator.unique)
	return trialResult{perSecond: events / last.at.Sub(first.at).Seconds(), perCPUSecond: events / (last.cpu - first.cpu).Seconds()}
}

// latencies returns, in order, how long each event took.
func (t *trial) latencies(ctx context.Context) (delays []time.Duration) {
	began, sent := time.Now().Truncate(time.Millisecond), make(chan int, 1)
	go func() {
		const ticksPerSecond = 200
		for tick := range (warmupSeconds + loadSeconds) * ticksPerSecond {
			due := began.Add(time.Duration(tick) * time.Second / ticksPerSecond)
			time.Sleep(time.Until(due))
			t.send(ctx, t.load/ticksPerSecond, due)
		}
		sent <- t.generator.unique
	}()
	for wanted := -1; wanted < 0 || t.received < wanted && ctx.Err() == nil; {
		for _, record := range t.poll(ctx) {
			if record.Timestamp.Sub(began) >= warmupSeconds*time.Second {
				delays = append(delays, time.Since(record.Timestamp))
			}
		}
		if len(sent) > 0 {
			wanted = <-sent
		}
	}
	slices.Sort(delays)
	return delays
}

func (t *trial) poll(ctx context.Context) []*kgo.Record {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	records := t.client.PollFetches(ctx).Records()
	t.received += len(records)
	return records
}
