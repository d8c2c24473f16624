package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Delete implements engines.Engine. It ranks and checks the guards anew in its own transaction,
// so it needs nothing from the findings and is never Outdated.
func (e *Engine) Delete(ctx context.Context, job engines.Job, _ engines.Findings, attempt engines.Attempt) (engines.Removal, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Removal, error) {
		s.runID, s.attempt = job.RunID, attempt
		earlier, err := s.committed(ctx, job)
		if err != nil {
			return engines.Removal{}, err
		} else if earlier != nil {
			return *earlier, nil
		}
		scanned := e.sieves.take(job)
		return withPlan(ctx, s, job, changing, func(p *plan, ctx context.Context) (engines.Removal, error) {
			return p.remove(ctx, scanned)
		})
	})
}

// removal is the work of the deleting transaction.
type removal struct {
	*plan

	pairs      *pairList
	references []*reference
	result     engines.Removal
	// undo is nil unless the removed rows are kept.
	undo *record
}

func (p *plan) remove(ctx context.Context, scanned sieve) (engines.Removal, error) {
	references, err := p.references(ctx)
	if err != nil {
		return engines.Removal{}, err
	}
	stats, widestKey, err := p.countRows(ctx)
	if err != nil {
		return engines.Removal{}, err
	}
	ranked, err := p.rankAgain(ctx, scanned, stats)
	if err != nil {
		return engines.Removal{}, err
	}
	defer ranked.pairs.close()
	found, err := p.judge(ctx, ranked, references)
	if err != nil {
		return engines.Removal{}, err
	}
	r := removal{plan: p, pairs: ranked.pairs, references: references, result: engines.Removal{Stats: found.Stats, Warnings: found.Warnings}}
	if err := engines.Refusal(p.name, found.Warnings); err != nil || found.RowsToRemove == 0 {
		return r.result, err
	}
	if r.result.UniqueIndex, err = p.uniqueIndex(ctx, widestKey); err != nil {
		return engines.Removal{}, err
	}
	for _, step := range []func(context.Context) error{r.protectSurvivors, r.keepLosers, r.change, r.recordUndo} {
		if err := step(ctx); err != nil {
			return engines.Removal{}, err
		}
	}
	return r.result, p.saveAndCommit(ctx, &r.result)
}

// rankAgain ranks only the keys that the scan found repeated, if this worker still has them.
func (p *plan) rankAgain(ctx context.Context, sieve sieve, stats engines.Stats) (_ *ranking, err error) {
	if sieve.hash != p.hashSignature() {
		if sieve, _, err = p.sift(ctx, false); err != nil {
			return nil, err
		}
	}
	return p.rank(ctx, sieve, stats)
}

func (r *removal) protectSurvivors(ctx context.Context) error {
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return err
	}
	return r.lockSurvivors(ctx, r.table, r.pairs)
}

func (r *removal) keepLosers(ctx context.Context) error {
	if !r.rule.KeepsRemoved(r.result.Stats) {
		return nil
	}
	r.doing("keeping the rows to remove")
	copies, err := r.copyParts(ctx, removedCopy, "WITH NO DATA")
	if err != nil {
		return err
	}
	r.undo = &record{
		Format: recordFormat, RunID: r.runID, TableID: r.table.ID, Rows: r.pairs.count,
		Keys: r.job.Action.Keys, Except: r.job.Action.Except, Parts: copies,
	}
	var kept int64
	err = r.pairs.eachBatch(func(batch pairs) error {
		rows, err := r.copyRows(ctx, copies, batch.losers())
		kept += rows
		return err
	})
	if err == nil && kept != r.pairs.count {
		return engines.Failed.Errorf("%s: only %d of the %d rows to remove could be kept.", r.name, kept, r.pairs.count)
	}
	return err
}

