package laketest

import (
	"context"
	"time"

	"github.com/onerow/onerow/engines/internal/lake"
)

// Needs implements lake.Table. An undo keeps every state from its run's parent on, so the log never has a gap.
func (t *table) Needs(_ context.Context, horizon lake.ExpiryPolicy) (lake.Needs, error) {
	needs := lake.Needs{Files: map[string]lake.Need{}, Required: t.current().paths()}
	for at, each := range t.states {
		need := lake.NeededNow
		if at < len(t.states)-1 {
			need = needBefore(t.states[at+1], horizon)
		}
		if need == lake.NeededForUndo && t.states[at+1].undoEnd().After(needs.UndoUntil) {
			needs.UndoUntil = t.states[at+1].undoEnd()
		}
		if need == lake.Released && at > needs.Expired {
			need = lake.NeededForUndo
		}
		if need == lake.Released {
			needs.Expired++
		}
		for _, path := range each.paths() {
			needs.Files[path] = max(needs.Files[path], need)
		}
	}
	if needs.Expired > 0 {
		next := t.metadata
		next.states = next.states[needs.Expired:]
		needs.Expire = t.catalog.sender(next)
	}
	return needs, nil
}

// needBefore says why the state that this one replaced is still needed.
func needBefore(successor state, horizon lake.ExpiryPolicy) lake.Need {
	switch {
	case !successor.committed.Before(horizon.Cutoff):
		return lake.NeededForRetention
	case !horizon.ReleaseUndo && successor.undoEnd().After(horizon.Now):
		return lake.NeededForUndo
	}
	return lake.Released
}

func (s state) undoEnd() time.Time { return s.committed.Add(s.keep) }

// HasHistoryBefore implements lake.Table.
func (t *table) HasHistoryBefore(cutoff time.Time) bool {
	return len(t.states) > 1 && t.states[1].committed.Before(cutoff)
}

// OwnsMetadata implements lake.Table. The log is in memory, so any metadata file is another table's.
func (t *table) OwnsMetadata(context.Context, string, string) (bool, error) { return false, nil }
