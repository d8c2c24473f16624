package vacuum

import (
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// reasonFor has no entry for the files of the current snapshot, which need no explanation.
var reasonFor = map[lake.Need]engines.KeepReason{
	lake.NeededForRetention: engines.KeptForRetention, lake.NeededByRef: engines.KeptForRefs, lake.NeededForUndo: engines.KeptForUndo,
}

// keptFiles counts the files that a vacuum keeps, by reason.
type keptFiles struct {
	byReason  map[engines.KeepReason]engines.Kept
	undoUntil time.Time
}

func (k *keptFiles) add(reason engines.KeepReason, file *storage.Object) {
	if k.byReason == nil {
		k.byReason = map[engines.KeepReason]engines.Kept{}
	}
	sum := k.byReason[reason]
	k.byReason[reason] = engines.Kept{Files: sum.Files + 1, Bytes: sum.Bytes + file.Size}
}

func (k *keptFiles) explain(orphanAge time.Duration) (kept []engines.Kept) {
	for _, each := range []engines.Kept{
		{Reason: engines.KeptForRetention, Why: "for time travel within the retention"},
		{Reason: engines.KeptForRefs, Why: "for the table's tags and branches"},
		{Reason: engines.KeptForUndo, Why: "so that runs can be undone, until " + k.undoUntil.UTC().Format("2006-01-02 15:04 MST") +
			". --release-undo gives that up"},
		{Reason: engines.KeptAsUncommitted, Why: "that no commit names, since a writer may still be at work on any that is less than " +
			engines.FormatDuration(orphanAge) + " old"},
	} {
		if sum, some := k.byReason[each.Reason]; some {
			each.Files, each.Bytes = sum.Files, sum.Bytes
			kept = append(kept, each)
		}
	}
	return kept
}
