package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/app"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// controlVariable makes the test binary act as onerow. It holds the address of the test's server,
// which the process asks what to do at each fault point.
const controlVariable = "ONEROW_TEST_CONTROL"

func TestMain(m *testing.M) {
	control := os.Getenv(controlVariable)
	if control == "" {
		os.Exit(m.Run())
	}
	go func() {
		_ = ask(control + "/keepalive") // It returns only if the test has died.
		os.Exit(1)
	}()
	ctx := faults.With(context.Background(), func(point faults.Point) error { return ask(control + "/" + string(point)) })
	os.Exit(cli.Run(ctx, os.Args[1:], app.Backend{}))
}

func ask(url string) error {
	response, err := http.Post(url, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	fault, err := io.ReadAll(response.Body)
	if len(fault) > 0 {
		return errors.New(string(fault))
	}
	return err
}

// hook is called, in the test, whenever a process reaches a fault point. The step waits for it,
// and fails with its error.
type hook func(p *process, point faults.Point) error

// at is a hook that acts the first time that the point is reached.
func at(point faults.Point, act func(*process) error) hook {
	var reached atomic.Bool
	return func(p *process, now faults.Point) error {
		if now == point && !reached.Swap(true) {
			return act(p)
		}
		return nil
	}
}

func killAt(point faults.Point) hook {
	return at(point, func(p *process) error {
		p.kill()
		return nil
	})
}

// gate holds a step at a point.
type gate struct {
	reached chan *process
	opened  chan struct{}
	hook    hook
}

func gateAt(point faults.Point) *gate {
	g := &gate{reached: make(chan *process, 1), opened: make(chan struct{})}
	g.hook = at(point, func(p *process) error {
		g.reached <- p
		select {
		case <-g.opened:
		case <-p.ended:
		}
		return nil
	})
	return g
}

func (g *gate) await(t *testing.T) *process {
	t.Helper()
	return workflowtest.Receive(t, g.reached)
}

func (g *gate) open() { close(g.opened) }

// process is onerow, running.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// newProcess prepares a process whose streams may still be changed.
func newProcess(t *testing.T, dir string, env []string, onFault hook, args ...string) *process {
	t.Helper()
	p := &process{t: t, ended: make(chan struct{})}
	control := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keepalive" {
			<-p.ended
		} else if onFault != nil {
			if err := onFault(p, faults.Point(r.URL.Path[1:])); err != nil {
				_, _ = io.WriteString(w, err.Error())
			}
		}
	}))
	go func() {
		<-p.ended
		control.Close()
	}()
	self, err := os.Executable()
	require.NoError(t, err)
	p.command = exec.Command(self, args...)
	p.command.Dir, p.command.Stdout, p.command.Stderr = dir, &p.stdout, &p.stderr
	p.command.Env = append([]string{controlVariable + "=" + control.URL}, env...)
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	require.NoError(p.t, p.command.Start())
	go func() {
		_ = p.command.Wait() // The exit code is read from ProcessState.
		close(p.ended)
	}()
	p.t.Cleanup(func() {
		p.kill()
		if p.t.Failed() {
			p.t.Logf("onerow %q: %s\n%s%s", p.command.Args[1:], p.command.ProcessState, &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(os.Kill)
	<-p.ended
}

const killed = -1

// wait returns the exit code.
func (p *process) wait() int {
	p.t.Helper()
	workflowtest.Receive(p.t, p.ended)
	return p.command.ProcessState.ExitCode()
}

// exits waits for the process, and checks its exit code and that it wrote these to stderr.
func (p *process) exits(code int, said ...string) *process {
	p.t.Helper()
	require.Equal(p.t, code, p.wait(), "exit code")
	for _, text := range said {
		require.Contains(p.t, p.stderr.String(), text)
	}
	return p
}

// says waits until the process has written the text to stderr.
func (p *process) says(text string) *process {
	p.t.Helper()
	for {
		written, changed := p.stderr.watch()
		if strings.Contains(written, text) {
			return p
		}
		select {
		case <-changed:
		case <-p.ended:
			require.Contains(p.t, p.stderr.String(), text)
		case <-time.After(workflowtest.WaitTimeout):
			require.Contains(p.t, p.stderr.String(), text)
		}
	}
}

// printed waits for the process to succeed, and decodes its stdout.
func printed[T any](p *process) (value T) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.exits(0).stdout.String()), &value))
	return value
}

// output is a stream that can be read while it is written.
type output struct {
	mutex   sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
	return o.text.Write(data)
}

func (o *output) watch() (written string, changed <-chan struct{}) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.text.String(), o.changed
}

func (o *output) String() string {
	written, _ := o.watch()
	return written
}
