package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
	"github.com/onerow/onerow/internal/rules"
)

// plan is a job bound to its table, within one transaction.
type plan struct {
	*session

	table *table
	job   engines.Job
	rule  rules.Rule
	keys  []expression
	// filter holds the conditions of "where", and filterArgs their parameters.
	filter     []string
	filterArgs []any
	// copyID is the run ID as it appears in the names of the run's copies.
	copyID string
}

// withPlan runs one step of a job.
func withPlan[T any](ctx context.Context, s *session, job engines.Job, access access, step func(*plan, context.Context) (T, error)) (result T, err error) {
	err = s.transact(ctx, job.TableID, access, func(table *table) error {
		p, err := s.bind(ctx, job, table)
		if err == nil {
			result, err = step(p, ctx)
		}
		return err
	})
	return result, err
}

func (s *session) bind(ctx context.Context, job engines.Job, table *table) (*plan, error) {
	rule, err := rules.Bind(job, table.Description)
	if err != nil {
		return nil, err
	}
	p := &plan{session: s, table: table, job: job, rule: rule, keys: each(rule.Keys, table.key)}
	p.filter = table.conditions(rule.Filter, func(value string) string {
		p.filterArgs = append(p.filterArgs, value)
		return fmt.Sprintf("$%d", len(p.filterArgs))
	})
	if len(p.filter) == 0 {
		return p, nil
	}
	// This reads no rows, so the server's message can quote only the filter and is safe to show.
	_, err = s.exec(ctx, "SELECT FROM "+table.root().SQL+whereClause(p.filter)+" LIMIT 0", p.filterArgs...)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && inClass(server.Code, "22") {
		return nil, engines.Invalid.Errorf("%s: where: %s.", s.name, server.Message)
	}
	return p, err
}

// hasNullKey returns a condition for the rows that null_keys applies to: those with a NULL in the key,
// and those whose whole key is empty text.
func (p *plan) hasNullKey() string {
	if p.rule.WholeRow {
		return "false"
	}
	tests := each(p.keys, expression.isNull)
	if empty := p.hasEmptyKey(); empty != "" {
		tests = append(tests, empty)
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// hasEmptyKey returns a condition for the rows whose key terms are all empty text, or "" if a term has
// another type.
func (p *plan) hasEmptyKey() string {
	tests := each(p.keys, expression.isEmptyText)
	if slices.Contains(tests, "") {
		return ""
	}
	return strings.Join(tests, " AND ")
}

// withoutKeyIndexes runs work with index scans off, because a corrupt index could hide a duplicate.
// Bitmap scans stay on if the filter uses no key column, so that a run over a small time range need
// not read the whole table.
func (p *plan) withoutKeyIndexes(ctx context.Context, work func() error, alsoOff ...string) error {
	filtersKey := slices.ContainsFunc(p.rule.Filter, func(condition expr.Expr) bool {
		return slices.ContainsFunc(p.rule.Keys, func(key expr.Expr) bool { return key.Source().Path[0] == condition.Source().Path[0] })
	})
	off := slices.Concat(indexScans, alsoOff)
	if len(p.filter) > 0 && !filtersKey {
		off = slices.DeleteFunc(off, func(method string) bool { return method == "bitmapscan" })
	}
	return p.withPlannerMethodsOff(ctx, off, work)
}
