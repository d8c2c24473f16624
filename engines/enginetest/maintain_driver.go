package enginetest

import (
	"context"
	"errors"
	"time"

	"github.com/onerow/onerow/engines"
)

// Optimize executes a whole optimize run as the workflow does. It plans again if its scratch files are lost.
func Optimize(ctx context.Context, engine engines.Engine, request engines.Optimize) (done engines.Compaction, err error) {
	d, err := Start(ctx, engine, engines.Action{Table: request.Table})
	if err != nil {
		return done, err
	}
	for range maxScans {
		if done, err = d.optimize(ctx, request); engines.KindOf(err) != engines.Outdated {
			break
		}
	}
	return done, errors.Join(err, d.Resolve(context.WithoutCancel(ctx)))
}

func (d *Driver) optimize(ctx context.Context, request engines.Optimize) (engines.Compaction, error) {
	optimizer := d.Engine.(engines.Optimizer)
	plan, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.OptimizePlan, error) {
		return optimizer.PlanOptimize(ctx, engines.OptimizeJob{Run: d.Job.Run, Optimize: request, Now: d.Job.Now}, attempt)
	})
	if err == nil {
		err = d.runParts(ctx, plan.ID, plan.Stages, func(part engines.Part, attempt engines.Attempt) error {
			return optimizer.RunOptimizePart(ctx, d.Job.Run, part, attempt)
		})
	}
	if err != nil {
		return engines.Compaction{}, err
	}
	return retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Compaction, error) {
		return optimizer.CommitOptimize(ctx, d.Job.Run, plan, attempt)
	})
}

// Vacuum executes a whole run as the workflow does, as if it began after the given time had passed.
func Vacuum(ctx context.Context, engine engines.Engine, request engines.Vacuum, later time.Duration) (engines.Cleanup, error) {
	d, err := Start(ctx, engine, engines.Action{Table: request.Table})
	if err != nil {
		return engines.Cleanup{}, err
	}
	// A commit may be dated a moment ahead, to come after its parent.
	job := engines.VacuumJob{
		Run: d.Job.Run, Vacuum: request, Now: time.Now().Add(later + time.Second),
	}
	cleanup, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Cleanup, error) {
		return engine.(engines.Vacuumer).Vacuum(ctx, job, attempt)
	})
	return cleanup, errors.Join(err, d.Resolve(context.WithoutCancel(ctx)))
}
