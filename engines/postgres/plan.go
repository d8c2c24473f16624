package postgres

import (
	"cmp"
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
	// isMarker is the condition of "delete_when", or "".
	isMarker string
	// tombstones holds the deletes that earlier runs remembered under the same rule.
	tombstones []keptRun
	// merges is set by checkReferences.
	merges []collisions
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
	preferred := slices.DeleteFunc(slices.Clone(rule.Order), func(term expr.Expr) bool { return term.Op != expr.Matches })
	if err := p.checkConditions(ctx, "order_by", each(preferred, table.order)); err != nil {
		return nil, err
	}
	if err := p.checkConditions(ctx, "where", p.filter, p.filterArgs...); err != nil || !rule.HasMarkers() {
		return p, err
	}
	p.isMarker = table.matches(rule.DeleteWhen)
	if err := p.checkConditions(ctx, "delete_when", []string{p.isMarker}); err != nil || job.Action.TombstoneWindow() == 0 {
		return p, err
	}
	return p, p.findTombstones(ctx)
}

func (p *plan) checkConditions(ctx context.Context, field string, conditions []string, args ...any) error {
	if len(conditions) == 0 {
		return nil
	}
	// This reads no rows, so the server's message can quote only the filter and is safe to show.
	_, err := p.exec(ctx, "SELECT FROM "+p.table.root().SQL+whereClause(conditions)+" LIMIT 0", args...)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && inClass(server.Code, "22") {
		return engines.Invalid.Errorf("%s: %s: %s.", p.name, field, server.Message)
	}
	return err
}

// hasNullKey returns a condition for the rows that null_keys applies to: those with a NULL in the key,
// and those whose whole key is empty text.
func (p *plan) hasNullKey(keys []expression) string {
	if p.rule.WholeRow {
		return "false"
	}
	tests := each(keys, expression.isNull)
	if empty := hasEmptyKey(keys); empty != "" {
		tests = append(tests, empty)
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// hasEmptyKey returns a condition for the rows whose key terms are all empty text, or "" if a term has
// another type.
func hasEmptyKey(keys []expression) string {
	tests := each(keys, expression.isEmptyText)
	if slices.Contains(tests, "") {
		return ""
	}
	return strings.Join(tests, " AND ")
}

// rowSource is the rows that a ranking reads, with the SQL for their values.
type rowSource struct {
	from       string
	conditions []string
	keys       []expression
	order      []string
	isMarker   string
}

func (r rowSource) sql() string { return r.from + whereClause(r.conditions) }

// ownRows returns the table's rows that pass the filter.
func (p *plan) ownRows() rowSource {
	return rowSource{p.table.root().SQL, slices.Clone(p.filter), p.keys, each(p.rule.Order, p.table.order), cmp.Or(p.isMarker, "false")}
}

// withoutKeyIndexes runs work with index scans off, because a corrupt index could hide a duplicate.
// Bitmap scans stay on if the filter uses no key column, so that a run over a small time range need
// not read the whole table.
func (p *plan) withoutKeyIndexes(ctx context.Context, work func() error, alsoOff ...string) error {
	filtersKey := slices.ContainsFunc(p.rule.Filter, func(condition expr.Expr) bool {
		return slices.ContainsFunc(p.rule.Keys, func(key expr.Expr) bool { return key.Reads(condition.Operand().Ref.Path[0]) })
	})
	off := slices.Concat(indexScans, alsoOff)
	if len(p.filter) > 0 && !filtersKey {
		off = slices.DeleteFunc(off, func(method string) bool { return method == "bitmapscan" })
	}
	return p.withPlannerMethodsOff(ctx, off, work)
}
