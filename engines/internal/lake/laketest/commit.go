package laketest

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// WriteDeletes implements lake.Table. Each new file replaces the data file's earlier deletes.
func (t *table) WriteDeletes(ctx context.Context, pathPrefix string, deletions []lake.Deletion) ([]lake.Deletes, error) {
	written := make([]lake.Deletes, len(deletions))
	for i, deletion := range deletions {
		dead := roaring.Or(deletion.AlreadyDeleted, deletion.Losers)
		data, err := dead.ToBytes()
		if err != nil {
			return nil, err
		}
		path := fmt.Sprintf("%s-%d.deletes", pathPrefix, i)
		if err := storage.CreateFrom(ctx, t.catalog.files, path, data); err != nil {
			return nil, err
		}
		written[i] = lake.Deletes{Path: path, Size: int64(len(data)), Rows: int64(dead.GetCardinality())}
	}
	return written, nil
}

// Prepare implements lake.Table.
func (t *table) Prepare(_ context.Context, change lake.Change) (lake.Send, error) {
	return t.prepare(change, slices.Clone(t.current().files)), nil
}

// PrepareBackup implements lake.Table.
func (t *table) PrepareBackup(_ context.Context, change lake.Change) (lake.Send, error) {
	return t.prepare(change, nil), nil
}

// prepare applies the change's edits to the files.
func (t *table) prepare(change lake.Change, files []dataFile) lake.Send {
	next := state{key: change.Key, record: change.Record, keep: change.UndoWindow}
	for _, edit := range change.Edits {
		isSource := func(file dataFile) bool { return file.Path == edit.Source }
		if edit.Drop {
			files = slices.DeleteFunc(files, isSource)
		}
		if edit.Added != nil {
			files = append(files, t.addedFile(edit, change.From.(*snapshot).entries[edit.Source]))
			next.added = append(next.added, edit.Added.Path)
		}
		if edit.Deletes != nil {
			target := &files[slices.IndexFunc(files, func(file dataFile) bool { return file.Path == edit.DeletesTarget() })]
			target.Deletes, target.deadRows = edit.Deletes.Path, edit.Deletes.Rows
			next.added = append(next.added, edit.Deletes.Path)
		}
		next.changesRows = next.changesRows || edit.RowsRemoved > 0
	}
	next.files = files
	return t.catalog.sender(t.with(next))
}

func (t *table) addedFile(edit lake.Edit, source dataFile) dataFile {
	added := dataFile{
		File:      lake.File{Path: edit.Added.Path, Rows: edit.Added.Rows, Size: edit.Added.Size, Written: t.nextNumber()},
		partition: source.partition, bounds: boundsOf(edit.Added.Rows, edit.Added.Columns),
	}
	if edit.Verbatim {
		added.Rows, added.bounds = source.Rows, source.bounds
	}
	return added
}

func boundsOf(rows int64, summaries []columns.ColumnSummary) map[int]columns.Bounds {
	all := map[int]columns.Bounds{}
	for _, column := range summaries {
		bounds := columns.Bounds{NoNulls: column.Nulls == 0, AllNull: column.Nulls == rows}
		if column.HasBounds {
			bounds.Min, bounds.Max = &column.Min, &column.Max
		}
		all[column.ID] = bounds
	}
	return all
}
