// Package lake defines what onerow needs from a table format that is made of Parquet files and a log of
// commits: a Catalog of Tables. It also holds what all commands on such tables share: the commit protocol,
// the names of new files, scratch files, and the record of the order in which rows were written.
//
// Each command has a package below this one, and lakeengine joins them into an engine.
package lake

import (
	"context"
	"errors"
	"time"

	"github.com/onerow/onerow/engines"
)

// Catalog finds one connection's tables.
type Catalog interface {
	Tables(ctx context.Context) ([]engines.TableName, error)
	// Load returns an error that wraps ErrNoTable for a table that does not exist.
	Load(ctx context.Context, name engines.TableName) (Table, error)
	Close() error
}

// ErrNoTable means that a catalog has no table of some name.
var ErrNoTable = errors.New("no such table")

// Table is a table as it was when it was loaded.
type Table interface {
	Info() Info
	// Reload loads the table as it is now.
	Reload(ctx context.Context) (Table, error)
	// Snapshot loads the snapshot with this id. If it has expired, the error's kind is Outdated.
	Snapshot(ctx context.Context, id string) (Snapshot, error)
	// HistorySince reports what has happened to the table since the given snapshot.
	HistorySince(ctx context.Context, snapshot string) (History, error)

	// Find returns the newest onerow commit that has this key, or nil.
	Find(ctx context.Context, key string) (*Commit, error)
	// CommitKeys lists the keys of the onerow commits that start with prefix.
	CommitKeys(prefix string) []string
	// AddedFiles lists the paths of the data, delete and metadata files that a commit added to the table.
	AddedFiles(ctx context.Context, commit Commit) ([]string, error)

	// WriteDeletes writes delete files or deletion vectors whose paths start with pathPrefix. It returns one entry
	// for each Deletion. All of the data files must be in one partition.
	WriteDeletes(ctx context.Context, pathPrefix string, deletions []Deletion) ([]Deletes, error)
	// Prepare writes all the files that a commit on top of this version needs, and returns the function that
	// commits.
	Prepare(ctx context.Context, change Change) (Send, error)

	// OpenBackup returns the run's backup of this table. It creates an empty one if none exists.
	OpenBackup(ctx context.Context, name engines.TableName, runID string) (Table, error)
	// PrepareBackup is Prepare for a backup table. The change's added files, which are copies of another table's
	// files, replace the whole content of this table.
	PrepareBackup(ctx context.Context, change Change) (Send, error)

	// Needs reports why the table still needs each of its files once the snapshots past the horizon have expired.
	// Tags and branches never expire. It fails if it cannot read everything that the table references.
	Needs(ctx context.Context, horizon ExpiryPolicy) (Needs, error)
	// HasHistoryBefore reports whether Needs is likely to release any file at this cutoff. It uses only metadata that
	// is already loaded.
	HasHistoryBefore(cutoff time.Time) bool
	// OwnsMetadata reports whether an unreferenced metadata file in the table's folder was written for this table,
	// and not for another table at the same location. relativePath is relative to that location.
	OwnsMetadata(ctx context.Context, path, relativePath string) (bool, error)
}

// History classifies what has happened to a table since some snapshot.
type History int

const (
	// AppendOnly means only appends and compactions, or nothing at all.
	AppendOnly History = iota
	// Changed means that rows may have been deleted or updated.
	Changed
	// RolledBack means that the table was rolled back to before that snapshot.
	RolledBack
	// Expired means that the snapshots in between have expired, so the history is unknown.
	Expired
)

// CommitChecker is an optional interface of a Table that can test whether a commit would be allowed, without
// changing the table.
type CommitChecker interface {
	// CheckCommit returns a description of what it verified.
	CheckCommit(ctx context.Context) (string, error)
}

// SchemaChecker is an optional interface of a Table whose definition can change so that its older rows are no
// longer valid in it.
type SchemaChecker interface {
	// CheckSchemaCompatible returns the reason why rows of an earlier snapshot cannot be added now, or "" if they
	// can.
	CheckSchemaCompatible(earlier Snapshot) string
}
