package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// VacuumResult is what Vacuum deleted, or in a dry run would delete.
type VacuumResult struct {
	RunID            string  `json:"run_id"`
	Table            string  `json:"table"`
	Outcome          Outcome `json:"outcome"`
	DryRun           bool    `json:"dry_run"`
	FilesDeleted     int64   `json:"files_deleted"`
	BytesDeleted     int64   `json:"bytes_deleted"`
	SnapshotsExpired int     `json:"snapshots_expired"`
	RetainedSeconds  int64   `json:"retained_seconds"`
	// Files lists a dry run's files, the largest first. Of very many it has only the first few thousand.
	Files    []engines.ListedFile `json:"files,omitempty"`
	Warnings []engines.Warning    `json:"warnings"`
	Summary  string               `json:"summary"`
}

// Vacuum deletes the files that no retained version of a table needs.
func Vacuum(ctx workflow.Context, request engines.Vacuum) (VacuumResult, error) {
	r, err := prepareMaintenance(ctx, request.Table, request.Validate())
	if err == nil && !request.DryRun {
		err = r.takeTurn(ctx, r.job.Table.String(), r.job.TableID)
	}
	if err != nil {
		return VacuumResult{}, stopped(ctx, err)
	}

	job := engines.VacuumJob{Vacuum: request, Table: r.job.Table, TableID: r.job.TableID, RunID: r.id, Now: workflow.Now(ctx).UTC()}
	cleanup, err := commit[engines.Cleanup](ctx, &r.run, func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, steps.Vacuum, job, r.checkpoint)
	})
	if err != nil {
		return VacuumResult{}, r.settleVacuum(ctx, err)
	}
	result := r.vacuumResult(cleanup, request.DryRun)
	if !request.DryRun {
		result.Warnings = append(result.Warnings, r.finish(ctx, result.Summary)...)
	}
	return result, nil
}

func (r *maintenance) settleVacuum(ctx workflow.Context, cause error) error {
	if r.checkpoint == "" {
		return stopped(ctx, cause)
	}
	regardless, _ := workflow.NewDisconnectedContext(ctx)
	_, _ = call[activities.Settlement](regardless, briefly, steps.Settle, r.step()) // It only tidies.
	reason := "The run was cancelled."
	if ctx.Err() == nil {
		reason = sentence(cause)
	}
	return ended(engines.Failed, reason, "Some of the files that nothing needs may be gone, and no other. The table has the same rows.")
}

func (r *maintenance) vacuumResult(cleanup engines.Cleanup, dryRun bool) VacuumResult {
	result := VacuumResult{
		RunID: r.id, Table: r.job.Table.String(), Outcome: Vacuumed, DryRun: dryRun,
		FilesDeleted: cleanup.FilesDeleted, BytesDeleted: cleanup.BytesDeleted, SnapshotsExpired: cleanup.SnapshotsExpired,
		RetainedSeconds: int64(cleanup.Retained.Seconds()), Files: cleanup.Files, Warnings: append([]engines.Warning{}, cleanup.Warnings...),
	}
	deleted, expired := "Deleted", "expired"
	if dryRun {
		result.Outcome, deleted, expired = Previewed, "Would delete", "expire"
	}
	result.Summary = fmt.Sprintf("%s %s (%s) from '%s'", deleted, count(cleanup.FilesDeleted, "file"), engines.Size(cleanup.BytesDeleted), r.job.Table.Name)
	if cleanup.SnapshotsExpired > 0 {
		result.Summary += fmt.Sprintf(" and %s %s", expired, count(int64(cleanup.SnapshotsExpired), "snapshot"))
	} else if cleanup.FilesDeleted == 0 {
		result.Outcome, result.Summary = NothingToVacuum, fmt.Sprintf("Nothing to vacuum in '%s'", r.job.Table.Name)
	}
	result.Summary += fmt.Sprintf(", keeping %s of history.", engines.FormatDuration(cleanup.Retained))
	return result
}
