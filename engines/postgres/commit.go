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

// checkpoint is what a later attempt needs to learn how a COMMIT ended, and to report it.
type checkpoint struct {
	Format      int    `json:"format"`
	Transaction string `json:"transaction"`
	// Removal is nil for an undo, whose record says whether it was committed.
	Removal *engines.Removal `json:"removal,omitempty"`
	// Dropping is what a vacuum set out to drop. A vacuum has no Transaction.
	Dropping []droppedTable `json:"dropping,omitempty"`
}

func (s *session) save(ctx context.Context, saved checkpoint) error {
	saved.Format = checkpointFormat
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return s.attempt.Save(ctx, string(text))
}

// saved returns the zero checkpoint if no attempt has saved one.
func (s *session) saved() (saved checkpoint, err error) {
	if text := s.attempt.Checkpoint(); text != "" && json.Unmarshal([]byte(text), &saved) != nil || saved.Format > checkpointFormat {
		return checkpoint{}, engines.Failed.Errorf("%s: run %s was begun by a newer onerow. Finish it with that one.", s.name, s.runID)
	}
	return saved, nil
}

// durably makes this transaction's COMMIT wait for the disk, and keeps a stricter setting.
const durably = `set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`

// fireDeferred runs the triggers that would otherwise fire in the COMMIT, after the last check.
const fireDeferred = "SET CONSTRAINTS ALL IMMEDIATE"

func (s *session) commit(ctx context.Context, before, after faults.Point) error {
	if err := faults.At(ctx, before); err != nil {
		return err
	}
	if err := s.run(ctx, "SELECT "+durably, "COMMIT"); err != nil {
		return err
	}
	return faults.At(ctx, after)
}

// saveAndCommit commits only if this is still the run's current attempt.
func (s *session) saveAndCommit(ctx context.Context, removal *engines.Removal) error {
	s.doing("committing")
	// The role may be allowed only two connections, and the second is needed now.
	s.blockers.stop()
	// The id was taken by our first write. Reading it second proves that the server has not
	// crashed since it was made to last.
	if err := s.outlastCrash(ctx); err != nil {
		return err
	}
	saved := checkpoint{Removal: removal}
	if err := s.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&saved.Transaction); err != nil {
		return err
	}
	if err := s.save(ctx, saved); err != nil {
		return err
	}
	return s.commit(ctx, faults.BeforeCommit, faults.AfterCommit)
}

// outlastCrash commits a later transaction on a second connection. Until one has reached the
// disk, a crash hands our id to another transaction, whose COMMIT would pass for ours.
func (s *session) outlastCrash(ctx context.Context) error {
	second, err := s.engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(ctx, second)
	_, err = second.Exec(ctx, "SELECT pg_logical_emit_message(true, 'onerow', ''::text), "+durably)
	return err
}

// fence ends the transactions of this run's earlier attempts. One that is frozen would hold its
// locks for ever, and could still commit when it wakes.
func (s *session) fence(ctx context.Context, tableID string) error {
	var database string
	if err := s.QueryRow(ctx, "SELECT "+databaseIDSQL).Scan(&database); err != nil {
		return err
	}
	if !strings.HasPrefix(tableID, database+"/") {
		return engines.Description{Table: s.name.String(), ID: "in the database " + database}.Is(tableID)
	}
	const waitMilliseconds = 10_000
	_, err := askAsLogin(ctx, s.Conn, fmt.Sprintf(`
		SELECT count(pg_terminate_backend(pid, %d)) FROM pg_stat_activity
		WHERE application_name = %s AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()`,
		waitMilliseconds, quoteText(s.badge())))
	return err
}

// committed fences the earlier attempts, and returns what one of them committed, or nil.
func (s *session) committed(ctx context.Context, run engines.Run) (*engines.Removal, error) {
	if err := s.fence(ctx, run.TableID); err != nil {
		return nil, err
	}
	saved, err := s.saved()
	if err != nil || saved.Transaction == "" {
		return nil, err
	}
	var status string
	err = s.QueryRow(ctx, "SELECT coalesce(pg_xact_status($1::text::xid8), 'forgotten')", saved.Transaction).Scan(&status)
	switch {
	// An id that is "in the future" was lost, with all that it did, in a failover or a restore.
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
	e.sieves.take(run)
	removal, err := withSession(ctx, e, run.Table, func(s *session) (*engines.Removal, error) {
		s.runID, s.attempt = run.RunID, attempt
		return s.committed(ctx, run)
	})
	// No COMMIT is sent without a checkpoint, so that answer needs no server.
	if attempt.Checkpoint() == "" {
		return nil, nil
	}
	return removal, err
}
