// Package vacuum expires a lakehouse table's old snapshots, and deletes the files that nothing references.
package vacuum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// uncommittedGrace is the minimum age for deleting a file that no commit ever referenced, whatever the
	// retention. The writer of a newer file may still commit it.
	uncommittedGrace = 3 * engines.Day
	deleteListName   = "doomed"
)

// deleteList holds the files that a vacuum is about to delete. It is saved before the snapshots are expired,
// because afterwards a retry could not distinguish those files from files that were never committed.
type deleteList struct {
	Files             map[string]int64
	Expired, Untagged int
	// Previewed means that the files were compared with those of the user's dry run, and no more may be added.
	Previewed bool
}

func (d deleteList) digest() string {
	return lake.Digest(append(slices.Sorted(maps.Keys(d.Files)), fmt.Sprint(d.Expired))...)
}

// vacuum is one attempt at a VacuumJob.
type vacuum struct {
	*lake.Step
	job      engines.VacuumJob
	stored   *inventory
	horizon  lake.ExpiryPolicy
	toDelete deleteList
	kept     keptFiles
}

// Run expires the snapshots that are past the retention period, and deletes the files that nothing needs.
func Run(ctx context.Context, step *lake.Step, job engines.VacuumJob) (engines.Cleanup, error) {
	info := step.Info
	retain, err := retention(job, info)
	if err != nil {
		return engines.Cleanup{}, err
	}
	v := &vacuum{Step: step, job: job, horizon: lake.ExpiryPolicy{
		Cutoff: job.Now.Add(-retain), Now: job.Now, ReleaseUndo: job.Vacuum.ReleaseUndo,
	}}
	// List the files before reading the metadata, so that the metadata includes every commit made up to the time
	// of the listing.
	v.Attempt.Report(engines.Progress{Doing: "listing files"})
	if v.stored, err = listFiles(ctx, info); err != nil {
		return engines.Cleanup{}, refuseIfNotAllowed(job.Table, "list", err)
	}
	if !job.Vacuum.DryRun {
		// Check the permission to delete first, so that no snapshot is expired unless its files can then be
		// deleted.
		if err := info.Store.Remove(ctx, v.Scratch.Path("probe")); err != nil {
			return engines.Cleanup{}, refuseIfNotAllowed(job.Table, "delete", err)
		}
	}
	if v.toDelete, err = lake.LoadScratch[deleteList](ctx, v.Scratch, deleteListName); engines.KindOf(err) == engines.Outdated {
		v.toDelete.Files = map[string]int64{}
	} else if err != nil {
		return engines.Cleanup{}, err
	}
	if err := v.expire(ctx, step.Table); err != nil {
		return engines.Cleanup{}, err
	}

	var log []storage.Object
	if cleaner, hasLog := step.Table.(lake.LogCleaner); hasLog {
		if log, err = cleaner.ExpiredLog(ctx, v.horizon); err != nil {
			return engines.Cleanup{}, fmt.Errorf("%s: no file was deleted: %w", job.Table, err)
		}
	}
	cleanup := v.summarize(info)
	cleanup.Retained, cleanup.LogFilesDeleted = retain, len(log)
	if job.Vacuum.DryRun {
		return cleanup, nil
	}
	return cleanup, v.delete(ctx, log)
}

// delete removes the log last, since a retry reads in it which files were once committed.
func (v *vacuum) delete(ctx context.Context, log []storage.Object) error {
	progress := lake.NewProgressMeter(v.Attempt, "deleting files", int64(len(v.toDelete.Files)+len(log)), "files")
	remove := func(ctx context.Context, path string) error {
		defer progress.Add(1)
		return v.Info.Store.Remove(ctx, path)
	}
	err := parallel.ForIO(ctx, slices.Collect(maps.Keys(v.toDelete.Files)), remove)
	if err == nil && len(log) > 0 {
		err = v.Attempt.Save(ctx, "deleting")
	}
	for i := 0; err == nil && i < len(log); i++ {
		err = remove(ctx, log[i].Path)
	}
	return err
}

func refuseIfNotAllowed(table engines.TableName, verb string, err error) error {
	if !lake.IsNotAllowed(err) {
		return err
	}
	return engines.Refused.Errorf("%s: vacuum must %s files, and the store does not let onerow do that (%w). Grant the right, "+
		"or on a table bucket such as S3 Tables leave this to the service's own maintenance.", table, verb, err)
}

func retention(job engines.VacuumJob, info lake.Info) (retain time.Duration, err error) {
	if err := engines.Refusal(job.Table, info.VacuumGuards); err != nil || job.Vacuum.Retain == "" {
		return info.FileRetention, err
	}
	if retain, err = engines.ParseDuration(job.Vacuum.Retain); err == nil && retain < info.FileRetention && !job.Vacuum.Force {
		err = engines.Refused.Errorf("%s keeps its history for %s, and --retain %s is shorter. Time travel and running queries "+
			"may need those files. Use --force if none does.", job.Table, engines.FormatDuration(info.FileRetention), job.Vacuum.Retain)
	}
	return retain, err
}

