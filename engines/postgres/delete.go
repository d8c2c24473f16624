package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Delete implements engines.Engine. It ranks the rows and checks the guards again in its own
// transaction, so it needs nothing from the scan result and never fails as Outdated.
func (e *Engine) Delete(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Removal, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Removal, error) {
		s.runID, s.attempt = job.RunID, attempt
		earlier, err := s.resolveCommit(ctx, job.Run)
		if err != nil {
			return engines.Removal{}, err
		} else if earlier != nil {
			return *earlier, nil
		}
		cachedFilter := e.hashFilters.take(job.Run)
		removed, err := withPlan(ctx, s, job, writeAccess, func(p *plan, ctx context.Context) (engines.Removal, error) {
			return p.remove(ctx, cachedFilter)
		})
		if err == nil {
			removed.Warnings = append(removed.Warnings, s.dropExpired(ctx, job)...)
		}
		return removed, err
	})
}

// removal is the work of the deleting transaction.
type removal struct {
	*plan

	pairs      *pairList
	references []*reference
	// resent are the survivors that are deleted and inserted again, so that subscribers keep them.
	resent addresses
	result engines.Removal
	// undo is nil unless the removed rows are kept.
	undo *runRecord
}

func (p *plan) remove(ctx context.Context, cachedFilter hashFilter) (engines.Removal, error) {
	references, err := p.references(ctx)
	if err != nil {
		return engines.Removal{}, err
	}
	stats, maxKeyBytes, err := p.countRows(ctx)
	if err != nil {
		return engines.Removal{}, err
	}
	ranked, err := p.rankForDelete(ctx, cachedFilter, stats)
	if err != nil {
		return engines.Removal{}, err
	}
	defer func() { ranked.pairs.close() }()
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return engines.Removal{}, err
	}
	var keysLeft int64
	if p.skipsBusyKeys {
		if keysLeft, err = p.skipBusyKeys(ctx, ranked); err != nil {
			return engines.Removal{}, err
		}
	}
	found, err := p.checkRanking(ctx, ranked, references)
	if err != nil {
		return engines.Removal{}, err
	}
	r := removal{plan: p, pairs: ranked.pairs, references: references, resent: ranked.resent}
	r.result = engines.Removal{Stats: found.Stats, Warnings: found.Warnings, KeysLeft: keysLeft}
	if err := engines.Refusal(p.name, found.Warnings); err != nil || found.RowsToRemove == 0 {
		return r.result, err
	}
	r.result.Reversible, r.result.KeptFor = found.Reversible, found.KeptFor
	if keysLeft == 0 {
		if r.result.UniqueIndex, err = p.uniqueIndex(ctx, maxKeyBytes); err != nil {
			return engines.Removal{}, err
		}
	}
	for _, step := range []func(context.Context) error{r.protectSurvivors, r.keepLosers, r.rememberDeletes, r.changeRows, r.resendSurvivors, r.recordUndo} {
		if err := step(ctx); err != nil {
			return engines.Removal{}, err
		}
	}
	return r.result, p.saveAndCommit(ctx, &r.result)
}

// rankForDelete ranks the rows with the scan's hash filter if this worker still has it, and otherwise
// builds a new one.
func (p *plan) rankForDelete(ctx context.Context, hashFilter hashFilter, stats engines.Stats) (_ *ranking, err error) {
	if hashFilter.hash != p.hashSignature() {
		if hashFilter, _, err = p.findCandidates(ctx, false); err != nil {
			return nil, err
		}
	}
	return p.rank(ctx, hashFilter, stats)
}

func (r *removal) protectSurvivors(ctx context.Context) error {
	// Block other writers: an UPDATE that waited for a resent row would find it deleted, and change
	// nothing.
	if len(r.resent) > 0 {
		if err := r.run(ctx, "LOCK TABLE "+r.table.root().SQL+" IN EXCLUSIVE MODE"); err != nil {
			return err
		}
	}
	if r.skipsBusyKeys {
		return nil // skipBusyKeys has already locked the remaining survivors.
	}
	return r.lockSurvivors(ctx, r.table, r.pairs)
}

