package columns

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/onerow/onerow/engines"
)

// nestedColumn assembles rows ahead of a batch, since only that shows how large they are.
type nestedColumn struct {
	parts     *assembler
	allowance int
	// ahead holds assembled rows, of which some have been taken for batches.
	ahead, batch Vector
	taken        int
}

func (c *nestedColumn) fit(rows int) (int, error) {
	if c.taken == c.ahead.Len() {
		c.ahead.reset()
		c.taken = 0
		for c.ahead.Len() < rows && len(c.ahead.data) <= c.allowance {
			// The row is spelt in the spare room of the vector, which then takes it without moving it.
			text, present, err := c.parts.appendNext(c.ahead.data[len(c.ahead.data):])
			if err != nil {
				return 0, err
			} else if present {
				c.ahead.Append(c.parts.field.Kind, &Value{Bytes: text})
			} else {
				c.ahead.Append(c.parts.field.Kind, nil)
			}
		}
	}
	return min(rows, c.ahead.Len()-c.taken), nil
}

func (c *nestedColumn) read(rows int) (*Vector, error) {
	c.taken += rows
	if rows == c.ahead.Len() {
		return &c.ahead, nil
	}
	c.batch.reset()
	for row := c.taken - rows; row < c.taken; row++ {
		if c.ahead.IsNull(row) {
			c.batch.Append(c.parts.field.Kind, nil)
		} else {
			c.batch.Append(c.parts.field.Kind, &Value{Bytes: c.ahead.Bytes(row)})
		}
	}
	return &c.batch, nil
}

// assembler puts a struct, list or map together from the leaves that Parquet shreds it into.
// It spells the value as text, in which equal values are spelt alike and no others are.
type assembler struct {
	file  *File
	field Field
	// standIn is the text of a field that the file lacks. Such a field has no cursors.
	standIn []byte
	// cursors are all the leaves under this value. The first tells its shape.
	cursors []*cursor
	// witness is read for its levels alone, in a struct that has none of the table's fields.
	witness  *cursor
	children []*assembler

	defined, depth int16
	// entries is a list's or map's repeated node.
	entries *node
}

// newAssembler reads the field at the node. A list of the oldest kind is a repeated node
// without a wrapper, so its element is the same node again.
func (r *Reader) newAssembler(at *node, field Field, isElement bool) (*assembler, error) {
	made := &assembler{file: r.source.File, field: field, defined: at.defined, depth: at.repeated}
	var parts []*node
	switch wrapsEntries := len(at.children) == 1 && at.children[0].repeats(); {
	case field.Kind == List && at.repeats() && !isElement:
		made.defined, made.entries, parts = at.defined-1, at, []*node{at}
	case field.Kind == List && wrapsEntries:
		made.entries = at.children[0]
		parts = []*node{listElement(at)}
	case field.Kind == Map && wrapsEntries && len(at.children[0].children) == 2:
		made.entries, parts = at.children[0], at.children[0].children
	case field.Kind == Struct && len(at.children) > 0 && (isElement || !at.repeats()):
		return made, r.assembleStruct(made, at)
	case field.Kind <= UUID && len(at.children) == 0 && (isElement || !at.repeats()):
		values, err := r.openLeaf(at.column, field)
		made.cursors = []*cursor{{leaf: values}}
		return made, err
	default:
		return nil, engines.Refused.Errorf("%s stores %q in a shape that does not fit its type, %s. "+
			"Leave the column out of the action.", r.source.path, field.Name, field.Type.Name)
	}
	for i, part := range parts {
		child, err := r.newAssembler(part, field.Children[i], part == made.entries)
		if err != nil {
			return nil, err
		}
		made.adopt(child)
	}
	return made, nil
}

// listElement follows Parquet's rules for lists that were written without the middle level.
func listElement(list *node) *node {
	entries := list.children[0]
	if len(entries.children) != 1 || entries.children[0].repeats() ||
		entries.Name() == "array" || entries.Name() == list.Name()+"_tuple" {
		return entries
	}
	return entries.children[0]
}

