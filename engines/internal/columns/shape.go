package columns

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Shape is the physical form in which some files store the table's columns. Files of one shape
// can be merged without converting a value. A column that was added or renamed does not change
// the shape; one that was widened, or that another writer stores differently, does.
type Shape struct {
	// columns has an entry for each of the table's columns.
	columns []shapedColumn
	// calendar holds the notes by which Spark knows that a file's dates are Julian before 1582.
	calendar string
	notes    map[string]string
}

type shapedColumn struct {
	// stored is nil where none of the files has the column.
	stored *node
	form   string
	// Of the files that lack the column, some read NULL there, or some other value.
	lacksAsNull, lacksAsValue bool
}

const sparkVersionNote = "org.apache.spark.version"

// Shape returns the shape of this one file.
func (s Source) Shape() (*Shape, error) {
	if err := s.checkIdentifiable(); err != nil {
		return nil, err
	}
	shape := &Shape{notes: map[string]string{}}
	for _, field := range s.Schema.Fields {
		stored, standIn := s.child(s.root, field)
		column := shapedColumn{stored: stored, lacksAsNull: stored == nil && standIn == nil, lacksAsValue: stored == nil && standIn != nil}
		if stored != nil {
			column.form = formOf(stored)
		}
		shape.columns = append(shape.columns, column)
	}
	for _, key := range []string{sparkVersionNote, "org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96", "org.apache.spark.timeZone"} {
		if value := s.parquet.MetaData().KeyValueMetadata().FindValue(key); value != nil {
			shape.notes[key] = *value
		}
	}
	if version := shape.notes[sparkVersionNote]; len(shape.notes) > 1 || version != "" && version < "3.1" {
		shape.calendar = fmt.Sprint(shape.notes)
	}
	return shape, nil
}

// formOf describes all of a node but its own name.
func formOf(part *node) string {
	var form strings.Builder
	fmt.Fprint(&form, part.RepetitionType(), " ", part.FieldID(), " ", part.LogicalType())
	if primitive, isPrimitive := part.Node.(*schema.PrimitiveNode); isPrimitive {
		if stamp, isStamp := part.LogicalType().(schema.TimestampLogicalType); isStamp {
			// Its text also says how the type was spelt in the file, which makes no difference.
			form.Reset()
			fmt.Fprint(&form, part.RepetitionType(), " ", part.FieldID(), " ", stamp.TimeUnit(), stamp.IsAdjustedToUTC())
		}
		fmt.Fprint(&form, " ", primitive.PhysicalType(), max(primitive.TypeLength(), 0))
	}
	for _, child := range part.children {
		fmt.Fprintf(&form, " (%q %s)", child.Name(), formOf(child))
	}
	return form.String()
}

// Join widens the shape to take in an older file's, if the two can be merged.
func (s *Shape) Join(older *Shape) bool {
	if s.calendar != older.calendar {
		return false
	}
	joined, names := slices.Clone(s.columns), map[string]bool{}
	for i, other := range older.columns {
		column := &joined[i]
		if column.stored == nil {
			column.stored, column.form = other.stored, other.form
		}
		column.lacksAsNull = column.lacksAsNull || other.lacksAsNull
		column.lacksAsValue = column.lacksAsValue || other.lacksAsValue
		if column.stored == nil {
			continue
		}
		takesNull := column.stored.RepetitionType() == parquet.Repetitions.Optional
		if other.stored != nil && other.form != column.form || column.lacksAsValue || column.lacksAsNull && !takesNull || names[column.stored.Name()] {
			return false
		}
		names[column.stored.Name()] = true
	}
	s.columns = joined
	if len(s.notes) == 0 {
		s.notes = maps.Clone(older.notes)
	}
	return true
}

// IsEmpty reports whether the files hold none of the table's columns, and so cannot be written anew.
func (s *Shape) IsEmpty() bool {
	return !slices.ContainsFunc(s.columns, func(column shapedColumn) bool { return column.stored != nil })
}

// leaves is the number of physical columns under a node.
func (n *node) leaves() int {
	if len(n.children) == 0 {
		return 1
	}
	count := 0
	for _, child := range n.children {
		count += child.leaves()
	}
	return count
}
