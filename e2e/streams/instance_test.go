// Package streams tests streams as processes, on a cluster of Apache Kafka.
package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/settings"
	"github.com/onerow/onerow/internal/stream"
)

// planVariable makes the test binary an instance of a stream. It holds a plan in JSON.
const planVariable = "ONEROW_TEST_STREAM"

type plan struct {
	Action   streams.Action
	Settings map[string]string
	// The instance sends itself Signal when it reaches Point for the Visit-th time.
	Point  faults.Point
	Visit  int32
	Signal syscall.Signal
}

// signalled is the line with which an instance announces its signal.
const signalled = "signalled\n"

func TestMain(m *testing.M) {
	text := os.Getenv(planVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It returns only if the test has died.
		os.Exit(1)
	}()
	var p plan
	err := json.Unmarshal([]byte(text), &p)
	if err == nil {
		err = p.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (p plan) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var visits atomic.Int32
	ctx = faults.With(ctx, func(point faults.Point) error {
		if point != p.Point || visits.Add(1) != p.Visit {
			return nil
		}
		fmt.Print(signalled)
		return syscall.Kill(os.Getpid(), p.Signal)
	})
	watcher := streams.Watcher{Meter: &streams.Meter{}, Say: func(sentence string) { fmt.Fprintln(os.Stderr, sentence) }}
	go func() {
		for said := ""; ; time.Sleep(100 * time.Millisecond) {
			if notice := watcher.Meter.Status().Notice; notice != said {
				said = notice
				watcher.Say(time.Now().Format(time.TimeOnly) + " " + notice)
			}
		}
	}()
	job, err := stream.NewJob(p.Action, engines.Resources{Memory: budget.NewMemory(1 << 28), ScratchDir: os.TempDir()}, watcher)
	if err != nil {
		return err
	}
	config, err := settings.Decode[kafka.Config](p.Settings)
	if err != nil {
		return err
	}
	cluster, err := kafka.NewCluster(config)
	if err != nil {
		return err
	}
	from, _ := streams.ParseTopic(p.Action.From)
	to, _ := streams.ParseTopic(p.Action.To)
	return cluster.Run(ctx, job, from.Name, kafka.Output{Topic: to.Name}, kafka.Output{})
}

// instance is a process that runs a plan.
type instance struct {
	t                *testing.T
	command          *exec.Cmd
	signalled, ended chan struct{}
}

func (p plan) start(t *testing.T) *instance {
	self, err := os.Executable()
	require.NoError(t, err)
	text, err := json.Marshal(p)
	require.NoError(t, err)
	i := &instance{t: t, command: exec.Command(self), signalled: make(chan struct{}), ended: make(chan struct{})}
	var said bytes.Buffer
	i.command.Env, i.command.Stdout, i.command.Stderr = []string{planVariable + "=" + string(text)}, i, &said
	_, err = i.command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, i.command.Start())
	go func() {
		_ = i.command.Wait() // How it ended is read from ProcessState.
		close(i.ended)
	}()
	t.Cleanup(func() {
		i.kill()
		if t.Failed() {
			t.Logf("instance %d: %s\n%s", i.command.Process.Pid, i.command.ProcessState, &said)
		}
	})
	return i
}

// Write takes the instance's stdout, which has at most one line.
func (i *instance) Write(line []byte) (int, error) {
	close(i.signalled)
	return len(line), nil
}

func (i *instance) signal(signal syscall.Signal) { _ = i.command.Process.Signal(signal) }

func (i *instance) await(what string, happened <-chan struct{}) {
	i.t.Helper()
	select {
	case <-happened:
	case <-time.After(kafkatest.WaitTimeout):
		i.t.Fatalf("instance %d did not %s", i.command.Process.Pid, what)
	}
}

func (i *instance) kill() {
	i.signal(syscall.SIGKILL)
	<-i.ended
}

// requireNoFailure waits for the end, which may be by a signal that came before the instance could catch it.
func (i *instance) requireNoFailure() {
	i.t.Helper()
	i.await("end", i.ended)
	require.LessOrEqual(i.t, i.command.ProcessState.ExitCode(), 0, "instance %d", i.command.Process.Pid)
}

func (i *instance) stop(signal syscall.Signal) {
	i.t.Helper()
	i.signal(signal)
	i.requireNoFailure()
}
