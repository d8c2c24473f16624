package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var _ engines.Vacuumer = (*Engine)(nil)

// droppedTable is what a vacuum reports of a keptTable.
type droppedTable struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Vacuum implements engines.Vacuumer. It drops the tables of removed rows whose undo window has ended.
func (e *Engine) Vacuum(ctx context.Context, job engines.VacuumJob, attempt engines.Attempt) (engines.Cleanup, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Cleanup, error) {
		s.runID, s.attempt = job.RunID, attempt
		v := vacuum{session: s, job: job, cleanup: engines.Cleanup{AsOf: job.Now}}
		err := s.inShortTransaction(ctx, func() error { return v.plan(ctx) })
		if err == nil && !job.Vacuum.DryRun {
			err = v.dropPlanned(ctx)
		}
		for _, table := range v.planned {
			v.cleanup.TablesDropped = append(v.cleanup.TablesDropped, table.Name)
			v.cleanup.BytesDeleted += table.Bytes
		}
		return v.cleanup, err
	})
}

// vacuum is one attempt at a vacuum.
type vacuum struct {
	*session

	job     engines.VacuumJob
	cleanup engines.Cleanup
	// toDrop are the runs to drop, and planned their tables.
	toDrop  []keptRun
	planned []droppedTable
}

func (v *vacuum) plan(ctx context.Context) (err error) {
	if v.job.Vacuum.Retain != "" {
		if v.cleanup.Retained, err = engines.ParseDuration(v.job.Vacuum.Retain); err != nil {
			return err
		}
	}
	if _, err := v.findAndCheckID(ctx, v.job.TableID); err != nil {
		return err
	}
	runs, err := v.keptRuns(ctx, v.job.TableID)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if !run.own && !run.expired(v.job.Now) {
			continue
		}
		if err := v.findTables(ctx, &run); err != nil {
			return err
		}
		if kept := v.reasonToKeep(run); kept.Reason != "" {
			v.keep(kept, run)
			continue
		}
		v.toDrop = append(v.toDrop, run)
		for _, table := range run.tables {
			v.planned = append(v.planned, droppedTable{v.nameOf(table.relation).String(), table.Bytes})
		}
	}
	v.cleanup.Plan = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, each(v.planned, func(t droppedTable) string { return t.Name }))))
	return nil
}

func (v *vacuum) reasonToKeep(run keptRun) engines.Kept {
	switch {
	case run.record.Expires.IsZero():
		return engines.Kept{Reason: engines.KeptAtUsersRequest, Why: "made by --keep-removed, --backup or an earlier onerow. Drop them yourself when they are no longer needed"}
	case !run.expired(v.job.Now) && run.record.Rule != "":
		return engines.Kept{Reason: keptForLateRows, Why: "of deleted keys, so that late rows do not bring them back"}
	case !run.expired(v.job.Now) && !v.job.Vacuum.ReleaseUndo:
		return engines.Kept{Reason: engines.KeptForUndo, Why: "for the undo of earlier runs. Use --release-undo to give that up"}
	case v.cleanup.Retained > 0 && run.record.Created.Add(v.cleanup.Retained).After(v.job.Now):
		return engines.Kept{Reason: engines.KeptForRetention, Why: "whose rows were removed within the time that --retain asks for"}
	case !run.MayDrop:
		return engines.Kept{Reason: keptForOwner, Why: "that another role owns. Vacuum as that role"}
	}
	return engines.Kept{}
}

const (
	keptForOwner    engines.KeepReason = "owner"
	keptForLateRows engines.KeepReason = "deletes"
)

func (v *vacuum) keep(reason engines.Kept, run keptRun) {
	at := slices.IndexFunc(v.cleanup.Kept, func(kept engines.Kept) bool { return kept.Reason == reason.Reason })
	if at < 0 {
		at, v.cleanup.Kept = len(v.cleanup.Kept), append(v.cleanup.Kept, reason)
	}
	for _, table := range run.tables {
		v.cleanup.Kept[at].Tables++
		v.cleanup.Kept[at].Bytes += table.Bytes
	}
}

// dropPlanned uses one transaction per run, because each table takes several slots in the server's
// lock table.
func (v *vacuum) dropPlanned(ctx context.Context) error {
	saved, err := v.loadCheckpoint()
	if err != nil {
		return err
	}
	// A retry follows the first attempt's plan, since some of its tables may already be gone.
	if saved.Dropping != nil {
		v.planned = saved.Dropping
	} else if err := v.job.CheckPlan(v.cleanup.Plan); err != nil || len(v.planned) == 0 {
		return err
	}
	if err := v.saveCheckpoint(ctx, checkpoint{Dropping: v.planned}); err != nil {
		return err
	}
	for i, run := range v.toDrop {
		v.report(engines.Progress{Doing: "dropping removed rows", Done: int64(i), Total: int64(len(v.toDrop)), Unit: "runs"})
		names := each(run.tables, func(t keptTable) string { return v.nameOf(t.relation).String() })
		ofRun := func(t droppedTable) bool { return slices.Contains(names, t.Name) }
		if !slices.ContainsFunc(v.planned, ofRun) {
			continue
		}
		refusal, err := v.drop(ctx, run)
		if err = cmp.Or(err, faults.At(ctx, faults.AfterCommit)); err != nil {
			return err
		}
		if len(refusal) > 0 {
			v.cleanup.Warnings, v.planned = append(v.cleanup.Warnings, refusal...), slices.DeleteFunc(v.planned, ofRun)
		}
	}
	return nil
}
