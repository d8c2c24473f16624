package lake

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Snapshot is one state of a table.
type Snapshot interface {
	// Schema is the one that the table had in this state.
	Schema() columns.Schema
	// Files lists the data files.
	Files() []*File
	// Deleted returns the positions of a file's dead rows, which the caller may change.
	Deleted(ctx context.Context, file *File) (*roaring.Bitmap, error)
	// DeadRows is how many rows the table's metadata says are deleted and still stored.
	DeadRows() int64
	// Bounds is what the table's metadata says of a field in a file.
	Bounds(file *File, field columns.Field) columns.Bounds
	// MayHold is false if no row with one of these values can be in the file's partition.
	MayHold(file *File, field columns.Field, values []columns.Value) bool
}

// File is a data file.
type File struct {
	Path string
	// Listing is "" unless the table lists this path more than once, and so holds its rows that
	// many times. It then tells the listings apart.
	Listing string
	// Rows counts dead rows too.
	Rows, Size int64
	// Written is greater for a file that was committed later.
	Written int64
	// Unordered means that the table no longer says when the file's rows were written, as after another
	// engine rewrote them: only that it was from Earliest to Written.
	Unordered bool
	Earliest  int64
	// Deletes is "" if no deletes apply to the file, and changes whenever those that do change.
	Deletes   string
	Partition *Partition
	// Inherited and Lineage keep the identity of rows in a table that tracks it: a rewritten file
	// spells out the first, and rows that come back as new ones leave the second behind.
	Inherited []columns.Inherited
	Lineage   []int
}

// ID names the file within a snapshot. It is the path, unless the table lists that more than once.
func (f *File) ID() string { return f.Path + f.Listing }

// Partition is shared by the files of one partition.
type Partition struct {
	// Scheme is the same for partitions that are told apart in the same way.
	Scheme string
	// Sources are the ids of the fields whose values decide a row's partition.
	Sources []int
	// Values holds the fields that have one value in the whole partition. Nil is NULL.
	Values map[int]*columns.Value
}
