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

// shapeNode describes how a source file stores a field, and how a new file will store it.
type shapeNode struct {
	// field is nil for the root, and for a column that the table does not have.
	field *columns.Field
	// index is the field's place among its siblings in the table.
	index  int
	stored *pqfile.Node

	name       string
	id         int32
	repetition parquet.Repetition
	// kind is Struct, List or Map. It is 0 for a primitive, and for a group that is copied without being
	// inspected.
	kind     columns.Kind
	children []*shapeNode

	// signature describes the stored type of a verbatim node.
	signature string
	// converted means that the node is written in the table's type. convertible means that doing so loses
	// nothing.
	converted, convertible bool
	// hasFallback means that the field reads as something other than NULL in a file that lacks it.
	hasFallback bool
	// ignored means that readers take the partition's value and not the stored one.
	ignored bool
}

// isVerbatim reports whether the node is written with everything that is stored under it. Parquet does not allow
// empty groups, so a struct that has none of the table's fields keeps its stored fields.
func (p *shapeNode) isVerbatim() bool { return len(p.children) == 0 }

func (p *shapeNode) childrenByID() map[int]*shapeNode {
	byID := make(map[int]*shapeNode, len(p.children))
	for _, child := range p.children {
		if child.field != nil {
			byID[child.field.ID] = child
		}
	}
	return byID
}

// shapeBuilder matches a file's schema with the table's.
type shapeBuilder struct {
	pqread.Source
	// keepExtra says whether to keep a column that is not in the table's schema.
	keepExtra func(*pqfile.Node) bool
}

func (s sourceFile) describe(keepExtra func(*pqfile.Node) bool) *shapeNode {
	root := &shapeNode{stored: s.Root, kind: columns.Struct}
	shapeBuilder{s.Source, keepExtra}.addFields(root, s.Schema.Fields)
	return root
}

func (b shapeBuilder) addFields(parent *shapeNode, fields []columns.Field) {
	known := map[*pqfile.Node]*shapeNode{}
	for i := range fields {
		if child := b.findField(parent.stored, &fields[i]); child != nil {
			child.index = i
			parent.children, known[child.stored] = append(parent.children, child), child
		}
	}
	for _, stored := range parent.stored.Children {
		if known[stored] == nil && b.keepExtra(stored) {
			parent.children = append(parent.children, newShapeNode(stored, nil))
		}
	}
	slices.SortStableFunc(parent.children, func(a, b *shapeNode) int { return a.stored.Column - b.stored.Column })
	if parent.isVerbatim() {
		parent.signature = typeSignature(parent.stored)
	}
}

func (b shapeBuilder) findField(parent *pqfile.Node, field *columns.Field) *shapeNode {
	if stored, _ := b.Child(parent, *field); stored != nil {
		return b.describeField(stored, field, false)
	}
	value, isPartition := b.Partition[field.ID]
	if !isPartition || b.Schema.ByName {
		return nil
	}
	// An imported file keeps its partition column, since some readers look for it only in the file.
	stored, _ := pqread.Source{File: b.File, Schema: b.Schema}.Child(parent, *field)
	if stored == nil {
		return nil
	}
	found := b.describeField(stored, field, false)
	if !found.convertible {
		return nil
	}
	found.converted, found.ignored = true, true
	if value == nil {
		found.repetition = parquet.Repetitions.Optional
	}
	return found
}

func newShapeNode(stored *pqfile.Node, field *columns.Field) *shapeNode {
	node := &shapeNode{field: field, stored: stored, name: stored.Name(), id: stored.FieldID(), repetition: stored.RepetitionType()}
	if field != nil && field.ParquetID != nil {
		node.id = *field.ParquetID
	}
	return node
}

// describeField returns the node for a stored field. With isElement, a repeated node is treated as one list
// element, as in legacy one-level and two-level lists.
func (b shapeBuilder) describeField(stored *pqfile.Node, field *columns.Field, isElement bool) *shapeNode {
	node := newShapeNode(stored, field)
	node.hasFallback = field.Default != nil || b.isPartitionedBy(*field)
	if isElement {
		node.repetition = parquet.Repetitions.Required
	}
	single := isElement || !stored.IsRepeated()
	wrapsEntries := single && len(stored.Children) == 1 && stored.Children[0].IsRepeated()
	switch {
	case field.Kind == columns.List && !single:
		node.kind, node.repetition = columns.List, parquet.Repetitions.Required
		node.children = []*shapeNode{b.describeField(stored, &field.Children[0], true)}
		if field.Children[0].ParquetID == nil {
			node.children[0].id = -1 // The node's id is the list's.
		}
	case field.Kind == columns.List && wrapsEntries:
		element := pqfile.ListElement(stored)
		node.kind, node.children = columns.List, []*shapeNode{b.describeField(element, &field.Children[0], element == stored.Children[0])}
	case field.Kind == columns.Map && wrapsEntries && len(stored.Children[0].Children) == 2:
		node.kind = columns.Map
		for i, half := range stored.Children[0].Children {
			node.children = append(node.children, b.describeField(half, &field.Children[i], false))
			node.children[i].index = i
		}
	case field.Kind == columns.Struct && single && len(stored.Children) > 0:
		node.kind = columns.Struct
		b.addFields(node, field.Children)
	default:
		node.signature = typeSignature(stored)
		node.convertible = single && len(stored.Children) == 0 && fitsTableType(b.Parquet.MetaData().Schema.Column(stored.Column), *field)
	}
	return node
}

func (b shapeBuilder) isPartitionedBy(field columns.Field) bool {
	_, shared := b.Partition[field.ID]
	return shared || slices.ContainsFunc(field.Children, b.isPartitionedBy)
}

// typeSignature returns text that identifies a node's type, including all of the nodes under it.
func typeSignature(stored *pqfile.Node) string {
	var form strings.Builder
	if stamp, isStamp := stored.LogicalType().(schema.TimestampLogicalType); isStamp {
		// The type's String method also says how the type was declared in the file, which must not affect the
		// signature.
		fmt.Fprint(&form, stamp.TimeUnit(), stamp.IsAdjustedToUTC())
	} else {
		fmt.Fprint(&form, stored.LogicalType())
	}
	if primitive, isPrimitive := stored.Node.(*schema.PrimitiveNode); isPrimitive {
		fmt.Fprint(&form, " ", primitive.PhysicalType(), max(primitive.TypeLength(), 0))
	}
	for _, child := range stored.Children {
		fmt.Fprintf(&form, " (%q %s %d %s)", child.Name(), child.RepetitionType(), child.FieldID(), typeSignature(child))
	}
	return form.String()
}

// build returns the node's Parquet schema under the given name. Lists and maps get the standard three levels.
func (p *shapeNode) build(name string) (schema.Node, error) {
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

func (p *shapeNode) buildChildren() (fields schema.FieldList, err error) {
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
