package delta

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// The protocol fixes the names of deletion vector files, so onerow identifies its own by the name of their folder.
const vectorFolderSuffix = "vectors"

func isVectorFolder(folder string) bool {
	return strings.HasPrefix(storage.Base(folder), "onerow") && strings.HasSuffix(folder, vectorFolderSuffix)
}

func (t *table) WriteDeletes(ctx context.Context, pathPrefix string, deletions []lake.Deletion) ([]lake.Deletes, error) {
	deleted := make([]*roaring.Bitmap, len(deletions))
	for i, deletion := range deletions {
		deleted[i] = roaring.Or(deletion.AlreadyDeleted, deletion.Losers)
	}
	// Without its number, the prefix is the same for all of an attempt's files.
	folder := deltalog.VectorFolder(strings.TrimRight(storage.Base(pathPrefix), "0123456789")) + vectorFolderSuffix
	stored, err := t.state.Log.WriteVectors(ctx, storage.Join(t.info.Location, folder), deleted)
	written := make([]lake.Deletes, len(stored))
	for i, vector := range stored {
		written[i] = lake.Deletes(vector)
	}
	return written, err
}

func (t *table) Prepare(ctx context.Context, change lake.Change) (lake.Send, error) {
	from, now := change.From.(*snapshot), time.Now().UnixMilli()
	commit := deltalog.Transaction{Operation: "WRITE", Key: change.Key, Record: change.Record, Keep: change.UndoWindow}
	var lost int64
	for _, edit := range change.Edits {
		if edit.Deletes != nil && t.info.CopyOnWrite || edit.RowsRemoved > 0 && (edit.ChangeFeedFile != nil) != t.state.ChangeDataFeedEnabled() {
			return nil, engines.Outdated.Errorf("%s: deletion vectors or the change data feed were switched during the run.", t.name)
		}
		actions, err := t.actionsFor(ctx, from.filesByPath[edit.Source], edit, now)
		if err != nil {
			return nil, err
		}
		commit.Actions, lost = append(commit.Actions, actions...), lost+edit.RowsRemoved
	}
	if change.Compaction {
		commit.Operation = "OPTIMIZE"
		clearDataChange(commit.Actions)
	} else if lost > 0 {
		commit.Operation, commit.Metrics = "DELETE", map[string]string{"numDeletedRows": strconv.FormatInt(lost, 10)}
	}
	return t.sender(ctx, commit)
}

// clearDataChange sets dataChange to false, so that streaming readers and the change data feed skip the commit.
func clearDataChange(actions []deltalog.Action) {
	for _, action := range actions {
		if action.Add != nil {
			action.Add.DataChange = false
		} else {
			action.Remove.DataChange = false
		}
	}
}

// actionsFor returns the log actions for one edit. An undo needs no cdc action, because readers derive the change
// data feed of an add-only commit from its add actions.
func (t *table) actionsFor(ctx context.Context, source *deltalog.File, edit lake.Edit, now int64) (actions []deltalog.Action, _ error) {
	log := t.state.Log
	if edit.Drop || edit.Deletes != nil && edit.Added == nil {
		actions = append(actions, deltalog.Action{Remove: source.ToRemove(now, true)})
	}
	var add *deltalog.Add
	if edit.Added != nil {
		add = t.newFile(edit.Added, source.PartitionValues, now)
	}
	if edit.Deletes != nil {
		target := source
		if add != nil {
			target = &deltalog.File{Add: *add, Location: edit.Added.Path}
		}
		vector, err := log.Descriptor(deltalog.StoredVector(*edit.Deletes))
		if err != nil {
			return nil, err
		}
		rows, err := log.Rows(ctx, target)
		if err != nil {
			return nil, err
		}
		add = target.WithDeletionVector(vector, rows)
	}
	if add != nil {
		actions = append(actions, deltalog.Action{Add: add})
	}
	if edit.ChangeFeedFile != nil {
		actions = append(actions, deltalog.Action{CDC: &deltalog.AddCDCFile{
			Path: log.Relative(edit.ChangeFeedFile.Path), PartitionValues: source.PartitionValues, Size: edit.ChangeFeedFile.Size,
		}})
	}
	return actions, nil
}

func (t *table) newFile(file *columns.Summary, partition deltalog.StringMap, written int64) *deltalog.Add {
	return &deltalog.Add{
		Path: t.state.Log.Relative(file.Path), PartitionValues: partition, Size: file.Size,
		ModificationTime: written, DataChange: true, Stats: t.schema.Stats(file),
	}
}

func (t *table) sender(ctx context.Context, commit deltalog.Transaction) (lake.Send, error) {
	return func(ctx context.Context) error {
		err := t.state.Commit(ctx, commit)
		if errors.Is(err, deltalog.ErrConflict) {
			return lake.ErrConflict
		} else if err != nil && storage.IsLocal(t.info.Location) {
			return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
		}
		return err
	}, t.catalog.CheckConditionalWrites(ctx, t.info.Location)
}
