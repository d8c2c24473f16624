package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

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
	for _, merge := range r.merges {
		if err := r.removeColliding(ctx, merge); err != nil {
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
	kept, err := r.createCopy(ctx, movedCopy, r.undo.nextEnding(), ref.from, identity,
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
	primary, err := r.primaryKey(ctx, ref.From)
	return slices.DeleteFunc(columns, func(column attribute) bool {
		return len(primary) > 0 && !slices.Contains(primary, column.Name) && !slices.Contains(ref.Columns, column.SQL)
	}), err
}
