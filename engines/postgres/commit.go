package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

const checkpointFormat = 1

// checkpoint holds what a later attempt needs to find out whether a COMMIT succeeded, and to report
// the result.
type checkpoint struct {
	Format      int    `json:"format"`
	Transaction string `json:"transaction"`
	// Removal is nil for an undo, whose record says whether it was committed.
	Removal *engines.Removal `json:"removal,omitempty"`
	// Dropping lists the tables that a vacuum planned to drop. A vacuum has no Transaction.
	Dropping []droppedTable `json:"dropping,omitempty"`
}

func (s *session) saveCheckpoint(ctx context.Context, saved checkpoint) error {
	saved.Format = checkpointFormat
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return s.attempt.Save(ctx, string(text))
}

// loadCheckpoint returns the zero checkpoint if no attempt has saved one.
func (s *session) loadCheckpoint() (saved checkpoint, err error) {
	if text := s.attempt.Checkpoint(); text != "" && json.Unmarshal([]byte(text), &saved) != nil || saved.Format > checkpointFormat {
		return checkpoint{}, engines.Failed.Errorf("%s: run %s was begun by a newer onerow. Finish it with that one.", s.name, s.runID)
	}
	return saved, nil
}

// synchronousCommitSQL makes this transaction's COMMIT wait for the WAL flush. It leaves a stricter
// setting unchanged.
const synchronousCommitSQL = `set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`

// fireDeferredSQL runs deferred triggers now. Otherwise they would fire during COMMIT, after our last
// check.
const fireDeferredSQL = "SET CONSTRAINTS ALL IMMEDIATE"

func (s *session) commit(ctx context.Context, before, after faults.Point) error {
	if err := faults.At(ctx, before); err != nil {
		return err
	}
	if err := s.run(ctx, "SELECT "+synchronousCommitSQL, "COMMIT"); err != nil {
		return err
	}
	return faults.At(ctx, after)
}

// saveAndCommit commits only if this is still the run's current attempt.
func (s *session) saveAndCommit(ctx context.Context, removal *engines.Removal) error {
	s.reportStep("committing")
	// Free the watcher's connection: the role may be limited to two, and persistTransactionID needs one.
	s.blockers.stop()
	// Our first write assigned the transaction ID. Persist it first and read it afterwards: a successful
	// read proves that the server did not crash in between.
	if err := s.persistTransactionID(ctx); err != nil {
		return err
	}
	saved := checkpoint{Removal: removal}
	if err := s.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&saved.Transaction); err != nil {
		return err
	}
	if err := s.saveCheckpoint(ctx, saved); err != nil {
		return err
	}
	return s.commit(ctx, faults.BeforeCommit, faults.AfterCommit)
}

// persistTransactionID commits a later transaction on a second connection, so that the WAL on disk
// shows our transaction ID as used. Without that, the server could reuse the ID after a crash, and
// another transaction's COMMIT would be mistaken for ours.
func (s *session) persistTransactionID(ctx context.Context) error {
	second, err := s.engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect(ctx, second)
	_, err = second.Exec(ctx, "SELECT pg_logical_emit_message(true, 'onerow', ''::text), "+synchronousCommitSQL)
	return err
}

// fence terminates the transactions of this run's earlier attempts. A frozen attempt would hold its
// locks forever, and could still commit when it resumes.
func (s *session) fence(ctx context.Context, tableID string) error {
	var database string
	if err := s.QueryRow(ctx, "SELECT "+databaseIDSQL).Scan(&database); err != nil {
		return err
	}
	if !strings.HasPrefix(tableID, database+"/") {
		return engines.Description{Table: s.name.String(), ID: "in the database " + database}.Is(tableID)
	}
	const waitMilliseconds = 10_000
	_, err := queryAsSessionUser(ctx, s.Conn, fmt.Sprintf(`
		SELECT count(pg_terminate_backend(pid, %d)) FROM pg_stat_activity
		WHERE application_name = %s AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()`,
		waitMilliseconds, quoteText(s.applicationName())))
	return err
}

// resolveCommit fences the earlier attempts, and returns the removal that one of them committed, or
// nil.
func (s *session) resolveCommit(ctx context.Context, run engines.Run) (*engines.Removal, error) {
	if err := s.fence(ctx, run.TableID); err != nil {
		return nil, err
	}
	saved, err := s.loadCheckpoint()
	if err != nil || saved.Transaction == "" {
		return nil, err
	}
	var status string
	err = s.QueryRow(ctx, "SELECT coalesce(pg_xact_status($1::text::xid8), 'forgotten')", saved.Transaction).Scan(&status)
	switch {
	// The server rejects an ID that is "in the future". That transaction was lost in a failover or a
	// restore.
	case status == "aborted" || sqlState(err) == invalidParameter:
		return nil, nil
	case err != nil:
		return nil, err
	case status == "committed":
		return saved.Removal, nil
	case status == "in progress":
		return nil, engines.Undecided.Errorf("%s: transaction %s is still open, and may yet commit.", s.name, saved.Transaction)
	}
	return nil, engines.Failed.Errorf("%s: the server no longer knows whether transaction %s was committed. "+
		"Scan the table to see whether the duplicates are still there.", s.name, saved.Transaction)
}

// Resolve implements engines.Engine. The server has already rolled back whatever was not committed.
func (e *Engine) Resolve(ctx context.Context, run engines.Run, attempt engines.Attempt) (*engines.Removal, error) {
	e.hashFilters.take(run)
	removal, err := withSession(ctx, e, run.Table, func(s *session) (*engines.Removal, error) {
		s.runID, s.attempt = run.RunID, attempt
		return s.resolveCommit(ctx, run)
	})
	// A checkpoint is always saved before COMMIT. Without one nothing was committed, even if the server
	// is unreachable.
	if attempt.Checkpoint() == "" {
		return nil, nil
	}
	return removal, err
}
