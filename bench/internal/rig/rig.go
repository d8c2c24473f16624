// Package rig runs the processes that the benchmarks measure, all on loopback.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/internal/testbed"
)

// Rig is a Temporal server, and a config for the commands and the worker that use it.
type Rig struct {
	// Onerow is the program under test.
	Onerow string
	// Home is the commands' ONEROW_HOME.
	Home string

	environment []string
	temporal    *Process
}

// Start starts Temporal. The connections are the YAML under "connections" in onerow.yaml.
func Start(ctx context.Context, onerow, connections string) (_ *Rig, err error) {
	rig := &Rig{Onerow: onerow}
	defer func() {
		if err != nil {
			rig.Close()
		}
	}()
	temporal, err := testbed.FindTool("bin", "temporal")
	if err != nil {
		return nil, err
	}
	if rig.Home, err = os.MkdirTemp("", "onerow-bench-"); err != nil {
		return nil, err
	}
	config := filepath.Join(rig.Home, "onerow.yaml")
	if err := os.WriteFile(config, []byte("connections: {"+connections+"}\nreports: reports\n"), 0o600); err != nil {
		return nil, err
	}
	ports, err := testbed.FreePorts(ctx, 1)
	if err != nil {
		return nil, err
	}
	rig.environment = append(os.Environ(), "ONEROW_HOME="+rig.Home, "ONEROW_CONFIG="+config,
		fmt.Sprint("TEMPORAL_ADDRESS=127.0.0.1:", ports[0]), "TEMPORAL_VERSION_CHECK_DISABLED=true")
	if rig.temporal, err = rig.spawn(ctx, temporal, "server", "start-dev", "--headless",
		// By default the server makes a run wait until a second after the last one on its table began.
		"--dynamic-config-value", `history.workflowIdReuseMinimalInterval="0s"`, "--ip", "127.0.0.1", "--port", strconv.Itoa(ports[0])); err != nil {
		return nil, err
	}
	return rig, rig.await(ctx, temporal, "workflow", "count")
}

// Close stops Temporal and removes the home.
func (r *Rig) Close() {
	if r.temporal != nil {
		r.temporal.Stop()
	}
	_ = os.RemoveAll(r.Home)
}

// Worker starts "onerow worker", and waits until it has served a command.
func (r *Rig) Worker(ctx context.Context, flags ...string) (*Process, error) {
	return r.Serve(ctx, r.Onerow, append([]string{"worker"}, flags...)...)
}

// Serve is Worker for any command that has a worker in it.
func (r *Rig) Serve(ctx context.Context, program string, arguments ...string) (*Process, error) {
	worker, err := r.spawn(ctx, program, arguments...)
	if err != nil {
		return nil, err
	}
	if err := r.await(ctx, r.Onerow, "tables", "--names-only"); err != nil {
		worker.Stop()
		return nil, err
	}
	return worker, nil
}

// Run runs a program to its end, and returns what it printed and how long it took.
func (r *Rig) Run(ctx context.Context, program string, arguments ...string) ([]byte, time.Duration, error) {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = r.environment
	began := time.Now()
	output, err := command.Output()
	if failure, exited := errors.AsType[*exec.ExitError](err); exited {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, failure.Stderr)
	}
	return output, time.Since(began), err
}

// await repeats a command until it works, which shows that a server is up.
func (r *Rig) await(ctx context.Context, program string, arguments ...string) error {
	const timeout = time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout) // It also ends a command that hangs.
	defer cancel()
	return testbed.Await(ctx, timeout, func() error {
		_, _, err := r.Run(ctx, program, arguments...)
		return err
	})
}

// Process is a program in the background.
type Process struct{ command *exec.Cmd }

func (r *Rig) spawn(ctx context.Context, program string, arguments ...string) (*Process, error) {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = r.environment
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &Process{command}, nil
}

// Stop asks the process to end, and waits until it has.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(os.Interrupt)
	_ = p.command.Wait() // How it ends is of no interest.
}

// PeakMiB is the most memory that the process has had resident, or 0 where the system does not say.
func (p *Process) PeakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.Atoi(string(match[1]))
	return kibibytes >> 10
}

// CPUTime is how much the process has used so far, or 0 where the system does not say.
func (p *Process) CPUTime() time.Duration {
	// These count from the field after the program's name, which may hold spaces.
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= systemField {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * tick
}

// Median returns the middle one of some times.
func Median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
