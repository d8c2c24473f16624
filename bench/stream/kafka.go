package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/internal/testbed"
)

const (
	partitions = 8
	largeEvent = 10_000
	// smallPerLarge is how many small events there are for each large one, in the backlog and the load.
	smallPerLarge = 20
	// peerHeap is a limit, so that the JVM's memory is what the job needs and not a share of the machine's.
	peerHeap = "-Xmx512m"
)

// program deduplicates a trial's input.
type program struct {
	name    string
	command func(ctx context.Context, t *trial) (*exec.Cmd, error)
}

var programs = []program{
	{"Kafka Streams, RocksDB", kafkaStreams("rocksdb")},
	{"Kafka Streams, in memory", kafkaStreams("memory")},
	{"onerow", func(ctx context.Context, t *trial) (*exec.Cmd, error) {
		config := filepath.Join(t.dir, "onerow.yaml")
		err := os.WriteFile(config, []byte("connections: {bus: {engine: kafka, brokers: ["+t.brokers+"]}}\n"), 0o600)
		return t.command(ctx, "--config", config, "--from", "bus/"+t.in, "--to", "bus/"+t.out, "--name", t.out+"-onerow",
			"--partitioned="+strconv.FormatBool(t.partitioned)), err
	}},
}

// kafkaStreams compiles the Java job in a separate process, so that the compiler's memory is not counted.
func kafkaStreams(store string) func(context.Context, *trial) (*exec.Cmd, error) {
	return func(ctx context.Context, t *trial) (*exec.Cmd, error) {
		java, err := kafkatest.Java(false)
		if err != nil {
			return nil, err
		}
		jars, source := java[2], filepath.Join(testbed.Root(), "bench", "stream", "Deduplicate.java")
		if _, err := os.Stat(filepath.Join(t.dir, "Deduplicate.class")); err != nil {
			javac := filepath.Join(filepath.Dir(java[0]), "javac")
			if output, err := exec.CommandContext(ctx, javac, "-proc:none", "-cp", jars, "-d", t.dir, source).CombinedOutput(); err != nil {
				return nil, fmt.Errorf("javac: %w\n%s", err, output)
			}
		}
		return exec.CommandContext(ctx, java[0], append(java[1:], "-cp", jars+string(os.PathListSeparator)+t.dir, peerHeap,
			"Deduplicate", t.brokers, t.in, t.out, strconv.FormatBool(t.partitioned), store, t.dir)...), nil
	}
}

func (o options) kafka(ctx context.Context) error {
	only, err := regexp.Compile(o.trialsMatch)
	if err != nil {
		return err
	}
	brokers := os.Getenv(kafkatest.BrokersEnv)
	if brokers == "" {
		cluster, err := kafkatest.Start(ctx, kafkatest.Options{Brokers: 1, FullSpeed: true})
		if err != nil {
			return err
		}
		defer cluster.Close()
		brokers = cluster.Addresses()
	}
	fmt.Printf("One instance, exactly once, %d partitions. Rates are over the last two thirds of a backlog of %d small events or %d large ones. "+
		"Latency is from producer to read_committed consumer, at %d or %d events a second.\n\n",
		partitions, o.kafkaEvents, o.kafkaEvents/smallPerLarge, o.load, o.load/smallPerLarge)
	fmt.Println("| events | input | program | events a second | events a CPU second | peak memory | median latency | 99th percentile |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	for _, large := range []bool{false, true} {
		for _, partitioned := range []bool{false, true} {
			for _, p := range programs {
				t := o.newTrial(brokers, large, partitioned)
				row := fmt.Sprintf("| %s | %s | %s |", map[bool]string{false: "125 B", true: "10 KB"}[large],
					map[bool]string{false: "repartitioned", true: "partitioned"}[partitioned], p.name)
				if !only.MatchString(row) {
					continue
				}
				got, err := t.run(ctx, p)
				if err != nil {
					return fmt.Errorf("%s %w", row, err)
				}
				fmt.Printf("%s %.0f | %.0f | %d MiB | %d ms | %d ms |\n", row, got.perSecond, got.perCPUSecond, got.peakMiB,
					got.delays[len(got.delays)/2].Milliseconds(), got.delays[len(got.delays)*99/100].Milliseconds())
			}
		}
	}
	return nil
}

func (o options) newTrial(brokers string, large, partitioned bool) *trial {
	name := "bench-" + rand.Text()[:8]
	t := &trial{options: o, brokers: brokers, in: name, out: name + "-clean", partitioned: partitioned, generator: newGenerator()}
	if large {
		t.generator.pad(largeEvent)
		t.kafkaEvents, t.load = t.kafkaEvents/smallPerLarge, t.load/smallPerLarge
	}
	return t
}
