package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
)

// session is the connection of one step.
type session struct {
	*pgx.Conn

	engine *Engine
	name   engines.TableName
	// attempt and runID are set in the steps of a run.
	attempt  engines.Attempt
	runID    string
	progress atomic.Pointer[engines.Progress]
	// blockers is set during transact.
	blockers *blockerWatch
	// skipsBusyKeys is set after repeated conflicts with other writers. The removal then skips the keys
	// that they are changing.
	skipsBusyKeys bool
	// escapesJSON is set once the server has failed to read a json value.
	escapesJSON bool
}

// withSession opens a connection, runs work, and disconnects. Every error that leaves the package
// passes through here, and so through Explain.
func withSession[T any](ctx context.Context, e *Engine, name engines.TableName, work func(*session) (T, error)) (T, error) {
	var none T
	conn, err := e.Connect(ctx)
	if err != nil {
		return none, err
	}
	defer disconnect(ctx, conn)
	s := &session{Conn: conn, engine: e, name: name}
	if version := s.version(); version < minServerVersion {
		return none, engines.Refused.Errorf("The server is PostgreSQL %d, and onerow needs %d or later.", version, minServerVersion)
	}
	// A pooler would discard the server connection of a client that disconnects inside a transaction.
	defer s.rollBack(ctx)
	result, err := work(s)
	if err != nil {
		return none, Explain(name, err)
	}
	return result, nil
}

// disconnect also rolls back an open transaction.
func disconnect(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed even if sending Terminate fails.
}

func (s *session) version() int {
	digits := s.PgConn().ParameterStatus("server_version")
	digits = digits[:len(digits)-len(strings.TrimLeft(digits, "0123456789"))]
	major, _ := strconv.Atoi(digits)
	return major
}

func (s *session) report(progress engines.Progress) {
	s.progress.Store(&progress)
	s.attempt.Report(progress)
}

func (s *session) reportStep(what string) { s.report(engines.Progress{Doing: what}) }

// exec returns the number of rows that the statement changed.
func (s *session) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := s.Exec(ctx, sql, args...)
	return tag.RowsAffected(), err
}

// run is exec for statements without arguments or a count.
func (s *session) run(ctx context.Context, statements ...string) error {
	_, err := s.Exec(ctx, strings.Join(statements, "; "))
	return err
}

// probe runs statements in a savepoint and rolls them back. It returns the error with which the server
// rejected them, or nil.
func (s *session) probe(ctx context.Context, statements ...string) (*pgconn.PgError, error) {
	err := s.run(ctx, append([]string{"SAVEPOINT probe"}, statements...)...)
	rejection := statementError(err)
	if err != nil && rejection == nil {
		return nil, err
	}
	return rejection, s.run(ctx, "ROLLBACK TO probe", "RELEASE probe")
}

func (s *session) count(ctx context.Context, sql string, args ...any) (n int64, err error) {
	err = s.QueryRow(ctx, sql, args...).Scan(&n)
	return n, err
}

// queryAsSessionUser runs a query as the login role, and returns its first value. A role assumed with
// SET ROLE may not be allowed to see or terminate the login role's sessions.
func queryAsSessionUser(ctx context.Context, conn *pgx.Conn, query string) (string, error) {
	results, err := conn.PgConn().Exec(ctx, "BEGIN; SET LOCAL ROLE NONE; SET LOCAL statement_timeout = 0; "+query+"; COMMIT").ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-2].Rows[0][0]), nil
}

// collect reads rows into structs, by column name.
func collect[T any](ctx context.Context, s *session, sql string, args ...any) ([]T, error) {
	rows, _ := s.Query(ctx, sql, args...) // CollectRows returns the error.
	return pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
}

func (s *session) texts(ctx context.Context, sql string, args ...any) ([]string, error) {
	rows, _ := s.Query(ctx, sql, args...) // CollectRows returns the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// inBinary prepares arguments for a statement that sends or returns many values. It takes two
// round trips, so behind PgBouncer it is safe only inside a transaction.
func inBinary(args ...any) []any { return append([]any{pgx.QueryExecModeDescribeExec}, args...) }

// withPlannerMethodsOff runs work with some of the planner's methods turned off. They must not stay off,
// since triggers and foreign keys would then read a whole table for each row.
func (s *session) withPlannerMethodsOff(ctx context.Context, methods []string, work func() error) error {
	set := func(value string) error {
		return s.run(ctx, each(methods, func(method string) string {
			return fmt.Sprintf("SET LOCAL enable_%s TO %s", method, value)
		})...)
	}
	if err := set("off"); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return set("DEFAULT")
}

// indexScans are avoided wherever every row matters: duplicates often come from a corrupt
// index, and that index does not show them.
var indexScans = []string{"indexscan", "indexonlyscan", "bitmapscan"}

// countAll counts the rows of a FROM clause without trusting an index.
func (s *session) countAll(ctx context.Context, from string) (rows int64, err error) {
	err = s.withPlannerMethodsOff(ctx, indexScans, func() error {
		rows, err = s.count(ctx, "SELECT count(*) FROM "+from)
		return err
	})
	return rows, err
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
