package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
)

// The statements that act on rows by address. The rows' FROM and WHERE take the place of %s.
const (
	countSQL  = "SELECT count(*) FROM %s"
	deleteSQL = "DELETE FROM %s"
	// FOR KEY SHARE would let another writer change the survivor's key.
	lockSQL = "SELECT count(*) FROM (SELECT FROM %s FOR SHARE) locked"
)

const (
	// The subquery hides the array's length from the planner, which would otherwise choose a sequential
	// scan over a TID scan for many rows.
	atTIDs = " WHERE ctid = ANY ((SELECT $1::tid[])::tid[])"
	// On a parent table the planner is left to choose, since a TID scan has to try every partition.
	atAddresses = " WHERE (tableoid, ctid) IN (SELECT * FROM unnest($2::oid[], $1::tid[]))"
)

// selection is some rows of one relation, as a statement's FROM and WHERE with their arguments.
type selection struct {
	relation relation
	from     string
	args     []any
}

// byLeaf addresses each partition or child by its own name, which is the fastest way.
func (t *table) byLeaf(rows addresses) ([]selection, error) {
	var selections []selection
	for rows = rows.distinct(); len(rows) > 0; {
		oid := rows[0].table
		leaf, known := t.byOID[uint32(oid)]
		if !known {
			return nil, engines.Refused.Errorf("%s: some rows are stored outside the table and its partitions, "+
				"as in a distributed table, and cannot be addressed.", t.Table)
		}
		count := slices.IndexFunc(rows, func(row address) bool { return row.table != oid })
		if count < 0 {
			count = len(rows)
		}
		selections = append(selections, selection{leaf, leaf.onlySQL() + atTIDs, inBinary(rows[:count].tids())})
		rows = rows[count:]
	}
	return selections, nil
}

// selections addresses the rows in one statement on the parent if that is asked for, or if the
// role has its rights only there.
func (t *table) selections(rows addresses, throughParent bool) ([]selection, error) {
	throughParent = throughParent || slices.ContainsFunc(t.tree, func(r relation) bool {
		return !r.MaySelect || !r.MayUpdate || !r.MayDelete
	})
	if len(t.tree) == 1 || !throughParent {
		return t.byLeaf(rows)
	}
	rows = rows.distinct()
	return []selection{{t.root(), t.root().SQL + atAddresses, inBinary(rows.tids(), rows.tables())}}, nil
}

// wholeRows addresses the rows so that all of their columns can be read, an inheritance child's own too.
func (t *table) wholeRows(rows addresses) ([]selection, error) {
	if t.inherited() {
		return t.byLeaf(rows)
	}
	return t.selections(rows, false)
}

// apply runs one of the statements above, and returns how many of the rows it missed.
func (s *session) apply(ctx context.Context, statement string, t *table, rows addresses, throughParent bool) (missed int64, err error) {
	rows = rows.distinct()
	selections, err := t.selections(rows, throughParent)
	if err != nil {
		return 0, err
	}
	run := s.count
	if statement == deleteSQL {
		run = s.exec
	}
	missed = int64(len(rows))
	for _, selected := range selections {
		reached, err := run(ctx, fmt.Sprintf(statement, selected.from), selected.args...)
		if err != nil {
			return 0, err
		}
		missed -= reached
	}
	return missed, nil
}

// lockSurvivors holds the survivors until the commit. If one has changed since our snapshot, the
// server fails the transaction, and it starts again.
func (s *session) lockSurvivors(ctx context.Context, t *table, list *pairList) error {
	s.reportStep("locking the rows that stay")
	return list.eachBatch(func(batch pairs) error {
		missed, err := s.apply(ctx, lockSQL, t, batch.survivors(), false)
		if err == nil && missed != 0 {
			return engines.Failed.Errorf("%s: %d of the rows that stay could not be locked.", s.name, missed)
		}
		return err
	})
}
