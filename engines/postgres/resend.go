package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
)

// checkSharedIdentities finds the survivors that have a loser's replica identity, as a corrupt
// index allows. A subscriber would take the loser's DELETE for theirs, so they are sent again
// after it. An UPDATE would not do: a subscriber skips that for a row which it no longer has.
func (p *plan) checkSharedIdentities(ctx context.Context, ranked *ranking, references []*reference) (_ []engines.Warning, err error) {
	if ranked.resent, err = p.sharedIdentities(ctx, ranked.pairs); err != nil || len(ranked.resent) == 0 {
		return nil, err
	}
	shared := fmt.Sprintf("%s the replica identity of a row to remove, so a unique index is corrupt: REINDEX the table after the run.",
		counted(int64(len(ranked.resent)), "row that stays has", "rows that stay have"))
	obstacle, err := p.obstacleToResending(ctx, ranked.resent, references)
	if obstacle != "" {
		return []engines.Warning{guard(WarnSharedIdentity, "%s Subscribers would lose those rows unless they are deleted and inserted again, "+
			"and that would set off %s. Disable or drop it for the run, or take the table out of replication and copy it anew afterwards.", shared, obstacle)}, err
	}
	return []engines.Warning{warn(WarnSharedIdentity, "%s The run deletes and inserts those rows again, so that subscribers keep them.", shared)}, err
}

// identityGroup is some partitions that have one replica identity, and can be read in one statement.
type identityGroup struct {
	from, columns string
}

func (p *plan) sharedIdentities(ctx context.Context, list *pairList) (addresses, error) {
	replicated, err := p.replicatedTables(ctx, p.table.root(), publishedDelete)
	if err != nil || len(replicated) == 0 {
		return nil, err
	}
	groupsOf := map[uint64][]identityGroup{}
	for _, table := range replicated {
		group := identityGroup{from: p.table.root().own(), columns: commas(table.sent.Key)}
		if p.table.inherited() {
			group.from = p.table.byOID[table.Leaf].own()
		}
		if leaf := uint64(table.Leaf); group.columns != "" && !slices.Contains(groupsOf[leaf], group) {
			groupsOf[leaf] = append(groupsOf[leaf], group)
		}
	}
	var shared addresses
	err = list.eachBatch(func(batch pairs) error {
		grouped := map[identityGroup]pairs{}
		for _, one := range batch {
			// A unique index of a partitioned table holds the columns that choose the partition.
			if one.loser.table != one.survivor.table {
				continue
			}
			for _, group := range groupsOf[one.loser.table] {
				grouped[group] = append(grouped[group], one)
			}
		}
		for group, some := range grouped {
			found, err := p.withEqualIdentity(ctx, group, some)
			if shared = append(shared, found...); err != nil {
				return err
			}
		}
		return nil
	})
	return shared.distinct(), err
}

// withEqualIdentity compares records, whose equality is that of their columns' indexes whatever search_path is.
func (p *plan) withEqualIdentity(ctx context.Context, group identityGroup, some pairs) (survivors addresses, err error) {
	rows, _ := p.Query(ctx, withPairs+fmt.Sprintf(`, identified(oid, tid, identity) AS NOT MATERIALIZED (SELECT tableoid, ctid, ROW(%s) FROM %s)
		SELECT s.oid, s.tid FROM pair JOIN identified l ON l.oid = loser_table AND l.tid = loser
			JOIN identified s ON s.oid = survivor_table AND s.tid = survivor
		WHERE record_eq(l.identity, s.identity)`, group.columns, group.from), some.arguments()...) // Err returns the error.
	defer rows.Close()
	for rows.Next() {
		survivors = append(survivors, decodeAddress(rows.RawValues()[0], rows.RawValues()[1]))
	}
	return survivors, rows.Err()
}

// obstacleToResending names what would act on the DELETE or the INSERT of a row that stays, or is "".
func (p *plan) obstacleToResending(ctx context.Context, survivors addresses, references []*reference) (string, error) {
	for _, on := range []event{onDelete, onInsert} {
		if triggers, err := p.triggers(ctx, p.table.oids(), on); err != nil {
			return "", err
		} else if len(triggers) > 0 {
			return triggerNames(triggers), nil
		}
	}
	list := listOf(each(survivors, func(at address) pair { return pair{at, at} }))
	for _, ref := range references {
		// Added to the rows that are moved to survivors. Those of the table itself count too.
		toSurvivors := *ref
		toSurvivors.Self = false
		if err := p.countPointing(ctx, &toSurvivors, list); err != nil {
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
	r.doing("sending the rows that stay again")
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
		if missed -= rows; err != nil {
			return err
		}
	}
	if missed != 0 {
		return engines.Failed.Errorf("%s: %d of the rows that stay could not be sent again.", r.name, missed)
	}
	return r.run(ctx, fireDeferred)
}
