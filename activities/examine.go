package activities

import (
	"context"
	"time"

	"github.com/onerow/onerow/engines"
)

// longestExamination is how long a store may be silent before that is the finding.
const longestExamination = 20 * time.Second

// Examine checks a connection, and one of its tables if that is given. Whatever is wrong is a finding.
func (a *Activities) Examine(ctx context.Context, connection string, table *engines.TableName) ([]engines.Check, error) {
	return attempted(ctx, "", func(step context.Context, _ *attempt) (findings []engines.Check, _ error) {
		ctx, cancel := context.WithTimeout(step, longestExamination)
		defer cancel()
		if a.readOnly(connection) {
			ctx = engines.WithReadOnly(ctx)
		}
		examiner, err := a.Connections.Checker(ctx, connection)
		if err == nil {
			findings, err = examiner.CheckAccess(ctx, table)
		}
		if err != nil && ctx.Err() != nil {
			err = engines.Failed.Errorf("No answer within %s. Check the connection's address, and that the worker can reach it.",
				engines.FormatDuration(longestExamination))
		}
		if err != nil {
			findings = append(findings, engines.Check{Name: "connection", Message: err.Error()})
		}
		return findings, step.Err()
	})
}

// ExamineFiles checks a table's files, where its engine has any.
func (a *Activities) ExamineFiles(ctx context.Context, table engines.TableName) ([]engines.Check, error) {
	return onEngine(ctx, a, table, "", func(ctx context.Context, engine engines.Engine, try *attempt) ([]engines.Check, error) {
		if examiner, hasFiles := engine.(engines.FileChecker); hasFiles {
			return examiner.CheckFiles(ctx, table, try)
		}
		return nil, nil
	})
}
