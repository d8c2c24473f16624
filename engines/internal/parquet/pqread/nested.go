package pqread

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// nestedColumn reads a struct, list or map column. It assembles rows before the batch size is chosen, because
// their size is not known until they are assembled.
type nestedColumn struct {
	assembler    *assembler
	memoryBudget int
	// ahead holds the assembled rows. taken is how many of them have been returned in batches.
	ahead, batch columns.Vector
	taken        int
}

func (c *nestedColumn) fit(rows int) (int, error) {
	if c.taken == c.ahead.Len() {
		c.ahead.Reset()
		c.taken = 0
		for c.ahead.Len() < rows && len(c.ahead.Data) <= c.memoryBudget {
			// Format the row straight into the vector's spare capacity, so that Append does not have to move it.
			text, present, err := c.assembler.appendNext(c.ahead.Data[len(c.ahead.Data):])
			if err != nil {
				return 0, err
			}
			if present {
				c.ahead.Append(c.assembler.field.Kind, &columns.Value{Bytes: text})
			} else {
				c.ahead.Append(c.assembler.field.Kind, nil)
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
			c.batch.Append(c.assembler.field.Kind, nil)
		} else {
			c.batch.Append(c.assembler.field.Kind, &columns.Value{Bytes: c.ahead.Bytes(row)})
		}
	}
	return &c.batch, nil
}

// assembler rebuilds a struct, list or map from the leaf columns that Parquet shreds it into. It formats the
// value as canonical text: two values have the same text exactly when they are equal.
type assembler struct {
	file  *pqfile.File
	field columns.Field
	// fallback is the text for a field that the file lacks. Such a field has no cursors.
	fallback []byte
	// cursors has one entry for each leaf column under this value. The levels of the first give the value's
	// structure.
	cursors []*cursor
	// levelCursor is set for a struct that stores none of the table's fields. Only its levels are used.
	levelCursor *cursor
	children    []*assembler

	defLevel, repLevel int16
	// entries is a list's or map's repeated node.
	entries *pqfile.Node
}

// newAssembler returns an assembler for the field that is stored at the node. A legacy one-level list is a
// repeated node with no wrapper group, so its element is the same node again, with isElement set.
func (r *Reader) newAssembler(node *pqfile.Node, field columns.Field, isElement bool) (*assembler, error) {
	result := &assembler{file: r.source.File, field: field, defLevel: node.DefLevel, repLevel: node.RepLevel}
	var parts []*pqfile.Node
	switch wrapsEntries := len(node.Children) == 1 && node.Children[0].IsRepeated(); {
	case field.Kind == columns.List && node.IsRepeated() && !isElement:
		result.defLevel, result.entries, parts = node.DefLevel-1, node, []*pqfile.Node{node}
	case field.Kind == columns.List && wrapsEntries:
		result.entries = node.Children[0]
		parts = []*pqfile.Node{pqfile.ListElement(node)}
	case field.Kind == columns.Map && wrapsEntries && len(node.Children[0].Children) == 2:
		result.entries, parts = node.Children[0], node.Children[0].Children
	case field.Kind == columns.Struct && len(node.Children) > 0 && (isElement || !node.IsRepeated()):
		return result, r.assembleStruct(result, node)
	case field.Kind <= columns.UUID && len(node.Children) == 0 && (isElement || !node.IsRepeated()):
		values, err := r.openLeaf(node.Column, field)
		result.cursors = []*cursor{{leafReader: values}}
		return result, err
	default:
		return nil, engines.Refused.Errorf("%s stores %q in a shape that does not fit its type, %s. "+
			"Leave the column out of the action.", r.source.Path, field.Name, field.Type.Name)
	}
	for i, part := range parts {
		child, err := r.newAssembler(part, field.Children[i], part == result.entries)
		if err != nil {
			return nil, err
		}
		result.addChild(child)
	}
	return result, nil
}

func (r *Reader) assembleStruct(result *assembler, node *pqfile.Node) error {
	for _, field := range result.field.Children {
		part, fallback := r.source.Child(node, field)
		child := &assembler{field: field, fallback: formatFallback(field, fallback)}
		if part != nil {
			var err error
			if child, err = r.newAssembler(part, field, false); err != nil {
				return err
			}
		}
		result.addChild(child)
	}
	if len(result.cursors) > 0 {
		return nil
	}
	var err error
	result.levelCursor, err = r.openLevelCursor(node)
	result.cursors = []*cursor{result.levelCursor}
	return err
}

func (a *assembler) addChild(child *assembler) {
	a.children, a.cursors = append(a.children, child), append(a.cursors, child.cursors...)
}

func formatFallback(field columns.Field, value *columns.Value) []byte {
	switch {
	case value == nil:
		return []byte("null")
	case field.Kind != columns.Struct:
		return appendFormatted(nil, field.Type, *value)
	}
	text := []byte{'{'}
	for i, child := range field.Children {
		text = append(appendFieldName(text, i, child), formatFallback(child, child.Default)...)
	}
	return append(text, '}')
}

func appendFieldName(to []byte, position int, field columns.Field) []byte {
	if position > 0 {
		to = append(to, ", "...)
	}
	return append(append(to, field.Name...), ": "...)
}

func appendFormatted(to []byte, as columns.Type, value columns.Value) []byte {
	switch as.Kind {
	case columns.Int:
		return strconv.AppendInt(to, value.Int, 10)
	case columns.Text:
		return strconv.AppendQuote(to, columns.AsString(value.Bytes))
	default:
		return append(to, as.Format(value)...)
	}
}

// appendNext appends the text of the next value. present is false if the value is NULL.
func (a *assembler) appendNext(to []byte) (_ []byte, present bool, err error) {
	if len(a.cursors) == 0 {
		return append(to, a.fallback...), true, nil
	}
	defLevel, _, err := a.cursors[0].peek()
	switch {
	case err != nil:
		return nil, false, err
	case defLevel < a.defLevel:
		return append(to, "null"...), false, a.skipLevel()
	case a.field.Kind == columns.Struct:
		to, err = a.appendStruct(to)
	case a.entries != nil && defLevel < a.entries.DefLevel:
		to, err = append(to, "[]"...), a.skipLevel()
	case a.entries != nil:
		to, err = a.appendEntries(to)
	default:
		var value columns.Value
		if value, err = a.cursors[0].next(); err == nil {
			to = appendFormatted(to, a.field.Type, value)
		}
	}
	return to, true, err
}

// skipLevel consumes a NULL or an empty list, which takes one level in every leaf column under it.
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
	if a.levelCursor != nil {
		err = a.levelCursor.skipValue(a.repLevel)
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
		if _, repLevel, err := a.cursors[0].peek(); err != nil {
			return nil, err
		} else if repLevel < a.entries.RepLevel {
			break
		}
		to = append(to, ", "...)
	}
	if !slices.IsSortedFunc(pairs, bytes.Compare) {
		// Maps are unordered, so sort the pairs to give equal maps the same text.
		slices.SortFunc(pairs, bytes.Compare)
		to = append(to[:first], bytes.Join(pairs, []byte(", "))...)
	}
	return append(to, ']'), nil
}
