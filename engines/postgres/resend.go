package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
)

// checkSharedIdentities finds the rows that stay but have the same replica identity as a loser, which
// a corrupt unique index allows. A subscriber would apply the loser's DELETE to such a row, so the row
// is deleted and inserted again afterwards. An UPDATE would not work, because a subscriber skips an
// UPDATE for a row that it no longer has.
func (p *plan) checkSharedIdentities(ctx context.Context, ranked *ranking, references []*reference) (_ []engines.Warning, err error) {
	if ranked.resent, err = p.sharedIdentities(ctx, ranked.pairs); err != nil || len(ranked.resent) == 0 {
		return nil, err
	}
	shared := fmt.Sprintf("%s the replica identity of a row to remove, so a unique index is corrupt: REINDEX the table after the run.",
		pluralize(int64(len(ranked.resent)), "row that stays has", "rows that stay have"))
	obstacle, err := p.resendBlocker(ctx, ranked.resent, references)
	if obstacle != "" {
		return []engines.Warning{guard(WarnSharedIdentity, "%s Subscribers would lose those rows unless they are deleted and inserted again, "+
			"and that would set off %s. Disable or drop it for the run, or take the table out of replication and copy it anew afterwards.", shared, obstacle)}, err
	}
	return []engines.Warning{warn(WarnSharedIdentity, "%s The run deletes and inserts those rows again, so that subscribers keep them.", shared)}, err
}

// identityGroup is some partitions that have one replica identity, and can be read in one statement.
type identityGroup struct {
	from, columns, hash string
}

// identityGroups returns the groups of each replicated partition or child, by its OID.
func (p *plan) identityGroups(ctx context.Context) (map[uint64][]identityGroup, error) {
	replicated, err := p.replicatedTables(ctx, p.table.root(), publishedDelete)
	if err != nil {
		return nil, err
	}
	groupsOf := map[uint64][]identityGroup{}
	for _, table := range replicated {
		read := p.table
		if p.table.inherited() {
			if read, err = p.tableOf(ctx, []relation{p.table.byOID[table.Leaf]}); err != nil {
				return nil, err
			}
		}
		var identity []expression
		for _, column := range read.attributes {
			if slices.Contains(table.sent.Key, column.SQL) {
				identity = append(identity, read.field(expr.ColumnRef{Path: []string{column.Name}}))
			}
		}
		group := identityGroup{from: read.root().onlySQL(), columns: commas(table.sent.Key), hash: hashSQL(identity)}
		if leaf := uint64(table.Leaf); len(identity) > 0 && !slices.Contains(groupsOf[leaf], group) {
			groupsOf[leaf] = append(groupsOf[leaf], group)
		}
	}
	return groupsOf, nil
}

// sharedIdentities returns the rows that pass the filter, stay, and have the identity of a loser.
func (p *plan) sharedIdentities(ctx context.Context, list *pairList) (addresses, error) {
	groupsOf, err := p.identityGroups(ctx)
	if err != nil || len(groupsOf) == 0 {
		return nil, err
	}
	p.reportStep("checking replica identities")
	shared := map[address]bool{}
	err = list.eachBatch(func(batch pairs) error {
		grouped := map[identityGroup]addresses{}
		for _, loser := range batch.losers() {
			for _, group := range groupsOf[loser.table] {
				grouped[group] = append(grouped[group], loser)
			}
		}
		return p.withoutKeyIndexes(ctx, func() error {
			for group, losers := range grouped {
				if err := p.findEqualIdentities(ctx, group, losers, shared); err != nil {
					return err
				}
			}
			return nil
		}, "nestloop")
	})
	if err != nil || len(shared) == 0 {
		return nil, err
	}
	err = list.eachBatch(func(batch pairs) error {
		for _, one := range batch {
			delete(shared, one.loser)
		}
		return nil
	})
	return slices.Collect(maps.Keys(shared)), err
}

// findEqualIdentities adds to found each row that has the same identity as a different row that is a
// loser. It searches only the loser's partition, since a unique index must include the partition key.
// record_eq compares as the columns' indexes do, whatever search_path is.
func (p *plan) findEqualIdentities(ctx context.Context, group identityGroup, losers addresses, found map[address]bool) error {
	args := append(slices.Clone(p.filterArgs), losers.tables(), losers.tids())
	rows, _ := p.Query(ctx, fmt.Sprintf(`
		WITH identified(oid, tid, hash, identity) AS NOT MATERIALIZED (SELECT tableoid, ctid, %s, ROW(%s) FROM %s)
		SELECT oid, tid FROM identified other WHERE EXISTS (
			SELECT FROM identified loser JOIN unnest($%d::oid[], $%d::tid[]) given(oid, tid) USING (oid, tid)
			WHERE loser.oid = other.oid AND loser.hash = other.hash AND loser.tid <> other.tid AND record_eq(loser.identity, other.identity))`,
		group.hash, group.columns, group.from+whereClause(p.filter), len(args)-1, len(args)), inBinary(args...)...) // Err returns the error.
	defer rows.Close()
	for rows.Next() {
		found[decodeAddress(rows.RawValues()[0], rows.RawValues()[1])] = true
	}
	return rows.Err()
}

// resendBlocker names what would act on the DELETE or the INSERT of a row that stays, or is "".
func (p *plan) resendBlocker(ctx context.Context, survivors addresses, references []*reference) (string, error) {
	for _, on := range []event{onDelete, onInsert} {
		if triggers, err := p.triggers(ctx, p.table.oids(), on); err != nil {
			return "", err
		} else if len(triggers) > 0 {
			return triggerNames(triggers), nil
		}
	}
	list := listOf(each(survivors, func(at address) pair { return pair{at, at} }))
	for _, ref := range references {
		// The count starts at the number of rows repointed to survivors. Self-references count too.
		toSurvivors := *ref
		toSurvivors.Self = false
		if err := p.countReferencingRows(ctx, &toSurvivors, list); err != nil {
			return "", err
		} else if toSurvivors.rows > 0 {
			return fmt.Sprintf("the foreign key %s of %s", ref.Name, ref.from.SQL), nil
		}
	}
	return "", nil
}

// resendSurvivors comes after the losers' DELETE, so that the change stream ends with the survivors.
func (r *removal) resendSurvivors(ctx context.Context) error {
	if len(r.resent) == 0 {
		return nil
	}
	r.reportStep("sending the rows that stay again")
	selections, err := r.table.wholeRows(r.resent)
	if err != nil {
		return err
	}
	missed := int64(len(r.resent))
	for _, selected := range selections {
		columns, err := r.attributes(ctx, selected.relation.OID)
		if err != nil {
			return err
		}
		stored := commas(columnList(slices.DeleteFunc(columns, func(a attribute) bool { return a.Generated })))
		rows, err := r.exec(ctx, fmt.Sprintf("WITH resent AS (DELETE FROM %s RETURNING %s) INSERT INTO %s (%[2]s) OVERRIDING SYSTEM VALUE TABLE resent",
			selected.from, stored, selected.relation.SQL), selected.args...)
		if err != nil {
			return err
		}
		missed -= rows
	}
	if missed != 0 {
		return engines.Failed.Errorf("%s: %d of the rows that stay could not be sent again.", r.name, missed)
	}
	return r.run(ctx, fireDeferredSQL)
}
