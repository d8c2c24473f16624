package dedup

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// rowsPerDeleteFile lets small data files share a delete file, and gives a large one its own.
const rowsPerDeleteFile = 512 << 10

// writeEdits writes the files that remove the losers, under names that start with prefix.
func (s *step) writeEdits(ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, prefix string) ([]lake.Edit, error) {
	isListedTwice := func(file *keyscan.FileScan) bool { return file.File().Listing != "" }
	files = slices.DeleteFunc(slices.Clone(files), func(file *keyscan.FileScan) bool { return file.Losers.Positions == nil && !isListedTwice(file) })
	doing, together := "rewriting files", batches(files, 0, never)
	if !s.rewrites(s.Info) {
		doing, together = "writing deletes", nil
		for _, partition := range byPartitionOf(files) {
			together = append(together, batches(partition, rowsPerDeleteFile, never)...)
		}
	}
	progress := lake.NewProgressMeter(s.Attempt, doing, int64(len(files)), "files")
	edits := make([][]lake.Edit, len(together))
	edit := func(ctx context.Context, i int) (err error) {
		defer progress.Add(int64(len(together[i])))
		edits[i], err = s.editTogether(ctx, snapshot, together[i], prefix, i)
		return err
	}
	var err error
	if s.rewrites(s.Info) || slices.ContainsFunc(files, isListedTwice) {
		err = parallel.OnCores(ctx, parallel.Indexes(len(together)), edit)
	} else {
		err = parallel.ForIO(ctx, parallel.Indexes(len(together)), edit)
	}
	return slices.Concat(edits...), err
}

func (s *step) editTogether(ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, prefix string, number int) ([]lake.Edit, error) {
	edits := make([]lake.Edit, len(files))
	var losses []lake.Deletion
	var marked []*lake.Edit
	for i, file := range files {
		dead, err := snapshot.Deleted(ctx, file.File())
		if err != nil {
			return nil, err
		}
		loss := lake.Deletion{File: file.File(), Dead: dead, Losers: cmp.Or(file.Losers.Positions, roaring.New())}
		edits[i] = lake.Edit{Source: file.ID, Lost: int64(loss.Losers.GetCardinality()), LostNullKeys: file.Losers.NullKeys}
		if edits[i].Removed, err = s.copyRemoved(ctx, loss, fmt.Sprintf("%s%d-%d-removed.parquet", prefix, number, i)); err != nil {
			return nil, err
		}
		switch left := lake.LiveRows(file.File(), roaring.Or(dead, loss.Losers)); {
		case left.IsEmpty():
			edits[i].Drop = true
		// A delete names a path, and so would take the rows from every listing of it. And once one listing
		// is dropped, snapshot expiry deletes the file from under the others. So all are rewritten.
		case s.rewrites(s.Info) || file.File().Listing != "":
			edits[i].Drop = true
			if edits[i].Added, err = s.rewrite(ctx, loss, left, lake.RewriteName(fmt.Sprint(prefix, number, "-"), i, file.File())); err != nil {
				return nil, err
			}
		default:
			losses, marked = append(losses, loss), append(marked, &edits[i])
		}
	}
	if len(losses) == 0 {
		return edits, nil
	}
	written, err := s.Table.WriteDeletes(ctx, storage.Join(s.Info.DataFolder, fmt.Sprint(prefix, number)), losses)
	for i := range written {
		marked[i].Deletes = &written[i]
	}
	return edits, err
}

// copyRemoved writes the rows that go to the table's feed of changes, if it has one.
func (s *step) copyRemoved(ctx context.Context, loss lake.Deletion, name string) (*columns.Summary, error) {
	if s.Info.RemovedLabel == nil {
		return nil, nil
	}
	feed := s.Info
	feed.DataFolder = feed.MetadataFolder
	return lake.CopyRows(ctx, s.Info, loss.File, feed, name, pqcopy.Copy{Rows: loss.Losers, Label: s.Info.RemovedLabel})
}

func (s *step) rewrite(ctx context.Context, loss lake.Deletion, left *roaring.Bitmap, name string) (*columns.Summary, error) {
	removed := loss.Losers.Clone()
	removed.RunOptimize()
	encoded, err := removed.ToBytes()
	if err != nil {
		return nil, err
	}
	return lake.CopyRows(ctx, s.Info, loss.File, s.Info, name, pqcopy.Copy{
		Rows: left, Inherited: loss.File.Inherited,
		Notes: map[string]string{lake.SourceNote: loss.File.ID(), lake.LosersNote: base64.StdEncoding.EncodeToString(encoded)},
	})
}