// changeRows repoints the references, deletes the losers and fills the survivors' NULLs. If user triggers are involved,
// it checks that the table lost exactly the losers.
func (r *removal) changeRows(ctx context.Context) error {
	repointed, filled := slices.DeleteFunc(slices.Clone(r.references), func(ref *reference) bool { return ref.rows == 0 }), r.filledColumns()
	deleted, updated := r.table.oids(), each(repointed, func(ref *reference) uint32 { return ref.From })
	for _, merge := range r.merges {
		deleted = append(deleted, merge.table.oids()...)
	}
	if len(filled) > 0 {
		updated = append(updated, r.table.oids()...)
	}
	triggers, err := r.triggers(ctx, deleted, onDelete)
	if err != nil {
		return err
	}
	updateTriggers, err := r.triggers(ctx, updated, onUpdate)
	if err != nil {
		return err
	}
	triggers = append(triggers, updateTriggers...)
	watched, survivorsMove := len(triggers) > 0 || len(repointed) > 0, slices.ContainsFunc(repointed, (*reference).isSelfReference)
	var before int64
	for _, step := range []struct {
		isNeeded bool
		run      func() error
	}{
		{watched, func() (err error) { before, err = r.countAll(ctx, r.table.root().SQL); return err }},
		{len(filled) > 0, func() error { return r.stageFills(ctx, filled) }},
		{true, func() error { return r.repoint(ctx, repointed) }},
		{true, func() error { return r.deleteLosers(ctx, triggers) }},
		{watched, func() error { return r.verifyCount(ctx, before) }},
		{watched && !survivorsMove, func() error { return r.verifySurvivors(ctx) }},
		{len(filled) > 0, func() error { return r.fillNulls(ctx, filled, survivorsMove) }},
		{watched && len(filled) > 0, func() error { return r.verifyCount(ctx, before) }},
	} {
		if step.isNeeded && err == nil {
			err = step.run()
		}
	}
	return r.explainTriggerError(triggers, err)
}

// triggerError describes how a trigger or rule made a change differ from the plan.
type triggerError string

func (i triggerError) Error() string { return string(i) }

// explainTriggerError turns what a trigger did, or raised, into a refusal that names it.
func (s *session) explainTriggerError(triggers []trigger, err error) error {
	effect, interfered := errors.AsType[triggerError](err)
	if server := statementError(err); server != nil && server.Where != "" && len(triggers) > 0 && !inClass(server.Code, "53") {
		effect, interfered = triggerError(causeOf(server)), true
	}
	if !interfered {
		return err
	}
	return engines.Refused.Errorf("%s: rolled back, because %s. Look at %s, and disable it for the run if that is safe.",
		s.name, effect, triggerNames(triggers))
}

func (r *removal) deleteLosers(ctx context.Context, triggers []trigger) error {
	// Losers that reference each other must be deleted in one statement.
	throughParent := slices.ContainsFunc(r.references, (*reference).isSelfReference) ||
		slices.ContainsFunc(triggers, func(t trigger) bool { return t.PerStatement })
	var done int64
	err := r.pairs.eachBatch(func(batch pairs) error {
		r.report(engines.Progress{Doing: "removing rows", Done: done, Total: r.pairs.count, Unit: "rows"})
		done += int64(len(batch))
		missed, err := r.apply(ctx, deleteSQL, r.table, batch.losers(), throughParent)
		if err == nil && missed != 0 {
			return triggerError(fmt.Sprintf("the DELETE was cancelled for %d of the rows to remove", missed))
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.run(ctx, fireDeferredSQL)
}

func (r *removal) verifyCount(ctx context.Context, before int64) error {
	r.reportStep("checking what the triggers did")
	after, err := r.countAll(ctx, r.table.root().SQL)
	if err != nil {
		return err
	}
	if before-after != r.pairs.count {
		return triggerError(fmt.Sprintf("the table would have lost %d rows instead of %d", before-after, r.pairs.count))
	}
	return nil
}

func (r *removal) verifySurvivors(ctx context.Context) error {
	return r.pairs.eachBatch(func(batch pairs) error {
		missed, err := r.apply(ctx, countSQL, r.table, batch.survivors(), false)
		if err == nil && missed != 0 {
			return triggerError(fmt.Sprintf("%d of the rows that should stay were changed or removed", missed))
		}
		return err
	})
}
