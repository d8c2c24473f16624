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
	// Snapshot lists the files of one state. For a state that is gone, the error's kind is Outdated.
	Snapshot(ctx context.Context, id string) (Snapshot, error)
	// Since says what has happened to the table after the given state.
	Since(ctx context.Context, snapshot string) (History, error)

	// Find returns the newest of our commits that has this key, or nil.
	Find(ctx context.Context, key string) (*Commit, error)
	// Keys lists the keys of our commits that start with prefix.
	Keys(prefix string) []string
	// Added lists the paths of the files, of any sort, that a commit brought into the table.
	Added(ctx context.Context, commit Commit) ([]string, error)

	// WriteDeletes marks rows as deleted, in files whose paths start as given. It returns one
	// entry for each loss. All of the data files are in one partition.
	WriteDeletes(ctx context.Context, pathPrefix string, losses []Deletion) ([]Deletes, error)
	// Prepare writes all that a commit on top of this state needs, short of the commit itself.
	Prepare(ctx context.Context, change Change) (Send, error)

	// OpenBackup returns the run's backup of this table, which it first creates, empty, if need be.
	OpenBackup(ctx context.Context, name engines.TableName, runID string) (Table, error)
	// PrepareBackup is Prepare for a backup: the change's added files, which are copies of files
	// in another table, become all that this one holds.
	PrepareBackup(ctx context.Context, change Change) (Send, error)

	// Needs says why the table still needs each of its files, once the states past the horizon are
	// let go. Tags and branches are never let go. It fails if it cannot read all that is referenced.
	Needs(ctx context.Context, horizon Horizon) (Needs, error)
	// HasOutlived says, from what is already loaded, whether Needs is likely to release anything.
	HasOutlived(cutoff time.Time) bool
	// OwnsMetadata reports whether a metadata file in the table's folder, which the table does not reference,
	// was written for this table and not for another at the same location. relativePath starts at that location.
	OwnsMetadata(ctx context.Context, path, relativePath string) (bool, error)
}

// History is what has happened to a table after some state.
type History int

const (
	// AppendOnly means only appends and compactions, or nothing at all.
	AppendOnly History = iota
	// Changed means that rows may have been deleted or updated.
	Changed
	// RolledBack means that the table was set back to before that state.
	RolledBack
	// Expired means that the states in between are gone.
	Expired
)
