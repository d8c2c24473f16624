// Command maintain times "onerow optimize" on Delta Lake beside its peers, measures what each
// layout does for DuckDB's queries, and prints a Markdown table.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed tables.py
var script string

var queries = []string{"group by", "one status", "one customer", "one product"}

// method is one way to compact the table: a command of onerow's, or a peer.
type method struct {
	name, memoryLimit, peer string
	command                 []string
}

var (
	optimize = []string{"optimize", "lake/bench/orders"}
	methods  = []method{
		{name: "delta-rs `compact`", peer: "delta-rs"},
		{name: "Spark `rewrite_data_files`, on Iceberg", peer: "Spark"},
		{name: "DuckDB `COPY`, with no commit", peer: "DuckDB"},
		{name: "`optimize`", command: optimize},
		{name: "`optimize`, 256MB limit", command: optimize, memoryLimit: "256MB"},
		{name: "`--read-order`", command: append(optimize[:2:2], "--read-order")},
		{name: "`--zorder customer_id,product_id`", command: append(optimize[:2:2], "--zorder", "customer_id,product_id")},
	}
)

type bench struct {
	rig    *rig.Rig
	folder string
	trials int
}

func main() {
	b := &bench{}
	onerow := flag.String("onerow", "bin/onerow", "the onerow `program`")
	only := flag.String("only", "", "run only the ways whose name matches this `pattern`")
	flag.StringVar(&b.folder, "data", filepath.Join(os.TempDir(), "onerow-bench-delta"), "the `folder` that keeps the table")
	flag.IntVar(&b.trials, "trials", 3, "runs of each kind, of which the median is shown")
	flag.Parse()
	if err := b.run(*onerow, *only); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(onerow, pattern string) error {
	only, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := os.MkdirAll(b.folder, 0o755); err != nil {
		return err
	}
	if b.rig, err = rig.Start(ctx, onerow, fmt.Sprintf("lake: {engine: delta, root: %q}", b.folder)); err != nil {
		return err
	}
	defer b.rig.Close()
	fmt.Printf("| way | time | worker's memory | files | size | %s |\n|---|--:|--:|--:|--:|%s\n", strings.Join(queries, " | "), strings.Repeat("--:|", len(queries)))
	for _, each := range methods {
		if !only.MatchString(each.name) {
			continue
		}
		if err := b.measure(ctx, each); err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
	}
	return nil
}

// python runs the script in one of the environments that have its libraries.
func python[T any](ctx context.Context, b *bench, environment string, arguments ...string) (result T, err error) {
	program, err := testbed.FindTool(environment, "python")
	if err != nil {
		return result, err
	}
	output, _, err := b.rig.Run(ctx, program, append([]string{"-c", script}, arguments...)...)
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	return result, err
}

func (b *bench) measure(ctx context.Context, w method) error {
	if w.peer == "Spark" || w.peer == "DuckDB" {
		return b.measureCopy(ctx, w)
	}
	var times []time.Duration
	var memory string
	for range b.trials {
		if _, err := python[struct{}](ctx, b, "delta", "fresh", b.folder); err != nil {
			return err
		}
		took, peak, err := b.compact(ctx, w)
		if err != nil {
			return err
		}
		times, memory = append(times, took), peak
	}
	paths, err := python[[]string](ctx, b, "delta", "files", b.folder)
	if err != nil {
		return err
	}
	var size engines.Size
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		size += engines.Size(info.Size())
	}
	milliseconds, err := python[map[string]float64](ctx, b, "peers", append([]string{"query"}, paths...)...)
	fmt.Printf("| %s | %.1f s | %s | %d | %.1f MiB |", w.name, rig.Median(times).Seconds(), memory, len(paths), float64(size)/(1<<20))
	for _, query := range queries {
		fmt.Printf(" %.0f ms |", milliseconds[query])
	}
	fmt.Println()
	return err
}

// measureCopy times a peer that writes its result elsewhere. Spark runs only once.
func (b *bench) measureCopy(ctx context.Context, w method) error {
	if _, err := python[struct{}](ctx, b, "delta", "fresh", b.folder); err != nil {
		return err
	}
	paths, err := python[[]string](ctx, b, "delta", "files", b.folder)
	var result rig.PeerResult
	var times []time.Duration
	for ; err == nil && len(times) < b.trials && (w.peer != "Spark" || len(times) == 0); times = append(times, result.Took()) {
		if w.peer == "Spark" {
			result, err = b.rig.Spark(ctx, "optimize", "", "", paths)
		} else {
			result, err = python[rig.PeerResult](ctx, b, "peers", append([]string{"copy"}, paths...)...)
		}
	}
	if err == nil {
		fmt.Printf("| %s | %.1f s | | | %.1f MiB |%s\n", w.name, rig.Median(times).Seconds(), float64(result.Bytes)/(1<<20), strings.Repeat(" |", len(queries)))
	}
	return err
}

func (b *bench) compact(ctx context.Context, w method) (took time.Duration, peak string, err error) {
	if w.command == nil {
		seconds, err := python[float64](ctx, b, "peers", "compact", b.folder)
		return time.Duration(seconds * float64(time.Second)), "", err
	}
	var flags []string
	if w.memoryLimit != "" {
		flags = []string{"--memory-limit", w.memoryLimit}
	}
	worker, err := b.rig.Worker(ctx, flags...)
	if err != nil {
		return 0, "", err
	}
	defer worker.Stop()
	_, took, err = b.rig.Run(ctx, b.rig.Onerow, w.command...)
	return took, fmt.Sprint(worker.PeakMiB(), " MiB"), err
}
