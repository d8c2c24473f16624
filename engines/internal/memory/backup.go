package memory

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Backup implements engines.Engine. A retry replaces the earlier copy.
func (e *Engine) Backup(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Backup, error) {
	table, err := e.read(job.Run)
	if err != nil {
		return engines.Backup{}, err
	}
	if err := faults.At(ctx, faults.BackingUp); err != nil {
		return engines.Backup{}, err
	}
	// An attempt that was given up on must not replace its retry's copy.
	if err := attempt.Save(ctx, attempt.Checkpoint()); err != nil {
		return engines.Backup{}, err
	}
	table.Name = job.Table.Sibling(job.Table.Name + "_backup_" + job.RunID)
	e.database.Create(table)
	return engines.Backup{Table: table.Name, Rows: int64(len(table.Rows))}, faults.At(ctx, faults.BackedUp)
}

// CountBackup implements engines.Engine.
func (e *Engine) CountBackup(_ context.Context, backup engines.Backup) (int64, error) {
	table, err := e.database.Read(backup.Table)
	return int64(len(table.Rows)), err
}
