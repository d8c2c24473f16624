package engines

import (
	"math/bits"
	"slices"
	"time"
)

// Stats counts the duplicates among the rows that match the filter.
type Stats struct {
	Rows int64 `json:"rows"`
	// RowsToRemove includes the DeletedKeyRows.
	RowsToRemove int64 `json:"rows_to_remove"`
	// DuplicateKeys, MaxCopies and Copies count only the keys that keep a row.
	DuplicateKeys int64 `json:"duplicate_keys"`
	// KeysDeleted counts the keys whose winning row is a delete marker, present or remembered, and DeletedKeyRows
	// all of their rows.
	KeysDeleted    int64 `json:"keys_deleted,omitempty"`
	DeletedKeyRows int64 `json:"deleted_key_rows,omitempty"`
	// MaxCopies is the most rows that one key has: 1 without duplicates, 0 without rows.
	MaxCopies   int64 `json:"max_copies"`
	NullKeyRows int64 `json:"null_key_rows"`
	// NullKeyRowsToRemove is the part of RowsToRemove that null_keys "distinct" would keep.
	NullKeyRowsToRemove int64 `json:"null_key_rows_to_remove"`
	// Ties is the number of keys whose survivor shares its order values with another row.
	Ties int64 `json:"ties"`
	// UndecidedKeys applies to lakehouse runs with no order columns. It counts the keys for which the table no
	// longer records which row was written last, for example after another engine's compaction.
	UndecidedKeys int64     `json:"undecided_keys,omitempty"`
	Copies        Histogram `json:"copies,omitempty"`
}

// Add adds the counts of another set of keys.
func (s *Stats) Add(other Stats) {
	s.Rows += other.Rows
	s.RowsToRemove += other.RowsToRemove
	s.DuplicateKeys += other.DuplicateKeys
	s.KeysDeleted += other.KeysDeleted
	s.DeletedKeyRows += other.DeletedKeyRows
	s.MaxCopies = max(s.MaxCopies, other.MaxCopies)
	s.NullKeyRows += other.NullKeyRows
	s.NullKeyRowsToRemove += other.NullKeyRowsToRemove
	s.Ties += other.Ties
	s.UndecidedKeys += other.UndecidedKeys
	for _, bar := range other.Copies {
		s.Copies.Add(bar.From, bar.Keys)
	}
}

// AddKey counts a key that has this many rows, of which one stays unless the key is deleted. It leaves Rows and
// NullKeyRows unchanged.
func (s *Stats) AddKey(rows int64, isDeleted, isNull bool) {
	removed := rows - 1
	if isDeleted {
		removed, s.KeysDeleted, s.DeletedKeyRows = rows, s.KeysDeleted+1, s.DeletedKeyRows+rows
	} else if removed > 0 {
		s.DuplicateKeys, s.MaxCopies = s.DuplicateKeys+1, max(s.MaxCopies, rows)
		s.Copies.Add(rows, 1)
	}
	s.RowsToRemove += removed
	if isNull {
		s.NullKeyRowsToRemove += removed
	}
}

// MoreThanHalf reports whether most rows would go, which usually means a wrong key.
func (s Stats) MoreThanHalf() bool { return s.RowsToRemove*2 > s.Rows }

// Histogram counts the keys that have 2, 3, 4, 5-8, 9-16 and so on copies. Empty bars are left out.
type Histogram []Bar

// Bar is the number of keys that have from From to To copies.
type Bar struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Keys int64 `json:"keys"`
}

// Add counts keys that each have the given number of copies.
func (h *Histogram) Add(copies, keys int64) {
	bar := Bar{From: copies, To: copies}
	if copies > 4 {
		bar.To = 1 << bits.Len64(uint64(copies-1))
		bar.From = bar.To/2 + 1
	}
	at := 0
	for at < len(*h) && (*h)[at].From < bar.From {
		at++
	}
	if at == len(*h) || (*h)[at].From != bar.From {
		*h = slices.Insert(*h, at, bar)
	}
	(*h)[at].Keys += keys
}

