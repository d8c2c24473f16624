// Package upsert writes a stream's events to a PostgreSQL table, one row per key. Writes are
// idempotent, so events that are repeated after a crash change nothing.
package upsert

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/retry"
	"github.com/onerow/onerow/internal/stream"
)

// retryTimeout is long enough for a server restart. Retrying matters because lines from a pipe cannot
// be read again.
const retryTimeout = 2 * time.Minute

// Sink upserts events into a table. It is not safe for concurrent use.
type Sink struct {
	engine *postgres.Engine
	job    *stream.Job
	reader *stream.Reader
	conn   *pgx.Conn
	table  *table
	// warned is set once the user knows that some fields have no column.
	warned bool
}

// Open checks that the table can take the job's events.
func Open(ctx context.Context, engine *postgres.Engine, name engines.TableName, job *stream.Job) (s *Sink, err error) {
	if job.Action.MissingKey == streams.MissingKeyPass || slices.Contains(job.Action.Keys, streams.RecordValue) {
		return nil, engines.Invalid.Errorf("%s: a row is found by its key, so a table takes neither --missing-key pass nor the key @value.", name)
	}
	if _, err := engine.Describe(ctx, name); err != nil {
		return nil, err
	}
	s = &Sink{engine: engine, job: job, reader: job.NewReader()}
	if s.conn, err = engine.Connect(ctx); err != nil {
		return nil, err
	}
	if s.table, err = readTable(ctx, s.conn, name, job.Action); err != nil {
		return nil, errors.Join(postgres.Explain(name, err), s.Close())
	}
	return s, nil
}

// Close closes the connection.
func (s *Sink) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return s.conn.Close(ctx)
}

// Write implements stream.Sink, in one transaction.
func (s *Sink) Write(ctx context.Context, events []*stream.Event) error {
	rows, err := s.rowsOf(events)
	if err != nil || len(rows) == 0 {
		return err
	}
	began := time.Now()
	backoff := retry.Backoff{Initial: 100 * time.Millisecond, Max: 4 * time.Second}
	for failures := 1; ; failures++ {
		err := s.write(ctx, rows)
		if err == nil || errors.Is(err, stream.ErrRejected) || engines.KindOf(err) != "" || time.Since(began) > retryTimeout {
			return err
		}
		s.job.Watcher.Say("Trying again after: " + err.Error())
		if backoff.Wait(ctx, failures) != nil {
			return err
		}
	}
}

func (s *Sink) write(ctx context.Context, rows []row) error {
	if s.conn.IsClosed() {
		conn, err := s.engine.Connect(ctx)
		if err != nil {
			return err
		}
		s.conn = conn
	}
	err := pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error { return s.writeBatch(ctx, tx, rows) })
	if isRowError(err) {
		err = pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error { return s.writeEach(ctx, tx, rows) })
	}
	if err == nil || errors.Is(err, stream.ErrRejected) {
		return err
	}
	return postgres.Explain(s.table.name, err)
}

// isRowError reports whether a row's data caused the error: a key that occurs twice in a statement, a
// bad or oversized value, a constraint or a trigger.
func isRowError(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{"21", "22", "23", "54", "P0"}, server.Code[:2])
}

func (s *Sink) writeBatch(ctx context.Context, tx pgx.Tx, rows []row) error {
	var statements pgx.Batch
	for _, group := range groups(rows) {
		statements.Queue(s.table.statement(group[0].columns), jsonArray(group))
	}
	return tx.SendBatch(ctx, &statements).Close()
}

// writeEach writes the rows one at a time, to find those that the server rejects.
func (s *Sink) writeEach(ctx context.Context, tx pgx.Tx, rows []row) (rejected error) {
	if _, err := tx.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT event"); err != nil {
		return err
	}
	for i, row := range rows {
		next := "RELEASE event; SAVEPOINT event"
		if _, err := tx.Exec(ctx, s.table.statement(row.columns), jsonArray(rows[i:i+1])); isRowError(err) {
			row.event.Reject("it was refused by " + strings.TrimSuffix(postgres.Explain(s.table.name, err).Error(), "."))
			next, rejected = "ROLLBACK TO event", stream.ErrRejected
		} else if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, next); err != nil {
			return err
		}
	}
	return rejected
}