func (r *Reader) assembleStruct(made *assembler, at *node) error {
	for _, field := range made.field.Children {
		part, standIn := r.source.child(at, field)
		child := &assembler{field: field, standIn: spellStandIn(field, standIn)}
		if part != nil {
			var err error
			if child, err = r.newAssembler(part, field, false); err != nil {
				return err
			}
		}
		made.adopt(child)
	}
	if len(made.cursors) > 0 {
		return nil
	}
	var err error
	made.witness, err = r.openWitness(at)
	made.cursors = []*cursor{made.witness}
	return err
}

func (a *assembler) adopt(child *assembler) {
	a.children, a.cursors = append(a.children, child), append(a.cursors, child.cursors...)
}

func spellStandIn(field Field, value *Value) []byte {
	switch {
	case value == nil:
		return []byte("null")
	case field.Kind != Struct:
		return appendSpelling(nil, field.Type, *value)
	}
	text := []byte{'{'}
	for i, child := range field.Children {
		text = append(appendFieldName(text, i, child), spellStandIn(child, child.Default)...)
	}
	return append(text, '}')
}

func appendFieldName(to []byte, position int, field Field) []byte {
	if position > 0 {
		to = append(to, ", "...)
	}
	return append(append(to, field.Name...), ": "...)
}

func appendSpelling(to []byte, as Type, value Value) []byte {
	switch as.Kind {
	case Int:
		return strconv.AppendInt(to, value.Int, 10)
	case Text:
		return strconv.AppendQuote(to, asString(value.Bytes))
	default:
		return append(to, as.Format(value)...)
	}
}

// appendNext spells the next value, and reports whether it is anything but NULL.
func (a *assembler) appendNext(to []byte) (_ []byte, present bool, err error) {
	if len(a.cursors) == 0 {
		return append(to, a.standIn...), true, nil
	}
	defined, _, err := a.cursors[0].peek()
	switch {
	case err != nil:
		return nil, false, err
	case defined < a.defined:
		return append(to, "null"...), false, a.skipLevel()
	case a.field.Kind == Struct:
		to, err = a.appendStruct(to)
	case a.entries != nil && defined < a.entries.defined:
		to, err = append(to, "[]"...), a.skipLevel()
	case a.entries != nil:
		to, err = a.appendEntries(to)
	default:
		var value Value
		if value, err = a.cursors[0].next(); err == nil {
			to = appendSpelling(to, a.field.Type, value)
		}
	}
	return to, true, err
}

// skipLevel passes a NULL or an empty list, which takes one level in every leaf under it.
func (a *assembler) skipLevel() error {
	for _, leaf := range a.cursors {
		if _, err := leaf.next(); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembler) appendStruct(to []byte) (_ []byte, err error) {
	to = append(to, '{')
	for i, child := range a.children {
		if to, _, err = child.appendNext(appendFieldName(to, i, child.field)); err != nil {
			return nil, err
		}
	}
	if a.witness != nil {
		err = a.witness.skipValue(a.depth)
	}
	return append(to, '}'), err
}

func (a *assembler) appendEntries(to []byte) (_ []byte, err error) {
	to = append(to, '[')
	first := len(to)
	var pairs [][]byte
	for {
		start := len(to)
		if to, _, err = a.children[0].appendNext(to); err != nil {
			return nil, err
		}
		if a.field.Kind == Map {
			if to, _, err = a.children[1].appendNext(append(to, ": "...)); err != nil {
				return nil, err
			}
			pairs = append(pairs, to[start:])
		}
		if err := a.file.checkRowSize(int64(len(to))); err != nil {
			return nil, err
		}
		if _, repeated, err := a.cursors[0].peek(); err != nil {
			return nil, err
		} else if repeated < a.entries.repeated {
			break
		}
		to = append(to, ", "...)
	}
	if !slices.IsSortedFunc(pairs, bytes.Compare) {
		// A map has no order, so two with the same pairs must be spelt alike.
		slices.SortFunc(pairs, bytes.Compare)
		to = append(to[:first], bytes.Join(pairs, []byte(", "))...)
	}
	return append(to, ']'), nil
}
