// Package pqread decodes a Parquet file's columns into batches, as the table defines them today,
// whatever the file called them or how wide they were when it was written.
package pqread

import (
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Source is a file as a part of its table.
type Source struct {
	*pqfile.File
	Schema columns.Schema
	// Partition holds, by field id, the values that all of the file's rows share. Nil is NULL.
	Partition map[int]*columns.Value
}

// Child finds a field in a struct of the file, or else the value that stands in for it. The
// order is that of the Iceberg specification: id, partition value, name, default.
func (s Source) Child(parent *pqfile.Node, field columns.Field) (*pqfile.Node, *columns.Value) {
	if found := parent.WithID[field.ID]; found != nil && !s.Schema.ByName {
		return found, nil
	}
	if value, shared := s.Partition[field.ID]; shared {
		return nil, value
	}
	var found *pqfile.Node
	for _, alias := range field.Aliases {
		named := parent.WithName[alias]
		if named != nil && (named.FieldID() < 0 || s.Schema.ByName) && (found == nil || named.Column < found.Column) {
			found = named
		}
	}
	if found == nil && s.Schema.ByName {
		found = parent.ChildWhere(func(n *pqfile.Node) bool {
			return slices.ContainsFunc(field.Aliases, func(alias string) bool { return strings.EqualFold(alias, n.Name()) })
		})
	}
	return found, field.Default
}

// Locate follows a path into the file. Where the file lacks it, the node returned is the last
// struct on the way that the file does have, and standIn is the value wherever that is present.
func (s Source) Locate(path columns.Path) (last *pqfile.Node, found bool, standIn *columns.Value) {
	last = s.Root
	for depth, field := range path {
		next, value := s.Child(last, field)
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

// CheckIdentifiable refuses a file that would read as nothing but NULLs, and so as one key.
func (s Source) CheckIdentifiable() error {
	hasIDs := len(s.Root.WithID) > 0
	hasAliases := slices.ContainsFunc(s.Schema.Fields, func(field columns.Field) bool { return len(field.Aliases) > 0 })
	if hasIDs || hasAliases {
		return nil
	}
	return engines.Refused.Errorf("%s has no field ids, and the table has no name mapping to find its columns by. "+
		"Rewrite the file or, on Iceberg, set the table property schema.name-mapping.default.", s.Path)
}

// FieldWithoutID returns a field that only its name finds, in a file that has some field ids.
// Java Iceberg uses a name mapping only for a file that has none.
func (s Source) FieldWithoutID() (columns.Field, bool) {
	if s.Schema.ByName || !s.Root.HasAnyID() {
		return columns.Field{}, false
	}
	return s.fieldWithoutID(s.Root, s.Schema.Fields)
}

func (s Source) fieldWithoutID(parent *pqfile.Node, fields []columns.Field) (columns.Field, bool) {
	for _, field := range fields {
		stored, _ := s.Child(parent, field)
		if stored != nil && stored.FieldID() < 0 {
			return field, true
		} else if stored == nil || field.Kind != columns.Struct {
			continue
		}
		if inner, lacks := s.fieldWithoutID(stored, field.Children); lacks {
			return inner, true
		}
	}
	return columns.Field{}, false
}

// Expect says that the columns of a row group will soon be read, so that an object store can
// fetch them meanwhile.
func (s Source) Expect(group pqfile.RowGroup, wanted []columns.Column) {
	for _, column := range wanted {
		if at, found, _ := s.Locate(column.Path); found {
			for leaf := range at.Leaves() {
				s.PrefetchChunks(group, at.Column+leaf, 1)
			}
		}
	}
}

// VerifyUnmeasured is VerifyChecksums for a caller that reads all of Schema.Primitives anyway.
func (s Source) VerifyUnmeasured() error {
	measured := map[int]bool{}
	for _, path := range s.Schema.Primitives() {
		if at, found, _ := s.Locate(path); found {
			measured[at.Column] = true
		}
	}
	return s.VerifyAllBut(measured)
}
