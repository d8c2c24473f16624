// Package activities implements the Temporal activities, one for each step of a workflow. Each is a thin
// method that finds the engine, sends heartbeats, and converts the error.
package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/rules"
)

// Activities are the steps that a worker can run. Their names are in stored histories.
type Activities struct {
	Connections Connections
	Reports     Reports
	Memory      *budget.Memory
	// Post sends a document to the webhook connection with this name.
	Post func(ctx context.Context, connection string, document []byte) error
}

// Connections are the data stores that a worker can reach.
type Connections interface {
	List() []Connection
	Engine(ctx context.Context, name string) (engines.Engine, error)
	Checker(ctx context.Context, name string) (engines.Checker, error)
}

// Connection describes a data store to clients. It never includes the address or the credentials.
type Connection struct {
	Name         string               `json:"name"`
	Engine       string               `json:"engine"`
	Capabilities engines.Capabilities `json:"capabilities"`
	// ReadOnly means that no run may change its tables.
	ReadOnly bool `json:"read_only,omitempty"`
}

// HasTables reports whether the connection holds tables.
func (c Connection) HasTables() bool { return !c.Capabilities.Topics && !c.Capabilities.Webhook }

// Step is the state of a run that the later activities need.
type Step struct {
	Job   engines.Job        `json:"job"`
	Found engines.ScanResult `json:"found,omitzero"`
	// Checkpoint is what the run's last attempt to commit saved.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Prepare validates the action against the table's columns, and returns the table's physical ID.
func (a *Activities) Prepare(ctx context.Context, job engines.Job) (string, error) {
	table, err := a.DescribeTable(ctx, job.Table)
	if err != nil {
		return "", err
	}
	job.TableID = table.ID
	if _, err = rules.Bind(job, table); err == nil && job.Action.Report != "" {
		_, err = a.Reports.Locate(job.Action.Report)
	}
	return table.ID, Failure(err)
}

// Scan counts the duplicates, or plans a distributed scan.
func (a *Activities) Scan(ctx context.Context, job engines.Job) (engines.ScanResult, error) {
	return onEngine(ctx, a, job.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (engines.ScanResult, error) {
		return a.guardScan(job, func() (engines.ScanResult, error) { return engine.Scan(ctx, job, try) })
	})
}

// RunPart runs one part of a distributed stage.
func (a *Activities) RunPart(ctx context.Context, job engines.Job, part engines.Part) error {
	if err := a.checkWritable(job.Table, ""); err != nil && !job.Preview {
		return err
	}
	_, err := onEngine(ctx, a, job.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (struct{}, error) {
		if optimizer, optimizes := engine.(engines.Optimizer); optimizes && part.Stage == engines.OptimizeStage {
			return struct{}{}, optimizer.RunOptimizePart(ctx, job.Run, part, try)
		}
		distributor, err := asDistributor(engine, job.Table)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, distributor.RunPart(ctx, job, part, try)
	})
	return err
}

// Gather adds up what the parts of a scan found.
func (a *Activities) Gather(ctx context.Context, job engines.Job, distribution engines.Distribution) (engines.ScanResult, error) {
	return onEngine(ctx, a, job.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (engines.ScanResult, error) {
		distributor, err := asDistributor(engine, job.Table)
		if err != nil {
			return engines.ScanResult{}, err
		}
		return a.guardScan(job, func() (engines.ScanResult, error) { return distributor.Gather(ctx, job, distribution, try) })
	})
}

func asDistributor(engine engines.Engine, table engines.TableName) (engines.Distributor, error) {
	if distributor, ok := engine.(engines.Distributor); ok {
		return distributor, nil
	}
	return nil, engines.Refused.Errorf("%s: the connection has another engine on this worker. "+
		"Give every worker on a task queue the same config.", table)
}

// Backup copies the table.
func (a *Activities) Backup(ctx context.Context, step Step) (engines.Backup, error) {
	if err := a.checkWritable(step.Job.Table, ""); err != nil {
		return engines.Backup{}, err
	}
	return onEngine(ctx, a, step.Job.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (engines.Backup, error) {
		return engine.Backup(ctx, step.Job, step.Found, try)
	})
}

// VerifyBackup reads the copy back, and fails unless it has as many rows as the original had.
func (a *Activities) VerifyBackup(ctx context.Context, backup engines.Backup) (int64, error) {
	return onEngine(ctx, a, backup.Table, "", func(ctx context.Context, engine engines.Engine, _ *attempt) (int64, error) {
		if err := faults.At(ctx, faults.VerifyingBackup); err != nil {
			return 0, err
		}
		rows, err := engine.CountBackup(ctx, backup)
		if err == nil {
			err = backup.Verify(rows)
		}
		return rows, err
	})
}

// Delete removes the duplicates in one commit.
func (a *Activities) Delete(ctx context.Context, step Step) (engines.Removal, error) {
	if err := a.checkWritable(step.Job.Table, step.Checkpoint); err != nil {
		return engines.Removal{}, err
	}
	return onEngine(ctx, a, step.Job.Table, step.Checkpoint,
		func(ctx context.Context, engine engines.Engine, try *attempt) (engines.Removal, error) {
			return engine.Delete(ctx, step.Job, step.Found, try)
		})
}

// Resolution is what a failed or cancelled run turns out to have changed.
type Resolution struct {
	// Removal is nil unless the run committed.
	Removal *engines.Removal `json:"removal,omitempty"`
	// Backup is the run's backup, if one exists.
	Backup *engines.TableName `json:"backup,omitempty"`
	// Undecided says why the run's commit may still succeed. It is not returned as an error, because retrying
	// the activity would not necessarily decide the outcome.
	Undecided string `json:"undecided,omitempty"`
}

// Settle resolves the commit of a failed or cancelled run, and cleans up its scratch files.
func (a *Activities) Settle(ctx context.Context, step Step) (Resolution, error) {
	return onEngine(ctx, a, step.Job.Table, step.Checkpoint,
		func(ctx context.Context, engine engines.Engine, try *attempt) (Resolution, error) {
			removal, err := engine.Resolve(ctx, step.Job.Run, try)
			if engines.KindOf(err) == engines.Undecided {
				return Resolution{Undecided: err.Error()}, nil
			}
			if removal == nil && err != nil {
				return Resolution{}, err
			}
			if !step.Job.Action.Backup {
				return Resolution{Removal: removal}, nil
			}
			return Resolution{Removal: removal, Backup: findBackup(ctx, engine, step.Job)}, nil
		})
}

// findBackup finds a backup table that was created although its activity never reported success. It searches
// by run id, because an engine may have shortened the rest of the name.
func findBackup(ctx context.Context, engine engines.Engine, job engines.Job) *engines.TableName {
	namespace := job.Table.Sibling("").Path()
	for after := namespace; strings.HasPrefix(after, namespace); {
		tables, err := engine.ListTables(ctx, after, MaxPage)
		if err != nil || len(tables) == 0 {
			return nil
		}
		for _, table := range tables {
			if strings.HasSuffix(table.Name, "_backup_"+job.RunID) {
				table.Connection = job.Table.Connection
				return &table
			}
		}
		after = tables[len(tables)-1].Path()
	}
	return nil
}

// Summarize logs the summary of a run that has done its work, and removes its scratch files.
func (a *Activities) Summarize(ctx context.Context, step Step, summary string) error {
	_, err := onEngine(ctx, a, step.Job.Table, step.Checkpoint,
		func(ctx context.Context, engine engines.Engine, try *attempt) (*engines.Removal, error) {
			if err := faults.At(ctx, faults.Summarizing); err != nil {
				return nil, err
			}
			activity.GetLogger(ctx).Info("Run finished", "run_id", step.Job.RunID, "summary", summary)
			return engine.Resolve(ctx, step.Job.Run, try)
		})
	return err
}

// Undo puts back the rows that a run removed, in one commit.
func (a *Activities) Undo(ctx context.Context, job engines.UndoJob, checkpoint string) (engines.Restoration, error) {
	if err := a.checkWritable(job.Table, checkpoint); err != nil {
		return engines.Restoration{}, err
	}
	return onEngine(ctx, a, job.Table, checkpoint,
		func(ctx context.Context, engine engines.Engine, try *attempt) (engines.Restoration, error) {
			return engine.Undo(ctx, job, try)
		})
}

// ListConnections names the worker's connections.
func (a *Activities) ListConnections(context.Context) ([]Connection, error) {
	return a.Connections.List(), nil
}

// MaxPage is the most tables that one call lists, which keeps its result small.
const MaxPage = 1000

// ListTables returns up to limit of a connection's tables, from after the given path.
func (a *Activities) ListTables(ctx context.Context, connection, after string, limit int) ([]engines.TableName, error) {
	return lookUpWithTimeout(ctx, a, connection, time.Minute, func(ctx context.Context, engine engines.Engine) ([]engines.TableName, error) {
		tables, err := engine.ListTables(ctx, after, limit)
		for i := range tables {
			tables[i].Connection = connection
		}
		return tables, err
	})
}

// DescribeTable reads a table's definition.
func (a *Activities) DescribeTable(ctx context.Context, table engines.TableName) (engines.Description, error) {
	return lookUpWithTimeout(ctx, a, table.Connection, 15*time.Second, func(ctx context.Context, engine engines.Engine) (engines.Description, error) {
		description, err := engine.Describe(ctx, table)
		return description, engines.ExplainFailure(ctx, engine, table, err)
	})
}

func onEngine[T any](ctx context.Context, a *Activities, table engines.TableName, checkpoint string,
	step func(context.Context, engines.Engine, *attempt) (T, error),
) (T, error) {
	return runAttempt(ctx, checkpoint, func(ctx context.Context, try *attempt) (result T, err error) {
		engine, err := a.Connections.Engine(ctx, table.Connection)
		if err != nil {
			return result, err
		}
		result, err = step(ctx, engine, try)
		return result, engines.ExplainFailure(ctx, engine, table, err)
	})
}

// lookUpWithTimeout runs a lookup that a user is waiting for, and fails if the store does not answer in time.
func lookUpWithTimeout[T any](ctx context.Context, a *Activities, connection string, limit time.Duration,
	lookUp func(context.Context, engines.Engine) (T, error),
) (T, error) {
	return runAttempt(ctx, "", func(ctx context.Context, _ *attempt) (result T, err error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		engine, err := a.Connections.Engine(ctx, connection)
		if err == nil {
			result, err = lookUp(ctx, engine)
		}
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = engines.Failed.Errorf("%s: no answer within %s. Check the connection's address, and that the worker can reach it.",
				connection, engines.FormatDuration(limit))
		} else if err != nil && !strings.Contains(err.Error(), connection) {
			err = fmt.Errorf("%s: %w", connection, err)
		}
		return result, err
	})
}
