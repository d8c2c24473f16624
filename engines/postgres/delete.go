package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Delete implements engines.Engine. It ranks and checks the guards anew in its own transaction,
// so it needs nothing from the findings and is never Outdated.
func (e *Engine) Delete(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Removal, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Removal, error) {
		s.runID, s.attempt = job.RunID, attempt
		earlier, err := s.committed(ctx, job.Run)
		if err != nil {
			return engines.Removal{}, err
		} else if earlier != nil {
			return *earlier, nil
		}
		scanned := e.sieves.take(job.Run)
		removed, err := withPlan(ctx, s, job, changing, func(p *plan, ctx context.Context) (engines.Removal, error) {
			return p.remove(ctx, scanned)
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
	// resent are the survivors that are written again, for the sake of subscribers.
	resent addresses
	result engines.Removal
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
	defer func() { ranked.pairs.close() }()
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return engines.Removal{}, err
	}
	var keysLeft int64
	if p.leavesBusyKeys {
		if keysLeft, err = p.leaveBusyKeys(ctx, ranked); err != nil {
			return engines.Removal{}, err
		}
	}
	found, err := p.judge(ctx, ranked, references)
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
		if r.result.UniqueIndex, err = p.uniqueIndex(ctx, widestKey); err != nil {
			return engines.Removal{}, err
		}
	}
	for _, step := range []func(context.Context) error{r.protectSurvivors, r.keepLosers, r.change, r.resendSurvivors, r.recordUndo} {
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
	// An UPDATE that had waited for a resent row would find it deleted, and change nothing.
	if len(r.resent) > 0 {
		if err := r.run(ctx, "LOCK TABLE "+r.table.root().SQL+" IN EXCLUSIVE MODE"); err != nil {
			return err
		}
	}
	if r.leavesBusyKeys {
		return nil // Those that are left in the pairs are locked already.
	}
	return r.lockSurvivors(ctx, r.table, r.pairs)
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
