package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// WarnFillNulls is the code of the warnings about fill_nulls.
const WarnFillNulls = "fill_nulls"

// filledColumns returns the columns in which a survivor's NULL takes a loser's value.
func (p *plan) filledColumns() []attribute {
	return slices.DeleteFunc(slices.Clone(p.table.attributes), func(column attribute) bool {
		return !p.rule.Fills(column.Name) || column.Generated || column.NotNull
	})
}

func (p *plan) checkFills(ctx context.Context, ranked *ranking) ([]engines.Warning, error) {
	columns := p.filledColumns()
	if at := slices.IndexFunc(p.table.attributes, func(a attribute) bool { return a.Generated && slices.Contains(p.rule.FillNulls, a.Name) }); at >= 0 {
		return []engines.Warning{guard(WarnFillNulls, "%s is generated, and cannot be filled. Fill the columns that it is made from.", p.table.attributes[at].SQL)}, nil
	} else if len(columns) == 0 {
		return nil, nil
	} else if len(ranked.resent) > 0 {
		return []engines.Warning{guard(WarnFillNulls, "Rows that share a replica identity cannot be filled. Run without fill_nulls.")}, nil
	}
	return p.checkReplication(ctx, p.table.root(), publishedUpdate(columns[0].SQL))
}

// stageFills saves the values that the survivors will take, in the temporary table onerow_fills. They are written only
// once the losers are gone, since a column may be unique.
func (r *removal) stageFills(ctx context.Context, columns []attribute) error {
	r.reportStep("choosing the values that fill NULLs")
	// A loser's reference to another loser is passed on as it would have moved.
	losers := r.table.root().SQL
	if own := slices.DeleteFunc(slices.Clone(r.references), func(ref *reference) bool { return ref.From != r.table.root().OID }); len(own) > 0 && !r.table.inherited() {
		losers = afterMovesSQL(own, columns, "true")
	}
	var offers, names, best, chosen []string
	for i, column := range columns {
		name := fmt.Sprint("value_", i)
		offers, names = append(offers, fmt.Sprintf("CASE WHEN num_nulls(s.%s) = 1 THEN l.%[1]s END AS %s", column.SQL, name)), append(names, name)
		best = append(best, fmt.Sprintf("min(place) FILTER (WHERE num_nulls(%s) = 0) AS %[1]s", name))
		chosen = append(chosen, fmt.Sprintf("(SELECT o.%s FROM onerow_offers o WHERE o.place = best.%[1]s) AS %[1]s", name))
	}
	// The pairs of a key are listed from the best loser to the worst.
	offersSQL := withPairs + fmt.Sprintf(`SELECT * FROM (SELECT given.survivor_table, given.survivor, $5::bigint + given.place AS place, %s
		FROM unnest($1::oid[], $2::tid[], $3::oid[], $4::tid[]) WITH ORDINALITY given(loser_table, loser, survivor_table, survivor, place)
		JOIN %s l ON l.tableoid = given.loser_table AND l.ctid = given.loser
		JOIN %s s ON s.tableoid = given.survivor_table AND s.ctid = given.survivor) offered WHERE num_nonnulls(%s) > 0`,
		commas(offers), losers, r.table.root().SQL, commas(names))
	statement, done := "CREATE TEMP TABLE onerow_offers ON COMMIT DROP AS ", 0
	err := r.pairs.eachBatch(func(batch pairs) error {
		_, err := r.exec(ctx, statement+offersSQL, append(batch.arguments(), done)...)
		statement, done = "INSERT INTO onerow_offers ", done+len(batch)
		return err
	})
	if err != nil {
		return err
	}
	return r.run(ctx, "CREATE INDEX ON onerow_offers (place)", "ANALYZE onerow_offers", fmt.Sprintf(`CREATE TEMP TABLE onerow_fills ON COMMIT DROP AS
		SELECT survivor_table, survivor, %s FROM (SELECT survivor_table, survivor, %s FROM onerow_offers GROUP BY 1, 2) best`, commas(chosen), commas(best)),
		"ANALYZE onerow_fills")
}

// filledRows is the undo record of fill_nulls. Its copy has a row for each survivor that was filled: the columns of
// Identity, and in onerow_filled_N the value that each of Filled took, or NULL.
type filledRows struct {
	tableCopy
	Identity []string `json:"identity"`
	Filled   []string `json:"filled"`
}

