// Package pqread decodes a Parquet file's columns into batches, using the table's current schema. It handles
// columns that were renamed, added or widened after the file was written.
package pqread

import (
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Source is a Parquet file together with the table schema and partition values that are needed to read it.
type Source struct {
	*pqfile.File
	Schema columns.Schema
	// Partition holds, by field id, the values that all of the file's rows share. Nil is NULL.
	Partition map[int]*columns.Value
}

// Child finds a field in a struct of the file. If the file lacks the field, the node is nil and the value is the
// one to use instead. It tries these in the order of the Iceberg specification: field id, partition value, name
// mapping, default.
func (s Source) Child(parent *pqfile.Node, field columns.Field) (*pqfile.Node, *columns.Value) {
	if found := parent.ChildByID[field.ID]; found != nil && !s.Schema.ByName {
		return found, nil
	}
	if value, shared := s.Partition[field.ID]; shared {
		return nil, value
	}
	var found *pqfile.Node
	for _, alias := range field.Aliases {
		named := parent.ChildByName[alias]
		if named != nil && (named.FieldID() < 0 || s.Schema.ByName) && (found == nil || named.Column < found.Column) {
			found = named
		}
	}
	if found == nil && s.Schema.ByName {
		found = parent.FindChild(func(n *pqfile.Node) bool {
			return slices.ContainsFunc(field.Aliases, func(alias string) bool { return strings.EqualFold(alias, n.Name()) })
		})
	}
	return found, field.Default
}

// Locate finds the node for a path. If the file lacks it, last is the deepest struct on the path that the file
// has, and fallback is the value to use in rows where that struct is not NULL.
func (s Source) Locate(path columns.Path) (last *pqfile.Node, found bool, fallback *columns.Value) {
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

// CheckIdentifiable returns an error if the file has no field ids and the table has no name mapping. Every
// column would read as NULL, so all rows would appear to have the same key.
func (s Source) CheckIdentifiable() error {
	hasIDs := len(s.Root.ChildByID) > 0
	hasAliases := slices.ContainsFunc(s.Schema.Fields, func(field columns.Field) bool { return len(field.Aliases) > 0 })
	if hasIDs || hasAliases {
		return nil
	}
	return engines.Refused.Errorf("%s has no field ids, and the table has no name mapping to find its columns by. "+
		"Rewrite the file or, on Iceberg, set the table property schema.name-mapping.default.", s.Path)
}

// FieldWithoutID returns a field that can only be found by name, in a file where other fields have ids. Java
// Iceberg would miss it, because it only uses the name mapping for files with no ids at all.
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

// Prefetch starts prefetching the wanted columns of a row group from an object store.
func (s Source) Prefetch(group pqfile.RowGroup, wanted []columns.Column) {
	for _, path := range pathsOf(wanted) {
		if node, found, _ := s.Locate(path); found {
			for leaf := range node.NumLeaves() {
				s.PrefetchChunks(group, node.Column+leaf, 1)
			}
		}
	}
}

func pathsOf(wanted []columns.Column) (paths []columns.Path) {
	for _, column := range wanted {
		paths = append(paths, column.Paths()...)
	}
	return paths
}

// VerifyNonPrimitiveChecksums verifies the page checksums of the columns that are not in Schema.Primitives. It is for a
// caller that reads all of those columns anyway, which verifies their checksums.
func (s Source) VerifyNonPrimitiveChecksums() error {
	measured := map[int]bool{}
	for _, path := range s.Schema.Primitives() {
		if node, found, _ := s.Locate(path); found {
			measured[node.Column] = true
		}
	}
	return s.VerifyChecksumsExcept(measured)
}
