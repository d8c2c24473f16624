package lake

import (
	"context"
	"time"

	"github.com/onerow/onerow/engines/internal/storage"
)

// ExpiryPolicy says which snapshots of a table may be expired. The zero value expires none.
type ExpiryPolicy struct {
	// Snapshots that were replaced before Cutoff may be expired, unless they are needed for a run whose undo
	// window ends after Now.
	Cutoff, Now time.Time
	// ReleaseUndo also expires the snapshots that are kept only for undo.
	ReleaseUndo bool
}

// Need is the reason why a table keeps a file. If several reasons apply, the highest value is used.
type Need int

const (
	// Released files were once committed, and are no longer needed.
	Released Need = iota
	// NeededForUndo files are past the retention period, and are kept only so that a run can be undone.
	NeededForUndo
	// NeededByRef files are in a user's tag or branch.
	NeededByRef
	// NeededForRetention files are in a snapshot that was replaced after the cutoff.
	NeededForRetention
	// NeededNow files are in the current snapshot.
	NeededNow
)

// Needs tells a vacuum which files the table references, and which snapshots can be expired.
type Needs struct {
	// Files maps the path of each data, delete and metadata file to the reason for keeping it.
	Files map[string]Need
	// Required are the needed files that must exist. The table is damaged if one does not.
	Required []string
	// IsSuperseded, if set, reports whether a metadata file of the table that is not in Files is from before the
	// current one. No writer can commit such a file any more.
	IsSuperseded func(path string) bool
	// UndoUntil is the end of the latest undo window that keeps a snapshot past the cutoff.
	UndoUntil time.Time
	// Expire commits the expiry of the snapshots, in formats that record it. It is nil if there is nothing to
	// commit. Expired counts those snapshots, and Untagged counts the onerow tags that the commit removes.
	Expire            Send
	Expired, Untagged int
}

// LogCleaner is a table whose log has a retention of its own.
type LogCleaner interface {
	// ExpiredLog returns the files to delete, in the order in which that must be done.
	ExpiredLog(ctx context.Context, horizon ExpiryPolicy) ([]storage.Object, error)
}
