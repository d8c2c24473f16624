package workflows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// Outcome says whether a run changed its table.
type Outcome string

// The outcomes of Deduplicate and of Undo.
const (
	Removed         Outcome = "removed"
	NothingToRemove Outcome = "nothing_to_remove"
	Restored        Outcome = "restored"
	AlreadyUndone   Outcome = "already_undone"
)

// The codes of the warnings that a workflow adds to its engine's.
const (
	WarnCancelledTooLate = "cancelled_too_late"
	WarnCleanupFailed    = "not_tidied"
)

// Result is what Deduplicate did. Its counts cover only the rows that match the action's filter.
type Result struct {
	RunID         string   `json:"run_id"`
	Name          string   `json:"name"`
	Table         string   `json:"table"`
	Keys          []string `json:"keys"`
	Outcome       Outcome  `json:"outcome"`
	RowsBefore    int64    `json:"rows_before"`
	RowsAfter     int64    `json:"rows_after"`
	RowsRemoved   int64    `json:"rows_removed"`
	DuplicateKeys int64    `json:"duplicate_keys"`
	MaxCopies     int64    `json:"max_copies"`
	// KeysDeleted counts the keys that lost all of their rows to a delete marker.
	KeysDeleted   int64           `json:"keys_deleted,omitempty"`
	RowsRepointed int64           `json:"rows_repointed,omitempty"`
	RowsMerged    int64           `json:"rows_merged,omitempty"`
	RowsFilled    int64           `json:"rows_filled,omitempty"`
	Report        *engines.Report `json:"report,omitempty"`
	// KeysLeft counts the duplicated keys that other writers kept changing, which are left for the next run.
	KeysLeft int64 `json:"keys_left,omitempty"`
	// PreviousSnapshot is the parent of Snapshot, the run's commit to a lakehouse table.
	PreviousSnapshot string `json:"previous_snapshot"`
	Snapshot         string `json:"snapshot,omitempty"`
	Reversible       bool   `json:"reversible"`
	BackupTable      string `json:"backup_table"`
	RemovedTable     string `json:"removed_table,omitempty"`
	// UniqueIndex is the statement that would keep duplicates out of a PostgreSQL table.
	UniqueIndex string            `json:"unique_index,omitempty"`
	Warnings    []engines.Warning `json:"warnings"`
	Summary     string            `json:"summary"`
}

// warn adds a warning, in place of any with the same code.
func (r *Result) warn(code, message string) {
	r.Warnings = slices.DeleteFunc(r.Warnings, func(w engines.Warning) bool { return w.Code == code })
	r.Warnings = append(r.Warnings, engines.Warning{Code: code, Message: message})
}

func (r *deduplication) result() Result {
	removal := engines.Removal{Stats: r.found.Stats, Warnings: r.found.Warnings}
	if r.removal != nil {
		removal = *r.removal
	}
	if removal.Warnings == nil {
		removal.Warnings = r.found.Warnings
	}
	result := Result{
		RunID:            r.id,
		Name:             r.job.Action.Title(),
		Table:            r.job.Table.String(),
		Keys:             r.found.Keys,
		Outcome:          NothingToRemove,
		RowsBefore:       removal.Rows,
		RowsAfter:        removal.Rows - removal.RowsToRemove,
		RowsRemoved:      removal.RowsToRemove,
		DuplicateKeys:    removal.DuplicateKeys,
		MaxCopies:        removal.MaxCopies,
		KeysDeleted:      removal.KeysDeleted,
		RowsRepointed:    removal.RowsRepointed,
		RowsMerged:       removal.RowsMerged,
		RowsFilled:       removal.RowsFilled,
		Report:           r.report,
		KeysLeft:         removal.KeysLeft,
		PreviousSnapshot: removal.PreviousSnapshot,
		Snapshot:         removal.Snapshot,
		Reversible:       removal.Reversible,
		RemovedTable:     removal.RemovedTable,
		UniqueIndex:      removal.UniqueIndex,
		Warnings:         append([]engines.Warning{}, removal.Warnings...),
		Summary:          r.summary(removal),
	}
	if removal.RowsToRemove > 0 {
		result.Outcome = Removed
	}
	if r.backup != nil {
		result.BackupTable = r.backup.String()
	}
	return result
}

func (r *deduplication) summary(removal engines.Removal) string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	table, key := r.job.Table.Name, strings.Join(r.found.Keys, ", ")

	sizes := fmt.Sprintf("(%d rows before, %d after), key: (%s)", removal.Rows, removal.Rows-removal.RowsToRemove, key)
	switch {
	case removal.RowsToRemove == 0 && removal.KeysLeft > 0:
		say("Removed nothing from '%s' (%s), key: (%s).", table, count(removal.Rows, "row"), key)
	case removal.RowsToRemove == 0:
		say("Nothing to remove from '%s' (%s), key: (%s).", table, count(removal.Rows, "row"), key)
	case removal.KeysDeleted > 0:
		say("Removed %s from '%s' %s: all rows of %s, and the duplicates of %d more.", count(removal.RowsToRemove, "row"), table, sizes,
			count(removal.KeysDeleted, "deleted key"), removal.DuplicateKeys)
	default:
		say("Removed %s across %s from '%s' %s.", count(removal.RowsToRemove, "duplicate row"), count(removal.DuplicateKeys, "key"), table, sizes)
	}
	if removal.RowsToRemove > 0 {
		say("%s", undoInstructions(r.id, removal))
	}
	if r.backup != nil {
		say("Backup kept: %s.", r.backup.Name)
	}
	if r.job.Action.Where != "" {
		say("Only rows where %s were compared and counted.", r.job.Action.Where)
	}
	if removal.KeysLeft > 0 {
		say("Left %s for the next run, since other writers kept changing their rows.", count(removal.KeysLeft, "duplicated key"))
	}
	if removal.RowsRepointed > 0 {
		say("Moved %s to the rows that stay.", count(removal.RowsRepointed, "referencing row"))
	}
	if removal.RowsMerged > 0 {
		say("Removed %s that would then have repeated another.", count(removal.RowsMerged, "referencing row"))
	}
	if removal.RowsFilled > 0 {
		say("Filled NULLs in %s from the removed ones.", count(removal.RowsFilled, "row"))
	}
	if r.report != nil {
		say("Report: %s (%s).", r.report.Path, count(r.report.Rows, "row"))
	}
	if removal.UniqueIndex != "" {
		say("To keep duplicates out: %s", removal.UniqueIndex)
	}
	return strings.Join(lines, "\n")
}

func undoInstructions(runID string, removal engines.Removal) string {
	window := engines.FormatDuration(removal.KeptFor)
	switch {
	case !removal.Reversible:
		return "This run kept no rows, and cannot be undone."
	case removal.RemovedTable != "" && removal.KeptFor == 0:
		return fmt.Sprintf("Removed rows kept: %s. Undo: onerow undo %s.", removal.RemovedTable, runID)
	case removal.RemovedTable != "":
		return fmt.Sprintf("Removed rows kept for %s: %s. Undo: onerow undo %s.", window, removal.RemovedTable, runID)
	case removal.KeptFor == 0:
		return fmt.Sprintf("Previous state: snapshot %s. Undo: onerow undo %s.\n"+
			"onerow keeps nothing for that undo: it ends when the table lets the snapshot go.", removal.PreviousSnapshot, runID)
	}
	return fmt.Sprintf("Previous state: snapshot %s. Undo: onerow undo %s.\n"+
		"onerow's vacuum keeps that snapshot for %s. Another engine's clean-up can end the undo sooner.",
		removal.PreviousSnapshot, runID, window)
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