// fillNulls writes the staged values. haveMoved means that some survivors have been updated since.
func (r *removal) fillNulls(ctx context.Context, columns []attribute, haveMoved bool) error {
	planned, err := r.count(ctx, "SELECT count(*) FROM onerow_fills")
	if err != nil || planned == 0 {
		return err
	}
	r.reportStep("filling NULLs")
	if haveMoved {
		// currtid2 follows a row to its latest version.
		if err := r.run(ctx, "UPDATE onerow_fills SET survivor = currtid2(survivor_table::regclass::text, survivor)"); err != nil {
			return err
		}
	}
	var assignments, filled []string
	for i, column := range columns {
		assignments = append(assignments, fmt.Sprintf("%s = coalesce(r.%[1]s, f.value_%d)", column.SQL, i))
		filled = append(filled, fmt.Sprintf("CASE WHEN num_nulls(f.value_%d) = 0 THEN r.%s END AS onerow_filled_%d", i, column.SQL, i+1))
	}
	root := r.table.root()
	update := fmt.Sprintf("UPDATE %s r SET %s FROM onerow_fills f WHERE r.tableoid = f.survivor_table AND r.ctid = f.survivor", root.SQL, commas(assignments))
	if r.undo != nil {
		identity, err := r.survivorIdentity(ctx)
		if err != nil {
			return err
		}
		recorded := "r." + strings.Join(columnList(identity), ", r.") + ", " + commas(filled)
		kept, err := r.createCopy(ctx, movedCopy, r.undo.nextEnding(), root, slices.Concat(identity, columns),
			"SELECT "+recorded+" FROM "+root.SQL+" r, onerow_fills f WITH NO DATA", r.table.hasRowSecurity())
		if err != nil {
			return r.explainCopyError(err)
		}
		nameOf := func(column attribute) string { return column.Name }
		r.undo.Filled = &filledRows{tableCopy: kept, Identity: each(identity, nameOf), Filled: each(columns, nameOf)}
		update = fmt.Sprintf("WITH changed AS (%s RETURNING %s) INSERT INTO %s TABLE changed", update, recorded, kept.table)
	}
	r.result.RowsFilled, err = r.exec(ctx, update)
	if rejection := statementError(err); rejection != nil && inClass(rejection.Code, "23") && rejection.Code != foreignKeyViolation {
		return engines.Refused.Errorf("%s: the rows that stay cannot take the removed rows' values: %s. Leave that column out of fill_nulls.", r.name, causeOf(rejection))
	} else if err == nil && r.result.RowsFilled != planned {
		return triggerError(fmt.Sprintf("%d of the rows that stay were not filled", planned-r.result.RowsFilled))
	} else if err != nil {
		return err
	}
	return r.run(ctx, fireDeferredSQL)
}

// survivorIdentity returns the columns by which undo finds a filled row: the primary key, or else all of them.
// The run's key would not do, since rows that the run left alone can share it.
func (r *removal) survivorIdentity(ctx context.Context) ([]attribute, error) {
	primary, err := r.primaryKey(ctx, r.table.root().OID)
	if r.table.inherited() {
		primary = nil
	}
	return slices.DeleteFunc(slices.Clone(r.table.attributes), func(column attribute) bool {
		return len(primary) > 0 && !slices.Contains(primary, column.Name)
	}), err
}

// restoreNulls sets the filled values back to NULL, except those that have changed since.
func (r *restoration) restoreNulls(ctx context.Context, fill filledRows) error {
	resolved, err := r.resolveCopy(ctx, fill.tableCopy)
	if resolved == nil || err != nil {
		return err
	}
	var present, recorded, unchanged, assignments []string
	for _, name := range slices.Sorted(maps.Keys(fill.Columns)) {
		column, at := fill.currentColumn(name, resolved.columns), slices.Index(fill.Filled, name)
		identifies := slices.Contains(fill.Identity, name)
		switch {
		case column == nil && identifies && !r.job.Force:
			return r.refuse("the column %s has been dropped, so the rows that were filled cannot be found.", quoteName(name))
		case column == nil && identifies:
			return nil
		case column == nil:
			continue
		case identifies:
			present, recorded = append(present, "r."+column.SQL), append(recorded, "k."+quoteName(name)+"::"+column.TypeName)
		}
		if at >= 0 {
			isSame := fmt.Sprintf(`r.%s::text = k.onerow_filled_%d::%s::text COLLATE "C"`, column.SQL, at+1, column.TypeName)
			unchanged = append(unchanged, isSame)
			assignments = append(assignments, fmt.Sprintf("%s = CASE WHEN %s THEN NULL ELSE r.%[1]s END", column.SQL, isSame))
		}
	}
	if err := r.refuseHiddenRows(resolved.copy); err != nil || len(assignments) == 0 {
		return err
	}
	// Without a primary key, an identical copy of the row can match too. Only one is taken for the survivor.
	_, err = r.exec(ctx, fmt.Sprintf(`UPDATE %[1]s r SET %[2]s FROM (
			SELECT DISTINCT ON (k.ctid) r.tableoid AS onerow_table, r.ctid AS onerow_row, k.*
			FROM %[1]s r JOIN %[3]s k ON ROW(%[4]s)::text = ROW(%[5]s)::text WHERE %[6]s ORDER BY k.ctid, r.tableoid, r.ctid) k
		WHERE r.tableoid = k.onerow_table AND r.ctid = k.onerow_row`,
		resolved.original.SQL, commas(assignments), resolved.copy.SQL, commas(present), commas(recorded), strings.Join(unchanged, " OR ")))
	return err
}
