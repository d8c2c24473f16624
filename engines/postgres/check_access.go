package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
)

var _ engines.Checker = (*Engine)(nil)

// CheckAccess implements engines.Checker. It reads the server's catalog, and writes nothing.
func (e *Engine) CheckAccess(ctx context.Context, name *engines.TableName) ([]engines.Check, error) {
	var checks []engines.Check
	var named engines.TableName
	if name != nil {
		named = *name
	}
	next := "connect"
	_, err := withSession(ctx, e, named, func(s *session) (struct{}, error) {
		connected, err := s.checkServer(ctx)
		checks = connected
		if err != nil || name == nil {
			return struct{}{}, err
		}
		next = "table"
		rights, err := s.checkTable(ctx)
		checks = append(checks, rights...)
		return struct{}{}, err
	})
	if err != nil {
		message := err.Error()
		if engines.KindOf(err) == "" {
			message += ". Check that the server is up, and the host and port in the connection's URL."
		}
		checks = append(checks, engines.Check{Name: next, Message: message})
	}
	return checks, ctx.Err()
}

// newCheck returns a check that passes unless one of the warnings would refuse a run.
func newCheck(check, passed string, warnings ...engines.Warning) engines.Check {
	if at := slices.IndexFunc(warnings, func(w engines.Warning) bool { return w.Refuses }); at >= 0 {
		return engines.Check{Name: check, Message: warnings[at].Message}
	}
	return engines.Check{Name: check, OK: true, Message: passed}
}

func (s *session) checkServer(ctx context.Context) ([]engines.Check, error) {
	var role, database string
	var readOnly bool
	err := s.QueryRow(ctx, `SELECT current_user::text, current_database()::text, current_setting('transaction_read_only')::bool`).
		Scan(&role, &database, &readOnly)
	if err != nil {
		return nil, err
	}
	checks := []engines.Check{newCheck("connect", fmt.Sprintf("PostgreSQL %d, database %s, as %s.", s.version(), database, role))}
	if readOnly && !engines.IsReadOnly(ctx) {
		checks = append(checks, engines.Check{Name: "write", Message: "The server is a standby, or the role's transactions " +
			"are read-only. Connect to the primary with a role that may write, or mark the connection read_only."})
	}
	return checks, nil
}

func (s *session) checkTable(ctx context.Context) ([]engines.Check, error) {
	found, err := s.find(ctx)
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, found.OID)
	if err != nil {
		return nil, err
	}
	root := described.root()
	unreadable := hiddenRows(described.tree...)
	if !root.MaySelect {
		unreadable = []engines.Warning{guard(WarnPrivileges, "This role needs USAGE ON SCHEMA %s and SELECT ON %s. Grant that, "+
			"or connect as the table's owner.", quoteName(root.Schema), root.SQL)}
	}
	checks := []engines.Check{newCheck("read", "All rows of "+root.SQL+" can be read.", unreadable...)}
	if engines.IsReadOnly(ctx) || !root.MaySelect {
		return checks, nil
	}

	p := &plan{session: s, table: described}
	// The guards try a statement inside a savepoint.
	if err := s.begin(ctx, "READ ONLY", "SET LOCAL lock_timeout = '5s'"); err != nil {
		return checks, err
	}
	guards, err := p.guards(ctx)
	if err != nil {
		return checks, err
	}
	checks = append(checks, newCheck("delete", "Rows can be locked and removed.", guards...))
	obstacles, err := p.checkCanKeepRows(ctx)
	if err != nil {
		return checks, err
	}
	return append(checks, newCheck("create", "Tables for a backup or for removed rows can be made.", obstacles...)), nil
}
