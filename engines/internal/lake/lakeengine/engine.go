// Package lakeengine implements engines.Engine on top of a lakehouse format's lake.Catalog.
package lakeengine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/backup"
	"github.com/onerow/onerow/engines/internal/lake/compact"
	"github.com/onerow/onerow/engines/internal/lake/dedup"
	"github.com/onerow/onerow/engines/internal/lake/doctor"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/lake/tombstones"
	"github.com/onerow/onerow/engines/internal/lake/undo"
	"github.com/onerow/onerow/engines/internal/lake/vacuum"
)

// Engine runs onerow's commands on the tables of one catalog. Each method loads the table and calls the package
// that implements the command.
type Engine struct {
	catalog   lake.Catalog
	resources engines.Resources
	options   Options
}

// Options are the settings that a connection of any lakehouse format takes.
type Options struct {
	ReadOrder bool `json:"read_order,omitempty" jsonschema:"Optimize sorts and encodes rows for the fastest reads."`
}

var _ interface {
	engines.Engine
	engines.Distributor
	engines.Reporter
	engines.RowHasher
	engines.Optimizer
	engines.Vacuumer
	engines.Watcher
	engines.Checker
	engines.FileChecker
	engines.FailureExplainer
} = (*Engine)(nil)

// New returns an engine that owns the catalog, and closes it in Close.
func New(catalog lake.Catalog, resources engines.Resources, options Options) *Engine {
	return &Engine{catalog: catalog, resources: resources, options: options}
}

// Close implements engines.Engine.
func (e *Engine) Close() error { return e.catalog.Close() }

func (e *Engine) load(ctx context.Context, name engines.TableName) (lake.Table, error) {
	table, err := e.catalog.Load(ctx, name)
	if errors.Is(err, lake.ErrNoTable) {
		existing, _ := e.catalog.Tables(ctx) // The list only improves the error message.
		return nil, name.NotFound(existing)
	} else if err != nil && engines.KindOf(err) == "" {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return table, err
}

// begin loads the run's table. It fails if another table has taken that name since the run began.
func (e *Engine) begin(ctx context.Context, run engines.Run, attempt engines.Attempt) (*lake.Step, error) {
	table, err := e.load(ctx, run.Table)
	if err != nil {
		return nil, err
	}
	return lake.NewStep(table, run, attempt, e.resources), lake.Describe(run.Table, table.Info()).Is(run.TableID)
}

// ListTables implements engines.Engine.
func (e *Engine) ListTables(ctx context.Context, after string, limit int) ([]engines.TableName, error) {
	tables, err := e.catalog.Tables(ctx)
	return engines.Page(tables, after, limit), err
}

// Describe implements engines.Engine.
func (e *Engine) Describe(ctx context.Context, name engines.TableName) (engines.Description, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return engines.Description{}, err
	}
	return lake.Describe(name, table.Info()), nil
}

// Scan implements engines.Engine.
func (e *Engine) Scan(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.ScanResult, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.ScanResult{}, err
	}
	return dedup.Scan(ctx, step, job)
}

// WriteReport implements engines.Reporter.
func (e *Engine) WriteReport(ctx context.Context, job engines.Job, found engines.ScanResult, path string, attempt engines.Attempt) (int64, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return 0, err
	}
	rows, err := dedup.WriteReport(ctx, step, job, found.Snapshot, path)
	return rows, e.explainStaleScan(ctx, job.Table, err)
}

// HashRows implements engines.RowHasher.
func (e *Engine) HashRows(ctx context.Context, run engines.Run, attempt engines.Attempt, visit func([][]uint64)) error {
	step, err := e.begin(ctx, run, attempt)
	if err != nil {
		return err
	}
	return keyscan.HashRows(ctx, step, visit)
}

// RunPart implements engines.Distributor.
func (e *Engine) RunPart(ctx context.Context, job engines.Job, part engines.Part, attempt engines.Attempt) error {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return err
	}
	return e.explainStaleScan(ctx, job.Table, dedup.RunPart(ctx, step, job, part))
}

// Gather implements engines.Distributor.
func (e *Engine) Gather(ctx context.Context, job engines.Job, plan engines.Distribution, attempt engines.Attempt) (engines.ScanResult, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.ScanResult{}, err
	}
	return dedup.Gather(ctx, step, job, plan)
}

// Backup implements engines.Engine.
func (e *Engine) Backup(ctx context.Context, job engines.Job, found engines.ScanResult, attempt engines.Attempt) (engines.Backup, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.Backup{}, err
	}
	result, err := backup.Copy(ctx, step, found.Snapshot)
	return result, e.explainStaleScan(ctx, job.Table, err)
}