// expire puts the files that will no longer be needed on the delete list, and commits the expiry of their
// snapshots. It succeeds only once the reloaded table needs none of the files on the list.
func (v *vacuum) expire(ctx context.Context, table lake.Table) (err error) {
	for try := range lake.MaxConflicts {
		if table, err = table.Reload(ctx); err == nil {
			err = lake.Describe(v.job.Table, table.Info()).Is(v.job.TableID)
		}
		if err != nil {
			return err
		}
		v.Attempt.Report(engines.Progress{Doing: "reading what is referenced"})
		needs, err := readNeeds(ctx, table, v.horizon, v.stored)
		if err != nil {
			return fmt.Errorf("%s: no file was deleted, since not all that the table references could be read: %w", v.job.Table, err)
		}
		if err := v.updateDeleteList(ctx, table, needs); err != nil {
			return err
		}
		if v.job.Vacuum.DryRun || needs.Expire == nil && len(v.toDelete.Files) == 0 {
			return nil
		}
		if err := v.Attempt.Save(ctx, "deleting"); err != nil {
			return err
		}
		if err := lake.SaveScratch(ctx, v.Scratch, deleteListName, v.toDelete); err != nil || needs.Expire == nil {
			return err
		}
		if err = faults.At(ctx, faults.BeforeCommit); err == nil {
			err = needs.Expire(ctx)
		}
		if err == nil {
			err = faults.At(ctx, faults.AfterCommit)
		} else if errors.Is(err, lake.ErrConflict) {
			err = lake.ConflictBackoff.Wait(ctx, try+1)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: other writers committed first %d times in a row", v.job.Table, lake.MaxConflicts)
}

func (v *vacuum) updateDeleteList(ctx context.Context, table lake.Table, needs lake.Needs) error {
	need := v.stored.find(needs.Files)
	if err := v.stored.findForeignMetadata(ctx, table, need); err != nil {
		return err
	}
	v.toDelete.Expired, v.toDelete.Untagged = max(v.toDelete.Expired, needs.Expired), max(v.toDelete.Untagged, needs.Untagged)
	v.kept = keptFiles{undoUntil: needs.UndoUntil}
	for _, file := range v.stored.files {
		why, wasCommitted := need[file]
		wasCommitted = wasCommitted || v.stored.ownMetadata[file] && needs.IsSuperseded != nil && needs.IsSuperseded(file.Path)
		_, onDeleteList := v.toDelete.Files[file.Path]
		switch {
		case why > lake.Released:
			delete(v.toDelete.Files, file.Path)
			v.kept.add(reasonFor[why], file)
		case onDeleteList || v.stored.isInNestedTable(file) || strings.HasPrefix(file.Path, v.Scratch.Folder):
		case !wasCommitted && !v.stored.mayBeOrphan(file):
		case !wasCommitted && !file.Modified.Before(v.orphanCutoff()):
			v.kept.add(engines.KeptAsUncommitted, file)
		case !file.Modified.Before(v.horizon.Cutoff):
			v.kept.add(engines.KeptForRetention, file)
		case !v.toDelete.Previewed:
			v.toDelete.Files[file.Path] = file.Size
		}
	}
	if v.toDelete.Previewed || v.job.Vacuum.Plan == "" {
		return nil
	}
	v.toDelete.Previewed = true
	return v.job.CheckPlan(v.toDelete.digest())
}

// orphanCutoff returns the time before which a file that no commit references must have been written to be
// deleted.
func (v *vacuum) orphanCutoff() time.Time {
	return v.job.Now.Add(-max(uncommittedGrace, v.job.Now.Sub(v.horizon.Cutoff)))
}

func (v *vacuum) summarize(info lake.Info) engines.Cleanup {
	cleanup := engines.Cleanup{
		FilesDeleted: int64(len(v.toDelete.Files)), SnapshotsExpired: v.toDelete.Expired, TagsRemoved: v.toDelete.Untagged,
		Kept: v.kept.explain(v.job.Now.Sub(v.orphanCutoff())), AsOf: v.job.Now, Plan: v.toDelete.digest(),
	}
	if v.stored.foreignMetadata != "" {
		cleanup.Warnings = []engines.Warning{{Code: "shared_location", Message: fmt.Sprintf(
			"Another table has the same location (see %s), so files that this one never had were left alone.", v.stored.foreignMetadata)}}
	}
	room := engines.MaxListedBytes
	for _, path := range slices.SortedFunc(maps.Keys(v.toDelete.Files), func(a, b string) int {
		return cmp.Or(cmp.Compare(v.toDelete.Files[b], v.toDelete.Files[a]), cmp.Compare(a, b))
	}) {
		cleanup.BytesDeleted += v.toDelete.Files[path]
		listed := engines.ListedFile{Path: strings.TrimPrefix(path, storage.Join(info.Location)), Bytes: v.toDelete.Files[path]}
		room -= len(listed.Path) + len(`{"path":"","bytes":1234567890},`)
		if v.job.Vacuum.DryRun && room >= 0 {
			cleanup.Files = append(cleanup.Files, listed)
		}
	}
	return cleanup
}
