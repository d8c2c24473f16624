package postgres

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

// blockerWatch reports which process a session is waiting for. It needs a second connection, which it
// opens only after the first watchInterval.
type blockerWatch struct {
	stop func()

	mutex   sync.Mutex
	waiting string
}

func (w *blockerWatch) last() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.waiting
}

// poll gives up at the first error: the run itself does not depend on it.
func (w *blockerWatch) poll(ctx context.Context, s *session) {
	var conn *pgx.Conn
	for blocked := false; ; {
		if retry.Sleep(ctx, watchInterval) != nil {
			return
		}
		if conn == nil {
			var err error
			if conn, err = s.engine.Connect(ctx); err != nil {
				return
			}
			defer disconnect(ctx, conn)
		}
		waiting, err := queryAsSessionUser(ctx, conn, fmt.Sprintf(blockerSQL, quoteText(s.applicationName())))
		if err != nil {
			return
		}
		if waiting != "" {
			w.mutex.Lock()
			w.waiting = waiting
			w.mutex.Unlock()
			s.attempt.Report(engines.Progress{Doing: waiting})
		} else if before := s.progress.Load(); blocked && before != nil {
			s.attempt.Report(*before)
		}
		blocked = waiting != ""
	}
}

func (s *session) watchBlockers(ctx context.Context) *blockerWatch {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	watch := &blockerWatch{waiting: "waiting for a lock", stop: func() { cancel(); running.Wait() }}
	running.Go(func() { watch.poll(ctx, s) })
	return watch
}

const blockerSQL = `
	SELECT min('waiting for a lock held by process ' || holder.pid
		|| coalesce(' (' || coalesce(nullif(holder.application_name, ''), holder.backend_type) || ')', ''))
	FROM pg_stat_activity waiter, pg_stat_activity holder
	WHERE waiter.application_name = %s AND waiter.wait_event_type = 'Lock'
		AND holder.pid = ANY (CASE WHEN waiter.wait_event_type = 'Lock' THEN pg_blocking_pids(waiter.pid) END)`
