package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/workflows"
)

// demandInterval is how often the worker looks at which of its on-demand queues have a run.
const demandInterval = 500 * time.Millisecond

// queue is a task queue that this process serves. Its pollers cost about forty goroutines. Without a cluster,
// every action and every schedule has its own queue, so those queues are polled only on demand.
type queue struct {
	interceptor.WorkerInterceptorBase

	alwaysPolled bool
	// pollers is empty while the queue has no run.
	pollers []worker.Worker
	// lastBusy is when the queue was last known to have a run.
	lastBusy time.Time
	// steps counts the running activities.
	steps atomic.Int32
}

// Serve makes sure that the worker works on the queue until Stop, and on the parts of its runs.
func (w *Worker) Serve(taskQueue string) error {
	return w.withQueue(taskQueue, func(served *queue) error {
		served.alwaysPolled = true
		w.Metrics.SetReady(func(ctx context.Context) error { return w.ready(ctx, taskQueue) })
		return w.startPolling(taskQueue, served)
	})
}

// ServeOnDemand is Serve for a queue that is mostly empty: it is polled only while it has a run. If hasRun is
// false, polling starts when the worker notices the next run.
func (w *Worker) ServeOnDemand(taskQueue string, hasRun bool) error {
	return w.withQueue(taskQueue, func(served *queue) error {
		w.followingDemand.Do(func() { w.housekeeping.Go(w.followDemand) })
		if !hasRun {
			return nil
		}
		return w.startPolling(taskQueue, served)
	})
}

func (w *Worker) withQueue(taskQueue string, use func(*queue) error) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.running.Err() != nil {
		return errors.New("the worker is stopping")
	}
	if w.queues[taskQueue] == nil {
		if err := w.process.Announce(taskQueue); err != nil {
			return err
		}
		w.queues[taskQueue] = new(queue)
	}
	return use(w.queues[taskQueue])
}

func (w *Worker) startPolling(taskQueue string, served *queue) error {
	served.lastBusy = time.Now()
	if len(served.pollers) > 0 {
		return nil
	}
	options := w.sdkOptions()
	options.Interceptors = append(options.Interceptors, served)
	main := worker.New(w.temporal, taskQueue, options)
	main.RegisterActivity(w.streamSteps())
	workflows.Register(main, w.options.HeartbeatTimeout)
	options.DisableWorkflowWorker, options.MaxConcurrentActivityExecutionSize = true, maxConcurrentParts
	for _, poller := range []worker.Worker{main, worker.New(w.temporal, workflows.PartsQueue(taskQueue), options)} {
		poller.RegisterActivity(&activities.Activities{Connections: w.connections, Reports: w.options.Reports, Memory: w.connections.Resources.Memory, Post: w.connections.Post})
		if err := poller.Start(); err != nil {
			w.stopPolling(served)
			return fmt.Errorf("the worker did not start on task queue %q: %w", taskQueue, err)
		}
		served.pollers = append(served.pollers, poller)
	}
	return nil
}

// stopPolling does not wait, since the mutex is held.
func (w *Worker) stopPolling(served *queue) {
	for _, poller := range served.pollers {
		w.housekeeping.Go(poller.Stop)
	}
	served.pollers = nil
}

func (w *Worker) followDemand() {
	ticker := time.NewTicker(demandInterval)
	defer ticker.Stop()
	for {
		select {
		case <-w.running.Done():
			return
		case <-ticker.C:
		}
		if busy, err := w.busyQueues(); err == nil { // On an error, try again at the next tick.
			w.matchDemand(busy)
		}
	}
}

func (w *Worker) busyQueues() (map[string]bool, error) {
	busy := map[string]bool{}
	for run, err := range activities.ListWorkflows(w.running, w.temporal, "ExecutionStatus = 'Running'") {
		if err != nil {
			return nil, err
		}
		busy[run.GetTaskQueue()] = true
	}
	return busy, nil
}

func (w *Worker) matchDemand(busy map[string]bool) {
	// Temporal lists a new run only after a short delay, so keep polling for a while. If the listing takes
	// even longer, the run waits until it is listed.
	const linger = 2 * time.Second
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for name, served := range w.queues {
		switch {
		case served.alwaysPolled || w.running.Err() != nil:
		case busy[name]:
			_ = w.startPolling(name, served) // The next tick tries again.
		case served.steps.Load() == 0 && time.Since(served.lastBusy) > linger:
			w.stopPolling(served)
		}
	}
}

func (q *queue) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &countedStep{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, count: &q.steps}
}

type countedStep struct {
	interceptor.ActivityInboundInterceptorBase

	count *atomic.Int32
}

func (s *countedStep) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	s.count.Add(1)
	defer s.count.Add(-1)
	return s.Next.ExecuteActivity(ctx, in)
}
