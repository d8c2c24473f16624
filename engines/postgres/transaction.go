package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

const (
	// Autovacuum gives way only to a wait that outlasts deadlock_timeout, which is a second.
	shortestLockWait = 2 * time.Second
	// While we wait for one row, others may be waiting for the rows that we hold.
	longestLockWait = 8 * time.Second
	triesForAllKeys = 2
	mostConflicts   = 15
	watchInterval   = 300 * time.Millisecond
)

// access is what a transaction means to do with its table.
type access struct{ mode, lock string }

var (
	reading = access{"READ ONLY", "ACCESS SHARE"}
	copying = access{"READ WRITE", "ACCESS SHARE"}
	// This lock admits other writers, and keeps out VACUUM, DDL and a second run.
	changing = access{"READ WRITE", "SHARE UPDATE EXCLUSIVE"}
)

// conflictBackoff is the wait after another writer has changed one of the rows.
var conflictBackoff = retry.Backoff{First: 10 * time.Millisecond, Longest: 2500 * time.Millisecond}

// transact runs work on one snapshot of the locked table, and starts again when it has lost a
// lock or a race. What work does not commit is rolled back.
func (s *session) transact(ctx context.Context, tableID string, access access, work func(*table) error) error {
	s.blockers = s.watchBlockers(ctx)
	defer s.blockers.stop()
	var waited time.Duration
	for conflicts, lockWait := 0, shortestLockWait; ; {
		err := s.tryOnce(ctx, tableID, access, lockWait, work)
		var pause time.Duration
		switch code := sqlState(err); {
		case code == lockNotAvailable:
			pause = lockWait / 4
			if waited += lockWait + pause; waited >= s.engine.patience {
				return engines.Failed.Errorf("%s: gave up after %s of %s. Run again when that transaction has ended.",
					s.name, engines.FormatDuration(waited), s.blockers.last())
			}
			lockWait = min(2*lockWait, longestLockWait)
			s.doing(s.blockers.last())
		// A reference to a loser can be newer than our snapshot. The next try sees it.
		case code == serializationFailure || code == deadlockDetected || code == foreignKeyViolation && conflicts < 3:
			if conflicts++; conflicts > mostConflicts {
				return engines.Failed.Errorf("%s: other writers changed the rows in question during each of %d tries. "+
					"Use --where to leave out the rows that are still being updated.", s.name, conflicts)
			}
			pause = conflictBackoff.Delay(conflicts)
			s.doing("starting again, since another writer changed one of the rows")
		case isUnstorableJSON(code) && !s.escapesJSON:
			s.escapesJSON = true
		default:
			return err
		}
		s.leavesBusyKeys = conflicts >= triesForAllKeys || waited >= s.engine.patience/4
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *session) tryOnce(ctx context.Context, tableID string, access access, lockWait time.Duration, work func(*table) error) error {
	found, err := s.findSame(ctx, tableID)
	if err != nil {
		return err
	}
	defer s.rollBack(ctx)
	// No SELECT may come before the LOCK, or the snapshot would be older than the lock.
	err = s.begin(ctx, "ISOLATION LEVEL REPEATABLE READ "+access.mode,
		"SET LOCAL application_name = "+quoteText(s.badge()),
		fmt.Sprintf("SET LOCAL lock_timeout = %d", lockWait.Milliseconds()),
		"SET LOCAL jit = off",
		// Turning off index scans has no effect where the alternative is off too.
		"SET LOCAL enable_seqscan = on",
		// Types without equality are compared as text, which must then be exact.
		"SET LOCAL extra_float_digits = 3",
		fmt.Sprintf("LOCK TABLE %s IN %s MODE", found.SQL, access.lock))
	if err != nil {
		return err
	}
	// The name may have gone to another table while we waited.
	if _, err := s.findSame(ctx, tableID); err != nil {
		return err
	}
	table, err := s.describe(ctx, found.OID)
	if err != nil {
		return err
	}
	return work(table)
}

// begin opens a transaction under the URL's time limits, which a pooler does not pass on.
func (s *session) begin(ctx context.Context, mode string, then ...string) error {
	return s.run(ctx, slices.Concat([]string{"BEGIN " + mode}, s.engine.setTimeouts, then)...)
}

// rollBack frees the locks before the step returns. Should it fail, hanging up does the same.
func (s *session) rollBack(ctx context.Context) {
	const idle = 'I'
	if s.PgConn().TxStatus() != idle {
		_ = s.run(ctx, "ROLLBACK")
	}
}

// badge is the application_name of a run's transactions, by which they are found again.
func (s *session) badge() string { return "onerow run " + s.runID }

// blockerWatch reports whom a session is waiting for. It needs a second connection, which it
// opens only once the session has been busy for a moment.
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

func (s *session) watchBlockers(ctx context.Context) *blockerWatch {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	watch := &blockerWatch{waiting: "waiting for a lock", stop: func() { cancel(); running.Wait() }}
	running.Go(func() { watch.follow(ctx, s) })
	return watch
}

const blockerSQL = `
	SELECT min('waiting for a lock held by process ' || holder.pid
		|| coalesce(' (' || coalesce(nullif(holder.application_name, ''), holder.backend_type) || ')', ''))
	FROM pg_stat_activity waiter, pg_stat_activity holder
	WHERE waiter.application_name = %s AND waiter.wait_event_type = 'Lock'
		AND holder.pid = ANY (CASE WHEN waiter.wait_event_type = 'Lock' THEN pg_blocking_pids(waiter.pid) END)`

// follow gives up at the first error: the run itself does not depend on it.
func (w *blockerWatch) follow(ctx context.Context, s *session) {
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
			defer hangUp(ctx, conn)
		}
		waiting, err := askAsLogin(ctx, conn, fmt.Sprintf(blockerSQL, quoteText(s.badge())))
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
