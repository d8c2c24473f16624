package postgres

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Backup implements engines.Engine. If an earlier attempt already made the backup, it is reused. That
// is safe: a row that was inserted after the copy and is then removed is saved in the table of removed
// rows.
func (e *Engine) Backup(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Backup, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Backup, error) {
		s.runID, s.attempt = job.RunID, attempt
		if err := s.fence(ctx, job.TableID); err != nil {
			return engines.Backup{}, err
		}
		return withPlan(ctx, s, job, copyAccess, (*plan).backUp)
	})
}

func (p *plan) backUp(ctx context.Context) (engines.Backup, error) {
	if err := p.refuseHiddenRows(p.table.tree...); err != nil {
		return engines.Backup{}, err
	}
	earlier, err := p.findRecords(ctx, backupCopy, p.job.ID(), p.table.ID)
	if err != nil {
		return engines.Backup{}, err
	} else if len(earlier) > 0 {
		return engines.Backup{Table: p.nameOf(earlier[0].holder), Rows: earlier[0].Rows}, nil
	}
	p.reportStep("copying the table")
	var backup engines.Backup
	if backup.Rows, err = p.countAll(ctx, p.table.root().SQL); err != nil {
		return engines.Backup{}, err
	}
	err = p.withPlannerMethodsOff(ctx, indexScans, func() error {
		copies, err := p.copyParts(ctx, backupCopy, "WITH DATA")
		for i := 0; err == nil && i < len(copies); i++ {
			err = p.finishCopy(ctx, &copies[i], true)
		}
		if err != nil {
			return err
		}
		return p.writeRecord(ctx, copies[0].Copy, *p.newRecord(backup.Rows))
	})
	if err != nil {
		return engines.Backup{}, err
	}
	backup.Table = p.nameOfCopy(backupCopy)
	return backup, p.commit(ctx, faults.BackingUp, faults.BackedUp)
}

// CountBackup implements engines.Engine.
func (e *Engine) CountBackup(ctx context.Context, backup engines.Backup) (int64, error) {
	return withSession(ctx, e, backup.Table, func(s *session) (int64, error) {
		if err := s.begin(ctx, "READ ONLY"); err != nil {
			return 0, err
		}
		found, err := s.find(ctx)
		if err != nil {
			return 0, err
		}
		return s.count(ctx, "SELECT count(*) FROM "+found.SQL)
	})
}
