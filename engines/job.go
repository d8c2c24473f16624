package engines

import (
	"cmp"
	"context"
	"time"
)

// Run identifies one run of a command, and the table that it works on.
type Run struct {
	Table TableName `json:"table"`
	// TableID is the Description.ID that the run began with. Every step refuses any other table.
	TableID string `json:"table_id"`
	// RunID is the 8 digits that users see. Two runs may share them, so stored names use ID.
	RunID string `json:"run_id"`
	// FullID is 32 hex digits that start with RunID. It is empty in runs started by the first release.
	FullID string `json:"full_id,omitempty"`
}

// ID is unique to the run.
func (r Run) ID() string { return cmp.Or(r.FullID, r.RunID) }

// Job is one run of an action.
type Job struct {
	Run
	Action Action `json:"action,omitzero"`
	// Now is the value of now() in the action's filter.
	Now time.Time `json:"now"`
	// Preview means that no Delete follows, so Scan must write nothing to the table's storage.
	Preview bool `json:"preview,omitempty"`
	// Samples is how many of the most duplicated keys a preview returns rows for.
	Samples int `json:"samples,omitempty"`
}

// UndoJob is one run of an undo. It has its own run id, so that a retry can tell its commit from that of an
// earlier undo.
type UndoJob struct {
	Run
	// Undoes is the start of the ID of the run to undo: 8 digits, or more where those are ambiguous.
	Undoes string `json:"undoes"`
	// Force puts rows back even where their key has since been deleted.
	Force bool `json:"force,omitempty"`
}

// Attempt is one try at a step. The engine uses it to report progress and to save checkpoints.
type Attempt interface {
	// Report says how far the step has come. It is cheap, and safe from any goroutine.
	Report(progress Progress)
	// Checkpoint returns what the run's last attempt to commit saved, or "".
	Checkpoint() string
	// Save stores a checkpoint durably, just before a commit. It fails if the attempt has timed out or been
	// cancelled, and the engine must then not commit. The checkpoint must not contain row values.
	Save(ctx context.Context, checkpoint string) error
}

// Progress is how far a step has come.
type Progress struct {
	// Doing is a short phrase, such as "reading keys" or "waiting for a lock held by process 412".
	Doing string `json:"doing"`
	Done  int64  `json:"done,omitempty"`
	// Total is zero where it is not known.
	Total int64 `json:"total,omitempty"`
	// Unit is what Done and Total count, such as "rows".
	Unit string `json:"unit,omitempty"`
}
