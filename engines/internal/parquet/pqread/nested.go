package pqread

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// nestedColumn assembles rows ahead of a batch, since only that shows how large they are.
type nestedColumn struct {
	parts     *assembler
	allowance int
	// ahead holds assembled rows, of which some have been taken for batches.
	ahead, batch columns.Vector
	taken        int
}

func (c *nestedColumn) fit(rows int) (int, error) {
	if c.taken == c.ahead.Len() {
		c.ahead.Reset()
		c.taken = 0
		for c.ahead.Len() < rows && len(c.ahead.Data) <= c.allowance {
			// The row is spelt in the spare room of the vector, which then takes it without moving it.
			text, present, err := c.parts.appendNext(c.ahead.Data[len(c.ahead.Data):])
			if err != nil {
				return 0, err
			} else if present {
				c.ahead.Append(c.parts.field.Kind, &columns.Value{Bytes: text})
			} else {
				c.ahead.Append(c.parts.field.Kind, nil)
			}
		}
	}
	return min(rows, c.ahead.Len()-c.taken), nil
}

func (c *nestedColumn) read(rows int) (*columns.Vector, error) {
	c.taken += rows
	if rows == c.ahead.Len() {
		return &c.ahead, nil
	}
	c.batch.Reset()
	for row := c.taken - rows; row < c.taken; row++ {
		if c.ahead.IsNull(row) {
			c.batch.Append(c.parts.field.Kind, nil)
		} else {
			c.batch.Append(c.parts.field.Kind, &columns.Value{Bytes: c.ahead.Bytes(row)})
		}
	}
	return &c.batch, nil
}

// assembler puts a struct, list or map together from the leaves that Parquet shreds it into.
// It spells the value as text, in which equal values are spelt alike and no others are.
type assembler struct {
	file  *pqfile.File
	field columns.Field
	// standIn is the text of a field that the file lacks. Such a field has no cursors.
	standIn []byte
	// cursors are all the leaves under this value. The first tells its shape.
	cursors []*cursor
	// witness is read for its levels alone, in a struct that has none of the table's fields.
	witness  *cursor
	children []*assembler

	defined, depth int16
	// entries is a list's or map's repeated node.
	entries *pqfile.Node
}

// newAssembler reads the field at the node. A list of the oldest kind is a repeated node
// without a wrapper, so its element is the same node again.
func (r *Reader) newAssembler(at *pqfile.Node, field columns.Field, isElement bool) (*assembler, error) {
	made := &assembler{file: r.source.File, field: field, defined: at.Defined, depth: at.Repeated}
	var parts []*pqfile.Node
	switch wrapsEntries := len(at.Children) == 1 && at.Children[0].Repeats(); {
	case field.Kind == columns.List && at.Repeats() && !isElement:
		made.defined, made.entries, parts = at.Defined-1, at, []*pqfile.Node{at}
	case field.Kind == columns.List && wrapsEntries:
		made.entries = at.Children[0]
		parts = []*pqfile.Node{pqfile.ListElement(at)}
	case field.Kind == columns.Map && wrapsEntries && len(at.Children[0].Children) == 2:
		made.entries, parts = at.Children[0], at.Children[0].Children
	case field.Kind == columns.Struct && len(at.Children) > 0 && (isElement || !at.Repeats()):
		return made, r.assembleStruct(made, at)
	case field.Kind <= columns.UUID && len(at.Children) == 0 && (isElement || !at.Repeats()):
		values, err := r.openLeaf(at.Column, field)
		made.cursors = []*cursor{{leaf: values}}
		return made, err
	default:
		return nil, engines.Refused.Errorf("%s stores %q in a shape that does not fit its type, %s. "+
			"Leave the column out of the action.", r.source.Path, field.Name, field.Type.Name)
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

func (r *Reader) assembleStruct(made *assembler, at *pqfile.Node) error {
	for _, field := range made.field.Children {
		part, standIn := r.source.Child(at, field)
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

func spellStandIn(field columns.Field, value *columns.Value) []byte {
	switch {
	case value == nil:
		return []byte("null")
	case field.Kind != columns.Struct:
		return appendSpelling(nil, field.Type, *value)
	}
	text := []byte{'{'}
	for i, child := range field.Children {
		text = append(appendFieldName(text, i, child), spellStandIn(child, child.Default)...)
	}
	return append(text, '}')
}

func appendFieldName(to []byte, position int, field columns.Field) []byte {
	if position > 0 {
		to = append(to, ", "...)
	}
	return append(append(to, field.Name...), ": "...)
}

func appendSpelling(to []byte, as columns.Type, value columns.Value) []byte {
	switch as.Kind {
	case columns.Int:
		return strconv.AppendInt(to, value.Int, 10)
	case columns.Text:
		return strconv.AppendQuote(to, columns.AsString(value.Bytes))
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
	case a.field.Kind == columns.Struct:
		to, err = a.appendStruct(to)
	case a.entries != nil && defined < a.entries.Defined:
		to, err = append(to, "[]"...), a.skipLevel()
	case a.entries != nil:
		to, err = a.appendEntries(to)
	default:
		var value columns.Value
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
		if a.field.Kind == columns.Map {
			if to, _, err = a.children[1].appendNext(append(to, ": "...)); err != nil {
				return nil, err
			}
			pairs = append(pairs, to[start:])
		}
		if err := a.file.CheckRowSize(int64(len(to))); err != nil {
			return nil, err
		}
		if _, repeated, err := a.cursors[0].peek(); err != nil {
			return nil, err
		} else if repeated < a.entries.Repeated {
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
