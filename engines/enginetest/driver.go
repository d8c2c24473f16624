package enginetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

const (
	maxAttempts = 3
	maxScans    = 5
)

// Now is what now() means in the runs of a Driver.
var Now = time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

// Driver executes the steps of one run on an engine, as the workflow does but without Temporal. Finish
// executes all remaining steps. To act between two steps, a test first calls the earlier ones itself.
type Driver struct {
	Engine engines.Engine
	// Reopen, if set, replaces Engine after each failed attempt, to simulate a worker crash.
	Reopen  func() engines.Engine
	Job     engines.Job
	Journal Journal

	Scans  int
	Found  engines.ScanResult
	Backup *engines.Backup
	// Removal is nil while the run has committed nothing.
	Removal *engines.Removal
}

// NewRunID makes an id like a workflow's.
func NewRunID() string { return fmt.Sprintf("%08x", rand.Uint32()) }

func newRun(table engines.TableName, tableID string) engines.Run {
	id := fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())
	return engines.Run{Table: table, TableID: tableID, RunID: id[:8], FullID: id}
}

// Start looks up the action's table and returns a Driver for a new run, pinned to that table's ID.
func Start(ctx context.Context, engine engines.Engine, action engines.Action) (*Driver, error) {
	table, err := engines.ParseTableName(action.Table)
	if err != nil {
		return nil, err
	}
	description, err := engine.Describe(ctx, table)
	if err != nil {
		return nil, engines.ExplainFailure(ctx, engine, table, err)
	}
	job := engines.Job{Run: newRun(table, description.ID), Action: action, Now: Now}
	return &Driver{Engine: engine, Job: job}, nil
}

// Deduplicate executes a whole run. The Driver is nil only if the table could not be described.
func Deduplicate(ctx context.Context, engine engines.Engine, action engines.Action) (*Driver, error) {
	driver, err := Start(ctx, engine, action)
	if err != nil {
		return nil, err
	}
	return driver, driver.Finish(ctx)
}

// Preview scans as the Scan workflow does.
func Preview(ctx context.Context, engine engines.Engine, action engines.Action, samples int) (engines.ScanResult, error) {
	driver, err := Start(ctx, engine, action)
	if err != nil {
		return engines.ScanResult{}, err
	}
	driver.Job.Preview, driver.Job.Samples = true, samples
	err = driver.Scan(ctx)
	return driver.Found, err
}

// Finish executes the remaining steps of the run, and then resolves its commit.
func (d *Driver) Finish(ctx context.Context) error {
	var err error
	if d.Scans == 0 {
		err = d.Scan(ctx)
	}
	if err == nil {
		err = d.removeFound(ctx)
	}
	for engines.KindOf(err) == engines.Outdated && d.Scans < maxScans {
		if err = d.Scan(ctx); err == nil {
			err = d.removeFound(ctx)
		}
	}
	resolveErr := d.Resolve(context.WithoutCancel(ctx))
	if d.Removal != nil {
		return resolveErr
	}
	return errors.Join(err, resolveErr)
}

func (d *Driver) removeFound(ctx context.Context) error {
	if d.Found.RowsToRemove == 0 {
		return nil
	}
	if err := engines.Refusal(d.Job.Table, d.Found.Warnings); err != nil {
		return err
	}
	if d.Job.Action.Backup {
		if err := d.BackUp(ctx); err != nil {
			return err
		}
	}
	if err := d.Prepare(ctx); err != nil {
		return err
	}
	removal, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Removal, error) {
		return d.Engine.Delete(ctx, d.Job, d.Found, attempt)
	})
	if err == nil {
		d.Removal = &removal
	}
	return err
}

// Scan scans the table and sets Found. The parts of a distributed scan run one after another.
func (d *Driver) Scan(ctx context.Context) (err error) {
	d.Scans++
	d.Found, err = retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.ScanResult, error) {
		return d.Engine.Scan(ctx, d.Job, attempt)
	})
	distribution := d.Found.Distribution
	if err != nil || distribution == nil {
		return err
	}
	if err := d.runStages(ctx, distribution.ScanStages); err != nil {
		return err
	}
	d.Found, err = retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.ScanResult, error) {
		return d.Engine.(engines.Distributor).Gather(ctx, d.Job, *distribution, attempt)
	})
	return err
}

// Prepare runs the stages that precede Delete in a distributed run.
func (d *Driver) Prepare(ctx context.Context) error {
	if d.Found.Distribution == nil {
		return nil
	}
	return d.runStages(ctx, d.Found.Distribution.DeleteStages)
}

func (d *Driver) runStages(ctx context.Context, stages []engines.Stage) error {
	return d.runParts(ctx, d.Found.Distribution.ID, stages, func(part engines.Part, attempt engines.Attempt) error {
		return d.Engine.(engines.Distributor).RunPart(ctx, d.Job, part, attempt)
	})
}

func (d *Driver) runParts(ctx context.Context, plan string, stages []engines.Stage, run func(engines.Part, engines.Attempt) error) error {
	for _, stage := range stages {
		// Backwards, since the parts may run in any order.
		for index := stage.Parts - 1; index >= 0; index-- {
			part := engines.Part{Plan: plan, Stage: stage.Name, Index: index}
			_, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (struct{}, error) {
				return struct{}{}, run(part, attempt)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// BackUp makes the backup and verifies its count.
func (d *Driver) BackUp(ctx context.Context) error {
	backup, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (engines.Backup, error) {
		return d.Engine.Backup(ctx, d.Job, d.Found, attempt)
	})
	if err != nil {
		return err
	}
	d.Backup = &backup
	if err := faults.At(ctx, faults.VerifyingBackup); err != nil {
		return err
	}
	rows, err := d.Engine.CountBackup(ctx, backup)
	if err != nil {
		return err
	}
	return backup.Verify(rows)
}

// Resolve sets Removal to what the run committed. It fails if Delete had reported otherwise.
func (d *Driver) Resolve(ctx context.Context) error {
	resolved, err := retry(ctx, d, &d.Journal, func(attempt engines.Attempt) (*engines.Removal, error) {
		return d.Engine.Resolve(ctx, d.Job.Run, attempt)
	})
	switch {
	case err != nil:
		return err
	case d.Removal == nil:
		d.Removal = resolved
	case d.Removal.RowsToRemove > 0 && (resolved == nil || resolved.RowsToRemove != d.Removal.RowsToRemove):
		return fmt.Errorf("Delete returned %+v, and Resolve %+v", d.Removal, resolved)
	}
	return nil
}

// Undo restores the rows that the run removed, in a new run.
func (d *Driver) Undo(ctx context.Context, force bool) (engines.Restoration, error) {
	job := engines.UndoJob{Run: newRun(d.Job.Table, d.Job.TableID), Undoes: d.Job.RunID, Force: force}
	return retry(ctx, d, new(Journal), func(attempt engines.Attempt) (engines.Restoration, error) {
		return d.Engine.Undo(ctx, job, attempt)
	})
}

func retry[T any](ctx context.Context, d *Driver, journal *Journal, step func(engines.Attempt) (T, error)) (T, error) {
	for attempts := 1; ; attempts++ {
		result, err := step(journal.Attempt())
		err = engines.ExplainFailure(ctx, d.Engine, d.Job.Table, err)
		if err == nil || !engines.IsRetryable(err) || attempts == maxAttempts || ctx.Err() != nil {
			return result, err
		}
		if d.Reopen != nil {
			d.Engine = d.Reopen()
		}
	}
}
