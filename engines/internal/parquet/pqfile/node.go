package pqfile

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Node is a node in a file's schema tree.
type Node struct {
	schema.Node
	Children []*Node
	// The node is present where the definition level is at least DefLevel. In a repeated node, each element
	// after the first starts with the repetition level RepLevel.
	DefLevel, RepLevel int16
	// Column is the index of the first physical column under the node.
	Column int
	// ChildByID and ChildByName index the children, of which there may be thousands. If two children share an id
	// or a name, the first wins.
	ChildByID   map[int]*Node
	ChildByName map[string]*Node
}

// IsRepeated reports whether the node's repetition type is REPEATED.
func (n *Node) IsRepeated() bool { return n.RepetitionType() == parquet.Repetitions.Repeated }

// FindChild returns the first child that matches, or nil.
func (n *Node) FindChild(matches func(*Node) bool) *Node {
	if at := slices.IndexFunc(n.Children, matches); at >= 0 {
		return n.Children[at]
	}
	return nil
}

// HasAnyID reports whether any node below this one has a field id.
func (n *Node) HasAnyID() bool {
	return len(n.ChildByID) > 0 || slices.ContainsFunc(n.Children, (*Node).HasAnyID)
}

// NumLeaves returns the number of physical columns under the node.
func (n *Node) NumLeaves() int {
	if len(n.Children) == 0 {
		return 1
	}
	count := 0
	for _, child := range n.Children {
		count += child.NumLeaves()
	}
	return count
}

// NewNode builds the tree for a schema node, numbering its physical columns from *nextColumn. The root has a nil
// parent.
func NewNode(source schema.Node, parent *Node, nextColumn *int) *Node {
	node := &Node{Node: source, Column: *nextColumn}
	if parent != nil {
		node.DefLevel, node.RepLevel = parent.DefLevel, parent.RepLevel
		if source.RepetitionType() != parquet.Repetitions.Required {
			node.DefLevel++
		}
		if node.IsRepeated() {
			node.RepLevel++
		}
	}
	group, isGroup := source.(*schema.GroupNode)
	if !isGroup {
		*nextColumn++
		return node
	}
	for i := range group.NumFields() {
		node.Children = append(node.Children, NewNode(group.Field(i), node, nextColumn))
	}
	node.ChildByID, node.ChildByName = map[int]*Node{}, map[string]*Node{}
	for _, child := range slices.Backward(node.Children) {
		node.ChildByName[child.Name()] = child
		if child.FieldID() >= 0 {
			node.ChildByID[int(child.FieldID())] = child
		}
	}
	return node
}

// ListElement returns the element node of a LIST group. It follows Parquet's backward-compatibility rules for
// two-level lists.
func ListElement(list *Node) *Node {
	entries := list.Children[0]
	if len(entries.Children) != 1 || entries.Children[0].IsRepeated() ||
		entries.Name() == "array" || entries.Name() == list.Name()+"_tuple" {
		return entries
	}
	return entries.Children[0]
}
