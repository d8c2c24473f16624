package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

// rig is the servers that the benchmark runs against.
type rig struct {
	options

	conn        *pgx.Conn
	worker      *exec.Cmd
	environment []string
	closers     []func()
}

func (r *rig) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func (r *rig) start(ctx context.Context) error {
	home, err := os.MkdirTemp("", "onerow-bench-")
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = os.RemoveAll(home) })
	url, err := r.startPostgres(ctx)
	if err != nil {
		return err
	}
	config := filepath.Join(home, "onerow.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, "connections:\n  shop: {engine: postgres, url: %q}\n", url), 0o600); err != nil {
		return err
	}
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	r.environment = append(os.Environ(), "ONEROW_HOME="+home, "ONEROW_CONFIG="+config,
		fmt.Sprint("TEMPORAL_ADDRESS=127.0.0.1:", port), "TEMPORAL_VERSION_CHECK_DISABLED=true")
	if _, err := r.spawn(ctx, r.temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(port)); err != nil {
		return err
	}
	if err := r.await(ctx, r.temporal, "workflow", "count"); err != nil {
		return err
	}
	if r.worker, err = r.spawn(ctx, r.onerow, "worker", "--memory-limit", r.memoryLimit); err != nil {
		return err
	}
	return r.await(ctx, r.onerow, "tables", "shop")
}

func (r *rig) startPostgres(ctx context.Context) (url string, err error) {
	port, err := freePort(ctx)
	if err != nil {
		return "", err
	}
	server, err := postgrestest.Launch(r.postgresBin, port)
	if err != nil {
		return "", err
	}
	r.closers = append(r.closers, server.Close)
	url = server.URL("postgres")
	r.conn, err = pgx.Connect(ctx, url)
	return url, err
}

func freePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = r.environment
	return command
}

func (r *rig) spawn(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	ctx, kill := context.WithCancel(ctx)
	command := r.command(ctx, program, args...)
	r.closers = append(r.closers, func() {
		kill()
		_ = command.Wait() // It reports the kill.
	})
	return command, command.Start()
}

func (r *rig) complete(ctx context.Context, program string, args ...string) error {
	if output, err := r.command(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args[0], err, output)
	}
	return nil
}

// await repeats a command until it works, which shows that a server is up.
func (r *rig) await(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := r.complete(ctx, program, args...)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

func (r *rig) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := r.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) deduplicate(ctx context.Context, flags []string) error {
	return r.complete(ctx, r.onerow, append([]string{"dedup", "shop/public/orders"}, flags...)...)
}

// workerPeak reads the worker's highest resident size, where Linux tells it.
func (r *rig) workerPeak() string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.worker.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return "unknown"
	}
	kibibytes, _ := strconv.Atoi(string(match[1]))
	return fmt.Sprintf("%d MiB", kibibytes>>10)
}
