package enginetest

import (
	"context"
	"errors"
	"time"

	"github.com/onerow/onerow/engines"
)

// Optimize makes a whole run as the workflow does, planning again if other writers spoil all of it.
func Optimize(ctx context.Context, engine engines.Engine, request engines.Optimize) (done engines.Compaction, err error) {
	d, err := Start(ctx, engine, engines.Action{Table: request.Table})
	if err != nil {
		return done, err
	}
	d.Job.Action, d.Job.Optimize = engines.Action{}, &request
	for range mostScans {
		if done, err = d.optimize(ctx); engines.KindOf(err) != engines.Outdated {
			break
		}
	}
	return done, errors.Join(err, d.Settle(context.WithoutCancel(ctx)))
}

func (d *Driver) optimize(ctx context.Context) (engines.Compaction, error) {
	maintainer := d.Engine.(engines.Maintainer)
	split, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Split, error) {
		return maintainer.PlanOptimize(ctx, d.Job, attempt)
	})
	if d.Found.Split = &split; err == nil {
		err = d.Prepare(ctx)
	}
	if err != nil {
		return engines.Compaction{}, err
	}
	return retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Compaction, error) {
		return maintainer.Optimize(ctx, d.Job, split, attempt)
	})
}

// Vacuum makes a whole run as the workflow does, as if it began after the given time had passed.
func Vacuum(ctx context.Context, engine engines.Engine, request engines.Vacuum, later time.Duration) (engines.Cleanup, error) {
	d, err := Start(ctx, engine, engines.Action{Table: request.Table})
	if err != nil {
		return engines.Cleanup{}, err
	}
	// A commit may be dated a moment ahead, to come after its parent.
	job := engines.VacuumJob{
		Vacuum: request, Table: d.Job.Table, TableID: d.Job.TableID, RunID: d.Job.RunID, FullID: d.Job.FullID, Now: time.Now().Add(later + time.Second),
	}
	cleanup, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Cleanup, error) {
		return engine.(engines.Maintainer).Vacuum(ctx, job, attempt)
	})
	return cleanup, errors.Join(err, d.Settle(context.WithoutCancel(ctx)))
}
