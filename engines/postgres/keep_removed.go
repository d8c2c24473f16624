package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
)

const (
	defaultUndoWindow = 14 * engines.Day
	// keyDeletedColumn is added to the removed rows of a run that deleted keys. It is true for those keys' rows.
	keyDeletedColumn = "onerow_key_deleted"
	// keepRemovedHint ends the message of every refusal to keep the removed rows.
	keepRemovedHint = "Or use --keep-removed=false, with no --backup, for a run that cannot be undone."
)

// undoWindow says whether the action keeps the removed rows, and for how long. Those that the user
// asked for stay until the user drops them, and have no window.
func undoWindow(action engines.Action) (keeps bool, window time.Duration) {
	switch {
	case action.Backup:
		return true, 0
	case action.KeepRemoved != nil:
		return *action.KeepRemoved, 0
	}
	window = action.UndoWindow(defaultUndoWindow)
	return window > 0, window
}

// planUndo sets whether the run can be undone, and adds the guards against keeping its rows.
func (p *plan) planUndo(ctx context.Context, found *engines.ScanResult) error {
	action := p.job.Action
	found.Reversible, found.KeptFor = undoWindow(action)
	if root := p.table.root(); found.KeysDeleted > 0 && action.TombstoneWindow() > 0 && !root.MayAdd {
		found.Warnings = append(found.Warnings, guard(WarnPrivileges,
			"To remember deleted keys, this role needs CREATE ON SCHEMA %s. Grant that, or use --remember-deletes 0.", quoteName(root.Schema)))
	}
	if !found.Reversible || found.RowsToRemove == 0 {
		return nil
	}
	obstacles, err := p.checkCanKeepRows(ctx)
	if len(obstacles) > 0 && found.KeptFor > 0 && action.UndoFor == "" && p.removesExactCopies() {
		found.Reversible, found.KeptFor, obstacles = false, 0, nil
	}
	found.Warnings = append(found.Warnings, obstacles...)
	return err
}

// removesExactCopies reports whether each removed row is identical to its survivor, so that no data is
// lost.
func (p *plan) removesExactCopies() bool {
	return p.rule.Lossless() && !slices.ContainsFunc(p.table.attributes, attribute.equatesDifferentValues)
}

func (p *plan) checkCanKeepRows(ctx context.Context) ([]engines.Warning, error) {
	var grants []string
	if root := p.table.root(); !root.MayAdd {
		grants = append(grants, "CREATE ON SCHEMA "+quoteName(root.Schema))
	}
	for _, part := range p.table.parts() {
		if !part.MaySelect {
			grants = append(grants, "SELECT ON "+part.SQL)
		}
	}
	if len(grants) > 0 {
		return []engines.Warning{guard(WarnPrivileges, "To keep the removed rows for an undo, this role needs %s. Grant that. %s",
			strings.Join(grants, " and "), keepRemovedHint)}, nil
	}
	if !p.table.hasRowSecurity() {
		return nil, nil
	}
	if published, err := p.publishesNewTables(ctx); err != nil || !published {
		return nil, err
	}
	return p.checkViewExposure(ctx)
}

func (r *removal) keepLosers(ctx context.Context) error {
	if !r.result.Reversible {
		return nil
	}
	r.reportStep("keeping the rows to remove")
	copies, err := r.copyParts(ctx, removedCopy, "WITH NO DATA")
	if err != nil {
		return r.explainCopyError(err)
	}
	r.undo = r.newRecord(r.pairs.count)
	r.undo.Keys, r.undo.Except, r.undo.Parts = r.job.Action.Keys, r.job.Action.Except, copies
	r.undo.DeletedKeyRows = r.result.DeletedKeyRows
	if r.undo.DeletedKeyRows > 0 {
		if err := r.run(ctx, "ALTER TABLE "+copies[0].table+" ADD COLUMN "+keyDeletedColumn+" boolean NOT NULL DEFAULT false"); err != nil {
			return r.explainCopyError(err)
		}
	}
	var kept int64
	err = r.pairs.eachBatch(func(batch pairs) error {
		duplicates, ofDeletedKeys := batch.split()
		for isKeyDeleted, rows := range map[bool]addresses{false: duplicates, true: ofDeletedKeys} {
			copied, err := r.copyRows(ctx, copies, rows, isKeyDeleted)
			if err != nil {
				return err
			}
			kept += copied
		}
		return nil
	})
	if err == nil && kept != r.pairs.count {
		return engines.Failed.Errorf("%s: only %d of the %d rows to remove could be kept.", r.name, kept, r.pairs.count)
	}
	return r.explainCopyError(err)
}

// explainCopyError turns the server's rejection of a copy, for example by an event trigger, into a
// refusal.
func (r *removal) explainCopyError(err error) error {
	rejection := statementError(err)
	if rejection == nil || inClass(rejection.Code, "XX", "58", outOfMemory) {
		return err
	}
	return engines.Refused.Errorf("%s: the removed rows cannot be kept for an undo: %s. Fix that on the server. %s", r.name, causeOf(rejection), keepRemovedHint)
}

func (r *removal) copyRows(ctx context.Context, copies []tableCopy, rows addresses, isKeyDeleted bool) (kept int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	selections, err := r.table.wholeRows(rows)
	for i := 0; err == nil && i < len(selections); i++ {
		// A partition's rows go to the copy of the root, whose columns may be in another order.
		into := copies[max(0, slices.IndexFunc(copies, func(c tableCopy) bool { return c.Original == selections[i].relation.OID }))]
		columns := commas(each(slices.Sorted(maps.Keys(into.Columns)), func(name string) string { return quoteName(name) }))
		values := columns
		if isKeyDeleted {
			columns, values = columns+", "+keyDeletedColumn, values+", true"
		}
		var inserted int64
		inserted, err = r.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", into.table, columns, values, selections[i].from), selections[i].args...)
		kept += inserted
	}
	return kept, err
}

func (r *removal) recordUndo(ctx context.Context) error {
	if r.undo == nil {
		return nil
	}
	for _, created := range r.undo.copies() {
		if err := r.finishCopy(ctx, created, false); err != nil {
			return r.explainCopyError(err)
		}
	}
	// The window starts now, since the run may have taken longer than it.
	if r.result.KeptFor > 0 {
		r.undo.Created = time.Now().UTC()
		r.undo.Expires = r.undo.Created.Add(r.result.KeptFor)
	}
	r.result.RemovedTable = r.nameOfCopy(removedCopy).String()
	return r.writeRecord(ctx, r.undo.Parts[0].Copy, *r.undo)
}
