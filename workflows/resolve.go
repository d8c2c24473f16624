package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// resolveCommit finds out whether a failed or cancelled run changed its table. It returns nil if the run did
// its work after all, and otherwise the error with which the workflow ends.
func (r *deduplication) resolveCommit(ctx workflow.Context, cause error) error {
	uncancellable, _ := workflow.NewDisconnectedContext(ctx)
	err := r.fetchResolution(uncancellable)
	if engines.KindOf(err) == engines.Undecided {
		// A commit that was sent cannot be withdrawn, so complete it to get a definite outcome.
		if r.delete(uncancellable) == nil {
			return nil
		}
		err = r.fetchResolution(uncancellable)
	}

	var kept []string
	if r.backup != nil {
		kept = append(kept, fmt.Sprintf("Backup kept: %s.", r.backup))
	}
	switch {
	case r.removal != nil:
		return nil
	case err != nil && r.checkpoint != "":
		return workflowError(engines.Undecided, append([]string{
			fmt.Sprintf("%s: run %s sent its commit, and could not learn whether it landed: %s", r.job.Table, r.id, sentence(err)),
			"The table either is unchanged or has all of the run's duplicates removed. onerow scan shows which.",
		}, kept...)...)
	case cause == nil:
		return nil
	case engines.KindOf(cause) == engines.Outdated:
		cause = fmt.Errorf("%s That happened after each of %d scans. Run again when the table is not being altered or cleaned up", sentence(cause), maxScans)
	case engines.KindOf(cause) == engines.Undecided:
		cause = fmt.Errorf("%s: the commit did not land. Run again", r.job.Table)
	}
	return abortError(ctx, cause, kept...)
}

func (r *deduplication) fetchResolution(ctx workflow.Context) error {
	tries := manyAttempts
	if r.checkpoint == "" {
		tries = fewAttempts // No commit was sent, so this only cleans up.
	}
	resolution, err := call[activities.Resolution](ctx, tries, steps.Settle, r.step())
	r.removal, r.backup = resolution.Removal, cmp.Or(r.backup, resolution.Backup)
	if resolution.Undecided != "" {
		return engines.Undecided.Errorf("%s", resolution.Undecided)
	}
	return err
}
