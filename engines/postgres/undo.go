package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
	"github.com/onerow/onerow/internal/rules"
)

// Undo implements engines.Engine. The table of removed rows stays, with a note that it was undone.
func (e *Engine) Undo(ctx context.Context, job engines.UndoJob, attempt engines.Attempt) (engines.Restoration, error) {
	return withSession(ctx, e, job.Table, func(s *session) (result engines.Restoration, err error) {
		s.runID, s.attempt = job.RunID, attempt
		if err := s.fence(ctx, job.TableID); err != nil {
			return result, err
		}
		err = s.transact(ctx, job.TableID, writeAccess, func(table *table) error {
			result, err = (&restoration{session: s, table: table, job: job}).undo(ctx)
			return err
		})
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == uniqueViolation {
			err = engines.Refused.Errorf("%s: the removed rows cannot come back: %s. "+
				"Drop it if it was made to keep them out, or else remove the rows that have taken their values.", s.name, causeOf(server))
		}
		return result, err
	})
}

// restoration is the work of the undoing transaction.
type restoration struct {
	*session

	table *table
	job   engines.UndoJob
}

func (r *restoration) undo(ctx context.Context) (engines.Restoration, error) {
	records, err := r.findRecords(ctx, removedCopy, r.job.Undoes, r.table.ID)
	switch {
	case err != nil:
		return engines.Restoration{}, err
	case len(records) == 0:
		return engines.Restoration{}, engines.Refused.Errorf("%s: run %s cannot be undone, since no table holds its removed rows. "+
			"Its undo has expired or was released, that table has been dropped, or the run had --keep-removed=false.", r.name, r.job.Undoes)
	case len(records) > 1:
		return engines.Restoration{}, engines.Refused.Errorf("%s: several runs have an id that starts with %s. Name one of them in full: %s.",
			r.name, r.job.Undoes, commas(each(records, func(found storedRecord) string { return found.id() })))
	}
	kept, holder := &records[0].runRecord, records[0].holder
	switch {
	case kept.UndoneBy == r.job.ID():
		return engines.Restoration{RowsRestored: kept.Rows}, nil
	case kept.UndoneBy != "":
		return engines.Restoration{AlreadyUndone: true}, nil
	}
	if err := r.refuseHiddenRows(append([]relation{holder}, r.table.tree...)...); err != nil {
		return engines.Restoration{}, err
	}
	if !r.job.Force {
		if err := r.checkKeys(ctx, kept, holder); err != nil {
			return engines.Restoration{}, err
		}
	}
	if kept.Rows, err = r.restoreRows(ctx, kept); err != nil {
		return engines.Restoration{}, err
	}
	if err := r.voidTombstones(ctx, kept.id()); err != nil {
		return engines.Restoration{}, err
	}
	kept.UndoneBy = r.job.ID()
	if err := r.writeRecord(ctx, holder.OID, *kept); err != nil {
		return engines.Restoration{}, err
	}
	return engines.Restoration{RowsRestored: kept.Rows}, r.saveAndCommit(ctx, nil)
}

func (r *restoration) refuse(format string, args ...any) error {
	return engines.Refused.Errorf("%s: %s Use --force to undo run %s all the same.", r.name, fmt.Sprintf(format, args...), r.job.Undoes)
}

