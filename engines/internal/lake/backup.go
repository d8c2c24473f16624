package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// Backup implements engines.Engine.
func (e *Engine) Backup(ctx context.Context, job engines.Job, found engines.Findings, attempt engines.Attempt) (engines.Backup, error) {
	s, err := e.begin(ctx, job, attempt)
	if err != nil {
		return engines.Backup{}, err
	}
	snapshot, err := s.table.Snapshot(ctx, found.Snapshot)
	if err != nil {
		return engines.Backup{}, err
	}
	if err := faults.At(ctx, faults.BackingUp); err != nil {
		return engines.Backup{}, err
	}
	made := engines.Backup{Table: job.Table.Sibling(job.Table.Name + "_backup_" + job.RunID)}
	backup, err := s.table.OpenBackup(ctx, made.Table, job.ID())
	if err != nil {
		return engines.Backup{}, err
	}
	last, err := find(ctx, backup, backupKey(job.ID()))
	if err != nil {
		return engines.Backup{}, err
	}
	if last != nil && last.Ranked == found.Snapshot {
		made.Rows = last.Rows
		return made, nil
	}
	if made.Rows, err = s.fillBackup(ctx, backup, snapshot, found.Snapshot); err != nil {
		return engines.Backup{}, e.explainPinned(ctx, job.Table, err)
	}
	return made, faults.At(ctx, faults.BackedUp)
}

func (s *step) fillBackup(ctx context.Context, backup Table, snapshot Snapshot, snapshotID string) (rows int64, err error) {
	to := withResources(backup.Info(), s.resources)
	stored, err := listIfAllowed(ctx, to.Store, storage.Join(to.DataFolder, backupPrefix))
	if err != nil {
		return 0, err
	}
	sizes := map[string]int64{}
	for _, object := range stored {
		sizes[storage.Base(object.Path)] = object.Size
	}

	files := inWriteOrder(snapshot.Files())
	progress := newMeter(s.attempt, "copying files", int64(len(files)), "files")
	copies := make([]Edit, len(files))
	var total atomic.Int64
	err = eachWaiting(ctx, indexes(len(files)), func(ctx context.Context, i int) (err error) {
		defer progress.add(1)
		var live int64
		copies[i], live, err = s.backUpFile(ctx, snapshot, files[i], to, sizes)
		total.Add(live)
		return err
	})
	if err != nil {
		return 0, err
	}

	prefix := attemptPrefix(s.job.ID())
	send, err := backup.PrepareBackup(ctx, Change{
		Key: backupKey(s.job.ID()), NamePrefix: prefix, From: snapshot, Edits: copies,
		Record: asJSON(record{Format: recordFormat, RunID: s.job.ID(), Ranked: snapshotID, Rows: total.Load()}),
	})
	if err != nil {
		return 0, err
	}
	// An attempt that was given up on must not set a refreshed backup back.
	if err := s.attempt.Save(ctx, s.attempt.Checkpoint()); err != nil {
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

// backUpFile names a copy after what is in it, so that a retry or a refresh copies only what is missing.
func (s *step) backUpFile(ctx context.Context, snapshot Snapshot, file *File, to Info, sizes map[string]int64) (_ Edit, rows int64, err error) {
	dead, err := snapshot.Deleted(ctx, file)
	if err != nil {
		return Edit{}, 0, err
	}
	// The copies are committed together, so their names must keep them in the order of writing.
	name := fmt.Sprintf("%s%d-%s.parquet", backupPrefix, uint64(originOf(file).Written)^1<<63, digest(file.ID(), file.Deletes))
	path := storage.Join(to.DataFolder, name)
	size, exists := sizes[name]
	live := liveRows(file, dead)
	edit, rows := Edit{Source: file.ID()}, int64(live.GetCardinality())
	switch {
	case rows == 0:
	case rows == file.Rows:
		if !exists {
			size, err = storage.Copy(ctx, s.info.Store, file.Path, to.Store, path)
		}
		edit.Added, edit.Verbatim = &columns.Summary{Path: path, Size: size}, true
	case exists:
		to.Schema = s.info.Schema
		edit.Added, err = summarize(ctx, to, &File{Path: path, Rows: rows, Partition: file.Partition})
	default:
		edit.Added, err = copyRows(ctx, s.info, file, to, name, columns.Copy{Rows: live, Inherited: file.Inherited})
	}
	return edit, rows, err
}

// CountBackup implements engines.Engine. It counts in the files, and not in the metadata that we wrote.
func (e *Engine) CountBackup(ctx context.Context, backup engines.Backup) (int64, error) {
	table, err := e.load(ctx, backup.Table)
	if err != nil {
		return 0, err
	}
	info := withResources(table.Info(), e.resources)
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return 0, err
	}
	var rows atomic.Int64
	err = eachWaiting(ctx, snapshot.Files(), func(ctx context.Context, file *File) error {
		dead, err := snapshot.Deleted(ctx, file)
		if err != nil {
			return err
		}
		stored, err := columns.Open(ctx, info.Store, file.Path)
		if err != nil {
			return err
		}
		rows.Add(stored.Rows() - int64(dead.GetCardinality()))
		return stored.Close()
	})
	return rows.Load(), err
}
