package pqcopy

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// noColumn is the source column of a mapping that reads nothing from the file.
const noColumn = -1

// columnMapping says how to produce one physical column of a new file from a source file.
type columnMapping struct {
	column int
	// levels maps each definition level in the source to the one in the target.
	levels []int16
	// field is set if the values must be converted to its type.
	field *columns.Field

	// absent means that the source file lacks the field. The source column is then only read for its levels,
	// which show where the enclosing struct is present. depth is that struct's repetition level. Each such
	// struct gets the fallback value, or NULL if that is nil.
	absent   bool
	depth    int16
	fallback *columns.Value

	inherited *columns.Inherited
	// copyPagesTo is set if the pages that lose no row go there as they are stored.
	copyPagesTo *pqwrite.ChunkWriter
}

// isIdentity reports whether the values and the levels are written as they are read.
func (m columnMapping) isIdentity() bool {
	for from, to := range m.levels {
		if from != int(to) {
			return false
		}
	}
	return m.column != noColumn && m.field == nil && !m.absent && m.inherited == nil
}

// mappings returns a mapping for each physical column of the target. The stored schema must have been joined
// into the target.
func (s sourceFile) mappings(target, stored *shapeNode) ([]columnMapping, error) {
	planner := mappingPlanner{Source: s.Source}
	err := planner.addChildren(target, stored, []int16{0})
	return planner.mappings, err
}

type mappingPlanner struct {
	pqread.Source
	mappings []columnMapping
}

// descend extends a definition level mapping by one schema node. The last entry is the level at which that node
// is present.
func descend(levels []int16, from, to parquet.Repetition) []int16 {
	levels = slices.Clone(levels)
	if from != parquet.Repetitions.Required {
		levels = append(levels, levels[len(levels)-1])
	}
	if to != parquet.Repetitions.Required {
		levels[len(levels)-1]++
	}
	return levels
}

func (m *mappingPlanner) addChildren(target, stored *shapeNode, levels []int16) error {
	if target.isVerbatim() {
		m.addVerbatim(target, stored.stored, levels)
		return nil
	}
	if target.kind != columns.Struct {
		levels = descend(levels, parquet.Repetitions.Repeated, parquet.Repetitions.Repeated)
	}
	storedByID := stored.childrenByID()
	for _, child := range target.children {
		from := child // Only CopyTo keeps columns that the table lacks, and there the target is the stored schema.
		if child.field != nil {
			from = storedByID[child.field.ID]
		}
		var err error
		if from == nil || from.ignored {
			err = m.addAbsent(child, stored.stored, levels)
		} else {
			err = m.addChildren(child, from, descend(levels, from.repetition, child.repetition))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mappingPlanner) maxDefLevel(column int) int {
	return int(m.Parquet.MetaData().Schema.Column(column).MaxDefinitionLevel())
}

func (m *mappingPlanner) addVerbatim(target *shapeNode, stored *pqfile.Node, levels []int16) {
	for column := stored.Column; column < stored.Column+stored.NumLeaves(); column++ {
		mapping := columnMapping{column: column, levels: slices.Clip(levels)}
		for len(mapping.levels) <= m.maxDefLevel(column) {
			mapping.levels = append(mapping.levels, mapping.levels[len(mapping.levels)-1]+1)
		}
		if target.converted {
			mapping.field = target.field
		}
		m.mappings = append(m.mappings, mapping)
	}
}

func (m *mappingPlanner) addAbsent(target *shapeNode, parent *pqfile.Node, levels []int16) error {
	mapping := columnMapping{column: noColumn, levels: slices.Clone(levels), field: target.field, absent: true, depth: parent.RepLevel}
	_, mapping.fallback = m.Child(parent, *target.field)
	if mapping.fallback != nil && !target.converted || mapping.fallback == nil && target.repetition != parquet.Repetitions.Optional {
		return fmt.Errorf("the merged file has no way to store what %q reads as here", target.field.Name)
	}
	if mapping.fallback != nil {
		mapping.levels = descend(levels, parquet.Repetitions.Required, target.repetition)
	}
	if parent.DefLevel > 0 {
		mapping.column = parent.Column
		for len(mapping.levels) <= m.maxDefLevel(mapping.column) {
			mapping.levels = append(mapping.levels, mapping.levels[len(mapping.levels)-1])
		}
	}
	for range target.numLeaves() {
		m.mappings = append(m.mappings, mapping)
	}
	return nil
}

// numLeaves returns the number of physical columns that the node is written as.
func (p *shapeNode) numLeaves() (count int) {
	if p.isVerbatim() {
		return p.stored.NumLeaves()
	}
	for _, child := range p.children {
		count += child.numLeaves()
	}
	return count
}

// constantMapping gives every row the same value, or NULL, in an optional top-level column.
func constantMapping(kind columns.Kind, value *columns.Value) columnMapping {
	return columnMapping{
		column: noColumn, levels: []int16{int16(columns.BoolAsInt(value != nil))},
		field: &columns.Field{Type: columns.Type{Kind: kind}}, absent: true, fallback: value,
	}
}

func (s sourceFile) inheritedMapping(column columns.Inherited) (columnMapping, error) {
	mapping := columnMapping{column: noColumn, levels: []int16{1, 1}, inherited: &column}
	stored := s.findInherited(column)
	if stored == nil {
		return mapping, nil
	}
	mapping.column = stored.Column
	if len(stored.Children) > 0 || stored.IsRepeated() || s.Parquet.MetaData().Schema.Column(stored.Column).PhysicalType() != parquet.Types.Int64 {
		return columnMapping{}, pqfile.MarkDamaged(fmt.Errorf("its column %s is not a 64-bit integer", column.Name))
	}
	return mapping, nil
}

// findInherited returns nil if the file does not store the column.
func (s sourceFile) findInherited(column columns.Inherited) *pqfile.Node {
	stored, _ := pqread.Source{File: s.File, Schema: columns.Schema{ByName: column.ID < 0}}.Child(s.Root, columns.Field{ID: column.ID, Aliases: []string{column.Name}})
	return stored
}