// checkKeys refuses to restore a key that has since been deleted from the table. It locks one row of
// every other key, so that none is deleted before the commit.
func (r *restoration) checkKeys(ctx context.Context, kept *runRecord, holder relation) error {
	r.reportStep("checking that no key has been erased")
	sql, err := r.liveRowsSQL(ctx, kept, holder)
	if err != nil {
		return err
	}
	liveRows := newPairList(r.engine.resources)
	defer liveRows.close()
	var removed, erased int64
	err = r.withPlannerMethodsOff(ctx, indexScans, func() error {
		rows, _ := r.Query(ctx, sql, inBinary()...) // Err returns the error.
		defer rows.Close()
		for ; rows.Next(); removed++ {
			if values := rows.RawValues(); values[1] == nil {
				erased++
			} else if err := liveRows.add(pair{survivor: decodeAddress(values[0], values[1])}); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	switch {
	case err != nil:
		return err
	case removed != kept.Rows-kept.DeletedKeyRows:
		return r.refuse("%s holds %d rows, and the run removed %d.", holder.SQL, removed+kept.DeletedKeyRows, kept.Rows)
	case erased > 0:
		return r.refuse("the key of %d of the removed rows has since been deleted or changed, and would come back.", erased)
	}
	return r.lockSurvivors(ctx, r.table, liveRows)
}

// liveRowsSQL gives, for each removed row, the address of a row that still has its key, or NULL.
// A window compares as the run did; a join on = would miss NULLs.
func (r *restoration) liveRowsSQL(ctx context.Context, kept *runRecord, holder relation) (string, error) {
	removed, err := r.tableOf(ctx, []relation{holder})
	if err != nil {
		return "", err
	}
	action := engines.Action{Table: r.name.String(), Keys: kept.Keys, Except: kept.Except}
	// The keys that the run itself deleted are meant to come back.
	var ofKeptKeys []string
	if kept.DeletedKeyRows > 0 {
		ofKeptKeys = []string{"NOT " + keyDeletedColumn}
		removed.Columns = slices.DeleteFunc(removed.Columns, func(column datatype.Column) bool { return column.Name == keyDeletedColumn })
	}
	rule, err := rules.BindAction(action, removed.Description)
	if err != nil {
		return "", r.refuse("%s no longer has the run's key.", holder.SQL)
	}
	// Read the table's columns with the names and types that they had at the time of the run.
	originalColumns := []string{"tableoid", "ctid"}
	var keyColumns []string
	for _, column := range removed.attributes {
		current := kept.Parts[0].currentColumn(column.Name, r.table.attributes)
		switch {
		case !slices.ContainsFunc(rule.Keys, func(key expr.Expr) bool { return key.Reads(column.Name) }):
		case current == nil:
			return "", r.refuse("the key column %s has been dropped, so an erased key could return unseen.", column.SQL)
		default:
			originalColumns = append(originalColumns, fmt.Sprintf("%s::%s AS %s", current.SQL, column.TypeName, column.SQL))
			keyColumns = append(keyColumns, column.SQL)
		}
	}
	var parts []string
	for _, part := range kept.Parts {
		resolved, err := r.resolveCopy(ctx, part)
		if err != nil {
			return "", err
		}
		parts = append(parts, "SELECT "+commas(keyColumns)+" FROM "+resolved.copy.onlySQL()+whereClause(ofKeptKeys))
	}
	keys := each(rule.Keys, removed.key)
	names := make([]string, len(keys))
	for i := range names {
		names[i] = fmt.Sprintf("key_%d", i)
	}
	return fmt.Sprintf(`
		SELECT witness_table, witness FROM (
			SELECT ctid, first_value(tableoid) OVER copies AS witness_table, first_value(ctid) OVER copies AS witness
			FROM (SELECT tableoid, ctid, %[1]s FROM (SELECT %[2]s FROM %[3]s) live WHERE %[4]s IN (SELECT %[4]s FROM %[5]s)
				UNION ALL SELECT NULL, NULL, %[1]s FROM %[5]s) together(tableoid, ctid, %[6]s)
			WINDOW copies AS (PARTITION BY %[6]s ORDER BY ctid NULLS LAST ROWS UNBOUNDED PRECEDING)) witnessed
		WHERE ctid IS NULL`,
		commas(each(keys, expression.grouped)), commas(originalColumns), r.table.root().SQL, hashSQL(keys),
		"("+strings.Join(parts, " UNION ALL ")+") removed", commas(names)), nil
}

// currentColumn returns the column that a copied column came from, even if it was renamed, or nil if
// it was dropped.
func (c tableCopy) currentColumn(name string, current []attribute) *attribute {
	if at := slices.IndexFunc(current, func(a attribute) bool { return a.Number == c.Columns[name] }); at >= 0 {
		return &current[at]
	}
	return nil
}

func (r *restoration) restoreRows(ctx context.Context, kept *runRecord) (restored int64, err error) {
	r.reportStep("putting rows back")
	triggers, err := r.triggers(ctx, r.table.oids(), onInsert)
	if err != nil {
		return 0, err
	}
	if kept.Filled != nil {
		if err := r.restoreNulls(ctx, *kept.Filled); err != nil {
			return 0, err
		}
	}
	if restored, err = r.insert(ctx, kept.Parts, len(triggers) > 0 && !r.job.Force); err != nil {
		return 0, r.explainTriggerError(triggers, err)
	}
	for _, move := range slices.Backward(kept.Moves) {
		if err := r.moveBack(ctx, move); err != nil {
			return 0, err
		}
	}
	for _, merged := range kept.Merged {
		if _, err := r.insert(ctx, []tableCopy{merged}, false); err != nil {
			return 0, err
		}
	}
	return restored, r.explainTriggerError(triggers, r.run(ctx, fireDeferredSQL))
}
