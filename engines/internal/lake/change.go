package lake

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Deletion is rows to remove from one file.
type Deletion struct {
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

// Send commits, unless the table has changed since it was loaded. An error that wraps ErrConflict
// or ErrNotSent, or has a kind, means that the commit will not land later. Any other leaves that open.
type Send func(ctx context.Context) error

var (
	// ErrConflict means that another commit came first.
	ErrConflict = errors.New("another writer committed first")
	// ErrNotSent means that the commit failed on our side.
	ErrNotSent = errors.New("the commit could not be written")
)
