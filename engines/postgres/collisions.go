package postgres

import (
	"context"
	"fmt"
	"slices"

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

// collisions are the rows of one referencing table that would break a unique constraint if they moved. Each is the
// loser of a pair, whose survivor is the row that it would collide with.
type collisions struct {
	table *table
	pairs pairs
}

// checkUniqueViolations finds the unique constraints that the moves would break. With "references: merge", it plans to
// remove the rows that would break them.
func (p *plan) checkUniqueViolations(ctx context.Context, references []*reference, all pairs) ([]engines.Warning, error) {
	var warnings []engines.Warning
	p.merges = nil
	for moving := slices.DeleteFunc(slices.Clone(references), func(r *reference) bool { return r.rows == 0 }); len(moving) > 0; {
		isSameTable := func(r *reference) bool { return r.From == moving[0].From }
		sameTable := slices.DeleteFunc(slices.Clone(moving), func(r *reference) bool { return !isSameTable(r) })
		moving = slices.DeleteFunc(slices.Clone(moving), isSameTable)
		more, err := p.checkCollisionsIn(ctx, sameTable, all)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	return warnings, nil
}

func (p *plan) checkCollisionsIn(ctx context.Context, sameTable []*reference, all pairs) (warnings []engines.Warning, _ error) {
	from := sameTable[0].from
	keys, err := p.uniqueKeys(ctx, sameTable)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	columns, err := p.attributes(ctx, from.OID)
	if err != nil {
		return nil, err
	}
	rows := afterMovesSQL(sameTable, columns, sameTable[0].notRemovedSQL())
	merges, advice := p.job.Action.References == engines.MergeReferences, "Use --references merge to keep one row of each collision."
	if sameTable[0].Self {
		merges, advice = false, "They are rows of this table with other keys, so change or remove them first."
	}
	var colliding pairs
	for _, key := range keys {
		found, err := p.findCollisions(ctx, key, rows, all, colliding)
		switch {
		case err != nil:
			return nil, err
		case len(found) > 0 && !merges:
			warnings = append(warnings, guard(WarnReferences, "Moving the rows of %s would break its unique constraint %s for %d of them. %s",
				from.SQL, key.Name, len(found), advice))
		default:
			colliding = append(colliding, found...)
		}
	}
	if len(colliding) == 0 {
		return warnings, nil
	}
	return p.planMerge(ctx, from, colliding)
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

// afterMovesSQL is the rows of a referencing table that meet a condition on r, as they would be once all of its
// references have moved. Beside the columns, it has tableoid, ctid and onerow_moved.
func afterMovesSQL(references []*reference, columns []attribute, condition string) string {
	from := references[0].from.onlySQL() + " r"
	var losers []string
	for i, ref := range references {
		from += fmt.Sprintf(" LEFT JOIN %s m%d ON %s", ref.movesSQL(), i, ref.joinCondition(fmt.Sprintf("m%d", i)))
		losers = append(losers, fmt.Sprintf("m%d.loser", i))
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
	return fmt.Sprintf("(SELECT r.tableoid, r.ctid, num_nonnulls(%s) > 0 AS onerow_moved, %s FROM %s WHERE %s)", commas(losers), commas(values), from, condition)
}

// findCollisions leaves out the rows that already collide on another key. A row that does not move is the one that stays.
func (p *plan) findCollisions(ctx context.Context, key uniqueKey, rows string, all, known pairs) (found pairs, _ error) {
	conditions := []string{key.Filter, "NOT EXISTS (SELECT FROM unnest($5::oid[], $6::tid[]) known(oid, tid) WHERE known.oid = r.tableoid AND known.tid = r.ctid)"}
	if key.NullsDistinct {
		conditions = append(conditions, "num_nulls("+commas(key.Values)+") = 0")
	}
	results, _ := p.Query(ctx, withPairs+fmt.Sprintf(`
		SELECT tableoid, ctid, kept_table, kept FROM (
			SELECT tableoid, ctid, onerow_moved, row_number() OVER copies AS place, first_value(tableoid) OVER copies AS kept_table, first_value(ctid) OVER copies AS kept
			FROM %s r%s WINDOW copies AS (PARTITION BY %s ORDER BY onerow_moved, tableoid, ctid)) ranked
		WHERE place > 1 AND onerow_moved`, rows, whereClause(conditions), commas(key.Values)),
		append(all.arguments(), known.losers().tables(), known.losers().tids())...) // Err returns the error.
	defer results.Close()
	for limit := p.engine.resources.Memory.Limit() / bytesPerPair; results.Next(); {
		if int64(len(known)+len(found)) == limit {
			return nil, engines.Refused.Errorf("%s: more than %d referencing rows would collide. Use --where, or raise --memory-limit.", p.name, limit)
		}
		values := results.RawValues()
		found = append(found, pair{decodeAddress(values[0], values[1]), decodeAddress(values[2], values[3])})
	}
	return found, results.Err()
}

// planMerge checks that removing the colliding rows takes nothing else with it.
func (p *plan) planMerge(ctx context.Context, from relation, colliding pairs) ([]engines.Warning, error) {
	refuse := func(format string, args ...any) ([]engines.Warning, error) {
		return []engines.Warning{guard(WarnReferences, "%s of %s would collide, and cannot be merged: %s.",
			rowCount(int64(len(colliding))), from.SQL, fmt.Sprintf(format, args...))}, nil
	}
	if kept := colliding.winners().distinct(); len(append(colliding.losers(), kept...).distinct()) < len(colliding)+len(kept) {
		return refuse("a row that stays under one unique constraint goes under another. Merge them by hand")
	} else if !from.MayDelete {
		return refuse("this role needs DELETE ON %s", from.SQL)
	}
	merged, err := p.describe(ctx, from.OID)
	if err != nil {
		return nil, err
	}
	references, err := p.foreignKeysTo(ctx, merged)
	for i := 0; err == nil && i < len(references); i++ {
		if unseen := references[i].checkVisible(); len(unseen) > 0 {
			return unseen, nil
		}
		if err = p.countReferencingRows(ctx, references[i], listOf(colliding)); references[i].rows > 0 {
			return refuse("the foreign key %s of %s points at them. Merge them by hand", references[i].Name, references[i].from.SQL)
		}
	}
	if err != nil {
		return nil, err
	}
	p.merges = append(p.merges, collisions{merged, colliding})
	unpublishable, err := p.checkReplication(ctx, from, publishedDelete)
	return append(unpublishable, warn(WarnReferences, "The run removes %s of %s that would then repeat another.", rowCount(int64(len(colliding))), from.SQL)), err
}

// removeColliding deletes the colliding rows, and keeps them for an undo.
func (r *removal) removeColliding(ctx context.Context, merge collisions) error {
	if err := r.lockSurvivors(ctx, merge.table, listOf(merge.pairs)); err != nil {
		return err
	}
	from := merge.table.root()
	selections, err := merge.table.selections(merge.pairs.losers(), true)
	if err != nil {
		return err
	}
	statement := fmt.Sprintf(deleteSQL, selections[0].from)
	if r.undo != nil {
		kept, err := r.createCopy(ctx, movedCopy, r.undo.nextEnding(), from, merge.table.attributes, "SELECT * FROM "+from.onlySQL()+" WITH NO DATA",
			from.RowSecurity || r.table.hasRowSecurity())
		if err != nil {
			return r.explainCopyError(err)
		}
		r.undo.Merged = append(r.undo.Merged, kept)
		statement = fmt.Sprintf("WITH merged AS (%s RETURNING %s) INSERT INTO %s TABLE merged", statement, commas(columnList(merge.table.attributes)), kept.table)
	}
	removed, err := r.exec(ctx, statement, selections[0].args...)
	if r.result.RowsMerged += removed; err == nil && removed != int64(len(merge.pairs)) {
		return triggerError(fmt.Sprintf("%d colliding rows of %s were not removed", int64(len(merge.pairs))-removed, from.SQL))
	}
	return err
}
