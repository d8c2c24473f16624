package pqcopy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// part is a field as a file stores it, and as a new file is to store it.
type part struct {
	// field is nil for the root, and for a column that the table does not have.
	field *columns.Field
	// index is the field's place among its siblings in the table.
	index  int
	stored *pqfile.Node

	name       string
	id         int32
	repetition parquet.Repetition
	// kind is Struct, List or Map. It is 0 for a plain value, and for a group that we do not look into.
	kind     columns.Kind
	children []*part

	// form describes the stored type of a verbatim part.
	form string
	// converted parts are written in the table's type. Only a convertible part can be, without loss.
	converted, convertible bool
	// hasStandIn means that a file without the field reads as something other than NULL.
	hasStandIn bool
	// ignored means that readers take the partition's value and not the stored one.
	ignored bool
}

// isVerbatim reports whether the part is written with all that is stored under it. Parquet has no
// empty groups, so a struct that has none of the table's fields keeps those that it has.
func (p *part) isVerbatim() bool { return len(p.children) == 0 }

func (p *part) childrenByID() map[int]*part {
	byID := make(map[int]*part, len(p.children))
	for _, child := range p.children {
		if child.field != nil {
			byID[child.field.ID] = child
		}
	}
	return byID
}

// describer matches a file's schema with the table's.
type describer struct {
	pqread.Source
	// keeps chooses among the columns that the table does not have.
	keeps func(*pqfile.Node) bool
}

func (s sourceFile) describe(keeps func(*pqfile.Node) bool) *part {
	root := &part{stored: s.Root, kind: columns.Struct}
	describer{s.Source, keeps}.addFields(root, s.Schema.Fields)
	return root
}

func (d describer) addFields(parent *part, fields []columns.Field) {
	known := map[*pqfile.Node]*part{}
	for i := range fields {
		if child := d.findField(parent.stored, &fields[i]); child != nil {
			child.index = i
			parent.children, known[child.stored] = append(parent.children, child), child
		}
	}
	for _, stored := range parent.stored.Children {
		if known[stored] == nil && d.keeps(stored) {
			parent.children = append(parent.children, newPart(stored, nil))
		}
	}
	slices.SortStableFunc(parent.children, func(a, b *part) int { return a.stored.Column - b.stored.Column })
	if parent.isVerbatim() {
		parent.form = formOf(parent.stored)
	}
}

func (d describer) findField(parent *pqfile.Node, field *columns.Field) *part {
	if stored, _ := d.Child(parent, *field); stored != nil {
		return d.describeField(stored, field, false)
	}
	value, isPartition := d.Partition[field.ID]
	if !isPartition || d.Schema.ByName {
		return nil
	}
	// An imported file keeps its partition column, since some readers look for it only in the file.
	stored, _ := pqread.Source{File: d.File, Schema: d.Schema}.Child(parent, *field)
	if stored == nil {
		return nil
	}
	found := d.describeField(stored, field, false)
	if !found.convertible {
		return nil
	}
	found.converted, found.ignored = true, true
	if value == nil {
		found.repetition = parquet.Repetitions.Optional
	}
	return found
}

func newPart(stored *pqfile.Node, field *columns.Field) *part {
	made := &part{field: field, stored: stored, name: stored.Name(), id: stored.FieldID(), repetition: stored.RepetitionType()}
	if field != nil && field.ParquetID != nil {
		made.id = *field.ParquetID
	}
	return made
}

