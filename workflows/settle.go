package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// settle finds out what a run that was cut short did to its table. It returns nil if the run
// did its work after all, and otherwise the error with which the workflow ends.
func (r *deduplication) settle(ctx workflow.Context, cause error) error {
	regardless, _ := workflow.NewDisconnectedContext(ctx)
	err := r.askEngine(regardless)
	if engines.KindOf(err) == engines.Undecided {
		// A commit that was sent cannot be called back, so the way to an answer is to finish it.
		if r.delete(regardless) == nil {
			return nil
		}
		err = r.askEngine(regardless)
	}

	var kept []string
	if r.backup != nil {
		kept = append(kept, fmt.Sprintf("Backup kept: %s.", r.backup))
	}
	switch {
	case r.removal != nil:
		return nil
	case err != nil && r.checkpoint != "":
		return ended(engines.Undecided, append([]string{
			fmt.Sprintf("%s: run %s sent its commit, and could not learn whether it landed: %s", r.job.Table, r.id, sentence(err)),
			"The table either is unchanged or has all of the run's duplicates removed. onerow scan shows which.",
		}, kept...)...)
	case cause == nil:
		return nil
	case engines.KindOf(cause) == engines.Outdated:
		cause = fmt.Errorf("%s Other writers did so during each of %d scans. Run again when fewer rows are being changed, "+
			"or use --where to leave out those that are", sentence(cause), maxScans)
	case engines.KindOf(cause) == engines.Undecided:
		cause = fmt.Errorf("%s: the commit did not land. Run again", r.job.Table)
	}
	return stopped(ctx, cause, kept...)
}

func (r *deduplication) askEngine(ctx workflow.Context) error {
	tries := patiently
	if r.checkpoint == "" {
		tries = briefly // No commit was sent, so this only tidies.
	}
	settlement, err := call[activities.Settlement](ctx, tries, steps.Settle, r.step())
	r.removal, r.backup = settlement.Removal, cmp.Or(r.backup, settlement.Backup)
	if settlement.Undecided != "" {
		return engines.Undecided.Errorf("%s", settlement.Undecided)
	}
	return err
}
