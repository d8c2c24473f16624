package lake

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

// rowsPerDeleteFile lets small data files share a delete file, and gives a large one its own.
const rowsPerDeleteFile = 512 << 10

// A rewritten file's footer says which rows of which file it leaves out. That is all that an undo
// needs, and it lasts exactly as long as the commit's own files do.
const (
	sourceNote = columns.NotePrefix + "v1.source"
	losersNote = columns.NotePrefix + "v1.removed"
)

// writeEdits writes the files that remove the losers, under names that start with prefix.
func (s *step) writeEdits(ctx context.Context, snapshot Snapshot, files []*surveyed, prefix string) ([]Edit, error) {
	isListedTwice := func(file *surveyed) bool { return file.file.Listing != "" }
	files = slices.DeleteFunc(slices.Clone(files), func(file *surveyed) bool { return file.Losers.Positions == nil && !isListedTwice(file) })
	doing, together := "rewriting files", batches(files, 0, never)
	if !s.rewrites() {
		doing, together = "writing deletes", nil
		for _, partition := range batches(groupByPartition(files), 0, samePartition) {
			together = append(together, batches(partition, rowsPerDeleteFile, never)...)
		}
	}
	progress := newMeter(s.attempt, doing, int64(len(files)), "files")
	edits := make([][]Edit, len(together))
	edit := func(ctx context.Context, i int) (err error) {
		defer progress.add(int64(len(together[i])))
		edits[i], err = s.editTogether(ctx, snapshot, together[i], prefix, i)
		return err
	}
	var err error
	if s.rewrites() || slices.ContainsFunc(files, isListedTwice) {
		err = inParallel(ctx, indexes(len(together)), func() func(context.Context, int) error { return edit })
	} else {
		err = eachWaiting(ctx, indexes(len(together)), edit)
	}
	return slices.Concat(edits...), err
}

func (s *step) editTogether(ctx context.Context, snapshot Snapshot, files []*surveyed, prefix string, number int) ([]Edit, error) {
	edits := make([]Edit, len(files))
	var losses []Loss
	var marked []*Edit
	for i, file := range files {
		dead, err := snapshot.Deleted(ctx, file.file)
		if err != nil {
			return nil, err
		}
		loss := Loss{File: file.file, Dead: dead, Losers: cmp.Or(file.Losers.Positions, roaring.New())}
		edits[i] = Edit{Source: file.ID, Lost: int64(loss.Losers.GetCardinality()), LostNullKeys: file.Losers.NullKeys}
		if edits[i].Removed, err = s.copyRemoved(ctx, loss, fmt.Sprintf("%s%d-%d-removed.parquet", prefix, number, i)); err != nil {
			return nil, err
		}
		switch left := liveRows(file.file, roaring.Or(dead, loss.Losers)); {
		case left.IsEmpty():
			edits[i].Drop = true
		// A delete names a path, and so would take the rows from every listing of it. And once one listing
		// is dropped, snapshot expiry deletes the file from under the others. So all are rewritten.
		case s.rewrites() || file.file.Listing != "":
			edits[i].Drop = true
			if edits[i].Added, err = s.rewrite(ctx, loss, left, rewriteName(fmt.Sprint(prefix, number, "-"), i, file.file)); err != nil {
				return nil, err
			}
		default:
			losses, marked = append(losses, loss), append(marked, &edits[i])
		}
	}
	if len(losses) == 0 {
		return edits, nil
	}
	written, err := s.table.WriteDeletes(ctx, storage.Join(s.info.DataFolder, fmt.Sprint(prefix, number)), losses)
	for i := range written {
		marked[i].Deletes = &written[i]
	}
	return edits, err
}

// copyRemoved writes the rows that go to the table's feed of changes, if it has one.
func (s *step) copyRemoved(ctx context.Context, loss Loss, name string) (*columns.Summary, error) {
	if s.info.RemovedLabel == nil {
		return nil, nil
	}
	feed := s.info
	feed.DataFolder = feed.MetadataFolder
	return copyRows(ctx, s.info, loss.File, feed, name, columns.Copy{Rows: loss.Losers, Label: s.info.RemovedLabel})
}

// liveRows returns the positions in a file that are not among the dead.
func liveRows(file *File, dead *roaring.Bitmap) *roaring.Bitmap {
	live := roaring.New()
	live.AddRange(0, uint64(file.Rows))
	live.AndNot(dead)
	return live
}

func (s *step) rewrite(ctx context.Context, loss Loss, left *roaring.Bitmap, name string) (*columns.Summary, error) {
	removed := loss.Losers.Clone()
	removed.RunOptimize()
	encoded, err := removed.ToBytes()
	if err != nil {
		return nil, err
	}
	return copyRows(ctx, s.info, loss.File, s.info, name, columns.Copy{
		Rows: left, Inherited: loss.File.Inherited,
		Notes: map[string]string{sourceNote: loss.File.ID(), losersNote: base64.StdEncoding.EncodeToString(encoded)},
	})
}

// copyRows writes some of a file's rows to a new file in a table's data folder. A name from
// rewriteName promises that the rows' origins go with them.
func copyRows(ctx context.Context, from Info, file *File, to Info, name string, what columns.Copy) (*columns.Summary, error) {
	source, err := open(ctx, from, file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	path := storage.Join(to.DataFolder, name)
	written := &File{Path: path, Rows: int64(what.Rows.GetCardinality()), Partition: file.Partition}
	if recordsOrigins(written) {
		origins, err := readOrigins(ctx, file, source)
		if err != nil {
			return nil, err
		}
		if what.Attachment, err = originsOfRows(origins, what.Rows); err != nil {
			return nil, err
		}
	}
	if _, err := storage.Create(ctx, to.Store, path, func(out io.Writer) error { return source.CopyTo(ctx, out, what) }); err != nil {
		return nil, err
	}
	from.Store = to.Store
	return summarize(ctx, from, written)
}

// summarize reads a new file's footer back, which also shows that it was stored whole.
func summarize(ctx context.Context, info Info, file *File) (*columns.Summary, error) {
	written, err := open(ctx, info, file)
	if err != nil {
		return nil, err
	}
	defer written.Close()
	summary, err := written.Summarize()
	return &summary, err
}