// describeField takes a repeated node as one entry if isElement, as in lists of the older kinds.
func (d describer) describeField(stored *pqfile.Node, field *columns.Field, isElement bool) *part {
	made := newPart(stored, field)
	made.hasStandIn = field.Default != nil || d.isPartitionedBy(*field)
	if isElement {
		made.repetition = parquet.Repetitions.Required
	}
	single := isElement || !stored.Repeats()
	wrapsEntries := single && len(stored.Children) == 1 && stored.Children[0].Repeats()
	switch {
	case field.Kind == columns.List && !single:
		made.kind, made.repetition = columns.List, parquet.Repetitions.Required
		made.children = []*part{d.describeField(stored, &field.Children[0], true)}
		if field.Children[0].ParquetID == nil {
			made.children[0].id = -1 // The node's id is the list's.
		}
	case field.Kind == columns.List && wrapsEntries:
		element := pqfile.ListElement(stored)
		made.kind, made.children = columns.List, []*part{d.describeField(element, &field.Children[0], element == stored.Children[0])}
	case field.Kind == columns.Map && wrapsEntries && len(stored.Children[0].Children) == 2:
		made.kind = columns.Map
		for i, half := range stored.Children[0].Children {
			made.children = append(made.children, d.describeField(half, &field.Children[i], false))
			made.children[i].index = i
		}
	case field.Kind == columns.Struct && single && len(stored.Children) > 0:
		made.kind = columns.Struct
		d.addFields(made, field.Children)
	default:
		made.form = formOf(stored)
		made.convertible = single && len(stored.Children) == 0 && fitsTableType(d.Parquet.MetaData().Schema.Column(stored.Column), *field)
	}
	return made
}

func (d describer) isPartitionedBy(field columns.Field) bool {
	_, shared := d.Partition[field.ID]
	return shared || slices.ContainsFunc(field.Children, d.isPartitionedBy)
}

// formOf describes a node's type, and all of the nodes under it.
func formOf(stored *pqfile.Node) string {
	var form strings.Builder
	if stamp, isStamp := stored.LogicalType().(schema.TimestampLogicalType); isStamp {
		// Its text also says how the type was spelt in the file, which makes no difference.
		fmt.Fprint(&form, stamp.TimeUnit(), stamp.IsAdjustedToUTC())
	} else {
		fmt.Fprint(&form, stored.LogicalType())
	}
	if primitive, isPrimitive := stored.Node.(*schema.PrimitiveNode); isPrimitive {
		fmt.Fprint(&form, " ", primitive.PhysicalType(), max(primitive.TypeLength(), 0))
	}
	for _, child := range stored.Children {
		fmt.Fprintf(&form, " (%q %s %d %s)", child.Name(), child.RepetitionType(), child.FieldID(), formOf(child))
	}
	return form.String()
}

// build returns the part's schema under the given name. Lists and maps get the standard three levels.
func (p *part) build(name string) (schema.Node, error) {
	primitive, isPrimitive := p.stored.Node.(*schema.PrimitiveNode)
	switch {
	case p.field == nil && name == p.name:
		return p.stored.Node, nil
	case p.converted:
		as := tableTypeOf(*p.field)
		return schema.NewPrimitiveNodeLogical(name, p.repetition, as.logical, as.physical, as.length, p.id)
	case p.isVerbatim() && isPrimitive:
		return schema.NewPrimitiveNodeLogical(name, p.repetition, primitive.LogicalType(), primitive.PhysicalType(), primitive.TypeLength(), p.id)
	}
	fields, err := p.buildChildren()
	if err != nil {
		return nil, err
	}
	logical, entries := p.stored.LogicalType(), ""
	switch p.kind {
	case columns.List:
		logical, entries = schema.NewListLogicalType(), "list"
	case columns.Map:
		logical, entries = schema.MapLogicalType{}, "key_value"
	}
	if entries != "" {
		repeated, err := schema.NewGroupNode(entries, parquet.Repetitions.Repeated, fields, -1)
		if err != nil {
			return nil, err
		}
		fields = schema.FieldList{repeated}
	}
	if p.kind == columns.Struct || !logical.IsNested() {
		logical = nil
	}
	return schema.NewGroupNodeLogical(name, p.repetition, fields, logical, p.id)
}

func (p *part) buildChildren() (fields schema.FieldList, err error) {
	if p.isVerbatim() {
		for _, child := range p.stored.Children {
			fields = append(fields, child.Node)
		}
	}
	taken := map[string]bool{}
	for i, child := range p.children {
		name := child.name
		switch p.kind {
		case columns.List:
			name = "element"
		case columns.Map:
			name = []string{"key", "value"}[i]
		}
		// Two files may have given one name to different fields, which readers then find by their ids.
		for taken[name] {
			name = fmt.Sprint(name, "_", child.id)
		}
		taken[name] = true
		built, err := child.build(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, built)
	}
	return fields, nil
}
