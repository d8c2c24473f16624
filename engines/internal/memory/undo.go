package memory

import (
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// Undo implements engines.Engine.
func (e *Engine) Undo(ctx context.Context, job engines.UndoJob, attempt engines.Attempt) (engines.Restoration, error) {
	var restored engines.Restoration
	err := e.commit(ctx, job.Run, attempt, func(table *Table) (err error) {
		restored, err = table.restore(job)
		return err
	})
	return restored, err
}

func (t *Table) restore(job engines.UndoJob) (engines.Restoration, error) {
	runID, err := t.findRun(job.Undoes)
	if err != nil {
		return engines.Restoration{}, err
	}
	record := t.runs[runID]
	if record.undoneBy == "" {
		if !job.Force && t.hasErasedKey(record) {
			return engines.Restoration{}, engines.Refused.Errorf("%s: a key that run %s removed rows of has since been erased, "+
				"and an undo would bring it back. Use --force if that is what you want.", t.Name, job.Undoes)
		}
		record.undoneBy = job.ID()
		t.Rows, t.runs[runID] = append(t.Rows, record.removed()...), record
	}
	// A retry reports its own earlier commit as the work that it is.
	if record.undoneBy != job.ID() {
		return engines.Restoration{AlreadyUndone: true}, nil
	}
	return engines.Restoration{RowsRestored: int64(len(record.removed()))}, nil
}

// findRun returns the whole ID of the run that the user named by its start.
func (t *Table) findRun(prefix string) (string, error) {
	var matches []string
	for id, record := range t.runs {
		if strings.HasPrefix(id, prefix) && record.removal != nil {
			matches = append(matches, id)
		}
	}
	switch len(matches) {
	case 0:
		return "", engines.Refused.Errorf("%s: run %s removed no rows from this table. Check the run's id.", t.Name, prefix)
	case 1:
		return matches[0], nil
	}
	slices.Sort(matches)
	return "", engines.Invalid.Errorf("%s has several runs whose id starts with %s: %s. Name one in full.", t.Name, prefix, strings.Join(matches, ", "))
}

func (t *Table) hasErasedKey(record runRecord) bool {
	present := map[key]bool{}
	for _, row := range t.Rows {
		present[t.keyOf(record.rule, row)] = true
	}
	return slices.ContainsFunc(record.losers, func(row *Row) bool { return !present[t.keyOf(record.rule, row)] })
}
