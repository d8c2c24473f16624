package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/bench/internal/rig"
)

//go:embed tables.py
var script string

type bench struct {
	rig            *rig.Rig
	python, folder string
	trials         int
}

// cost is what some trials took.
type cost struct {
	times   []time.Duration
	peakMiB int
}

func (c *cost) add(took time.Duration, peakMiB int) {
	c.times, c.peakMiB = append(c.times, took), max(c.peakMiB, peakMiB)
}

func (c *cost) seconds() float64 { return rig.Median(c.times).Seconds() }

type outcome struct {
	name              string
	removed           int64
	floor, peer, ours cost
}

func (o outcome) String() string {
	floor, peer, ratio := "", " | ", ""
	if len(o.floor.times) > 0 {
		floor = fmt.Sprintf("%.2f s", o.floor.seconds())
	}
	if len(o.peer.times) > 0 {
		peer, ratio = fmt.Sprintf("%.2f s | %d MiB", o.peer.seconds(), o.peer.peakMiB), fmt.Sprintf("%.1f", o.peer.seconds()/o.ours.seconds())
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %.2f s | %d MiB | %s |",
		o.name, humanize.Comma(o.removed), floor, peer, o.ours.seconds(), o.ours.peakMiB, ratio)
}

// measure alternates between onerow and the baseline, so that a change in machine load affects both.
func (b *bench) measure(ctx context.Context, s scenario) (outcome, error) {
	measured := outcome{name: s.name}
	for range b.trials {
		if _, err := b.script(ctx, "make", s.table); err != nil {
			return outcome{}, err
		}
		if err := b.runOnerow(ctx, s, &measured); err != nil {
			return outcome{}, err
		}
		if s.memoryLimit == "" && !s.again {
			if err := b.runDuckDB(ctx, s, &measured); err != nil {
				return outcome{}, err
			}
		}
	}
	return measured, nil
}

func (b *bench) script(ctx context.Context, command string, table shape, arguments ...string) ([]byte, error) {
	if len(arguments) == 0 {
		described, err := json.Marshal(table)
		if err != nil {
			return nil, err
		}
		arguments = []string{string(described)}
	}
	output, _, err := b.rig.Run(ctx, b.python, append([]string{"-c", script, command, b.folder, table.name}, arguments...)...)
	return output, err
}

// runOnerow uses a new worker, so that nothing is cached and the peak memory belongs to this run.
func (b *bench) runOnerow(ctx context.Context, s scenario, measured *outcome) error {
	if err := os.RemoveAll(filepath.Join(b.rig.Home, "state")); err != nil {
		return err
	}
	flags := []string{"--split-rows", "0"}
	if s.memoryLimit != "" {
		flags = append(flags, "--memory-limit", s.memoryLimit)
	}
	worker, err := b.rig.Worker(ctx, flags...)
	if err != nil {
		return err
	}
	defer worker.Stop()

	command := []string{"dedup", "lake/bench/" + s.table.name, "--keys", s.keys, "--json", "--yes"}
	if s.keys != "*" {
		command = append(command, "--latest", "updated_at")
	}
	output, took, err := b.rig.Run(ctx, b.rig.Onerow, command...)
	if err == nil && s.appended {
		_, err = b.script(ctx, "append", s.table)
	}
	if err == nil && s.again {
		output, took, err = b.rig.Run(ctx, b.rig.Onerow, command...)
	}
	if err != nil {
		return err
	}
	var result struct {
		Removed int64 `json:"rows_removed"`
	}
	err = json.Unmarshal(output, &result)
	measured.removed = result.Removed
	measured.ours.add(took, worker.PeakMiB())
	return err
}

func (b *bench) runDuckDB(ctx context.Context, s scenario, measured *outcome) error {
	query := func(name string, into *cost) (rows int64, err error) {
		output, err := b.script(ctx, "peer", s.table, name, s.keys)
		if err != nil {
			return 0, err
		}
		var result struct {
			Seconds float64
			PeakMiB int `json:"peak_mib"`
			Rows    int64
		}
		err = json.Unmarshal(output, &result)
		into.add(time.Duration(result.Seconds*float64(time.Second)), result.PeakMiB)
		return result.Rows, err
	}
	var removed int64
	var err error
	if s.keys == "*" {
		removed, err = query("distinct", &measured.peer)
		removed = int64(s.table.Rows) - removed
	} else if _, err = query("floor", &measured.floor); err == nil {
		removed, err = query("positions", &measured.peer)
	}
	if err == nil && removed != measured.removed {
		err = fmt.Errorf("onerow removed %d rows, and DuckDB %d", measured.removed, removed)
	}
	return err
}
