package pqcopy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// Shape is the physical schema of a file that can hold the rows of several others. It has every
// field that any of them has. Where they store a field differently, it has the table's type.
type Shape struct {
	root *shapeNode
	// calendar identifies the metadata that tells Spark to read dates before 1582 as Julian. Files can only be
	// merged if it is equal.
	calendar  string
	keyValues map[string]string
}

const sparkVersionKey = "org.apache.spark.version"

// ShapeOf returns the shape of one file.
func ShapeOf(source pqread.Source) (*Shape, error) {
	s := sourceFile{source}
	if err := s.CheckIdentifiable(); err != nil {
		return nil, err
	}
	shape := &Shape{root: s.describe(func(*pqfile.Node) bool { return false }), keyValues: map[string]string{}}
	for _, key := range []string{sparkVersionKey, "org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96", "org.apache.spark.timeZone"} {
		if value := s.Parquet.MetaData().KeyValueMetadata().FindValue(key); value != nil {
			shape.keyValues[key] = *value
		}
	}
	if version := shape.keyValues[sparkVersionKey]; len(shape.keyValues) > 1 || version != "" && version < "3.1" {
		shape.calendar = fmt.Sprint(shape.keyValues)
		shape.root.pinTimestamps()
	}
	return shape, nil
}

// pinTimestamps keeps timestamps in the types that they have, since Spark chooses a calendar by the type.
func (p *shapeNode) pinTimestamps() {
	if p.field != nil && (p.field.Kind == columns.Timestamp || p.field.Kind == columns.TimestampTZ) {
		p.convertible = false
	}
	for _, child := range p.children {
		child.pinTimestamps()
	}
}

// Join widens the shape so that it can also hold an older file's rows. It reports whether the two can be merged.
func (s *Shape) Join(older *Shape) bool {
	if s.calendar != older.calendar {
		return false
	}
	joined := s.root.join(older.root)
	if joined == nil {
		return false
	}
	s.root = joined
	if len(s.keyValues) == 0 {
		s.keyValues = maps.Clone(older.keyValues)
	}
	return true
}

// IsEmpty reports whether the files hold none of the table's columns, in which case they cannot be rewritten.
func (s *Shape) IsEmpty() bool { return len(s.root.children) == 0 }

// join returns a node that can hold the values of both, or nil if there is none. It changes neither.
func (p *shapeNode) join(older *shapeNode) *shapeNode {
	joined := *p
	switch repeated := parquet.Repetitions.Repeated; {
	case p.kind != older.kind || (p.repetition == repeated) != (older.repetition == repeated):
		return nil
	case older.repetition == parquet.Repetitions.Optional:
		joined.repetition = older.repetition
	}
	if p.id < 0 {
		joined.id = older.id
	}
	if p.isVerbatim() && older.isVerbatim() {
		joined.converted = p.converted || older.converted || p.signature != older.signature
		joined.convertible = p.convertible && older.convertible
		if joined.converted && !joined.convertible {
			return nil
		}
		return &joined
	}
	joined.children = nil
	olderByID := older.childrenByID()
	for _, child := range p.children {
		joined.children = append(joined.children, child.joinIfAny(olderByID[child.field.ID]))
		delete(olderByID, child.field.ID)
	}
	for _, child := range olderByID {
		joined.children = append(joined.children, child.joinIfAny(nil))
	}
	if slices.Contains(joined.children, nil) {
		return nil
	}
	slices.SortFunc(joined.children, func(a, b *shapeNode) int { return a.index - b.index })
	return &joined
}

// joinIfAny is like join, but other is nil if the other file lacks the field. The merged file must then store
// what that file's rows read as: NULL, a default or a partition value.
func (p *shapeNode) joinIfAny(other *shapeNode) *shapeNode {
	if other != nil {
		return p.join(other)
	}
	if p.repetition == parquet.Repetitions.Repeated || p.hasFallback && !p.convertible {
		return nil
	}
	joined := *p
	joined.converted = p.converted || p.hasFallback
	if p.field.Default == nil {
		joined.repetition = parquet.Repetitions.Optional
	}
	return &joined
}
