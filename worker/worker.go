// Package worker hosts onerow's workflows and activities in a Go program, as "onerow worker" does.
package worker

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/config"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/home"
	"github.com/onerow/onerow/internal/metrics"
	"github.com/onerow/onerow/internal/streamhost"
)

// Options are a process's settings as a worker.
type Options struct {
	// MemoryLimit is the memory budget in bytes. Zero means half of the machine's or container's memory.
	MemoryLimit int64
	// IndexLimit is the disk space for indexes of keys, in bytes. Zero means engines.DefaultIndexLimit.
	IndexLimit int64
	// SplitRows is the number of rows above which a run is distributed over the workers. Zero means never.
	SplitRows int64
	// HeartbeatTimeout is how long a step may be silent before it is given to another worker.
	HeartbeatTimeout time.Duration
	// DrainTimeout is how long Stop lets running steps finish.
	DrainTimeout time.Duration
	// Reports says where reports may be written. Its Folder is only the default of the config's "reports".
	Reports activities.Reports
	// Metrics is where runs are counted. It may be nil.
	Metrics *metrics.Metrics
}

// maxConcurrentParts is small because one part uses every core. The second runs while the first waits for I/O.
const maxConcurrentParts = 2

// Worker serves any number of task queues, with one set of connections and one memory budget.
type Worker struct {
	Metrics *metrics.Metrics

	temporal    client.Client
	options     Options
	process     *home.Process
	home        Home
	connections *connections.Set
	fingerprint string
	// background is what the activities' contexts derive from.
	background context.Context
	steps      runningSteps
	fatal      chan error
	// running ends at Stop, which then waits for housekeeping.
	running         context.Context
	stop            context.CancelFunc
	housekeeping    sync.WaitGroup
	followingDemand sync.Once

	mutex  sync.Mutex
	queues map[string]*queue
}

// New prepares a worker. It uses the values of ctx but ignores its cancellation: call Stop to end it.
func New(ctx context.Context, temporal client.Client, dir Home, configured Config, options Options) (*Worker, error) {
	process, err := dir.Enter()
	if err != nil {
		return nil, err
	}
	worker.SetBinaryChecksum(version()) // Else the SDK hashes the whole program at each start.
	options.Reports.Folder = cmp.Or(configured.Reports, options.Reports.Folder)
	memory := budget.ForProcess(options.MemoryLimit)
	memory.CollectLessOften()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Worker{
		Metrics:  cmp.Or(options.Metrics, metrics.New()),
		temporal: temporal,
		options:  options,
		process:  process,
		connections: connections.New(configured, dir, engines.Resources{
			Memory:     memory,
			ScratchDir: process.ScratchDir(),
			StateDir:   dir.StateDir(),
			IndexLimit: options.IndexLimit,
			SplitRows:  options.SplitRows,
		}),
		fingerprint: configured.Fingerprint(dir.Secret),
		home:        dir,
		background:  context.WithoutCancel(ctx),
		fatal:       make(chan error, 1),
		running:     running,
		stop:        stop,
		queues:      map[string]*queue{},
	}, nil
}

// ready is the readiness check. It ignores the connections, because one that is down does not block the
// others. It describes the task queue, because a Temporal Cloud API key may only make calls within its
// namespace.
func (w *Worker) ready(ctx context.Context, taskQueue string) error {
	if w.running.Err() != nil {
		return errors.New("draining")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := w.temporal.DescribeTaskQueue(ctx, taskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW); err != nil {
		return errors.New("Temporal does not answer")
	}
	return nil
}

func (w *Worker) sdkOptions() worker.Options {
	return worker.Options{
		BackgroundActivityContext: w.background,
		WorkerStopTimeout:         w.options.DrainTimeout,
		// This is how long a run waits for a dead worker that had it cached. Any other worker can replay it.
		StickyScheduleToStartTimeout: w.options.HeartbeatTimeout / 5,
		// The default of one second reports a false deadlock when a scan keeps all cores busy.
		DeadlockDetectionTimeout: 10 * time.Second,
		Interceptors:             []interceptor.WorkerInterceptor{&w.steps, w.Metrics.Interceptor()},
		OnFatalError: func(err error) {
			select {
			case w.fatal <- err:
			default:
			}
		},
	}
}

func (w *Worker) streamSteps() *activities.Streams {
	return &activities.Streams{Run: func(ctx context.Context, action streams.Action, watcher streams.Watcher) error {
		defer w.Metrics.Watch(action.StreamName(), watcher.Meter)()
		return streamhost.Run(ctx, w.connections, nil, action, watcher)
	}}
}

// Fatal delivers an error after which the worker can do nothing, such as a deleted namespace.
func (w *Worker) Fatal() <-chan error { return w.fatal }

// Served reports whether any living process on this home works on the queue.
func (w *Worker) Served(taskQueue string) bool { return w.home.Served(taskQueue) }

// Fingerprint identifies this worker's config without revealing its contents.
func (w *Worker) Fingerprint() string { return w.fingerprint }

// Origin says where this worker's config comes from. A --url is shown by its fingerprint, because it may
// contain a password.
func (w *Worker) Origin() string {
	if source := w.connections.Config.Source; source != config.URLSource {
		return cmp.Or(source, "no config file")
	}
	return "the --url of fingerprint " + w.fingerprint
}

// Stop takes no more work, lets running steps finish within the drain timeout, interrupts the
// rest so that another worker can repeat them, and removes the scratch files.
func (w *Worker) Stop() {
	w.stop()
	w.mutex.Lock()
	for _, served := range w.queues {
		w.stopPolling(served)
	}
	w.mutex.Unlock()
	w.housekeeping.Wait()
	if w.steps.awaitEnd() {
		w.connections.Close()
	}
	w.process.Leave()
}

// runningSteps lets Stop wait for interrupted steps to roll back, which the SDK does not.
type runningSteps struct {
	interceptor.WorkerInterceptorBase

	// running is held for reading by each step.
	running sync.RWMutex
}

func (s *runningSteps) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &runningStep{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, steps: s}
}

func (s *runningSteps) awaitEnd() (ended bool) {
	const rollbackTimeout = 2 * time.Second
	idle := make(chan struct{})
	go func() {
		s.running.Lock()
		defer s.running.Unlock()
		close(idle)
	}()
	select {
	case <-idle:
		return true
	case <-time.After(rollbackTimeout):
		return false
	}
}

type runningStep struct {
	interceptor.ActivityInboundInterceptorBase

	steps *runningSteps
}

func (s *runningStep) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	s.steps.running.RLock()
	defer s.steps.running.RUnlock()
	return s.Next.ExecuteActivity(ctx, in)
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return "onerow-" + build.Main.Version
	}
	return "onerow"
}