func (r *removal) copyRows(ctx context.Context, copies []copied, rows addresses) (kept int64, err error) {
	var selections []selection
	if r.table.inherited() {
		selections, err = r.table.byLeaf(rows)
	} else {
		selections, err = r.table.selections(rows, false)
	}
	for i := 0; err == nil && i < len(selections); i++ {
		// A partition's rows go to the copy of the root, whose columns may be in another order.
		into := copies[max(0, slices.IndexFunc(copies, func(c copied) bool { return c.Original == selections[i].relation.OID }))]
		columns := commas(each(slices.Sorted(maps.Keys(into.Columns)), func(name string) string { return quoteName(name) }))
		var inserted int64
		inserted, err = r.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", into.name, columns, selections[i].from), selections[i].args...)
		kept += inserted
	}
	return kept, err
}

// change moves the references and deletes the losers. Where the user's triggers take part, it
// then checks that the table has lost those rows and no others.
func (r *removal) change(ctx context.Context) error {
	triggers, err := r.triggers(ctx, r.table.oids(), onDelete)
	if err != nil {
		return err
	}
	repointed := slices.DeleteFunc(slices.Clone(r.references), func(ref *reference) bool { return ref.rows == 0 })
	moveTriggers, err := r.triggers(ctx, each(repointed, func(ref *reference) uint32 { return ref.From }), onUpdate)
	if err != nil {
		return err
	}
	triggers = append(triggers, moveTriggers...)
	watched := len(triggers) > 0 || len(repointed) > 0
	var before int64
	if watched {
		if before, err = r.countAll(ctx, r.table.root().SQL); err != nil {
			return err
		}
	}
	if err = r.repoint(ctx, repointed); err == nil {
		err = r.deleteLosers(ctx, triggers)
	}
	if err == nil && watched {
		err = r.verify(ctx, before, !slices.ContainsFunc(repointed, (*reference).fromItself))
	}
	return r.blame(triggers, err)
}

// interference says how a trigger or rule kept a change from being the planned one.
type interference string

func (i interference) Error() string { return string(i) }

// blame turns what a trigger did, or raised, into a refusal that names it.
func (s *session) blame(triggers []trigger, err error) error {
	effect, interfered := errors.AsType[interference](err)
	if server := objectionIn(err); server != nil && server.Where != "" && len(triggers) > 0 && !inClass(server.Code, "53") {
		effect, interfered = interference(causeOf(server)), true
	}
	if !interfered {
		return err
	}
	return engines.Refused.Errorf("%s: rolled back, because %s. Look at %s, and disable it for the run if that is safe.",
		s.name, effect, triggerNames(triggers))
}

func (r *removal) deleteLosers(ctx context.Context, triggers []trigger) error {
	// Losers that refer to each other must go in one statement.
	throughParent := slices.ContainsFunc(r.references, (*reference).fromItself) ||
		slices.ContainsFunc(triggers, func(t trigger) bool { return t.PerStatement })
	var done int64
	err := r.pairs.eachBatch(func(batch pairs) error {
		r.report(engines.Progress{Doing: "removing rows", Done: done, Total: r.pairs.count, Unit: "rows"})
		done += int64(len(batch))
		missed, err := r.apply(ctx, deleteSQL, r.table, batch.losers(), throughParent)
		if err == nil && missed != 0 {
			return interference(fmt.Sprintf("the DELETE was cancelled for %d of the rows to remove", missed))
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.run(ctx, fireDeferred)
}

func (r *removal) verify(ctx context.Context, before int64, survivorsInPlace bool) error {
	r.doing("checking what the triggers did")
	after, err := r.countAll(ctx, r.table.root().SQL)
	if err != nil {
		return err
	}
	if before-after != r.pairs.count {
		return interference(fmt.Sprintf("the table would have lost %d rows instead of %d", before-after, r.pairs.count))
	}
	if !survivorsInPlace {
		return nil
	}
	return r.pairs.eachBatch(func(batch pairs) error {
		missed, err := r.apply(ctx, countSQL, r.table, batch.survivors(), false)
		if err == nil && missed != 0 {
			return interference(fmt.Sprintf("%d of the rows that should stay were changed or removed", missed))
		}
		return err
	})
}

func (r *removal) recordUndo(ctx context.Context) error {
	if r.undo == nil {
		return nil
	}
	r.result.Reversible, r.result.RemovedTable = true, r.name.Sibling(r.copyName(removedCopy, "")).String()
	return r.writeRecord(ctx, r.undo.Parts[0].name, *r.undo)
}