// ScanResult is what a scan learned.
type ScanResult struct {
	Stats

	// Keys and OrderBy use the exact column names of the table's schema.
	Keys    []string `json:"keys"`
	OrderBy []string `json:"order_by,omitempty"`
	// Snapshot is the snapshot or version of a lakehouse table that was scanned.
	Snapshot   string `json:"snapshot,omitempty"`
	Reversible bool   `json:"reversible"`
	// KeptFor is how long onerow will keep what the undo needs.
	KeptFor      time.Duration `json:"kept_for,omitempty"`
	Warnings     []Warning     `json:"warnings"`
	Samples      []Sample      `json:"samples,omitempty"`
	Distribution *Distribution `json:"split,omitempty"`
}

// The limits on samples, which keep a scan's result small.
const (
	MaxSamples      = 50
	MaxSampleRows   = 6
	MaxSampleLength = 120
)

// Sample shows up to MaxSampleRows rows of one key, the survivor first.
type Sample struct {
	Copies  int64          `json:"copies"`
	Columns []SampleColumn `json:"columns"`
}

// SampleColumn is one column of a Sample's rows.
type SampleColumn struct {
	Name string `json:"name"`
	// Values holds one entry for each row, nil for NULL.
	Values  []*string `json:"values"`
	Differs bool      `json:"differs"`
}

// NewSampleColumn marks whether the values differ, and then cuts them to MaxSampleLength.
func NewSampleColumn(name string, values []*string) SampleColumn {
	column := SampleColumn{Name: name, Values: slices.Clone(values)}
	for i, value := range values {
		first := values[0]
		column.Differs = column.Differs || (value == nil) != (first == nil) || value != nil && *value != *first
		if value != nil && len(*value) > MaxSampleLength {
			if letters := []rune(*value); len(letters) > MaxSampleLength {
				column.Values[i] = new(string(letters[:MaxSampleLength-1]) + "…")
			}
		}
	}
	return column
}

// Backup is a full copy of a table.
type Backup struct {
	Table TableName `json:"table"`
	// Rows is how many rows the original had in the state that was copied.
	Rows int64 `json:"rows"`
}

// Verify fails unless a reader got as many rows from the backup as the original had.
func (b Backup) Verify(rows int64) error {
	if rows == b.Rows {
		return nil
	}
	return Failed.Errorf("%s: the backup has %d rows, and should have %d. Check that nothing else writes to it, and run again.", b.Table, rows, b.Rows)
}

// Removal is what a run committed. Beside other writers, RowsToRemove, DuplicateKeys and KeysDeleted can differ from the
// scan's, and are zero if those writers left nothing to remove. The other counts may still be the scan's.
type Removal struct {
	Stats

	// PreviousSnapshot is the parent of Snapshot, the run's commit.
	PreviousSnapshot string        `json:"previous_snapshot,omitempty"`
	Snapshot         string        `json:"snapshot,omitempty"`
	Reversible       bool          `json:"reversible"`
	KeptFor          time.Duration `json:"kept_for,omitempty"`
	// RemovedTable is the full name of the PostgreSQL table that holds the removed rows.
	RemovedTable string `json:"removed_table,omitempty"`
	// UniqueIndex is the statement that would keep duplicates out of a PostgreSQL table.
	UniqueIndex string `json:"unique_index,omitempty"`
	// RowsRepointed counts the referencing rows that were moved to a survivor.
	RowsRepointed int64 `json:"rows_repointed,omitempty"`
	// RowsMerged counts the referencing rows that were removed because they would have collided with another.
	RowsMerged int64 `json:"rows_merged,omitempty"`
	// RowsFilled counts the survivors that took a value from a removed row.
	RowsFilled int64 `json:"rows_filled,omitempty"`
	// KeysLeft counts the duplicated keys that other writers kept changing, which are left for the next run.
	KeysLeft int64     `json:"keys_left,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
}

// Restoration is what an undo did.
type Restoration struct {
	RowsRestored int64 `json:"rows_restored"`
	// AlreadyUndone means that an earlier undo had put the rows back, and this one did nothing.
	AlreadyUndone bool   `json:"already_undone,omitempty"`
	Snapshot      string `json:"snapshot,omitempty"`
}
