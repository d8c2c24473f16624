package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// uniqueKey is a unique index of a referencing table.
type uniqueKey struct {
	Name   string
	Values []string
	Filter string
	// NullsDistinct is the usual kind, in which a row with a NULL collides with none.
	NullsDistinct bool
}

// checkUniqueViolations finds the unique constraints that the moves would break.
func (p *plan) checkUniqueViolations(ctx context.Context, references []*reference, all pairs) ([]engines.Warning, error) {
	var warnings []engines.Warning
	for moving := slices.DeleteFunc(slices.Clone(references), func(r *reference) bool { return r.rows == 0 }); len(moving) > 0; {
		sameTable := slices.DeleteFunc(slices.Clone(moving), func(r *reference) bool { return r.From != moving[0].From })
		moving = moving[len(sameTable):]
		keys, err := p.uniqueKeys(ctx, sameTable)
		if err != nil {
			return nil, err
		}
		columns, err := p.attributes(ctx, sameTable[0].From)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			violations, err := p.count(ctx, withPairs+key.violationCountSQL(afterMovesSQL(sameTable, columns)), all.arguments()...)
			if err != nil {
				return nil, err
			}
			if violations > 0 {
				warnings = append(warnings, guard(WarnReferences, "Moving the rows of %s would break its unique constraint %s "+
					"for %d of them. Remove or merge those rows first.", sameTable[0].from.SQL, key.Name, violations))
			}
		}
	}
	return warnings, nil
}

// uniqueKeys returns the unique indexes that hold, or depend on, a column that moves.
func (p *plan) uniqueKeys(ctx context.Context, references []*reference) ([]uniqueKey, error) {
	return collect[uniqueKey](ctx, p.session, `
		SELECT quote_ident(relname) AS name, coalesce(pg_get_expr(indpred, indrelid), 'true') AS filter,
			ARRAY(SELECT pg_get_indexdef(indexrelid, place, false) FROM generate_series(1, indnkeyatts) place) AS values,
			(to_jsonb(i) -> 'indnullsnotdistinct') IS DISTINCT FROM 'true' AS nulls_distinct
		FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
		WHERE indrelid = $1 AND indisunique AND indisready AND EXISTS (
			SELECT FROM pg_attribute WHERE attrelid = indrelid AND quote_ident(attname) = ANY ($2) AND (attnum = ANY (indkey) OR attnum IN (
				SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid)))
		ORDER BY 1`, references[0].From, slices.Concat(each(references, func(r *reference) []string { return r.Columns })...))
}

// afterMovesSQL is a referencing table as it would be once all of its foreign keys have moved.
func afterMovesSQL(references []*reference, columns []attribute) string {
	from := references[0].from.onlySQL() + " r"
	for i, ref := range references {
		from += fmt.Sprintf(" LEFT JOIN %s m%d ON %s", ref.movesSQL(), i, ref.joinCondition(fmt.Sprintf("m%d", i)))
	}
	values := each(columns, func(column attribute) string {
		var choices []string
		for i, ref := range references {
			if at := slices.Index(ref.Columns, column.SQL); at >= 0 {
				choices = append(choices, fmt.Sprintf("m%d.new_%d::%s", i, at+1, column.TypeName))
			}
		}
		return fmt.Sprintf("coalesce(%s) AS %s", commas(append(choices, "r."+column.SQL)), column.SQL)
	})
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s)", commas(values), from, references[0].notRemovedSQL())
}

func (k uniqueKey) violationCountSQL(rows string) string {
	conditions := []string{k.Filter}
	if k.NullsDistinct {
		conditions = append(conditions, "num_nulls("+commas(k.Values)+") = 0")
	}
	return fmt.Sprintf(`SELECT coalesce(sum(copies - 1), 0)::bigint
		FROM (SELECT count(*) FROM %s r%s GROUP BY %s HAVING count(*) > 1) repeated(copies)`, rows, whereClause(conditions), commas(k.Values))
}

