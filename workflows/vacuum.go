package workflows

import (
	"fmt"
	"strings"
	"time"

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
	LogFilesDeleted  int     `json:"log_files_deleted,omitempty"`
	RetainedSeconds  int64   `json:"retained_seconds"`
	// Files lists a dry run's files, the largest first. Of very many it has only the first few thousand.
	Files []engines.ListedFile `json:"files,omitempty"`
	// TablesDropped names the PostgreSQL tables of removed rows whose undo has ended.
	TablesDropped []string `json:"tables_dropped,omitempty"`
	// Kept says what was left that the table's current rows do not need, and why.
	Kept []engines.Kept `json:"kept,omitempty"`
	// AsOf and Plan are set by a dry run. A vacuum that is given both deletes just what this one listed.
	AsOf     time.Time         `json:"as_of,omitzero"`
	Plan     string            `json:"plan,omitempty"`
	Warnings []engines.Warning `json:"warnings"`
	Summary  string            `json:"summary"`
}

// Vacuum deletes the files that no retained version of a table needs.
func Vacuum(ctx workflow.Context, request engines.Vacuum) (VacuumResult, error) {
	r, err := prepareMaintenance(ctx, request.Table, request.Validate())
	if err == nil && !request.DryRun {
		err = r.lockTable(ctx, r.target.Table.String(), r.target.TableID)
	}
	if err != nil {
		return VacuumResult{}, abortError(ctx, err)
	}

	job := engines.VacuumJob{Vacuum: request, Run: r.target, Now: workflow.Now(ctx).UTC()}
	if !request.AsOf.IsZero() && request.AsOf.Before(job.Now) {
		job.Now = request.AsOf
	}
	cleanup, err := commit[engines.Cleanup](ctx, &r.run, func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, steps.Vacuum, job, r.checkpoint)
	})
	if err != nil {
		return VacuumResult{}, r.resolveVacuum(ctx, err)
	}
	result := r.vacuumResult(cleanup, request.DryRun)
	if !request.DryRun {
		result.Warnings = append(result.Warnings, r.finish(ctx, result.Summary)...)
	}
	return result, nil
}

func (r *maintenance) resolveVacuum(ctx workflow.Context, cause error) error {
	if r.checkpoint == "" {
		return abortError(ctx, cause)
	}
	uncancellable, _ := workflow.NewDisconnectedContext(ctx)
	_, _ = call[activities.Resolution](uncancellable, fewAttempts, steps.Settle, r.step()) // It only cleans up.
	reason := "The run was cancelled."
	if ctx.Err() == nil {
		reason = sentence(cause)
	}
	return workflowError(engines.Failed, reason, "Some of the files that nothing needs may be gone, and no other. The table has the same rows.")
}

func (r *maintenance) vacuumResult(cleanup engines.Cleanup, dryRun bool) VacuumResult {
	result := VacuumResult{
		RunID: r.id, Table: r.target.Table.String(), Outcome: Vacuumed, DryRun: dryRun,
		FilesDeleted: cleanup.FilesDeleted, BytesDeleted: cleanup.BytesDeleted, SnapshotsExpired: cleanup.SnapshotsExpired,
		RetainedSeconds: int64(cleanup.Retained.Seconds()), Files: cleanup.Files, Warnings: append([]engines.Warning{}, cleanup.Warnings...),
		TablesDropped: cleanup.TablesDropped, Kept: cleanup.Kept, LogFilesDeleted: cleanup.LogFilesDeleted,
		Summary: vacuumSummary(r.target.Table.Name, cleanup, dryRun),
	}
	if dryRun {
		result.Outcome, result.AsOf, result.Plan = Previewed, cleanup.AsOf, cleanup.Plan
	}
	if deletesNothing(cleanup) {
		result.Outcome = NothingToVacuum
	}
	return result
}

func deletesNothing(cleanup engines.Cleanup) bool {
	return cleanup.FilesDeleted == 0 && cleanup.SnapshotsExpired == 0 && len(cleanup.TablesDropped) == 0 && cleanup.TagsRemoved+cleanup.LogFilesDeleted == 0
}

func vacuumSummary(table string, cleanup engines.Cleanup, dryRun bool) string {
	deleted, expired, dropped, removed, kept := "Deleted", "expired", "Dropped", "Removed", "Kept"
	if dryRun {
		deleted, expired, dropped, removed, kept = "Would delete", "expire", "Would drop", "Would remove", "Would keep"
	}
	size := engines.Size(cleanup.BytesDeleted)
	first := fmt.Sprintf("%s %s (%s) from '%s'", deleted, count(cleanup.FilesDeleted, "file"), size, table)
	switch {
	case deletesNothing(cleanup):
		first = fmt.Sprintf("Nothing to vacuum in '%s'", table)
	case len(cleanup.TablesDropped) > 0:
		first = fmt.Sprintf("%s %s (%s) of rows that were removed from '%s'", dropped, count(int64(len(cleanup.TablesDropped)), "table"), size, table)
	case cleanup.SnapshotsExpired > 0:
		first += fmt.Sprintf(" and %s %s", expired, count(int64(cleanup.SnapshotsExpired), "snapshot"))
	}
	if cleanup.Retained > 0 {
		first += fmt.Sprintf(", keeping %s of history", engines.FormatDuration(cleanup.Retained))
	}
	lines := []string{first + "."}
	if cleanup.TagsRemoved > 0 {
		lines = append(lines, fmt.Sprintf("%s %s that an earlier release of onerow left.", removed, count(int64(cleanup.TagsRemoved), "tag")))
	}
	if cleanup.LogFilesDeleted > 0 {
		lines = append(lines, fmt.Sprintf("%s %s from the log, which are past its retention.", removed, count(int64(cleanup.LogFilesDeleted), "file")))
	}
	for _, left := range cleanup.Kept {
		what := count(left.Files, "file")
		if left.Tables > 0 {
			what = count(left.Tables, "table")
		}
		lines = append(lines, fmt.Sprintf("%s %s (%s) %s.", kept, what, engines.Size(left.Bytes), left.Why))
	}
	return strings.Join(lines, "\n")
}
