package lake

import "time"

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
