// Command lake times "onerow dedup" on Iceberg beside DuckDB, then on an object store, and prints Markdown tables.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/internal/testbed"
)

// shape is how a table is generated.
type shape struct {
	name    string
	Rows    int     `json:"rows"`
	Files   int     `json:"files"`
	Repeats float64 `json:"repeats"`
	Hot     float64 `json:"hot"`
	Copies  bool    `json:"copies"`
}

// scenario is a table and a way to deduplicate it.
type scenario struct {
	name  string
	table shape
	keys  string
	// memoryLimit, if set, also skips DuckDB, since such a case measures only the worker's memory.
	memoryLimit string
	// again times a second run, after an append if there is one.
	again, appended bool
	charted         bool
}

const million = 1_000_000

var (
	orders = shape{name: "orders", Rows: 20 * million, Files: 20, Repeats: 0.1}

	scenarios = []scenario{
		{name: "by `order_id`", table: orders, keys: "order_id", charted: true},
		{name: "by `order_uuid`", table: orders, keys: "order_uuid", charted: true},
		{name: "by both", table: orders, keys: "order_id,order_uuid", charted: true},
		{name: "no duplicates", table: shape{name: "unique", Rows: 20 * million, Files: 20}, keys: "order_id", charted: true},
		{name: "90% duplicates", table: shape{name: "mostly", Rows: 20 * million, Files: 20, Repeats: 0.9}, keys: "order_id", charted: true},
		{name: "one key has half the rows", table: shape{name: "hot", Rows: 20 * million, Files: 20, Hot: 0.5}, keys: "order_id", charted: true},
		{name: "20,000 small files", table: shape{name: "small", Rows: 20 * million, Files: 20_000, Repeats: 0.1}, keys: "order_id", charted: true},
		{name: "whole row", table: shape{name: "twice", Rows: 20 * million, Files: 20, Repeats: 0.1, Copies: true}, keys: "*"},
		{name: "again, unchanged", table: orders, keys: "order_id", again: true},
		{name: "again, after 1% more", table: orders, keys: "order_id", again: true, appended: true},
		{name: "256MB, by `order_id`", table: orders, keys: "order_id", memoryLimit: "256MB"},
		{name: "256MB, by `order_uuid`", table: orders, keys: "order_uuid", memoryLimit: "256MB"},
		{name: "256MB, 200 M rows", table: shape{name: "large", Rows: 200 * million, Files: 200, Repeats: 0.1}, keys: "order_id", memoryLimit: "256MB"},
	}
)

func main() {
	b := &bench{}
	onerow := flag.String("onerow", "bin/onerow", "the onerow `program`")
	only := flag.String("only", "", "run only the cases whose name matches this `pattern`")
	chart := flag.String("chart", "", "write a chart to this SVG `file`")
	flag.StringVar(&b.folder, "data", filepath.Join(os.TempDir(), "onerow-bench-data"), "the `folder` that keeps the tables, about 25 GB")
	flag.IntVar(&b.trials, "trials", 3, "runs of each kind, of which the median is shown")
	flag.Parse()
	if err := b.run(*onerow, *only, *chart); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(onerow, pattern, chart string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	only, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	if b.python, err = testbed.FindTool("iceberg", "python"); err != nil {
		return err
	}
	connection := fmt.Sprintf("lake: {engine: iceberg, catalog: {type: sql, uri: %q}}", "sqlite:///"+filepath.Join(b.folder, "catalog.db"))
	if b.rig, err = rig.Start(ctx, onerow, connection); err != nil {
		return err
	}
	defer b.rig.Close()

	fmt.Println("| case | rows removed | floor | DuckDB | its memory | onerow | its memory | times as fast |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	var charted []outcome
	for _, s := range scenarios {
		if !only.MatchString(s.name) {
			continue
		}
		measured, err := b.measure(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Println(measured)
		if s.charted {
			charted = append(charted, measured)
		}
	}
	if chart != "" {
		if err := os.WriteFile(chart, drawChart(charted), 0o644); err != nil {
			return err
		}
	}
	if wanted := slices.DeleteFunc(links, func(l link) bool { return !only.MatchString(l.name) }); len(wanted) > 0 {
		return b.remote(ctx, wanted)
	}
	return nil
}
