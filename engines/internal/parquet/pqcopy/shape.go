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
	root *part
	// calendar holds the notes by which Spark knows that a file's dates are Julian before 1582.
	calendar string
	notes    map[string]string
}

const sparkVersionNote = "org.apache.spark.version"

// ShapeOf returns the shape of one file.
func ShapeOf(source pqread.Source) (*Shape, error) {
	s := sourceFile{source}
	if err := s.CheckIdentifiable(); err != nil {
		return nil, err
	}
	shape := &Shape{root: s.describe(func(*pqfile.Node) bool { return false }), notes: map[string]string{}}
	for _, key := range []string{sparkVersionNote, "org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96", "org.apache.spark.timeZone"} {
		if value := s.Parquet.MetaData().KeyValueMetadata().FindValue(key); value != nil {
			shape.notes[key] = *value
		}
	}
	if version := shape.notes[sparkVersionNote]; len(shape.notes) > 1 || version != "" && version < "3.1" {
		shape.calendar = fmt.Sprint(shape.notes)
		shape.root.pinTimestamps()
	}
	return shape, nil
}

// pinTimestamps keeps timestamps in the types that they have, since Spark chooses a calendar by the type.
func (p *part) pinTimestamps() {
	if p.field != nil && (p.field.Kind == columns.Timestamp || p.field.Kind == columns.TimestampTZ) {
		p.convertible = false
	}
	for _, child := range p.children {
		child.pinTimestamps()
	}
}

// Join widens the shape to take in an older file's, if the two can be merged.
func (s *Shape) Join(older *Shape) bool {
	if s.calendar != older.calendar {
		return false
	}
	joined := s.root.join(older.root)
	if joined == nil {
		return false
	}
	s.root = joined
	if len(s.notes) == 0 {
		s.notes = maps.Clone(older.notes)
	}
	return true
}

// IsEmpty reports whether the files hold none of the table's columns, and so cannot be written anew.
func (s *Shape) IsEmpty() bool { return len(s.root.children) == 0 }

// join returns a part that can hold the values of both, or nil. It changes neither.
func (p *part) join(older *part) *part {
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
		joined.converted = p.converted || older.converted || p.form != older.form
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
	slices.SortFunc(joined.children, func(a, b *part) int { return a.index - b.index })
	return &joined
}

// joinIfAny is join where the other file may lack the field. The merged file must then spell out
// what that file's rows read as: NULL, a default or a partition's value.
func (p *part) joinIfAny(other *part) *part {
	if other != nil {
		return p.join(other)
	}
	if p.repetition == parquet.Repetitions.Repeated || p.hasStandIn && !p.convertible {
		return nil
	}
	joined := *p
	joined.converted = p.converted || p.hasStandIn
	if p.field.Default == nil {
		joined.repetition = parquet.Repetitions.Optional
	}
	return &joined
}