// movedRows is the undo record of one foreign key. Its copy has a row for each row that moved: the
// columns that identify it as they were after the move, and its earlier values.
type movedRows struct {
	tableCopy

	// Changed names the foreign key's columns, whose earlier values are in onerow_old_N.
	Changed []string `json:"changed"`
}

// repoint updates the referencing rows to point at the survivors. The old and new values are first
// saved in temporary tables, because updating a self-referencing table changes the survivors' ctids.
func (r *removal) repoint(ctx context.Context, references []*reference) error {
	if len(references) == 0 {
		return nil
	}
	r.reportStep("moving references")
	arguments := r.pairs.last.arguments()
	movesOf := func(i int) string { return fmt.Sprintf("pg_temp.onerow_moves_%d", i) }
	for i, ref := range references {
		_, err := r.exec(ctx, "CREATE TEMP TABLE "+movesOf(i)+" ON COMMIT DROP AS "+withPairs+"SELECT * FROM "+ref.movesSQL()+" m", arguments...)
		if err == nil {
			err = r.run(ctx, "ANALYZE "+movesOf(i))
		}
		if err != nil {
			return err
		}
	}
	for i, ref := range references {
		rows, err := r.move(ctx, ref, movesOf(i), arguments)
		if err != nil {
			return err
		}
		r.result.RowsRepointed += rows
	}
	// If a trigger kept a row from being updated, the foreign key's ON DELETE action would hit it.
	for i, ref := range references {
		left, err := r.count(ctx, withPairs+"SELECT count(*) FROM "+ref.referencingRowsSQL(movesOf(i)), arguments...)
		if err != nil {
			return err
		} else if left > 0 {
			return triggerError(fmt.Sprintf("%d rows of %s did not move", left, ref.from.SQL))
		}
	}
	return nil
}

func (r *removal) move(ctx context.Context, ref *reference, moves string, arguments []any) (int64, error) {
	update := fmt.Sprintf(`UPDATE %s r SET %s FROM (SELECT r.tableoid, r.ctid, %s FROM %s) m
		WHERE r.tableoid = m.tableoid AND r.ctid = m.ctid`, ref.from.onlySQL(), ref.formatColumns(", ", "%[2]s = m.new_%[1]d"),
		ref.formatColumns(", ", "r.%[2]s AS old_%[1]d, m.new_%[1]d"), ref.referencingRowsSQL(moves))
	if r.undo == nil {
		return r.exec(ctx, withPairs+update, arguments...)
	}
	identity, err := r.identity(ctx, ref)
	if err != nil {
		return 0, err
	}
	identityList := "r." + strings.Join(columnList(identity), ", r.")
	kept, err := r.createCopy(ctx, movedCopy, fmt.Sprintf("_%d", len(r.undo.Moves)+1), ref.from, identity,
		fmt.Sprintf("SELECT %s, %s FROM %s r WITH NO DATA", identityList, ref.formatColumns(", ", "r.%[2]s AS onerow_old_%[1]d"), ref.from.onlySQL()),
		ref.from.RowSecurity || ref.to.RowSecurity)
	if err != nil {
		return 0, err
	}
	r.undo.Moves = append(r.undo.Moves, movedRows{kept, each(ref.Columns, func(column string) string {
		return identity[slices.Index(columnList(identity), column)].Name
	})})
	return r.exec(ctx, fmt.Sprintf("%s, changed AS (%s RETURNING %s, %s) INSERT INTO %s TABLE changed",
		withPairs, update, identityList, ref.formatColumns(", ", "m.old_%[1]d"), kept.table), arguments...)
}

// identity returns the columns by which undo finds a moved row: the primary key and the foreign
// key, or every column of a table without a primary key.
func (r *removal) identity(ctx context.Context, ref *reference) ([]attribute, error) {
	columns, err := r.attributes(ctx, ref.From)
	if err != nil {
		return nil, err
	}
	primary, err := r.texts(ctx, `SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = $1 AND contype = 'p'`, ref.From)
	return slices.DeleteFunc(columns, func(column attribute) bool {
		return len(primary) > 0 && !slices.Contains(primary, column.Name) && !slices.Contains(ref.Columns, column.SQL)
	}), err
}
