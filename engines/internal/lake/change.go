package lake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Deletion lists the rows to remove from one data file.
type Deletion struct {
	File *File
	// AlreadyDeleted holds the positions that were already deleted, and Losers the positions to delete now. They do not
	// overlap.
	AlreadyDeleted, Losers *roaring.Bitmap
}

// Digest is equal for two deletions of one file that call for the same edit.
func (d Deletion) Digest() string {
	sum := sha256.New()
	for _, positions := range []*roaring.Bitmap{d.AlreadyDeleted, d.Losers} {
		_, _ = positions.WriteTo(sum) // A hash takes every write.
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// Deletes locates the delete file or deletion vector that lists the deleted rows of one data file.
type Deletes struct {
	Path string
	Size int64
	// Offset and Length locate a deletion vector within the file.
	Offset, Length int64
	// Rows is the number of positions recorded for the data file.
	Rows int64
}

// Edit is the change that a commit makes to one data file.
type Edit struct {
	// Source is the file's ID.
	Source string
	// Drop removes Source from the table.
	Drop bool
	// Added is a new file in Source's partition.
	Added *columns.Summary
	// Verbatim means that Added is a copy of Source's bytes, and has only its Path and Size set.
	Verbatim bool
	// Deletes applies to the DeletesTarget.
	Deletes *Deletes
	// Basis is the Deletion.Digest that the edit carries out.
	Basis string
	// ChangeFeedFile is the change feed file with the removed rows. It is set only for a table with a ChangeFeedLabel.
	ChangeFeedFile *columns.Summary
	// RowsRemoved counts the removed rows, and NullKeyRowsRemoved the removed rows that have a NULL in the key.
	RowsRemoved, NullKeyRowsRemoved int64
}

// DeletesTarget is the path of the data file that Deletes applies to.
func (e Edit) DeletesTarget() string {
	if e.Added != nil {
		return e.Added.Path
	}
	return e.Source
}

// Change describes a commit to be made.
type Change struct {
	// Key identifies the commit for Table.Find. Record is stored with the commit and returned as Commit.Record.
	Key, Record string
	// NamePrefix starts the name of every file that Prepare writes.
	NamePrefix string
	// From is the snapshot that contains the edits' source files.
	From  Snapshot
	Edits []Edit
	// Compaction means that the added files have exactly the live rows of the dropped ones, in the
	// table's SortOrder if it has one. Several edits may then have the same Source.
	Compaction bool
	// UndoWindow is how long vacuum must keep the commit and its parent snapshot. KeptFor reads the same value from
	// Record.
	UndoWindow time.Duration
	// Undoes is the key of the commit that this one reverts.
	Undoes string
}

// Commit is a commit that onerow made.
type Commit struct {
	Snapshot, Parent string
	Record           string
	// Undoable means that the table still has the commit and its parent, and would show any later undo of it.
	Undoable bool
}

// Send makes a prepared commit, unless the table has changed since it was loaded. If the error wraps ErrConflict
// or ErrNotSent, or has a kind (see engines.KindOf), the commit failed and cannot take effect later. After any
// other error the outcome is unknown.
type Send func(ctx context.Context) error

var (
	// ErrConflict means that another commit came first.
	ErrConflict = errors.New("another writer committed first")
	// ErrNotSent means that the commit failed in onerow, before it was sent.
	ErrNotSent = errors.New("the commit could not be written")
)
