package lake

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Snapshot is one version of a table.
type Snapshot interface {
	// Schema returns the schema that the table had at this snapshot.
	Schema() columns.Schema
	// Files lists the data files.
	Files() []*File
	// Deleted returns the positions of a file's deleted rows. The caller may modify the bitmap.
	Deleted(ctx context.Context, file *File) (*roaring.Bitmap, error)
	// DeletedRows returns how many rows are deleted but still stored, according to the table's metadata.
	DeletedRows() int64
	// Bounds returns the bounds that the table's metadata records for a field in a file.
	Bounds(file *File, field columns.Field) columns.Bounds
	// PartitionMayContain is false if no row with one of these values can be in the file's partition.
	PartitionMayContain(file *File, field columns.Field, values []columns.Value) bool
}

// File is a data file.
type File struct {
	Path string
	// Listing is "" unless the table lists this path more than once, and so contains its rows that many times. It
	// then distinguishes the entries.
	Listing string
	// Rows includes deleted rows.
	Rows, Size int64
	// Written is greater for a file that was committed later.
	Written int64
	// Unordered means that the table no longer records when the file's rows were written, for example after
	// another engine rewrote them. It is only known that they were written between Earliest and Written.
	Unordered bool
	Earliest  int64
	// Deletes is "" if no deletes apply to the file, and changes whenever those that do change.
	Deletes   string
	Partition *Partition
	// Inherited is set if the table tracks row lineage. A rewritten file stores these values explicitly, so that its rows
	// keep their identity. Rows that are restored as new rows are written without them.
	Inherited []columns.Inherited
	// IsClustered means that another engine has clustered the file, and that optimize leaves it to that engine.
	IsClustered bool
}

// ID identifies the file within a snapshot. It is the path, unless the table lists that path more than once.
func (f *File) ID() string { return f.Path + f.Listing }

// Partition is shared by the files of one partition.
type Partition struct {
	// Scheme identifies the partition spec. It is equal for partitions that are defined by the same fields and
	// transforms.
	Scheme string
	// Sources are the ids of the fields whose values decide a row's partition.
	Sources []int
	// Values holds the fields that have one value in the whole partition. Nil is NULL.
	Values map[int]*columns.Value
}
