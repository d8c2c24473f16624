package lake

import (
	"context"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/engines/internal/storage"
)

// OpenFile opens a data file. It refuses one whose row count is not the recorded one, since no position
// in it could be trusted.
func OpenFile(ctx context.Context, info Info, file *File) (pqread.Source, error) {
	opened, err := pqfile.Open(ctx, info.Store, file.Path)
	if err != nil {
		return pqread.Source{}, err
	}
	if rows := opened.Rows(); rows != file.Rows {
		_ = opened.Close()
		return pqread.Source{}, engines.Refused.Errorf("%s holds %d rows, and the table's metadata says %d. "+
			"The file was changed behind the table's back: restore it.", file.Path, rows, file.Rows)
	}
	return pqread.Source{File: opened, Schema: info.Schema, Partition: file.Partition.Values}, nil
}

// LiveRows returns the positions in a file that are not among the dead.
func LiveRows(file *File, dead *roaring.Bitmap) *roaring.Bitmap {
	live := roaring.New()
	live.AddRange(0, uint64(file.Rows))
	live.AndNot(dead)
	return live
}

// CopyRows writes some of a file's rows to a new file in a table's data folder. A name from
// RewriteName promises that the rows' origins go with them.
func CopyRows(ctx context.Context, from Info, file *File, to Info, name string, what pqcopy.Copy) (*columns.Summary, error) {
	source, err := OpenFile(ctx, from, file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	path := storage.Join(to.DataFolder, name)
	written := &File{Path: path, Rows: int64(what.Rows.GetCardinality()), Partition: file.Partition}
	if RecordsOrigins(written) {
		origins, err := ReadOrigins(ctx, file, source)
		if err != nil {
			return nil, err
		}
		if what.Attachment, err = originsOfRows(origins, what.Rows); err != nil {
			return nil, err
		}
	}
	if _, err := storage.Create(ctx, to.Store, path, func(out io.Writer) error { return pqcopy.CopyTo(ctx, source, out, what) }); err != nil {
		return nil, err
	}
	from.Store = to.Store
	return Summarize(ctx, from, written)
}

// Summarize reads a new file's footer back, which also shows that it was stored whole.
func Summarize(ctx context.Context, info Info, file *File) (*columns.Summary, error) {
	written, err := OpenFile(ctx, info, file)
	if err != nil {
		return nil, err
	}
	defer written.Close()
	summary, err := pqstats.Summarize(written)
	return &summary, err
}

// A rewritten file's footer says which rows of which file it leaves out. That is all that an undo
// needs, and it lasts exactly as long as the commit's own files do.
const (
	SourceNote = pqfile.NotePrefix + "v1.source"
	LosersNote = pqfile.NotePrefix + "v1.removed"
)
