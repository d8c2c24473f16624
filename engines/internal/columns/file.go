package columns

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// readBuffer is how much of a column is fetched at a time, so that a row group of any size fits.
const readBuffer = 1 << 20

// File is an open Parquet file.
type File struct {
	path    string
	stored  storage.File
	parquet *file.Reader
	root    *node
}

// Open reads a file's footer.
func Open(ctx context.Context, store storage.Store, path string) (_ *File, err error) {
	if err := faults.At(ctx, faults.OpeningFile); err != nil {
		return nil, err
	}
	stored, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	opened := &File{path: path, stored: stored}
	defer func() {
		if err != nil {
			_ = stored.Close()
		}
	}()
	defer opened.explain(&err)

	properties := parquet.NewReaderProperties(nil)
	properties.BufferedStreamEnabled, properties.BufferSize = true, readBuffer
	opened.parquet, err = file.NewParquetReader(io.NewSectionReader(stored, 0, stored.Size()), file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	opened.root = newNode(opened.parquet.MetaData().Schema.Root(), nil, new(int))
	return opened, nil
}

// explain names the file in an error. It turns a panic into one too, since that is how
// arrow-go reports some kinds of damage. It must be deferred.
func (f *File) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = engines.Failed.Errorf("%s is damaged, or not a kind of Parquet that onerow can read: %v.", f.path, cause)
	} else if *err != nil && engines.KindOf(*err) == "" {
		*err = fmt.Errorf("%s: %w", f.path, *err)
	}
}

// Close closes the file.
func (f *File) Close() error { return f.stored.Close() }

// Rows is the number of rows that the file holds.
func (f *File) Rows() int64 {
	var rows int64
	for _, group := range f.RowGroups() {
		rows += group.Rows
	}
	return rows
}

// RowGroup is a run of a file's rows that can be read apart from the others.
type RowGroup struct {
	index       int
	First, Rows int64
}

// RowGroups lists the row groups that hold rows.
func (f *File) RowGroups() []RowGroup {
	var groups []RowGroup
	var first int64
	for index, group := range f.parquet.MetaData().RowGroups {
		if group.NumRows > 0 {
			groups = append(groups, RowGroup{index: index, First: first, Rows: group.NumRows})
			first += group.NumRows
		}
	}
	return groups
}

// Note returns an entry of the footer's key-value metadata, or "".
func (f *File) Note(key string) string {
	if value := f.parquet.MetaData().KeyValueMetadata().FindValue(key); value != nil {
		return *value
	}
	return ""
}

// node is a part of a file's schema.
type node struct {
	schema.Node
	children []*node
	// A value is present where its definition level reaches defined. A repeated node's next
	// element has the repetition level repeated.
	defined, repeated int16
	// column is the number of the first leaf under the node.
	column int
}

func newNode(part schema.Node, parent *node, nextColumn *int) *node {
	made := &node{Node: part, column: *nextColumn}
	if parent != nil {
		made.defined, made.repeated = parent.defined, parent.repeated
		if part.RepetitionType() != parquet.Repetitions.Required {
			made.defined++
		}
		if made.repeats() {
			made.repeated++
		}
	}
	group, isGroup := part.(*schema.GroupNode)
	if !isGroup {
		*nextColumn++
		return made
	}
	for i := range group.NumFields() {
		made.children = append(made.children, newNode(group.Field(i), made, nextColumn))
	}
	return made
}

func (n *node) repeats() bool { return n.RepetitionType() == parquet.Repetitions.Repeated }

func (n *node) childWhere(matches func(*node) bool) *node {
	if at := slices.IndexFunc(n.children, matches); at >= 0 {
		return n.children[at]
	}
	return nil
}

// Source is a file as a part of its table.
type Source struct {
	*File
	Schema Schema
	// Partition holds, by field id, the values that all of the file's rows share. Nil is NULL.
	Partition map[int]*Value
}

// child finds a field in a struct of the file, or else the value that stands in for it. The
// order is that of the Iceberg specification: id, partition value, name, default.
func (s Source) child(parent *node, field Field) (*node, *Value) {
	hasID := func(n *node) bool { return n.FieldID() >= 0 && !s.Schema.ByName }
	if found := parent.childWhere(func(n *node) bool { return hasID(n) && int(n.FieldID()) == field.ID }); found != nil {
		return found, nil
	}
	if value, shared := s.Partition[field.ID]; shared {
		return nil, value
	}
	found := parent.childWhere(func(n *node) bool { return !hasID(n) && slices.Contains(field.Aliases, n.Name()) })
	if found == nil && s.Schema.ByName {
		found = parent.childWhere(func(n *node) bool {
			return slices.ContainsFunc(field.Aliases, func(alias string) bool { return strings.EqualFold(alias, n.Name()) })
		})
	}
	return found, field.Default
}

// locate follows a path into the file. Where the file lacks it, the node returned is the last
// struct on the way that the file does have, and standIn is the value wherever that is present.
func (s Source) locate(path Path) (last *node, found bool, standIn *Value) {
	last = s.root
	for depth, field := range path {
		next, value := s.child(last, field)
		if next != nil {
			last = next
			continue
		}
		for _, inner := range path[depth+1:] {
			if value != nil {
				value = inner.Default
			}
		}
		if shared, isShared := s.Partition[path.Leaf().ID]; isShared {
			value = shared
		}
		return last, false, value
	}
	return last, true, nil
}

// checkIdentifiable refuses a file that would read as nothing but NULLs, and so as one key.
func (s Source) checkIdentifiable() error {
	hasIDs := slices.ContainsFunc(s.root.children, func(n *node) bool { return n.FieldID() >= 0 })
	hasAliases := slices.ContainsFunc(s.Schema.Fields, func(field Field) bool { return len(field.Aliases) > 0 })
	if hasIDs || hasAliases {
		return nil
	}
	return engines.Refused.Errorf("%s has no field ids, and the table has no name mapping to find its columns by. "+
		"Rewrite the file or, on Iceberg, set the table property schema.name-mapping.default.", s.path)
}
