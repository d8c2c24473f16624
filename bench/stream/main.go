// Command stream times "onerow stream" on stdin beside awk, and on Kafka beside Kafka Streams, and
// prints Markdown tables. It starts one Apache Kafka broker, unless ONEROW_TEST_KAFKA names others.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
)

type options struct {
	onerow, only, trialsMatch string
	// dir is a temporary folder.
	dir                               string
	events, trials, kafkaEvents, load int
}

func main() {
	var o options
	flag.StringVar(&o.onerow, "onerow", "bin/onerow", "the onerow `program`")
	flag.StringVar(&o.only, "only", "", "run only the parts (speed, memory, kafka) whose name matches this `pattern`")
	flag.IntVar(&o.events, "events", 3_000_000, "events on stdin; memory is also measured for ten times as many")
	flag.IntVar(&o.trials, "trials", 3, "runs on stdin, of which the median is shown")
	flag.IntVar(&o.kafkaEvents, "kafka-events", 3_000_000, "small events in the backlog on Kafka; there are a twentieth as many large ones")
	flag.IntVar(&o.load, "load", 20_000, "small events a second under which latency is measured; likewise")
	flag.StringVar(&o.trialsMatch, "kafka-only", "", "run only the Kafka trials whose row matches this `pattern`")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	only, err := regexp.Compile(o.only)
	if err != nil {
		return err
	}
	if o.dir, err = os.MkdirTemp("", "onerow-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.dir)
	// Kafka comes last: a child's peak memory starts from that of this process.
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"speed", o.speed}, {"memory", o.memory}, {"kafka", o.kafka}} {
		if !only.MatchString(part.name) {
			continue
		}
		if err := part.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		fmt.Println()
	}
	return nil
}
