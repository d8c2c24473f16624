package activities

import (
	"context"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

func asOptimizer(engine engines.Engine, table engines.TableName) (engines.Optimizer, error) {
	if optimizer, ok := engine.(engines.Optimizer); ok {
		return optimizer, nil
	}
	return nil, engines.Invalid.Errorf("%s: optimize is for Iceberg and Delta Lake tables. "+
		"PostgreSQL has a VACUUM FULL of its own.", table)
}

func onOptimizer[T any](ctx context.Context, a *Activities, table engines.TableName, checkpoint string,
	step func(context.Context, engines.Optimizer, *attempt) (T, error),
) (T, error) {
	return onEngine(ctx, a, table, checkpoint, func(ctx context.Context, engine engines.Engine, try *attempt) (result T, err error) {
		optimizer, err := asOptimizer(engine, table)
		if err != nil {
			return result, err
		}
		return step(ctx, optimizer, try)
	})
}

// PlanOptimize chooses the files to compact, and divides the work into parts.
func (a *Activities) PlanOptimize(ctx context.Context, job engines.OptimizeJob) (engines.OptimizePlan, error) {
	if err := a.checkWritable(job.Table, ""); err != nil {
		return engines.OptimizePlan{}, err
	}
	return onOptimizer(ctx, a, job.Table, "", func(ctx context.Context, engine engines.Optimizer, try *attempt) (engines.OptimizePlan, error) {
		return engine.PlanOptimize(ctx, job, try)
	})
}

// CommitOptimize replaces the old files with the compacted ones, in one commit.
func (a *Activities) CommitOptimize(ctx context.Context, run engines.Run, plan engines.OptimizePlan, checkpoint string) (engines.Compaction, error) {
	if err := a.checkWritable(run.Table, checkpoint); err != nil {
		return engines.Compaction{}, err
	}
	return onOptimizer(ctx, a, run.Table, checkpoint, func(ctx context.Context, engine engines.Optimizer, try *attempt) (engines.Compaction, error) {
		return engine.CommitOptimize(ctx, run, plan, try)
	})
}

// Vacuum deletes the files that nothing needs.
func (a *Activities) Vacuum(ctx context.Context, job engines.VacuumJob, checkpoint string) (engines.Cleanup, error) {
	if err := a.checkWritable(job.Table, checkpoint); err != nil && !job.Vacuum.DryRun {
		return engines.Cleanup{}, err
	}
	return onEngine(ctx, a, job.Table, checkpoint, func(ctx context.Context, engine engines.Engine, try *attempt) (engines.Cleanup, error) {
		vacuumer, ok := engine.(engines.Vacuumer)
		if !ok {
			return engines.Cleanup{}, engines.Invalid.Errorf("%s: its engine stores nothing that a vacuum could delete.", job.Table)
		}
		return vacuumer.Vacuum(ctx, job, try)
	})
}

// TableHealth is the state of one table's files. A table without files has an Estimate at most.
type TableHealth struct {
	Table    string            `json:"table"`
	Health   *engines.Health   `json:"health,omitempty"`
	Estimate *engines.Estimate `json:"estimate,omitempty"`
	Error    string            `json:"error,omitempty"`
}

// MaxHealthPage is the most tables that one call looks at.
const MaxHealthPage = 100

// CheckHealth reads the tables' metadata. An error for one table does not affect the others.
func (a *Activities) CheckHealth(ctx context.Context, tables []engines.TableName) ([]TableHealth, error) {
	return runAttempt(ctx, "", func(ctx context.Context, _ *attempt) ([]TableHealth, error) {
		checked := make([]TableHealth, len(tables))
		return checked, parallel.Each(ctx, 4, parallel.Indexes(len(tables)), func(ctx context.Context, i int) error {
			checked[i].Table = tables[i].String()
			if err := a.checkHealth(ctx, tables[i], &checked[i]); err != nil {
				checked[i].Health, checked[i].Error = nil, err.Error()
			}
			return ctx.Err()
		})
	})
}

func (a *Activities) checkHealth(ctx context.Context, table engines.TableName, into *TableHealth) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	engine, err := a.Connections.Engine(ctx, table.Connection)
	if err != nil {
		return err
	}
	if optimizer, hasFiles := engine.(engines.Optimizer); hasFiles {
		health, err := optimizer.Health(ctx, table)
		into.Health = &health
		return err
	}
	described, err := engine.Describe(ctx, table)
	into.Estimate = described.Estimate
	return err
}
