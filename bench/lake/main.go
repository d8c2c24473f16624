// Command lake times "onerow dedup" on Iceberg beside DuckDB, then on an object store, and prints Markdown tables.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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
	// again times a later run. With updates, that many rows are appended before each run but the first.
	again   bool
	updates int
	// unindexed times the second run, which makes the indexes, and not the third.
	unindexed         bool
	copyOnWrite, undo bool
	// prefer keeps the paid row, and else the latest.
	prefer bool
	// slowPeers adds Spark, and the peers' MERGE of the updates.
	slowPeers, charted bool
}

// appends is how often updates are appended.
func (s scenario) appends() int {
	if s.updates == 0 {
		return 0
	} else if s.unindexed {
		return 1
	}
	return 2
}

func (s shape) json() string {
	described, _ := json.Marshal(s) // It has only numbers and booleans.
	return string(described)
}

const million = 1_000_000

var (
	orders = shape{name: "orders", Rows: 20 * million, Files: 20, Repeats: 0.1}
	large  = shape{name: "large", Rows: 200 * million, Files: 200, Repeats: 0.1}

	scenarios = []scenario{
		{name: "by `order_id`", table: orders, keys: "order_id", slowPeers: true, charted: true},
		{name: "by `order_uuid`", table: orders, keys: "order_uuid", charted: true},
		{name: "by both", table: orders, keys: "order_id,order_uuid", charted: true},
		{name: "`--prefer`, by `upper(order_uuid)`", table: orders, keys: "upper(order_uuid)", prefer: true},
		{name: "no duplicates", table: shape{name: "unique", Rows: 20 * million, Files: 20}, keys: "order_id", charted: true},
		{name: "90% duplicates", table: shape{name: "mostly", Rows: 20 * million, Files: 20, Repeats: 0.9}, keys: "order_id", charted: true},
		{name: "one key has half the rows", table: shape{name: "hot", Rows: 20 * million, Files: 20, Hot: 0.5}, keys: "order_id", charted: true},
		{name: "20,000 small files", table: shape{name: "small", Rows: 20 * million, Files: 20_000, Repeats: 0.1}, keys: "order_id", charted: true},
		{name: "whole row", table: shape{name: "twice", Rows: 20 * million, Files: 20, Repeats: 0.1, Copies: true}, keys: "*"},
		{name: "again, unchanged", table: orders, keys: "order_id", again: true},
		{name: "1,000 updates, making the index", table: orders, keys: "order_uuid", again: true, updates: 1000, unindexed: true},
		{name: "1,000 updates", table: orders, keys: "order_uuid", again: true, updates: 1000, slowPeers: true},
		{name: "200,000 updates", table: orders, keys: "order_uuid", again: true, updates: 200_000},
		{name: "1,000 updates, 200 M rows", table: large, keys: "order_uuid", again: true, updates: 1000, memoryLimit: "8GB"},
		{name: "copy-on-write, a tenth of the rows", table: orders, keys: "order_id", copyOnWrite: true},
		{name: "copy-on-write, 100 rows", table: shape{name: "few", Rows: 20 * million, Files: 20, Repeats: 5e-6}, keys: "order_id", copyOnWrite: true},
		{name: "undo", table: orders, keys: "order_id", undo: true},
		{name: "256MB, by `order_id`", table: orders, keys: "order_id", memoryLimit: "256MB"},
		{name: "256MB, by `order_uuid`", table: orders, keys: "order_uuid", memoryLimit: "256MB"},
		{name: "256MB, 200 M rows", table: large, keys: "order_id", memoryLimit: "256MB"},
	}
)

func main() {
	b := &bench{}
	onerow := flag.String("onerow", "bin/onerow", "the onerow `program`")
	only := flag.String("only", "", "run only the cases whose name matches this `pattern`")
	chart := flag.String("chart", "", "write a chart to this SVG `file`")
	flag.StringVar(&b.folder, "data", filepath.Join(os.TempDir(), "onerow-bench-data"), "the `folder` that keeps the tables, about 25 GB")
	flag.IntVar(&b.trials, "trials", 3, "runs of each kind, of which the median is shown")
	flag.BoolVar(&b.slowPeers, "slow-peers", true, "also run Spark, and the peers' MERGE")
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
	peers := []string{"\n| case | peer | its time | onerow is this many times as fast |\n|---|---|--:|--:|"}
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
		if s.slowPeers && b.slowPeers {
			lines, err := b.runSlowPeers(ctx, s, measured)
			if peers = append(peers, lines...); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	fmt.Println(strings.Join(peers, "\n"))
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
