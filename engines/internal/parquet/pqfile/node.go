package pqfile

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Node is a part of a file's schema.
type Node struct {
	schema.Node
	Children []*Node
	// A value is present where its definition level reaches defined. A repeated node's next
	// element has the repetition level repeated.
	Defined, Repeated int16
	// Column is the number of the first leaf under the node.
	Column int
	// WithID and WithName index the children, of which there may be thousands. The first counts.
	WithID   map[int]*Node
	WithName map[string]*Node
}

func (n *Node) Repeats() bool { return n.RepetitionType() == parquet.Repetitions.Repeated }

func (n *Node) ChildWhere(matches func(*Node) bool) *Node {
	if at := slices.IndexFunc(n.Children, matches); at >= 0 {
		return n.Children[at]
	}
	return nil
}

func (n *Node) HasAnyID() bool {
	return len(n.WithID) > 0 || slices.ContainsFunc(n.Children, (*Node).HasAnyID)
}

// Leaves is the number of physical columns under a node.
func (n *Node) Leaves() int {
	if len(n.Children) == 0 {
		return 1
	}
	count := 0
	for _, child := range n.Children {
		count += child.Leaves()
	}
	return count
}

func NewNode(part schema.Node, parent *Node, nextColumn *int) *Node {
	made := &Node{Node: part, Column: *nextColumn}
	if parent != nil {
		made.Defined, made.Repeated = parent.Defined, parent.Repeated
		if part.RepetitionType() != parquet.Repetitions.Required {
			made.Defined++
		}
		if made.Repeats() {
			made.Repeated++
		}
	}
	group, isGroup := part.(*schema.GroupNode)
	if !isGroup {
		*nextColumn++
		return made
	}
	for i := range group.NumFields() {
		made.Children = append(made.Children, NewNode(group.Field(i), made, nextColumn))
	}
	made.WithID, made.WithName = map[int]*Node{}, map[string]*Node{}
	for _, child := range slices.Backward(made.Children) {
		if made.WithName[child.Name()] = child; child.FieldID() >= 0 {
			made.WithID[int(child.FieldID())] = child
		}
	}
	return made
}

// ListElement follows Parquet's rules for lists that were written without the middle level.
func ListElement(list *Node) *Node {
	entries := list.Children[0]
	if len(entries.Children) != 1 || entries.Children[0].Repeats() ||
		entries.Name() == "array" || entries.Name() == list.Name()+"_tuple" {
		return entries
	}
	return entries.Children[0]
}
