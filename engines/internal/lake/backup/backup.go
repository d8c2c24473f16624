// Package backup copies a snapshot of a lakehouse table into a table of its own.
package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/parallel"
)

// Copy makes the run's backup table a copy of the given snapshot, or brings it up to date with it.
func Copy(ctx context.Context, s *lake.Step, snapshotID string) (engines.Backup, error) {
	snapshot, err := s.Table.Snapshot(ctx, snapshotID)
	if err != nil {
		return engines.Backup{}, err
	}
	if err := faults.At(ctx, faults.BackingUp); err != nil {
		return engines.Backup{}, err
	}
	result := engines.Backup{Table: s.Run.Table.Sibling(s.Run.Table.Name + "_backup_" + s.Run.RunID)}
	backup, err := s.Table.OpenBackup(ctx, result.Table, s.Run.ID())
	if err != nil {
		return engines.Backup{}, err
	}
	last, err := lake.FindCommit(ctx, backup, lake.BackupKey(s.Run.ID()))
	if err != nil {
		return engines.Backup{}, err
	}
	if last != nil && last.SourceSnapshot == snapshotID {
		result.Rows = last.Rows
		return result, nil
	}
	if result.Rows, err = fillBackup(ctx, s, backup, snapshot, snapshotID); err != nil {
		return engines.Backup{}, err
	}
	return result, faults.At(ctx, faults.BackedUp)
}

// Refresh brings the run's backup up to date with the step's table, and verifies its count.
func Refresh(ctx context.Context, s *lake.Step) error {
	copied, err := Copy(ctx, s, s.Info.Current)
	if err != nil {
		return err
	}
	backup, err := s.Table.OpenBackup(ctx, copied.Table, s.Run.ID())
	if err != nil {
		return err
	}
	rows, err := CountRows(ctx, backup, s.Resources)
	if err != nil {
		return err
	}
	return copied.Verify(rows)
}

func fillBackup(ctx context.Context, s *lake.Step, backup lake.Table, snapshot lake.Snapshot, snapshotID string) (rows int64, err error) {
	to := lake.WithResources(backup.Info(), s.Resources)
	stored, err := lake.ListIfAllowed(ctx, to.Store, storage.Join(to.DataFolder, backupPrefix))
	if err != nil {
		return 0, err
	}
	sizes := map[string]int64{}
	for _, object := range stored {
		sizes[storage.Base(object.Path)] = object.Size
	}

	files := lake.InWriteOrder(snapshot.Files())
	progress := lake.NewProgressMeter(s.Attempt, "copying files", int64(len(files)), "files")
	copies := make([]lake.Edit, len(files))
	var total atomic.Int64
	err = parallel.ForIO(ctx, parallel.Indexes(len(files)), func(ctx context.Context, i int) (err error) {
		defer progress.Add(1)
		var live int64
		copies[i], live, err = backUpFile(ctx, s, snapshot, files[i], to, sizes)
		total.Add(live)
		return err
	})
	if err != nil {
		return 0, err
	}

	prefix := lake.AttemptPrefix(s.Run.ID())
	send, err := backup.PrepareBackup(ctx, lake.Change{
		Key: lake.BackupKey(s.Run.ID()), NamePrefix: prefix, From: snapshot, Edits: copies,
		Record: lake.AsJSON(lake.Record{Format: lake.RecordFormat, RunID: s.Run.ID(), SourceSnapshot: snapshotID, Rows: total.Load()}),
	})
	if err != nil {
		return 0, err
	}
	// Check that the attempt is still current, so that a stale attempt cannot overwrite a newer backup.
	if err := s.Attempt.Save(ctx, s.Attempt.Checkpoint()); err != nil {
		return 0, err
	}
	if err := send(ctx); err != nil {
		return 0, err
	}
	for _, object := range stored {
		if strings.HasSuffix(object.Path, storage.TemporarySuffix) {
			err = errors.Join(err, to.Store.Remove(ctx, object.Path))
		}
	}
	return total.Load(), err
}

const backupPrefix = "copy-"

// backUpFile copies a file's live rows. The copy's name is derived from the file's ID and deletes, so that a retry
// or a refresh copies only what is missing.
func backUpFile(ctx context.Context, s *lake.Step, snapshot lake.Snapshot, file *lake.File, to lake.Info, sizes map[string]int64) (_ lake.Edit, rows int64, err error) {
	deleted, err := snapshot.Deleted(ctx, file)
	if err != nil {
		return lake.Edit{}, 0, err
	}
	// The copies are all in one commit, so their names must preserve the write order.
	name := fmt.Sprintf("%s%d-%s.parquet", backupPrefix, uint64(lake.OriginOf(file).Written)^1<<63, lake.Digest(file.ID(), file.Deletes))
	path := storage.Join(to.DataFolder, name)
	size, exists := sizes[name]
	live := lake.LiveRows(file, deleted)
	edit, rows := lake.Edit{Source: file.ID()}, int64(live.GetCardinality())
	switch {
	case rows == 0:
	case rows == file.Rows:
		if !exists {
			size, err = copyWhole(ctx, s.Info, file, to, path)
		}
		edit.Added, edit.Verbatim = &columns.Summary{Path: path, Size: size}, true
	case exists:
		to.Schema = s.Info.Schema
		edit.Added, err = lake.Summarize(ctx, to, &lake.File{Path: path, Rows: rows, Partition: file.Partition})
	default:
		edit.Added, err = lake.CopyRows(ctx, s.Info, file, to, name, pqcopy.CopyOptions{Rows: live, Inherited: file.Inherited})
	}
	return edit, rows, err
}

// copyWhole opens the file first, so that damage is reported under its own name and not the copy's.
func copyWhole(ctx context.Context, from lake.Info, file *lake.File, to lake.Info, path string) (size int64, err error) {
	source, err := lake.OpenFile(ctx, from, file)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return storage.Copy(ctx, from.Store, file.Path, to.Store, path)
}

// CountRows counts the rows in a backup's files. It reads their footers, because the table's metadata only repeats
// what onerow wrote.
func CountRows(ctx context.Context, table lake.Table, resources engines.Resources) (int64, error) {
	info := lake.WithResources(table.Info(), resources)
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return 0, err
	}
	var rows atomic.Int64
	err = parallel.ForIO(ctx, snapshot.Files(), func(ctx context.Context, file *lake.File) error {
		deleted, err := snapshot.Deleted(ctx, file)
		if err != nil {
			return err
		}
		stored, err := pqfile.Open(ctx, info.Store, file.Path)
		if err != nil {
			return err
		}
		rows.Add(stored.Rows() - int64(deleted.GetCardinality()))
		return stored.Close()
	})
	return rows.Load(), err
}
