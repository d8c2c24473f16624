package engines

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/internal/strictjson"
)

// Vacuumer is an engine that stores things which a table stops needing, such as old files or removed rows.
type Vacuumer interface {
	// Vacuum deletes what nothing needs. A retry counts what earlier attempts deleted too.
	Vacuum(ctx context.Context, job VacuumJob, attempt Attempt) (Cleanup, error)
}

// Maintainer is an engine whose tables are made of files.
//
// An optimize is a Job with Optimize set. The caller runs the parts that PlanOptimize returns as
// it does those of a Splitter, calls Optimize, and ends with Engine.Settle.
type Maintainer interface {
	Vacuumer

	PlanOptimize(ctx context.Context, job Job, attempt Attempt) (Split, error)
	// Optimize commits what the parts wrote, or returns what an earlier attempt committed.
	Optimize(ctx context.Context, job Job, split Split, attempt Attempt) (Compaction, error)
	// Health reads the table's metadata, and none of its rows.
	Health(ctx context.Context, table TableName) (Health, error)
}

// Optimize says which table to compact, and how. docs/maintenance.md describes each field.
type Optimize struct {
	Table      string `json:"table"`
	TargetSize Size   `json:"target_size,omitempty"`
	Where      string `json:"where,omitempty"`
	// ReadOrder is the connection's choice if left out.
	ReadOrder *bool `json:"read_order,omitempty"`
	ZOrder    Names `json:"zorder,omitempty"`
	// RewriteAll also rewrites the files that are already of a good size, which renews their statistics.
	RewriteAll bool `json:"rewrite_all,omitempty"`
}

// The limits on an Optimize.
const (
	MinTargetSize = 1 << 10
	MaxTargetSize = 64 << 30
	// MaxZOrder columns get eight bits each of a row's place. More would cluster nothing.
	MaxZOrder = 8
)

// UnmarshalJSON refuses unknown fields.
func (o *Optimize) UnmarshalJSON(data []byte) error {
	type plain Optimize
	return strictjson.Unmarshal(data, (*plain)(o))
}

// Validate finds the mistakes that show without a look at the table.
func (o Optimize) Validate() error {
	if err := (Action{Table: o.Table, Where: o.Where}).Validate(); err != nil {
		return err
	}
	switch {
	case o.TargetSize != 0 && (o.TargetSize < MinTargetSize || o.TargetSize > MaxTargetSize):
		return Invalid.Errorf("%s: target_size must be from %s to %s. Give it a unit, as in 512MB.", o.Table, Size(MinTargetSize), Size(MaxTargetSize))
	case len(o.ZOrder) > MaxZOrder:
		return Invalid.Errorf("%s: zorder takes at most %d columns. Name those that filters use most.", o.Table, MaxZOrder)
	}
	return nil
}

// BindOptimize resolves the names in the job's Optimize against the table.
func (j Job) BindOptimize(table Description) (filter []Condition, zorder []Term, err error) {
	if err := table.Is(j.TableID); err != nil {
		return nil, nil, err
	}
	if err := j.Optimize.Validate(); err != nil {
		return nil, nil, err
	}
	if filter, err = bindWhere(j.Optimize.Where, table.Columns, j.Now); err != nil {
		return nil, nil, Invalid.Errorf("%s: %v.", table.Table, err)
	}
	for _, name := range j.Optimize.ZOrder {
		term, err := bindPath(name, table.Columns)
		if err == nil && slices.Contains([]Kind{KindJSON, KindStruct, KindOther}, term.Leaf.Kind) {
			err = fmt.Errorf("%s has no order. Name a number, text, date or timestamp", term.Leaf)
		}
		if err != nil {
			return nil, nil, Invalid.Errorf("%s: zorder: %v.", table.Table, err)
		}
		zorder = append(zorder, term)
	}
	return filter, zorder, nil
}

