package pqcopy

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// noColumn is the source of a route that reads nothing from the file.
const noColumn = -1

// route says how to make one physical column of a new file out of an old file.
type route struct {
	column int
	// levels gives the new definition level for each old one.
	levels []int16
	// field is set if the values are to be written in its type.
	field *columns.Field

	// absent means that the old file lacks the field. The column then shows only where the enclosing
	// struct is, which lies inside depth lists, and each such struct gets the standIn or NULL.
	absent  bool
	depth   int16
	standIn *columns.Value

	inherited *columns.Inherited
}

// routes returns a route for each physical column of the target, which the stored schema was joined into.
func (s sourceFile) routes(target, stored *part) ([]route, error) {
	planner := routePlanner{Source: s.Source}
	err := planner.addChildren(target, stored, []int16{0})
	return planner.routes, err
}

type routePlanner struct {
	pqread.Source
	routes []route
}

// descend extends a map of definition levels by one node. Its last entry is for where that node is present.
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

func (r *routePlanner) addChildren(target, stored *part, levels []int16) error {
	if target.isVerbatim() {
		r.addVerbatim(target, stored.stored, levels)
		return nil
	}
	if target.kind != columns.Struct {
		levels = descend(levels, parquet.Repetitions.Repeated, parquet.Repetitions.Repeated)
	}
	storedByID := stored.childrenByID()
	for _, child := range target.children {
		from := child // Only a copy has columns that are not the table's, and it is its own target.
		if child.field != nil {
			from = storedByID[child.field.ID]
		}
		var err error
		if from == nil || from.ignored {
			err = r.addAbsent(child, stored.stored, levels)
		} else {
			err = r.addChildren(child, from, descend(levels, from.repetition, child.repetition))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *routePlanner) deepestLevel(column int) int {
	return int(r.Parquet.MetaData().Schema.Column(column).MaxDefinitionLevel())
}

func (r *routePlanner) addVerbatim(target *part, stored *pqfile.Node, levels []int16) {
	for column := stored.Column; column < stored.Column+stored.Leaves(); column++ {
		made := route{column: column, levels: slices.Clip(levels)}
		for len(made.levels) <= r.deepestLevel(column) {
			made.levels = append(made.levels, made.levels[len(made.levels)-1]+1)
		}
		if target.converted {
			made.field = target.field
		}
		r.routes = append(r.routes, made)
	}
}

func (r *routePlanner) addAbsent(target *part, parent *pqfile.Node, levels []int16) error {
	made := route{column: noColumn, levels: slices.Clone(levels), field: target.field, absent: true, depth: parent.Repeated}
	_, made.standIn = r.Child(parent, *target.field)
	if made.standIn != nil && !target.converted || made.standIn == nil && target.repetition != parquet.Repetitions.Optional {
		return fmt.Errorf("the merged file has no way to store what %q reads as here", target.field.Name)
	}
	if made.standIn != nil {
		made.levels = descend(levels, parquet.Repetitions.Required, target.repetition)
	}
	if parent.Defined > 0 {
		made.column = parent.Column
		for len(made.levels) <= r.deepestLevel(made.column) {
			made.levels = append(made.levels, made.levels[len(made.levels)-1])
		}
	}
	for range target.leaves() {
		r.routes = append(r.routes, made)
	}
	return nil
}

// leaves is the number of physical columns that the part is written as.
func (p *part) leaves() (count int) {
	if p.isVerbatim() {
		return p.stored.Leaves()
	}
	for _, child := range p.children {
		count += child.leaves()
	}
	return count
}

// constantRoute gives every row the same value, or NULL, in an optional column at the top level.
func constantRoute(kind columns.Kind, value *columns.Value) route {
	return route{
		column: noColumn, levels: []int16{int16(columns.BoolAsInt(value != nil))},
		field: &columns.Field{Type: columns.Type{Kind: kind}}, absent: true, standIn: value,
	}
}

func (s sourceFile) inheritedRoute(column columns.Inherited) (route, error) {
	made := route{column: noColumn, levels: []int16{1, 1}, inherited: &column}
	stored, _ := pqread.Source{File: s.File}.Child(s.Root, columns.Field{ID: column.ID, Aliases: []string{column.Name}})
	if stored == nil {
		return made, nil
	}
	made.column = stored.Column
	if len(stored.Children) > 0 || stored.Repeats() || s.Parquet.MetaData().Schema.Column(stored.Column).PhysicalType() != parquet.Types.Int64 {
		return route{}, pqfile.Damage(fmt.Errorf("its column %s is not a 64-bit integer", column.Name))
	}
	return made, nil
}
