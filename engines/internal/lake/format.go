// Package lake deduplicates tables that are made of Parquet files and a log of commits.
//
// It holds the whole procedure: choosing files, ranking, writing, checking that other writers
// changed nothing that matters, committing once, and undoing. A table format supplies a Catalog.
package lake

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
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
	WriteDeletes(ctx context.Context, pathPrefix string, losses []Loss) ([]Deletes, error)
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
}

// Horizon says which states of a table may be let go. The zero Horizon lets none go.
type Horizon struct {
	// The states that ended before Cutoff may go, unless the undo of a run lasts beyond Now.
	Cutoff, Now time.Time
	// ReleaseUndo lets those go too.
	ReleaseUndo bool
}

// Need is why a table keeps a file. Of several reasons, the greatest counts.
type Need int

const (
	// Released files were once committed, and are no longer needed.
	Released Need = iota
	// NeededForUndo files are past the retention.
	NeededForUndo
	// NeededByRef files are in a user's tag or branch.
	NeededByRef
	// NeededForRetention files are in a state that ended after the cutoff.
	NeededForRetention
	// NeededNow files are in the current state.
	NeededNow
)

// Needs is what a vacuum must know of a table.
type Needs struct {
	// Files holds the paths of files of any sort.
	Files map[string]Need
	// Required are the needed files that must exist. The table is damaged if one does not.
	Required []string
	// UndoUntil is when the last undo ends that keeps a state past the cutoff.
	UndoUntil time.Time
	// Expire commits the end of the states that are let go, where the format records that. It is nil
	// if there is nothing to commit. Expired counts those states, and Untagged our tags that it removes.
	Expire            Send
	Expired, Untagged int
}

// Send commits, unless the table has changed since it was loaded. An error that wraps ErrConflict
// or ErrNotSent, or has a kind, means that the commit will not land later. Any other leaves that open.
type Send func(ctx context.Context) error

var (
	// ErrConflict means that another commit came first.
	ErrConflict = errors.New("another writer committed first")
	// ErrNotSent means that the commit failed on our side.
	ErrNotSent = errors.New("the commit could not be written")
)

// Info is what a table's metadata says.
type Info struct {
	Format     string
	ID         string
	Schema     columns.Schema
	Identifier []string
	// Current is the id of the newest state, or "" for a table that was never written to.
	Current string

	Store    storage.Store
	Location string
	// New files go straight into these two folders, which may be the same.
	DataFolder, MetadataFolder string
	// MetadataPrefix, if set, turns the start of a name that we give into the start of the one that
	// the file has in MetadataFolder. A prefix of a name must become a prefix of the other.
	MetadataPrefix func(namePrefix string) string
	// DeletesPrefix, if set, does the same for what WriteDeletes writes under DataFolder.
	DeletesPrefix func(namePrefix string) string
	// ScratchParent is the folder under which runs keep their scratch files, if that is not Location.
	ScratchParent string

	// Rewrites means that rows are removed by writing their files anew, unless the run says otherwise.
	Rewrites bool
	// RewriteGuards are the reasons for which rows must not be removed in that way, and DeletesGuards
	// those for which they must not be removed with WriteDeletes.
	RewriteGuards, DeletesGuards []engines.Warning
	// RemovedLabel is set where the table keeps a feed of its changes. Rows that are removed are
	// then also copied to MetadataFolder, with this column.
	RemovedLabel *columns.Label
	// Retention is how long the state before a run is kept by default, and FileRetention how long
	// vacuum leaves a file that the table no longer has.
	Retention, FileRetention time.Duration
	// Guards are the reasons for which rows must not be removed or put back, and the other two
	// those for which the table must not be optimized, or vacuumed.
	Guards, OptimizeGuards, VacuumGuards []engines.Warning

	// TargetSize is the table's own setting for the size of a data file, or 0.
	TargetSize int64
	// Codec is the name of the table's own Parquet compression, or "".
	Codec string
	// SortOrder is the order in which the table wants each file's rows.
	SortOrder []columns.SortField
}

