package lake

import (
	"context"
	"encoding/json"
	"time"

	"github.com/onerow/onerow/engines"
)

// RecordFormat is the version of Record that this release writes, and the newest that it reads.
const RecordFormat = 1

// Record is the metadata that onerow stores in each of its commits. It lets a retry report the true counts, and
// lets an undo work without the run's workflow history.
type Record struct {
	Format int `json:"format"`
	// RunID is the run's full id.
	RunID string `json:"run_id"`
	// Attempt is the prefix of the files that the committing attempt wrote.
	Attempt string `json:"attempt,omitempty"`
	// SourceSnapshot is the snapshot that was scanned, or that a backup is a copy of.
	SourceSnapshot string             `json:"ranked,omitempty"`
	Keys           []string           `json:"keys,omitempty"`
	Except         []string           `json:"except,omitempty"`
	Stats          engines.Stats      `json:"stats,omitzero"`
	KeptFor        time.Duration      `json:"kept_for,omitempty"`
	Compaction     engines.Compaction `json:"compaction,omitzero"`
	KeysLeft       int64              `json:"keys_left,omitempty"`
	// Tombstones names the file that remembers the keys that the run deleted.
	Tombstones string `json:"tombstones,omitempty"`
	// Rows is how many rows an undo put back, or a backup holds.
	Rows int64 `json:"rows,omitempty"`
}

// OwnCommit is a commit that onerow made, with its Record decoded.
type OwnCommit struct {
	Commit
	Record
}

// UndoKey returns the key of the commit that undoes a run.
func UndoKey(runID string) string { return "undo-" + runID }

// BackupKey returns the key of the commit that fills a run's backup table.
func BackupKey(runID string) string { return "backup-" + runID }

// FindCommit returns the newest commit with this key, or nil if the table has none.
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

// KeptFor returns how long vacuum must keep the commit that has this record, and its parent snapshot.
func KeptFor(text string) time.Duration {
	var read Record
	_ = json.Unmarshal([]byte(text), &read) // Another engine's commit has no record, and so no undo window.
	return read.KeptFor
}

// Removal returns the result of the deduplication that made this commit.
func (c *OwnCommit) Removal() engines.Removal {
	return engines.Removal{Stats: c.Stats, PreviousSnapshot: c.Parent, Snapshot: c.Snapshot, Reversible: true, KeptFor: c.KeptFor, KeysLeft: c.KeysLeft}
}
