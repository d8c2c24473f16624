package columns

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// File is an open Parquet file.
type File struct {
	path    string
	stored  storage.File
	parquet *file.Reader
	root    *node

	limits  limits
	scratch sharedScratch
	// ctx is the one in which the file was opened.
	ctx context.Context
}

// Open reads a file's footer.
func Open(ctx context.Context, store storage.Store, path string) (*File, error) {
	if err := faults.At(ctx, faults.OpeningFile); err != nil {
		return nil, err
	}
	stored, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	opened := &File{path: path, stored: stored, limits: limitsOf(store), ctx: ctx}
	if err := opened.readFooter(); err != nil {
		_ = stored.Close()
		return nil, err
	}
	return opened, nil
}

// Close closes the file.
func (f *File) Close() error {
	f.scratch.close()
	return f.stored.Close()
}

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
	// withID and withName index the children, of which there may be thousands. The first counts.
	withID   map[int]*node
	withName map[string]*node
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
	made.withID, made.withName = map[int]*node{}, map[string]*node{}
	for _, child := range slices.Backward(made.children) {
		if made.withName[child.Name()] = child; child.FieldID() >= 0 {
			made.withID[int(child.FieldID())] = child
		}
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
	if found := parent.withID[field.ID]; found != nil && !s.Schema.ByName {
		return found, nil
	}
	if value, shared := s.Partition[field.ID]; shared {
		return nil, value
	}
	var found *node
	for _, alias := range field.Aliases {
		named := parent.withName[alias]
		if named != nil && (named.FieldID() < 0 || s.Schema.ByName) && (found == nil || named.column < found.column) {
			found = named
		}
	}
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
	hasIDs := len(s.root.withID) > 0
	hasAliases := slices.ContainsFunc(s.Schema.Fields, func(field Field) bool { return len(field.Aliases) > 0 })
	if hasIDs || hasAliases {
		return nil
	}
	return engines.Refused.Errorf("%s has no field ids, and the table has no name mapping to find its columns by. "+
		"Rewrite the file or, on Iceberg, set the table property schema.name-mapping.default.", s.path)
}

// FieldWithoutID returns a field that only its name finds, in a file that has some field ids.
// Java Iceberg uses a name mapping only for a file that has none.
func (s Source) FieldWithoutID() (Field, bool) {
	if s.Schema.ByName || !s.root.hasAnyID() {
		return Field{}, false
	}
	return s.fieldWithoutID(s.root, s.Schema.Fields)
}

func (s Source) fieldWithoutID(parent *node, fields []Field) (Field, bool) {
	for _, field := range fields {
		stored, _ := s.child(parent, field)
		if stored != nil && stored.FieldID() < 0 {
			return field, true
		} else if stored == nil || field.Kind != Struct {
			continue
		}
		if inner, lacks := s.fieldWithoutID(stored, field.Children); lacks {
			return inner, true
		}
	}
	return Field{}, false
}

func (n *node) hasAnyID() bool {
	return len(n.withID) > 0 || slices.ContainsFunc(n.children, (*node).hasAnyID)
}
