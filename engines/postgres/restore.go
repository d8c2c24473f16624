package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// resolvedCopy is a copy and its original, as they are in the catalog now.
type resolvedCopy struct {
	original, copy relation
	columns        []attribute
}

// resolveCopy returns nil if either table has been dropped and the undo is forced.
func (r *restoration) resolveCopy(ctx context.Context, part tableCopy) (*resolvedCopy, error) {
	original, hasOriginal, err := r.relationByOID(ctx, part.Original)
	if err != nil {
		return nil, err
	}
	kept, hasCopy, err := r.relationByOID(ctx, part.Copy)
	switch {
	case err != nil:
		return nil, err
	case hasOriginal && hasCopy:
		columns, err := r.attributes(ctx, part.Original)
		return &resolvedCopy{original, kept, columns}, err
	case r.job.Force:
		return nil, nil
	}
	return nil, r.refuse("a table that the run changed or made has been dropped, so not everything can be put back.")
}

// insert puts all parts back in one statement, since their rows may refer to each other. New
// columns get their defaults, and generated ones are computed again.
func (r *restoration) insert(ctx context.Context, parts []tableCopy, compare bool) (int64, error) {
	var statements, inserted, wanted []string
	for i, part := range parts {
		resolved, err := r.resolveCopy(ctx, part)
		if err != nil {
			return 0, err
		} else if resolved == nil {
			continue
		}
		var currentColumns, copyColumns, typed []string
		for _, name := range slices.Sorted(maps.Keys(part.Columns)) {
			if column := part.currentColumn(name, resolved.columns); column != nil && !column.Generated {
				currentColumns, copyColumns = append(currentColumns, column.SQL), append(copyColumns, quoteName(name))
				typed = append(typed, quoteName(name)+"::"+column.TypeName)
			}
		}
		insert := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
			resolved.original.SQL, commas(currentColumns), commas(copyColumns), resolved.copy.onlySQL())
		if len(parts) == 1 && !compare {
			return r.exec(ctx, insert)
		}
		statements = append(statements, fmt.Sprintf("part_%d AS (%s RETURNING ROW(%s)::text)", i, insert, commas(currentColumns)))
		inserted = append(inserted, fmt.Sprintf("SELECT * FROM part_%d", i))
		wanted = append(wanted, fmt.Sprintf("SELECT ROW(%s)::text FROM %s", commas(typed), resolved.copy.onlySQL()))
	}
	if len(statements) == 0 {
		return 0, nil
	}
	var restored, altered int64
	err := r.QueryRow(ctx, fmt.Sprintf(`WITH %s, inserted AS (%s)
		SELECT (SELECT count(*) FROM inserted), (SELECT count(*) FROM ((%s) EXCEPT ALL TABLE inserted) altered)`,
		commas(statements), strings.Join(inserted, " UNION ALL "), strings.Join(wanted, " UNION ALL "))).Scan(&restored, &altered)
	if err == nil && compare && altered > 0 {
		return 0, triggerError(fmt.Sprintf("%d rows would not come back as they were (--force accepts that)", altered))
	}
	return restored, err
}

// moveBack points the repointed rows at the restored rows again. A row that has since been deleted or
// pointed elsewhere is left alone. Among identical rows, it reverts as many as were repointed.
func (r *restoration) moveBack(ctx context.Context, move movedRows) error {
	resolved, err := r.resolveCopy(ctx, move.tableCopy)
	if resolved == nil || err != nil {
		return err
	}
	var currentColumns, copyColumns, assignments []string
	for _, name := range slices.Sorted(maps.Keys(move.Columns)) {
		column := move.currentColumn(name, resolved.columns)
		if column == nil {
			continue
		}
		currentColumns, copyColumns = append(currentColumns, column.SQL), append(copyColumns, quoteName(name)+"::"+column.TypeName)
		if at := slices.Index(move.Changed, name); at >= 0 {
			assignments = append(assignments, fmt.Sprintf("%s = (kept.row).onerow_old_%d", column.SQL, at+1))
		}
	}
	if len(assignments) < len(move.Changed) {
		return nil // The foreign key was dropped with its column.
	}
	if err := r.refuseHiddenRows(resolved.original, resolved.copy); err != nil {
		return err
	}
	_, err = r.exec(ctx, fmt.Sprintf(`
		WITH kept AS (
			SELECT *, row_number() OVER (PARTITION BY identity) AS place
			FROM (SELECT ROW(%[1]s)::text AS identity, (onerow_kept.*)::%[2]s AS row FROM %[2]s onerow_kept) named),
		present AS (
			SELECT *, row_number() OVER (PARTITION BY identity) AS place
			FROM (SELECT ROW(%[3]s)::text AS identity, tableoid, ctid FROM %[4]s) named WHERE identity IN (SELECT identity FROM kept))
		UPDATE %[4]s r SET %[5]s FROM present JOIN kept USING (identity, place)
		WHERE r.tableoid = present.tableoid AND r.ctid = present.ctid`,
		commas(copyColumns), resolved.copy.SQL, commas(currentColumns), resolved.original.onlySQL(), commas(assignments)))
	return err
}
