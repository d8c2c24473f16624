package engines

import (
	"context"
	"time"

	"github.com/onerow/onerow/internal/strictjson"
)

// Optimizer is an engine whose tables are made of data files, which it can compact.
//
// The caller runs the parts of the plan in any order and on any worker, then commits, and ends with
// Engine.Resolve.
type Optimizer interface {
	PlanOptimize(ctx context.Context, job OptimizeJob, attempt Attempt) (OptimizePlan, error)
	// RunOptimizePart writes the new files of one part of the plan.
	RunOptimizePart(ctx context.Context, run Run, part Part, attempt Attempt) error
	// CommitOptimize commits what the parts wrote, or returns what an earlier attempt committed.
	CommitOptimize(ctx context.Context, run Run, plan OptimizePlan, attempt Attempt) (Compaction, error)
	// Health reads the table's metadata, and none of its rows.
	Health(ctx context.Context, table TableName) (Health, error)
}

// OptimizeJob is one run of an Optimize.
type OptimizeJob struct {
	Run
	Optimize Optimize `json:"optimize"`
	// Now is the value of now() in the request's filter.
	Now time.Time `json:"now"`
}

// OptimizeStage is the name of the stage that writes the compacted files.
const OptimizeStage = "pack"

// OptimizePlan says into how many parts a compaction is divided.
type OptimizePlan struct {
	// ID names the list of files, which is kept in the table's storage because it grows with the table.
	ID string `json:"id"`
	// Stages holds OptimizeStage, or nothing if there is nothing to compact. Its JSON name cannot change,
	// because stored histories use it.
	Stages []Stage `json:"delete_stages"`
}

// Optimize says which table to compact, and how. docs/maintenance.md describes each field.
type Optimize struct {
	Table      string `json:"table"`
	TargetSize Size   `json:"target_size,omitempty"`
	Where      string `json:"where,omitempty"`
	// ReadOrder defaults to the connection's read_order setting.
	ReadOrder *bool `json:"read_order,omitempty"`
	ZOrder    Names `json:"zorder,omitempty"`
	// RewriteAll also rewrites the files that are already of a good size, which renews their statistics.
	RewriteAll bool `json:"rewrite_all,omitempty"`
}

// UnmarshalJSON refuses unknown fields.
func (o *Optimize) UnmarshalJSON(data []byte) error {
	type plain Optimize
	return strictjson.Unmarshal(data, (*plain)(o))
}

// Validate runs the checks that do not need the table's schema.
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

// The limits on an Optimize.
const (
	MinTargetSize = 1 << 10
	MaxTargetSize = 64 << 30
	// MaxZOrder columns get eight bits each of a row's Z-value. With fewer bits, clustering has no effect.
	MaxZOrder = 8
)

// Compaction is what an optimize did. It counts all of the table's data files.
type Compaction struct {
	FilesBefore int64 `json:"files_before"`
	FilesAfter  int64 `json:"files_after"`
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
	// FilesRewritten is zero if nothing was committed.
	FilesRewritten int64 `json:"files_rewritten"`
	// FilesSkipped were left as they are, because other writers kept changing some of them.
	FilesSkipped int64  `json:"files_skipped"`
	Snapshot     string `json:"snapshot,omitempty"`
}

// Health is the state of a table's files.
type Health struct {
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// SmallFiles counts the files that an optimize would compact.
	SmallFiles int64 `json:"small_files"`
	// DeletedRows counts rows that are deleted but still stored. An equality delete counts as one row.
	DeletedRows int64 `json:"deleted_rows"`
	// FileSizes counts the files under 1 MiB, under 2 MiB, under 4 MiB, and so on.
	FileSizes []int64 `json:"file_sizes"`
	// Advice is the command to run, "optimize" or "vacuum", or "" for none.
	Advice string `json:"advice"`
	// VacuumDue means that a vacuum would expire some history, even if Advice puts optimize first.
	VacuumDue bool `json:"vacuum_due,omitempty"`
}
