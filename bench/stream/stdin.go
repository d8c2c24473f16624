package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/engines/streams"
)

// usage is what a program took.
type usage struct {
	wall, cpu time.Duration
	peakMiB   int64
	stderr    []byte
}

func measure(command *exec.Cmd) (usage, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	began := time.Now()
	if err := command.Run(); err != nil {
		return usage{}, fmt.Errorf("%s: %w\n%s", command.Path, err, &stderr)
	}
	state := command.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" {
		peak >>= 10
	}
	return usage{wall: time.Since(began), cpu: state.UserTime() + state.SystemTime(), peakMiB: peak, stderr: stderr.Bytes()}, nil
}

// check compares the counts on the last line of stderr with what the generator made.
func (u usage) check(generated *generator) error {
	var counts streams.Counts
	report := bytes.TrimSpace(u.stderr)
	err := json.Unmarshal(report[bytes.LastIndexByte(report, '\n')+1:], &counts)
	if err == nil && (counts.Ingested != int64(generated.generated) || counts.Processed != int64(generated.unique)) {
		err = fmt.Errorf("%d of %d events passed, and %d of %d should", counts.Processed, counts.Ingested, generated.unique, generated.generated)
	}
	return err
}

func (o options) command(ctx context.Context, flags ...string) *exec.Cmd {
	return exec.CommandContext(ctx, o.onerow, slices.Concat(rule, []string{"--json"}, flags)...)
}

// speed runs both programs alternately on the same file, and requires identical output.
func (o options) speed(ctx context.Context) error {
	path := filepath.Join(o.dir, "events.jsonl")
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := newGenerator().writeLines(file, o.events); err != nil {
		return err
	}
	var walls, cpus [2][]time.Duration
	var peaks [2]int64
	for range o.trials {
		var sums [2]uint64
		for i, command := range []*exec.Cmd{exec.CommandContext(ctx, "awk", `-F"`, "!seen[$4]++"), o.command(ctx)} {
			used, sum, err := filter(command, path)
			if err != nil {
				return err
			}
			walls[i], cpus[i], peaks[i], sums[i] = append(walls[i], used.wall), append(cpus[i], used.cpu), max(peaks[i], used.peakMiB), sum
		}
		if sums[0] != sums[1] {
			return errors.New("awk and onerow wrote different lines")
		}
	}
	fmt.Printf("%d events on stdin, a tenth of them copies, median of %d. Both write the same bytes.\n\n", o.events, o.trials)
	fmt.Println("| program | time | CPU time | peak memory | times as fast |\n|---|---|---|---|---|")
	for i, name := range []string{"`awk -F'\"' '!seen[$4]++'`", "`onerow stream --ttl 5m`"} {
		wall := rig.Median(walls[i]).Seconds()
		fmt.Printf("| %s | %.2f s | %.2f s | %d MiB | %.1f |\n", name, wall, rig.Median(cpus[i]).Seconds(), peaks[i], rig.Median(walls[0]).Seconds()/wall)
	}
	return nil
}

func filter(command *exec.Cmd, path string) (used usage, sum uint64, err error) {
	in, err := os.Open(path)
	if err != nil {
		return used, 0, err
	}
	defer in.Close()
	hash := xxh3.New()
	command.Stdin, command.Stdout = in, hash
	used, err = measure(command)
	return used, hash.Sum64(), err
}

func (o options) memory(ctx context.Context) error {
	fmt.Printf("Through a pipe, at %d events a second of event time.\n\n", eventsPerSecond)
	fmt.Println("| events | flags | CPU time | peak memory |\n|---|---|---|---|")
	for _, c := range []struct {
		events int
		flags  []string
	}{
		{o.events, []string{"--ttl=5m"}},
		{10 * o.events, []string{"--ttl=5m"}},
		{10 * o.events, []string{"--ttl=1d", "--memory-limit=128MB"}},
	} {
		generated := newGenerator()
		in, feed := io.Pipe()
		go func() { _ = generated.writeLines(feed, c.events) }() // The counts show a failure.
		command := o.command(ctx, c.flags...)
		command.Stdin = in
		used, err := measure(command)
		if err == nil {
			err = used.check(generated)
		}
		if err != nil {
			return err
		}
		fmt.Printf("| %d | `%s` | %.1f s | %d MiB |\n", c.events, strings.Join(c.flags, " "), used.cpu.Seconds(), used.peakMiB)
	}
	return nil
}
