package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

const (
	// Autovacuum yields its lock only to a wait longer than deadlock_timeout, which defaults to one
	// second.
	minLockTimeout = 2 * time.Second
	// While we wait for one row, others may be waiting for the rows that we hold.
	maxLockTimeout          = 8 * time.Second
	conflictsBeforeSkipping = 2
	maxConflicts            = 15
	watchInterval           = 300 * time.Millisecond
)

// access is a transaction's access mode and the lock that it takes on its table.
type access struct{ mode, lock string }

var (
	readAccess = access{"READ ONLY", "ACCESS SHARE"}
	copyAccess = access{"READ WRITE", "ACCESS SHARE"}
	// This lock admits other writers, and keeps out VACUUM, DDL and a second run.
	writeAccess = access{"READ WRITE", "SHARE UPDATE EXCLUSIVE"}
)

// conflictBackoff is the wait after another writer has changed one of the rows.
var conflictBackoff = retry.Backoff{Initial: 10 * time.Millisecond, Max: 2500 * time.Millisecond}

// transact runs work on one snapshot of the locked table, and retries after a lock timeout or a
// conflict with another writer. Whatever work does not commit is rolled back.
func (s *session) transact(ctx context.Context, tableID string, access access, work func(*table) error) error {
	s.blockers = s.watchBlockers(ctx)
	defer s.blockers.stop()
	var waited time.Duration
	for conflicts, lockTimeout := 0, minLockTimeout; ; {
		err := s.tryOnce(ctx, tableID, access, lockTimeout, work)
		var pause time.Duration
		switch code := sqlState(err); {
		case code == lockNotAvailable:
			pause = lockTimeout / 4
			waited += lockTimeout + pause
			if waited >= s.engine.lockWaitBudget {
				return engines.Failed.Errorf("%s: gave up after %s of %s. Run again when that transaction has ended.",
					s.name, engines.FormatDuration(waited), s.blockers.last())
			}
			lockTimeout = min(2*lockTimeout, maxLockTimeout)
			s.reportStep(s.blockers.last())
		// A reference to a loser can be newer than our snapshot. The next try sees it.
		case code == serializationFailure || code == deadlockDetected || code == foreignKeyViolation && conflicts < 3:
			conflicts++
			if conflicts > maxConflicts {
				return engines.Failed.Errorf("%s: other writers changed the rows in question during each of %d tries. "+
					"Use --where to leave out the rows that are still being updated.", s.name, conflicts)
			}
			pause = conflictBackoff.Delay(conflicts)
			s.reportStep("starting again, since another writer changed one of the rows")
		case isUnstorableJSON(code) && !s.escapesJSON:
			s.escapesJSON = true
		default:
			return err
		}
		s.skipsBusyKeys = conflicts >= conflictsBeforeSkipping || waited >= s.engine.lockWaitBudget/4
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *session) tryOnce(ctx context.Context, tableID string, access access, lockTimeout time.Duration, work func(*table) error) error {
	found, err := s.findAndCheckID(ctx, tableID)
	if err != nil {
		return err
	}
	defer s.rollBack(ctx)
	// No SELECT may come before the LOCK, or the snapshot would be older than the lock.
	err = s.begin(ctx, "ISOLATION LEVEL REPEATABLE READ "+access.mode,
		"SET LOCAL application_name = "+quoteText(s.applicationName()),
		fmt.Sprintf("SET LOCAL lock_timeout = %d", lockTimeout.Milliseconds()),
		"SET LOCAL jit = off",
		// Turning off index scans has no effect where the alternative is off too.
		"SET LOCAL enable_seqscan = on",
		// Types without equality are compared as text, which must then be exact.
		"SET LOCAL extra_float_digits = 3",
		fmt.Sprintf("LOCK TABLE %s IN %s MODE", found.SQL, access.lock))
	if err != nil {
		return err
	}
	// While we waited for the lock, the name may have been given to another table.
	if _, err := s.findAndCheckID(ctx, tableID); err != nil {
		return err
	}
	table, err := s.describe(ctx, found.OID)
	if err != nil {
		return err
	}
	return work(table)
}

// begin opens a transaction and sets the URL's timeouts, which a pooler does not pass on.
func (s *session) begin(ctx context.Context, mode string, then ...string) error {
	return s.run(ctx, slices.Concat([]string{"BEGIN " + mode}, s.engine.setTimeouts, then)...)
}

// rollBack releases the locks before the step returns. If it fails, disconnecting releases them.
func (s *session) rollBack(ctx context.Context) {
	const idle = 'I'
	if s.PgConn().TxStatus() != idle {
		_ = s.run(ctx, "ROLLBACK")
	}
}

// applicationName identifies a run's transactions in pg_stat_activity.
func (s *session) applicationName() string { return "onerow run " + s.runID }
