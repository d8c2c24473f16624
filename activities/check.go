package activities

import (
	"context"
	"time"

	"github.com/onerow/onerow/engines"
)

// checkTimeout is how long to wait for a store before reporting that it does not answer.
const checkTimeout = 20 * time.Second

// Examine checks a connection, and one of its tables if given. Problems are returned as failed checks.
func (a *Activities) Examine(ctx context.Context, connection string, table *engines.TableName) ([]engines.Check, error) {
	return runAttempt(ctx, "", func(step context.Context, _ *attempt) (checks []engines.Check, _ error) {
		ctx, cancel := context.WithTimeout(step, checkTimeout)
		defer cancel()
		if a.readOnly(connection) {
			ctx = engines.WithReadOnly(ctx)
		}
		checker, err := a.Connections.Checker(ctx, connection)
		if err == nil {
			checks, err = checker.CheckAccess(ctx, table)
		}
		if err != nil && ctx.Err() != nil {
			err = engines.Failed.Errorf("No answer within %s. Check the connection's address, and that the worker can reach it.",
				engines.FormatDuration(checkTimeout))
		}
		if err != nil {
			checks = append(checks, engines.Check{Name: "connection", Message: err.Error()})
		}
		return checks, step.Err()
	})
}

// ExamineFiles checks a table's files, where its engine has any.
func (a *Activities) ExamineFiles(ctx context.Context, table engines.TableName) ([]engines.Check, error) {
	return onEngine(ctx, a, table, "", func(ctx context.Context, engine engines.Engine, try *attempt) ([]engines.Check, error) {
		if checker, hasFiles := engine.(engines.FileChecker); hasFiles {
			return checker.CheckFiles(ctx, table, try)
		}
		return nil, nil
	})
}
