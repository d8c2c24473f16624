package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
)

// A tombstone holds the key and the order values of a delete marker that a run removed, so that a row which arrives
// late cannot bring the key back. Each rule has one table of them. A run that deletes keys replaces that table with a
// new one, because a copy that is kept out of a publication cannot be added to: see finishCopy.

// tombstoneTables finds the table's tombstones, under every rule.
func (s *session) tombstoneTables(ctx context.Context, table *table) (found []keptRun, err error) {
	runs, err := s.keptRuns(ctx, table.ID)
	for i := 0; err == nil && i < len(runs); i++ {
		if runs[i].record.Rule == "" || runs[i].record.TableID != table.ID {
			continue
		}
		// Any user can write a comment, and a forged tombstone would delete rows.
		var isTrusted bool
		err = s.QueryRow(ctx, "SELECT has_table_privilege(relowner, $2::oid, 'DELETE') FROM pg_class WHERE oid = $1", runs[i].OID, table.root().OID).Scan(&isTrusted)
		if err == nil && isTrusted {
			err = s.findTables(ctx, &runs[i])
			found = append(found, runs[i])
		}
	}
	return found, err
}

func (p *plan) findTombstones(ctx context.Context) error {
	found, err := p.tombstoneTables(ctx, p.table)
	p.tombstones = slices.DeleteFunc(found, func(run keptRun) bool { return run.record.Rule != p.rule.TombstoneID() })
	for _, run := range p.tombstones {
		if !run.MayDrop {
			return engines.Refused.Errorf("%s: the keys that earlier runs deleted are in %s, which another role owns. "+
				"Connect as that role, or make this one its owner.", p.name, quoteName(run.Name))
		}
	}
	return err
}

// rankedColumns names the key and order values in a table of tombstones, and in rankedRows.
func (p *plan) rankedColumns() (keys, order []string) {
	for i := range p.keys {
		keys = append(keys, fmt.Sprintf("key_%d", i))
	}
	for i := range p.rule.Order {
		order = append(order, fmt.Sprintf("order_%d", i))
	}
	return keys, order
}

// rankedValues selects the values of rankedColumns from the table's own rows.
func (p *plan) rankedValues() string {
	own := p.ownRows()
	return commas(append(each(own.keys, func(key expression) string { return key.sql }), own.order...))
}

func quoteTime(instant time.Time) string {
	return quoteText(instant.UTC().Format(time.RFC3339Nano)) + "::timestamptz"
}

// liveTombstones returns a FROM and WHERE clause for the tombstones that have neither expired nor been undone.
func (p *plan) liveTombstones(run keptRun) string {
	holder := run.tables[slices.IndexFunc(run.tables, func(t keptTable) bool { return t.OID == run.OID })]
	return fmt.Sprintf("%s WHERE until > %s AND run <> ALL (ARRAY[%s]::text[])", holder.SQL, quoteTime(p.job.Now), commas(each(run.record.Void, quoteText)))
}

// rankedRows returns ownRows together with the tombstones. Those have the lowest address, and so rank as if they
// had been written first.
func (p *plan) rankedRows() rowSource {
	own := p.ownRows()
	if len(p.tombstones) == 0 {
		return own
	}
	keys, order := p.rankedColumns()
	columns := commas(slices.Concat(keys, order))
	parts := []string{fmt.Sprintf("SELECT tableoid, ctid, %s, %s FROM %s", own.isMarker, p.rankedValues(), own.sql())}
	for _, run := range p.tombstones {
		parts = append(parts, fmt.Sprintf("SELECT 0::oid, '(0,0)'::tid, true, %s FROM %s AND created > %s",
			columns, p.liveTombstones(run), quoteTime(p.job.Now.Add(-p.job.Action.TombstoneWindow()))))
	}
	all := rowSource{
		from: fmt.Sprintf("(%s) ranked(tableoid, ctid, is_marker, %s)", strings.Join(parts, " UNION ALL "), columns),
		keys: slices.Clone(p.keys), order: order, isMarker: "is_marker",
	}
	for i := range all.keys {
		all.keys[i].sql = keys[i]
	}
	return all
}

// rememberDeletes replaces the rule's tombstones with those that still count and one for each marker of a deleted key.
func (r *removal) rememberDeletes(ctx context.Context) error {
	window := r.job.Action.TombstoneWindow()
	if r.result.KeysDeleted == 0 || window == 0 {
		return nil
	}
	r.reportStep("remembering deleted keys")
	record := r.newRecord(0)
	record.Rule, record.Created = r.rule.TombstoneID(), time.Now().UTC()
	record.Expires = record.Created.Add(window)
	values := fmt.Sprintf("%s, %s::text, %s, %s", r.rankedValues(), quoteText(r.job.ID()), quoteTime(record.Created), quoteTime(record.Expires))
	keys, order := r.rankedColumns()
	r.copyID = cmp.Or(r.copyID, r.runID)
	created, err := r.createCopy(ctx, deletedCopy, "", r.table.root(), nil, fmt.Sprintf("SELECT * FROM (SELECT %s FROM %s) markers(%s, run, created, until) WITH NO DATA",
		values, r.table.root().SQL, commas(slices.Concat(keys, order))), r.table.hasRowSecurity())
	if err != nil {
		return err
	}
	err = r.pairs.eachBatch(func(batch pairs) error {
		_, rows := batch.split()
		selections, err := r.table.selections(rows, false)
		for i := 0; err == nil && i < len(selections); i++ {
			_, err = r.exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s AND %s", created.table, values, selections[i].from, r.isMarker), selections[i].args...)
		}
		return err
	})
	for _, old := range r.tombstones {
		if old.record.Expires.After(record.Expires) {
			record.Expires = old.record.Expires
		}
		if err == nil {
			err = r.run(ctx, append([]string{"INSERT INTO " + created.table + " SELECT * FROM " + r.liveTombstones(old)}, old.dropStatements()...)...)
		}
	}
	if err == nil {
		err = r.finishCopy(ctx, &created, false)
	}
	if err != nil {
		return err
	}
	record.Parts = []tableCopy{created}
	return r.writeRecord(ctx, created.Copy, *record)
}

// voidTombstones makes later runs ignore the tombstones of a run that is being undone.
func (r *restoration) voidTombstones(ctx context.Context, runID string) error {
	found, err := r.tombstoneTables(ctx, r.table)
	for i := 0; err == nil && i < len(found); i++ {
		if found[i].MayDrop {
			found[i].record.Void = append(found[i].record.Void, runID)
			err = r.writeRecord(ctx, found[i].OID, found[i].record)
		}
	}
	return err
}
