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
	slowPeers      bool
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
		if s.memoryLimit == "" && !s.undo && (!s.again || s.updates > 0) {
			if err := b.runDuckDB(ctx, s, &measured); err != nil {
				return outcome{}, err
			}
		}
	}
	return measured, nil
}

func (b *bench) script(ctx context.Context, command string, table shape, arguments ...string) ([]byte, error) {
	if len(arguments) == 0 {
		arguments = []string{table.json()}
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
	if s.prefer {
		command = append(command, "--prefer", "status = 'paid', updated_at desc")
	} else if s.keys != "*" {
		command = append(command, "--latest", "updated_at")
	}
	if s.copyOnWrite {
		command = append(command, "--delete-mode", "copy-on-write")
	}
	var result struct {
		RunID   string `json:"run_id"`
		Removed int64  `json:"rows_removed"`
	}
	output, took, err := b.rig.Run(ctx, b.rig.Onerow, command...)
	for round := 1; err == nil && s.again && round <= max(s.appends(), 1); round++ {
		if s.updates > 0 {
			_, err = b.script(ctx, "append", s.table, s.table.json(), fmt.Sprint(s.updates), fmt.Sprint(round))
		}
		if err == nil {
			output, took, err = b.rig.Run(ctx, b.rig.Onerow, command...)
		}
	}
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err == nil && s.undo {
		_, took, err = b.rig.Run(ctx, b.rig.Onerow, "undo", result.RunID)
	}
	measured.removed = result.Removed
	measured.ours.add(took, worker.PeakMiB())
	return err
}
