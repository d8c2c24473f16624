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

// OpenFile opens a data file. It refuses a file whose row count differs from the table's metadata, because row
// positions in that file could not be trusted.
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

// LiveRows returns the positions of a file's rows that are not deleted.
func LiveRows(file *File, deleted *roaring.Bitmap) *roaring.Bitmap {
	live := roaring.New()
	live.AddRange(0, uint64(file.Rows))
	live.AndNot(deleted)
	return live
}

// CopyRows writes some of a file's rows to a new file in a table's data folder. If the name comes from
// RewriteName, the new file also records each row's origin.
func CopyRows(ctx context.Context, from Info, file *File, to Info, name string, spec pqcopy.CopyOptions) (*columns.Summary, error) {
	source, err := OpenFile(ctx, from, file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	spec.ZstdLevel = from.ZstdLevel
	path := storage.Join(to.DataFolder, name)
	written := &File{Path: path, Rows: int64(spec.Rows.GetCardinality()), Partition: file.Partition}
	if RecordsOrigins(written) {
		origins, err := ReadOrigins(ctx, file, source)
		if err != nil {
			return nil, err
		}
		if spec.Attachment, err = originsOfRows(origins, spec.Rows); err != nil {
			return nil, err
		}
	}
	if _, err := storage.Create(ctx, to.Store, path, func(out io.Writer) error { return pqcopy.CopyTo(ctx, source, out, spec) }); err != nil {
		return nil, err
	}
	from.Store = to.Store
	return Summarize(ctx, from, written)
}

// Summarize reads a new file's statistics from its footer, which also verifies that the file was stored
// completely.
func Summarize(ctx context.Context, info Info, file *File) (*columns.Summary, error) {
	written, err := OpenFile(ctx, info, file)
	if err != nil {
		return nil, err
	}
	defer written.Close()
	summary, err := pqstats.Summarize(written)
	return &summary, err
}

// These footer keys of a rewritten file hold the ID of its source file and the positions of the rows that were
// left out. Undo needs nothing else, and the notes last exactly as long as the commit's own files.
const (
	SourceNote = pqfile.MetadataKeyPrefix + "v1.source"
	LosersNote = pqfile.MetadataKeyPrefix + "v1.removed"
)
