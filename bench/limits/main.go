// Command limits runs each command that writes Parquet on tables that are hard on memory, at one size
// and at ten times that, and prints a Markdown table. It fails if a worker exceeds twice its limit.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed tables.py
var script string

const (
	table       = "lake/bench/table"
	memoryLimit = "256MB"
	maxMiB      = 512
)

// shapes gives the script's name for each shape, and its description.
var shapes = [][2]string{
	{"wide", "100 → 1,000 columns"},
	{"100KB", "400 → 4,000 values of 100 KB"},
	{"10MB", "8 → 80 values of 10 MB"},
	{"nested", "nested 4 → 40 deep"},
	{"group", "one row group of 0.6 → 6 M rows"},
	{"position", "200 → 2,000 position delete files"},
	{"vector", "200 → 2,000 deletion vectors"},
	{"equality", "200 → 2,000 equality delete files"},
}

// command is a onerow command to measure. Each starts from the original table, except undo, which reverts the
// previous command.
type command struct{ name, arguments string }

var commands = []command{
	{"backup", "dedup " + table + " --keys key --backup --delete-mode merge-on-read"},
	{"copy-on-write", "dedup " + table + " --keys key --delete-mode copy-on-write"},
	{"undo", "undo"},
	{"optimize", "optimize " + table},
	{"read order", "optimize " + table + " --read-order"},
	{"z-order", "optimize " + table + " --zorder kind,key"},
}

// result is what the commands print.
type result struct {
	RunID          string `json:"run_id"`
	RowsRemoved    int64  `json:"rows_removed"`
	RowsRestored   int64  `json:"rows_restored"`
	FilesRewritten int64  `json:"files_rewritten"`
}

type cost struct {
	time    time.Duration
	peakMiB int
}

type bench struct {
	rig    *rig.Rig
	folder string
	cpu    bool
}

func main() {
	b := &bench{}
	onerow := flag.String("onerow", "bin/onerow", "the onerow `program`")
	only := flag.String("only", "", "a `pattern` for the descriptions of the shapes to run")
	flag.BoolVar(&b.cpu, "cpu", false, "show the worker's CPU time, which holds up on a busy machine")
	flag.Parse()
	if err := b.run(*onerow, *only); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(onerow, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if b.folder, err = os.MkdirTemp("", "onerow-bench-limits-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.folder)
	if b.rig, err = rig.Start(ctx, onerow, fmt.Sprintf("lake: {engine: iceberg, catalog: {type: sql, uri: %q}}", "sqlite:///"+b.catalog())); err != nil {
		return err
	}
	defer b.rig.Close()

	fmt.Print("| table |")
	for _, each := range commands {
		fmt.Printf(" %s |", each.name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(commands)))
	var exceeded error
	for _, shape := range shapes {
		if !chosen.MatchString(shape[1]) {
			continue
		}
		var costs [2][]cost
		for i, scale := range []int{1, 10} {
			if costs[i], err = b.measureShape(ctx, shape[0], scale); err != nil {
				return fmt.Errorf("%s, at scale %d: %w", shape[1], scale, err)
			}
		}
		exceeded = errors.Join(exceeded, report(shape[1], costs[0], costs[1]))
	}
	return exceeded
}

func report(shape string, small, large []cost) (exceeded error) {
	fmt.Printf("| %s |", shape)
	for i, each := range commands {
		peak := max(small[i].peakMiB, large[i].peakMiB)
		fmt.Printf(" %.1f → %.1f s, %d MiB |", small[i].time.Seconds(), large[i].time.Seconds(), peak)
		if peak > maxMiB {
			exceeded = errors.Join(exceeded, fmt.Errorf("%s on %s took %d MiB", each.name, shape, peak))
		}
	}
	fmt.Println()
	return exceeded
}

func (b *bench) catalog() string { return filepath.Join(b.folder, "catalog.db") }

// makeTable returns the number of rows that repeat a key.
func (b *bench) makeTable(ctx context.Context, shape string, scale int) (int64, error) {
	python, err := testbed.FindTool("iceberg", "python")
	if err != nil {
		return 0, err
	}
	if err := errors.Join(os.RemoveAll(b.folder), os.Mkdir(b.folder, 0o700)); err != nil {
		return 0, err
	}
	output, _, err := b.rig.Run(ctx, python, "-c", script, b.folder, shape, strconv.Itoa(scale))
	if err == nil && shape == "vector" {
		_, _, err = b.measure(ctx, "dedup "+table+" --keys early --delete-mode merge-on-read")
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(output)), 10, 64)
}

func (b *bench) measureShape(ctx context.Context, shape string, scale int) (costs []cost, err error) {
	repeats, err := b.makeTable(ctx, shape, scale)
	if err != nil {
		return nil, err
	}
	original, err := os.ReadFile(b.catalog())
	if err != nil {
		return nil, err
	}
	var last result
	for _, each := range commands {
		if each.name == "undo" {
			each.arguments += " " + last.RunID
		} else if err := os.WriteFile(b.catalog(), original, 0o600); err != nil {
			return nil, err
		}
		var took cost
		if last, took, err = b.measure(ctx, each.arguments); err != nil {
			return nil, fmt.Errorf("%s: %w", each.name, err)
		}
		if last.RowsRemoved+last.RowsRestored != repeats && last.FilesRewritten == 0 {
			return nil, fmt.Errorf("%s: the result is %+v, and the table has %d repeated rows", each.name, last, repeats)
		}
		costs = append(costs, took)
	}
	return costs, nil
}

// measure gives the command a new worker, so that the peak is its own.
func (b *bench) measure(ctx context.Context, arguments string) (done result, took cost, err error) {
	worker, err := b.rig.Worker(ctx, "--memory-limit", memoryLimit)
	if err != nil {
		return done, took, err
	}
	defer worker.Stop()
	before := worker.CPUTime()
	output, elapsed, err := b.rig.Run(ctx, b.rig.Onerow, append(strings.Fields(arguments), "--json")...)
	if err != nil {
		return done, took, fmt.Errorf("%w%s", err, output)
	}
	if b.cpu {
		elapsed = worker.CPUTime() - before
	}
	err = json.Unmarshal(output, &done)
	return done, cost{elapsed, worker.PeakMiB()}, err
}