// Snapshot is one state of a table.
type Snapshot interface {
	// Schema is the one that the table had in this state.
	Schema() columns.Schema
	// Files lists the data files.
	Files() []*File
	// Deleted returns the positions of a file's dead rows, which the caller may change.
	Deleted(ctx context.Context, file *File) (*roaring.Bitmap, error)
	// DeadRows is how many rows the table's metadata says are deleted and still stored.
	DeadRows() int64
	// Bounds is what the table's metadata says of a field in a file.
	Bounds(file *File, field columns.Field) columns.Bounds
	// MayHold is false if no row with one of these values can be in the file's partition.
	MayHold(file *File, field columns.Field, values []columns.Value) bool
}

// File is a data file.
type File struct {
	Path string
	// Listing is "" unless the table lists this path more than once, and so holds its rows that
	// many times. It then tells the listings apart.
	Listing string
	// Rows counts dead rows too.
	Rows, Size int64
	// Written is greater for a file that was committed later.
	Written int64
	// Unordered means that the table no longer says when the file's rows were written, as after another
	// engine rewrote them: only that it was from Earliest to Written.
	Unordered bool
	Earliest  int64
	// Deletes is "" if no deletes apply to the file, and changes whenever those that do change.
	Deletes   string
	Partition *Partition
	// Inherited and Lineage keep the identity of rows in a table that tracks it: a rewritten file
	// spells out the first, and rows that come back as new ones leave the second behind.
	Inherited []columns.Inherited
	Lineage   []int
}

// ID names the file within a snapshot. It is the path, unless the table lists that more than once.
func (f *File) ID() string { return f.Path + f.Listing }

// Partition is shared by the files of one partition.
type Partition struct {
	// Scheme is the same for partitions that are told apart in the same way.
	Scheme string
	// Sources are the ids of the fields whose values decide a row's partition.
	Sources []int
	// Values holds the fields that have one value in the whole partition. Nil is NULL.
	Values map[int]*columns.Value
}

// History is what has happened to a table after some state.
type History int

const (
	// Grown means only appends and compactions, or nothing at all.
	Grown History = iota
	// Changed means that rows may have been deleted or updated.
	Changed
	// Abandoned means that the table was set back to before that state.
	Abandoned
	// Forgotten means that the states in between are gone.
	Forgotten
)

// Loss is rows to remove from one file.
type Loss struct {
	File *File
	// Dead is what was deleted before. Losers has none of it.
	Dead, Losers *roaring.Bitmap
}

// Deletes is where a format recorded the dead rows of one data file.
type Deletes struct {
	Path string
	Size int64
	// Offset and Length place a deletion vector within the file.
	Offset, Length int64
	// Rows is the number of positions recorded for the data file.
	Rows int64
}

// Edit is what a commit does about one data file.
type Edit struct {
	// Source is the file's ID.
	Source string
	// Drop takes Source out of the table.
	Drop bool
	// Added is a new file in Source's partition.
	Added *columns.Summary
	// Verbatim means that Added is a copy of Source's bytes, and has only its Path and Size set.
	Verbatim bool
	Deletes  *Deletes
	// Removed is the copy of the rows that go, for a table with a RemovedLabel.
	Removed *columns.Summary
	// Lost counts the rows that go, and LostNullKeys those of them with a NULL in the key.
	Lost, LostNullKeys int64
}

// Change is one commit.
type Change struct {
	// Key is what Find knows the commit by, and Record what it hands back.
	Key, Record string
	// NamePrefix starts the name of every file that Prepare writes.
	NamePrefix string
	// From holds the edits' sources.
	From  Snapshot
	Edits []Edit
	// Compaction means that the added files hold exactly the live rows of the dropped ones, in the
	// table's SortOrder if it has one. Several edits may then have the same Source.
	Compaction bool
	// Keep is how long a vacuum leaves the commit and the state before it. KeptFor reads it from Record.
	Keep time.Duration
	// Undoes is the key of the commit that this one takes back.
	Undoes string
}

// Commit is one of our own commits.
type Commit struct {
	Snapshot, Parent string
	Record           string
	// Kept means that the table still has the commit and its parent, and would show any later undo of it.
	Kept bool
}