// Compaction is what an optimize did. It counts all of the table's data files.
type Compaction struct {
	FilesBefore int64 `json:"files_before"`
	FilesAfter  int64 `json:"files_after"`
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
	// FilesRewritten is zero if nothing was committed.
	FilesRewritten int64 `json:"files_rewritten"`
	// FilesSkipped were left as they are, because another writer changed some of them meanwhile.
	FilesSkipped int64  `json:"files_skipped"`
	Snapshot     string `json:"snapshot,omitempty"`
}

// Vacuum says which table to clear of files that nothing needs.
type Vacuum struct {
	Table string `json:"table"`
	// Retain is a duration such as 14d. Left out, it is the table's own.
	Retain string `json:"retain,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Force allows a Retain shorter than the table's own.
	Force bool `json:"force,omitempty"`
	// ReleaseUndo gives up the undo of earlier runs, so that what it needs can go.
	ReleaseUndo bool `json:"release_undo,omitempty"`
	// AsOf and Plan are those of a dry run's result. With them, a vacuum deletes exactly what that
	// dry run listed, or is refused.
	AsOf time.Time `json:"as_of,omitzero"`
	Plan string    `json:"plan,omitempty"`
}

// UnmarshalJSON refuses unknown fields, since a misspelt "dry_run" must not delete.
func (v *Vacuum) UnmarshalJSON(data []byte) error {
	type plain Vacuum
	return strictjson.Unmarshal(data, (*plain)(v))
}

// Validate finds the mistakes that show without a look at the table.
func (v Vacuum) Validate() error {
	err := Action{Table: v.Table}.Validate()
	if err == nil && v.Retain != "" {
		_, err = ParseDuration(v.Retain)
	}
	return err
}

// VacuumJob is one run of a Vacuum.
type VacuumJob struct {
	Vacuum  Vacuum    `json:"vacuum"`
	Table   TableName `json:"table"`
	TableID string    `json:"table_id"`
	RunID   string    `json:"run_id"`
	// FullID is as in Job.
	FullID string `json:"full_id,omitempty"`
	// Now is what the retention counts back from. It is Vacuum.AsOf, if that is set and in the past.
	Now time.Time `json:"now"`
}

// ID tells this run from every other.
func (j VacuumJob) ID() string { return cmp.Or(j.FullID, j.RunID) }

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

// Kept is what a vacuum left for one reason, although the table's current rows do not need it.
type Kept struct {
	Reason KeepReason `json:"reason"`
	Files  int64      `json:"files,omitempty"`
	// Tables counts PostgreSQL tables of removed rows.
	Tables int64 `json:"tables,omitempty"`
	Bytes  int64 `json:"bytes"`
	// Why ends the sentence "Kept 3 files (2 MiB) …", and says how to let them go where there is a way.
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

// Health is the state of a table's files.
type Health struct {
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// SmallFiles counts those that an optimize would pack together.
	SmallFiles int64 `json:"small_files"`
	// DeletedRows are deleted and still stored. Equality deletes count as one row each.
	DeletedRows int64 `json:"deleted_rows"`
	// FileSizes counts the files under 1 MiB, under 2 MiB, under 4 MiB, and so on.
	FileSizes []int64 `json:"file_sizes"`
	// Advice is the command to run, "optimize" or "vacuum", or "" for none.
	Advice string `json:"advice"`
}

// Size is a number of bytes. In JSON it may be written with a unit, as "512MB".
type Size int64

// ParseSize reads a size such as 512MB or 1GiB.
func ParseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > 1<<62 {
		return 0, Invalid.Errorf("%q is not a size. Write a number and a unit, such as 512MB or 2GiB.", text)
	}
	return Size(bytes), nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// UnmarshalJSON reads a number of bytes, or a text with a unit.
func (s *Size) UnmarshalJSON(data []byte) (err error) {
	var text string
	if data[0] != '"' || json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(s))
	}
	*s, err = ParseSize(text)
	return err
}
