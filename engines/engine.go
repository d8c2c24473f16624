// Package engines holds what every table engine shares: the action that users write, the rule
// that it becomes for one table, the figures that come back, and the interface between them.
// It links no driver and knows nothing of Temporal.
package engines

import (
	"cmp"
	"context"
	"time"
)

// Engine deduplicates the tables of one connection. Every method may be called again after a
// crash, on another worker, or while an earlier call that was given up on is still going.
type Engine interface {
	// ListTables returns, in name order, up to limit tables whose Path sorts after the given one.
	ListTables(ctx context.Context, after string, limit int) ([]TableName, error)
	// Describe reads a table's definition, and none of its rows.
	Describe(ctx context.Context, table TableName) (Description, error)
	// Scan counts the duplicates. It reports guards as warnings, and never refuses for one.
	Scan(ctx context.Context, job Job, attempt Attempt) (Findings, error)
	// Backup makes the job's backup table, or brings it up to date with the findings.
	Backup(ctx context.Context, job Job, found Findings, attempt Attempt) (Backup, error)
	// CountBackup counts the rows that a reader gets from the backup.
	CountBackup(ctx context.Context, backup Backup) (int64, error)
	// Delete removes the duplicates in one commit, or returns what an earlier attempt committed.
	// An error of kind Outdated asks for a new Scan.
	Delete(ctx context.Context, job Job, found Findings, attempt Attempt) (Removal, error)
	// Settle ends a run, however it went. It returns what the run committed, or nil, and
	// removes what the run left lying about. An error of kind Undecided means that a commit
	// which was sent may still land.
	Settle(ctx context.Context, job Job, attempt Attempt) (*Removal, error)
	// Undo puts back the rows that a run removed, in one commit.
	Undo(ctx context.Context, job UndoJob, attempt Attempt) (Restoration, error)
	// Close releases the engine's connections.
	Close() error
}

// Splitter is an engine that can spread a large table over many workers.
//
// Its Scan may return Findings that hold only a Split. The caller runs each of ScanStages in
// turn, the parts of one stage in any order and anywhere, and then calls Gather. It does the
// same with DeleteStages before Delete.
type Splitter interface {
	RunPart(ctx context.Context, job Job, part Part, attempt Attempt) error
	Gather(ctx context.Context, job Job, split Split, attempt Attempt) (Findings, error)
}

// Split is the plan for spreading one scan, and the removal that follows it.
type Split struct {
	// ID names the plan, which is kept in the table's storage because it grows with the table.
	ID           string  `json:"id"`
	ScanStages   []Stage `json:"scan_stages"`
	DeleteStages []Stage `json:"delete_stages"`
}

// Stage is a set of parts that do not depend on each other.
type Stage struct {
	Name  string `json:"name"`
	Parts int    `json:"parts"`
}

// Part is one worker's share of a stage.
type Part struct {
	Split string `json:"split"`
	Stage string `json:"stage"`
	Index int    `json:"index"`
}

// Job is one run of an action on one table.
type Job struct {
	Action Action `json:"action,omitzero"`
	// Optimize takes the place of Action in a job that compacts the table.
	Optimize *Optimize `json:"optimize,omitempty"`
	Table    TableName `json:"table"`
	// TableID is the Description.ID that the run began with. Every step refuses any other table.
	TableID string `json:"table_id"`
	// RunID is the 8 digits that users see. Two runs may share them, so what is stored goes by ID.
	RunID string `json:"run_id"`
	// FullID is 32 hex digits that start with RunID. A run that the first release began has none.
	FullID string `json:"full_id,omitempty"`
	// Now is what now() means in this run's filter.
	Now time.Time `json:"now"`
	// Preview means that no Delete follows, so Scan may write nothing to the table's storage.
	Preview bool `json:"preview,omitempty"`
	// Samples is how many of the worst keys a preview returns rows for.
	Samples int `json:"samples,omitempty"`
}

// ID tells this run from every other.
func (j Job) ID() string { return cmp.Or(j.FullID, j.RunID) }

// UndoJob is one attempt to take a run back.
type UndoJob struct {
	Table   TableName `json:"table"`
	TableID string    `json:"table_id"`
	// RunID is the undo's own id, by which a retry knows its commit from an earlier undo's.
	RunID string `json:"run_id"`
	// FullID is as in Job.
	FullID string `json:"full_id,omitempty"`
	// Undoes is the start of the ID of the run to take back: 8 digits, or more where those are ambiguous.
	Undoes string `json:"undoes"`
	// Force puts rows back even where their key has since been erased.
	Force bool `json:"force,omitempty"`
}

// ID tells this undo from every other run.
func (j UndoJob) ID() string { return cmp.Or(j.FullID, j.RunID) }

// Attempt is one try at a step, as the engine sees whoever is running it.
type Attempt interface {
	// Report says how far the step has come. It is cheap, and safe from any goroutine.
	Report(progress Progress)
	// Checkpoint returns what the run's last attempt to commit saved, or "".
	Checkpoint() string
	// Save stores a checkpoint durably, just before a commit. It fails if the attempt has been
	// given up on or cancelled, and the engine must then not commit. It holds no row values.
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
