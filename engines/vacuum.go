package engines

import (
	"context"
	"time"

	"github.com/onerow/onerow/internal/strictjson"
)

// Vacuumer is an engine that can delete data which a table no longer needs, such as old files or saved removed
// rows.
type Vacuumer interface {
	// Vacuum deletes the unneeded data. After a retry, its counts include what earlier attempts deleted.
	Vacuum(ctx context.Context, job VacuumJob, attempt Attempt) (Cleanup, error)
}

// Vacuum says which table to clear of files that nothing needs.
type Vacuum struct {
	Table string `json:"table"`
	// Retain is a duration such as 14d. The default is the table's retention setting.
	Retain string `json:"retain,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Force allows a Retain shorter than the table's own.
	Force bool `json:"force,omitempty"`
	// ReleaseUndo also deletes the data that is kept to undo earlier runs. Those can then no longer be undone.
	ReleaseUndo bool `json:"release_undo,omitempty"`
	// AsOf and Plan are copied from a dry run's result. With them, a vacuum deletes exactly what that dry run
	// listed, or is refused.
	AsOf time.Time `json:"as_of,omitzero"`
	Plan string    `json:"plan,omitempty"`
}

// UnmarshalJSON rejects unknown fields, so that a typo in "dry_run" cannot delete files.
func (v *Vacuum) UnmarshalJSON(data []byte) error {
	type plain Vacuum
	return strictjson.Unmarshal(data, (*plain)(v))
}

// Validate runs the checks that do not need the table's schema.
func (v Vacuum) Validate() error {
	err := Action{Table: v.Table}.Validate()
	if err == nil && v.Retain != "" {
		_, err = ParseDuration(v.Retain)
	}
	return err
}

// VacuumJob is one run of a Vacuum.
type VacuumJob struct {
	Run
	Vacuum Vacuum `json:"vacuum"`
	// Now is what the retention counts back from. It is Vacuum.AsOf, if that is set and in the past.
	Now time.Time `json:"now"`
}

// CheckPlan refuses a vacuum that would delete other things than its preview listed.
func (j VacuumJob) CheckPlan(plan string) error {
	if j.Vacuum.Plan == "" || j.Vacuum.Plan == plan {
		return nil
	}
	return Refused.Errorf("%s has changed since the preview, and a vacuum would not delete what was shown. Preview it again.", j.Table)
}

// Cleanup is what a vacuum deleted, or in a dry run would delete.
type Cleanup struct {
	FilesDeleted     int64         `json:"files_deleted"`
	BytesDeleted     int64         `json:"bytes_deleted"`
	SnapshotsExpired int           `json:"snapshots_expired"`
	Retained         time.Duration `json:"retained"`
	// Files lists a dry run's files, the largest first, as far as MaxListedBytes of paths allow.
	Files []ListedFile `json:"files,omitempty"`
	// LogFilesDeleted counts the files of a Delta log that are past its retention. They are not among the others.
	LogFilesDeleted int `json:"log_files_deleted,omitempty"`
	// TagsRemoved counts the Iceberg tags, left by the first release, that are removed.
	TagsRemoved int `json:"tags_removed,omitempty"`
	// TablesDropped names the PostgreSQL tables of removed rows whose undo has ended.
	TablesDropped []string `json:"tables_dropped,omitempty"`
	Kept          []Kept   `json:"kept,omitempty"`
	// AsOf is the job's Now, and Plan a digest of all that is deleted.
	AsOf     time.Time `json:"as_of,omitzero"`
	Plan     string    `json:"plan,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
}

// Kept counts the data that a vacuum kept for one reason, although the table's current rows do not need it.
type Kept struct {
	Reason KeepReason `json:"reason"`
	Files  int64      `json:"files,omitempty"`
	// Tables counts PostgreSQL tables of removed rows.
	Tables int64 `json:"tables,omitempty"`
	Bytes  int64 `json:"bytes"`
	// Why completes the sentence "Kept 3 files (2 MiB) …", and says how to delete them if that is possible.
	Why string `json:"why"`
}

// KeepReason says why a vacuum left something.
type KeepReason string

// The reasons for which a vacuum leaves something.
const (
	KeptForRetention   KeepReason = "retention"
	KeptForRefs        KeepReason = "refs"
	KeptForUndo        KeepReason = "undo"
	KeptAsUncommitted  KeepReason = "uncommitted"
	KeptAtUsersRequest KeepReason = "requested"
)

// MaxListedBytes keeps a dry run's result well inside Temporal's limit for a payload.
const MaxListedBytes = 400 << 10

// ListedFile is a file that a vacuum would delete. Its path starts at the table's location if it is inside that.
type ListedFile struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}
