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

// writeEdits writes the files that remove the losers. Their names have the prefix, and then numbers from first on,
// of which it takes at most one for each file.
func (s *step) writeEdits(ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, prefix string, first int) ([]lake.Edit, error) {
	isListedTwice := func(file *keyscan.FileScan) bool { return file.File().Listing != "" }
	files = slices.DeleteFunc(slices.Clone(files), func(file *keyscan.FileScan) bool { return file.Losers.Positions == nil && !isListedTwice(file) })
	doing, fileBatches := "rewriting files", batches(files, 0, never)
	if !s.isCopyOnWrite(s.Info) {
		doing, fileBatches = "writing deletes", nil
		for _, partition := range byPartitionOf(files) {
			fileBatches = append(fileBatches, batches(partition, rowsPerDeleteFile, never)...)
		}
	}
	progress := lake.NewProgressMeter(s.Attempt, doing, int64(len(files)), "files")
	edits := make([][]lake.Edit, len(fileBatches))
	edit := func(ctx context.Context, i int) (err error) {
		defer progress.Add(int64(len(fileBatches[i])))
		edits[i], err = s.editBatch(ctx, snapshot, fileBatches[i], prefix, first+i)
		return err
	}
	var err error
	if s.isCopyOnWrite(s.Info) || slices.ContainsFunc(files, isListedTwice) {
		err = parallel.OnCores(ctx, parallel.Indexes(len(fileBatches)), edit)
	} else {
		err = parallel.ForIO(ctx, parallel.Indexes(len(fileBatches)), edit)
	}
	return slices.Concat(edits...), err
}

// deletionOf reads the file's deleted positions, unless they are given.
func deletionOf(ctx context.Context, snapshot lake.Snapshot, file *keyscan.FileScan, deleted *roaring.Bitmap) (_ lake.Deletion, err error) {
	if deleted == nil {
		deleted, err = snapshot.Deleted(ctx, file.File())
	}
	return lake.Deletion{File: file.File(), AlreadyDeleted: deleted, Losers: cmp.Or(file.Losers.Positions, roaring.New())}, err
}

func (s *step) editBatch(ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, prefix string, number int) ([]lake.Edit, error) {
	edits := make([]lake.Edit, len(files))
	var deletions []lake.Deletion
	var marked []*lake.Edit
	for i, file := range files {
		deletion, err := deletionOf(ctx, snapshot, file, nil)
		if err != nil {
			return nil, err
		}
		edits[i] = lake.Edit{
			Source: file.ID, Basis: deletion.Digest(), RowsRemoved: int64(deletion.Losers.GetCardinality()), NullKeyRowsRemoved: file.Losers.NullKeys,
		}
		if edits[i].ChangeFeedFile, err = s.writeChangeFeed(ctx, deletion, fmt.Sprintf("%s%d-%d-removed.parquet", prefix, number, i)); err != nil {
			return nil, err
		}
		switch remaining := lake.LiveRows(file.File(), roaring.Or(deletion.AlreadyDeleted, deletion.Losers)); {
		case remaining.IsEmpty():
			edits[i].Drop = true
		// A file that the table lists more than once is always rewritten. A delete refers to a path, so it would
		// remove the rows from every entry. And once one entry is dropped, snapshot expiry deletes the file while
		// the other entries still use it.
		case s.isCopyOnWrite(s.Info) || file.File().Listing != "":
			edits[i].Drop = true
			if edits[i].Added, err = s.rewrite(ctx, deletion, remaining, lake.RewriteName(fmt.Sprint(prefix, number, "-"), i, file.File())); err != nil {
				return nil, err
			}
		default:
			deletions, marked = append(deletions, deletion), append(marked, &edits[i])
		}
	}
	if len(deletions) == 0 {
		return edits, nil
	}
	written, err := s.Table.WriteDeletes(ctx, storage.Join(s.Info.DataFolder, fmt.Sprint(prefix, number)), deletions)
	for i := range written {
		marked[i].Deletes = &written[i]
	}
	return edits, err
}

// writeChangeFeed writes the removed rows to the table's change data feed, if it has one.
func (s *step) writeChangeFeed(ctx context.Context, deletion lake.Deletion, name string) (*columns.Summary, error) {
	if s.Info.ChangeFeedLabel == nil {
		return nil, nil
	}
	feed := s.Info
	feed.DataFolder = feed.MetadataFolder
	return lake.CopyRows(ctx, s.Info, deletion.File, feed, name, pqcopy.CopyOptions{Rows: deletion.Losers, Label: s.Info.ChangeFeedLabel})
}

func (s *step) rewrite(ctx context.Context, deletion lake.Deletion, remaining *roaring.Bitmap, name string) (*columns.Summary, error) {
	removed := deletion.Losers.Clone()
	removed.RunOptimize()
	encoded, err := removed.ToBytes()
	if err != nil {
		return nil, err
	}
	return lake.CopyRows(ctx, s.Info, deletion.File, s.Info, name, pqcopy.CopyOptions{
		Rows: remaining, Inherited: deletion.File.Inherited,
		KeyValueMetadata: map[string]string{lake.SourceNote: deletion.File.ID(), lake.LosersNote: base64.StdEncoding.EncodeToString(encoded)},
	})
}