// CountBackup implements engines.Engine.
func (e *Engine) CountBackup(ctx context.Context, result engines.Backup) (int64, error) {
	table, err := e.load(ctx, result.Table)
	if err != nil {
		return 0, err
	}
	return backup.CountRows(ctx, table, e.resources)
}

// Delete implements engines.Engine.
func (e *Engine) Delete(ctx context.Context, job engines.Job, found engines.ScanResult, attempt engines.Attempt) (engines.Removal, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.Removal{}, err
	}
	return dedup.Delete(ctx, step, job, found)
}

// Resolve implements engines.Engine.
func (e *Engine) Resolve(ctx context.Context, run engines.Run, attempt engines.Attempt) (*engines.Removal, error) {
	step, err := e.begin(ctx, run, attempt)
	if err != nil {
		return nil, err
	}
	removal, err := step.Resolve(ctx)
	if err == nil {
		err = tombstones.Publish(ctx, step)
	}
	return removal, err
}

// Undo implements engines.Engine.
func (e *Engine) Undo(ctx context.Context, job engines.UndoJob, attempt engines.Attempt) (engines.Restoration, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.Restoration{}, err
	}
	return undo.Run(ctx, step, job)
}

// PlanOptimize implements engines.Optimizer.
func (e *Engine) PlanOptimize(ctx context.Context, job engines.OptimizeJob, attempt engines.Attempt) (engines.OptimizePlan, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.OptimizePlan{}, err
	}
	job.Optimize.ReadOrder = cmp.Or(job.Optimize.ReadOrder, &e.options.ReadOrder)
	return compact.Plan(ctx, step, job)
}

// RunOptimizePart implements engines.Optimizer.
func (e *Engine) RunOptimizePart(ctx context.Context, run engines.Run, part engines.Part, attempt engines.Attempt) error {
	step, err := e.begin(ctx, run, attempt)
	if err != nil {
		return err
	}
	return compact.RunPart(ctx, step, part)
}

// CommitOptimize implements engines.Optimizer.
func (e *Engine) CommitOptimize(ctx context.Context, run engines.Run, plan engines.OptimizePlan, attempt engines.Attempt) (engines.Compaction, error) {
	step, err := e.begin(ctx, run, attempt)
	if err != nil {
		return engines.Compaction{}, err
	}
	return compact.Commit(ctx, step, plan)
}

// Health implements engines.Optimizer.
func (e *Engine) Health(ctx context.Context, name engines.TableName) (engines.Health, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return engines.Health{}, err
	}
	return compact.Health(ctx, table)
}

// Vacuum implements engines.Vacuumer.
func (e *Engine) Vacuum(ctx context.Context, job engines.VacuumJob, attempt engines.Attempt) (engines.Cleanup, error) {
	step, err := e.begin(ctx, job.Run, attempt)
	if err != nil {
		return engines.Cleanup{}, err
	}
	// A rollback can be seen only while the table has its history, so this comes before the expiry.
	if !job.Vacuum.DryRun && len(step.Info.VacuumGuards) == 0 {
		if err := tombstones.MaintainAll(ctx, step, job.Now); err != nil {
			return engines.Cleanup{}, err
		}
	}
	return vacuum.Run(ctx, step, job)
}

// Watch implements engines.Watcher. It keeps the loaded table, so that each call reads only what is new.
func (e *Engine) Watch(ctx context.Context, run engines.Run) (func(context.Context) (string, error), error) {
	table, err := e.load(ctx, run.Table)
	return func(ctx context.Context) (string, error) {
		now, err := table.Reload(ctx)
		if errors.Is(err, lake.ErrNoTable) {
			now, err = e.load(ctx, run.Table) // For its error message.
		}
		if err != nil {
			return "", err
		}
		table = now
		return table.Info().Current, lake.Describe(run.Table, table.Info()).Is(run.TableID)
	}, err
}

// CheckFiles implements engines.FileChecker.
func (e *Engine) CheckFiles(ctx context.Context, name engines.TableName, attempt engines.Attempt) ([]engines.Check, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return doctor.CheckFiles(ctx, lake.NewStep(table, engines.Run{Table: name}, attempt, e.resources))
}

// CheckAccess implements engines.Checker.
func (e *Engine) CheckAccess(ctx context.Context, name *engines.TableName) ([]engines.Check, error) {
	if name == nil {
		return doctor.CheckCatalog(ctx, e.catalog), ctx.Err()
	}
	return doctor.CheckAccess(ctx, *name, e.load), ctx.Err()
}
