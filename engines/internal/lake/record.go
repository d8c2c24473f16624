package lake

import (
	"context"
	"encoding/json"
	"time"

	"github.com/onerow/onerow/engines"
)

const RecordFormat = 1

// Record is what each of our commits says about itself. It is how a retry reports the true
// counts, and how an undo works without the run's history.
type Record struct {
	Format int `json:"format"`
	// RunID is the run's whole id.
	RunID string `json:"run_id"`
	// Attempt is the prefix of the files that the committing attempt wrote.
	Attempt string `json:"attempt,omitempty"`
	// Ranked is the state that was scanned, or that a backup is a copy of.
	Ranked     string             `json:"ranked,omitempty"`
	Keys       []string           `json:"keys,omitempty"`
	Except     []string           `json:"except,omitempty"`
	Stats      engines.Stats      `json:"stats,omitzero"`
	KeptFor    time.Duration      `json:"kept_for,omitempty"`
	Compaction engines.Compaction `json:"compaction,omitzero"`
	// Rows is how many rows an undo put back, or a backup holds.
	Rows int64 `json:"rows,omitempty"`
}

// OwnCommit is a Commit with its record read.
type OwnCommit struct {
	Commit
	Record
}

// UndoKey is the key of the commit that takes a run back.
func UndoKey(runID string) string { return "undo-" + runID }

func BackupKey(runID string) string { return "backup-" + runID }

// FindCommit returns nil if the table has no commit with this key.
func FindCommit(ctx context.Context, table Table, key string) (*OwnCommit, error) {
	commit, err := table.Find(ctx, key)
	if commit == nil || err != nil {
		return nil, err
	}
	found := &OwnCommit{Commit: *commit}
	if err := json.Unmarshal([]byte(commit.Record), &found.Record); err != nil || found.Format > RecordFormat {
		return nil, engines.Refused.Errorf("The record of %s, in snapshot %s, is damaged or from a newer onerow. Upgrade onerow.",
			key, commit.Snapshot)
	}
	return found, nil
}

// KeptFor returns how long a vacuum leaves the commit that has this record, and the state before it.
func KeptFor(text string) time.Duration {
	var read Record
	_ = json.Unmarshal([]byte(text), &read) // Another engine's commit has no record, and is promised nothing.
	return read.KeptFor
}

func (c *OwnCommit) Removal() engines.Removal {
	return engines.Removal{Stats: c.Stats, PreviousSnapshot: c.Parent, Snapshot: c.Snapshot, Reversible: true, KeptFor: c.KeptFor}
}
