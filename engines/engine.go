// Package engines defines the interface that every table engine implements, the requests that users write, and
// the results that come back. It links no database driver and does not depend on Temporal.
package engines

import "context"

// Engine deduplicates the tables of one connection. Every method may be called again after a crash, on another
// worker, or while an earlier call that timed out is still running.
type Engine interface {
	// ListTables returns, in name order, up to limit tables whose Path sorts after the given one.
	ListTables(ctx context.Context, after string, limit int) ([]TableName, error)
	// Describe reads a table's definition, and none of its rows.
	Describe(ctx context.Context, table TableName) (Description, error)
	// Scan counts the duplicates. It reports a guard as a warning, and never fails because of one.
	Scan(ctx context.Context, job Job, attempt Attempt) (ScanResult, error)
	// Backup creates the job's backup table, or updates it to match the scan result.
	Backup(ctx context.Context, job Job, found ScanResult, attempt Attempt) (Backup, error)
	// CountBackup counts the rows that a reader gets from the backup.
	CountBackup(ctx context.Context, backup Backup) (int64, error)
	// Delete removes the duplicates in one commit, or returns what an earlier attempt committed.
	// An error of kind Outdated asks for a new Scan.
	Delete(ctx context.Context, job Job, found ScanResult, attempt Attempt) (Removal, error)
	// Resolve is called at the end of a run, whether it succeeded or not. It returns what the run committed,
	// or nil, and removes the run's scratch files. An error of kind Undecided means that a commit was sent and
	// may still succeed.
	Resolve(ctx context.Context, run Run, attempt Attempt) (*Removal, error)
	// Undo puts back the rows that a run removed, in one commit.
	Undo(ctx context.Context, job UndoJob, attempt Attempt) (Restoration, error)
	// Close releases the engine's connections.
	Close() error
}
