// Package engines holds what every table engine shares: the action that users write, the rule
// that it becomes for one table, the figures that come back, and the interface between them.
// It links no driver and knows nothing of Temporal.
package engines

import "context"

// Engine deduplicates the tables of one connection. Every method may be called again after a
// crash, on another worker, or while an earlier call that was given up on is still going.
type Engine interface {
	// ListTables returns, in name order, up to limit tables whose Path sorts after the given one.
	ListTables(ctx context.Context, after string, limit int) ([]TableName, error)
	// Describe reads a table's definition, and none of its rows.
	Describe(ctx context.Context, table TableName) (Description, error)
	// Scan counts the duplicates. It reports guards as warnings, and never refuses for one.
	Scan(ctx context.Context, job Job, attempt Attempt) (ScanResult, error)
	// Backup makes the job's backup table, or brings it up to date with the findings.
	Backup(ctx context.Context, job Job, found ScanResult, attempt Attempt) (Backup, error)
	// CountBackup counts the rows that a reader gets from the backup.
	CountBackup(ctx context.Context, backup Backup) (int64, error)
	// Delete removes the duplicates in one commit, or returns what an earlier attempt committed.
	// An error of kind Outdated asks for a new Scan.
	Delete(ctx context.Context, job Job, found ScanResult, attempt Attempt) (Removal, error)
	// Resolve ends a run, however it went. It returns what the run committed, or nil, and
	// removes what the run left lying about. An error of kind Undecided means that a commit
	// which was sent may still land.
	Resolve(ctx context.Context, run Run, attempt Attempt) (*Removal, error)
	// Undo puts back the rows that a run removed, in one commit.
	Undo(ctx context.Context, job UndoJob, attempt Attempt) (Restoration, error)
	// Close releases the engine's connections.
	Close() error
}
