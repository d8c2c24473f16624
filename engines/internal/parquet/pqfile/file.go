// Package pqfile opens a Parquet file and reads its footer and its pages. It verifies checksums, and
// keeps the pages within a memory limit by spilling large ones to disk.
package pqfile

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// File is an open Parquet file.
type File struct {
	// Path names the file in errors.
	Path string
	// Stored gives access to the file's raw bytes.
	Stored storage.File
	// Parquet gives access to the decoded footer. Read pages with OpenPages instead.
	Parquet *file.Reader
	// Root is the root of the file's schema.
	Root *Node

	Limits Limits
	// Scratch holds the pages that were spilled to disk.
	Scratch sharedScratch
	// Ctx is the context that the file was opened with. Reads stop when it is cancelled.
	Ctx context.Context
}

// Open opens a file and reads its footer.
func Open(ctx context.Context, store storage.Store, path string) (*File, error) {
	if err := faults.At(ctx, faults.OpeningFile); err != nil {
		return nil, err
	}
	stored, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	opened := &File{Path: path, Stored: stored, Limits: limitsOf(store), Ctx: ctx}
	if err := opened.readFooter(); err != nil {
		_ = stored.Close()
		return nil, err
	}
	return opened, nil
}

// OpenBytes reads the footer of a file that is in memory. The path names it in errors.
func OpenBytes(ctx context.Context, path string, data []byte) (*File, error) {
	opened := &File{Path: path, Stored: memoryFile{bytes.NewReader(data)}, Limits: defaultLimits, Ctx: ctx}
	return opened, opened.readFooter()
}

// Close closes the file.
func (f *File) Close() error {
	f.Scratch.close()
	return f.Stored.Close()
}

// Rows is the number of rows that the file holds.
func (f *File) Rows() int64 {
	var rows int64
	for _, group := range f.RowGroups() {
		rows += group.Rows
	}
	return rows
}

// RowGroup is a range of a file's rows that can be read independently. First is the position of its first row in
// the file.
type RowGroup struct {
	Index       int
	First, Rows int64
}

// RowGroups lists the row groups that hold rows.
func (f *File) RowGroups() []RowGroup {
	var groups []RowGroup
	var first int64
	for index, group := range f.Parquet.MetaData().RowGroups {
		if group.NumRows > 0 {
			groups = append(groups, RowGroup{Index: index, First: first, Rows: group.NumRows})
			first += group.NumRows
		}
	}
	return groups
}

// MetadataValue returns an entry of the footer's key-value metadata, or "".
func (f *File) MetadataValue(key string) string {
	if value := f.Parquet.MetaData().KeyValueMetadata().FindValue(key); value != nil {
		return *value
	}
	return ""
}

// MetadataKeyPrefix starts the keys of onerow's own key-value metadata entries. They are never carried over to a copy
// of a file.
const MetadataKeyPrefix = "onerow."

// Magic is the four bytes that start and end every unencrypted Parquet file.
const Magic = "PAR1"
