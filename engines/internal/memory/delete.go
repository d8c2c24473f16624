package memory

import (
	"context"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/rules"
)

// runRecord is what a table remembers of a run. It lets a retry find its commit, and an undo its rows.
type runRecord struct {
	// removal is nil for a run that ended without a commit.
	removal *engines.Removal
	rule    rules.Rule
	// losers are the removed rows of the keys that kept one.
	losers, ofDeletedKeys []*Row
	committed             time.Time
	tombstoneWindow       time.Duration
	// undoneBy is the ID of the undo that put the rows back.
	undoneBy string
}

func (r runRecord) removed() []*Row { return slices.Concat(r.losers, r.ofDeletedKeys) }

// Delete implements engines.Engine. It ranks again, since the table may have changed after the scan.
func (e *Engine) Delete(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Removal, error) {
	table, err := e.read(job.Run)
	if err != nil {
		return engines.Removal{}, err
	}
	if earlier := table.runs[job.ID()].removal; earlier != nil {
		return *earlier, nil
	}
	ranked, err := rank(job, table)
	if err != nil || ranked.stats.RowsToRemove == 0 {
		return engines.Removal{}, err
	}
	if err := engines.Refusal(job.Table, ranked.rule.Warnings(ranked.stats)); err != nil {
		return engines.Removal{}, err
	}
	if err := faults.At(ctx, faults.Ranked); err != nil {
		return engines.Removal{}, err
	}
	var removal engines.Removal
	err = e.commit(ctx, job.Run, attempt, func(table *Table) (err error) {
		removal, err = table.remove(job, ranked)
		return err
	})
	return removal, err
}

func (t *Table) remove(job engines.Job, ranked ranking) (engines.Removal, error) {
	switch record, isKnown := t.runs[job.ID()]; {
	case record.removal != nil:
		return *record.removal, nil
	case isKnown:
		return engines.Removal{}, engines.Refused.Errorf("%s: the run has ended. Nothing was changed. Start a new run.", t.Name)
	}
	record := runRecord{
		removal: &engines.Removal{Stats: ranked.stats, Reversible: true}, rule: ranked.rule,
		ofDeletedKeys: slices.Concat(ranked.deleted...), committed: time.Now(), tombstoneWindow: job.Action.TombstoneWindow(),
	}
	present := setOf(t.Rows)
	for _, rows := range slices.Concat(ranked.duplicates, ranked.deleted) {
		// The survivor counts too: without it, the key would lose its last row.
		if slices.ContainsFunc(rows, func(row *Row) bool { return !present[row] }) {
			return engines.Removal{}, engines.Outdated.Errorf("%s: another writer changed rows after they were ranked.", t.Name)
		}
	}
	for _, rows := range ranked.duplicates {
		record.losers = append(record.losers, rows[1:]...)
	}
	removed := setOf(record.removed())
	t.Rows = slices.DeleteFunc(t.Rows, func(row *Row) bool { return removed[row] })
	t.runs[job.ID()] = record
	return *record.removal, nil
}

func setOf(rows []*Row) map[*Row]bool {
	set := make(map[*Row]bool, len(rows))
	for _, row := range rows {
		set[row] = true
	}
	return set
}

// Resolve implements engines.Engine. It leaves a record even of a run without a commit, which stops an
// attempt that wakes up later. An engine that cannot do so returns Undecided, by the attempt's checkpoint.
func (e *Engine) Resolve(_ context.Context, run engines.Run, _ engines.Attempt) (*engines.Removal, error) {
	var record runRecord
	err := e.update(run, func(table *Table) error {
		record = table.runs[run.ID()]
		table.runs[run.ID()] = record
		return nil
	})
	return record.removal, err
}
