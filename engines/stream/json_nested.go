package stream

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/internal/jsontext"
)

// canonicalizer gives objects and lists a form that depends only on their value: not on spaces,
// escapes or the order of members. Stored hashes depend on it.
//
// An object or list is reduced to the hash of its parts as soon as it ends, so the work grows
// with the length of the text, however deep it is nested.
type canonicalizer struct {
	text    []byte
	scanner scanner
	// forms and members are stacks, with the parts of each object or list that has not ended.
	forms   []byte
	members []member
}

// member says where in the forms a member's name and then its value are.
type member struct{ name, value, end int }

// appendNested appends the form of the valid object or list that the text starts with, less what
// the paths lead to. It also reports whether nothing is left in it.
func (c *canonicalizer) appendNested(to, text []byte, except []string) (_ []byte, isEmpty bool) {
	c.text, c.forms, c.members = text, c.forms[:0], c.members[:0]
	_, parts := c.nested(0, except)
	return append(to, c.forms...), parts == 0
}

// nested pushes the form of an object or list, and returns the index after it.
func (c *canonicalizer) nested(i int, except []string) (end, parts int) {
	opening, start, first := c.text[i], len(c.forms), len(c.members)
	i = skipSpace(c.text, i+1)
	for index := 0; c.text[i] != '}' && c.text[i] != ']'; index++ {
		next := member{name: len(c.forms)}
		if opening == '{' {
			nameEnd, _ := skipString(c.text, i)
			c.forms = jsontext.AppendUnescaped(c.forms, c.text[i+1:nameEnd-1])
			i = skipSpace(c.text, skipSpace(c.text, nameEnd)+1)
		} else {
			c.forms = binary.BigEndian.AppendUint32(c.forms, uint32(index))
		}
		next.value = len(c.forms)
		inside, isLeftOut := descend(except, opening, c.forms[next.name:], index)
		if i = c.value(i, inside); !isLeftOut {
			next.end = len(c.forms)
			c.members = append(c.members, next)
		}
		if i = skipSpace(c.text, i); c.text[i] == ',' {
			i = skipSpace(c.text, i+1)
		}
	}
	parts = len(c.members) - first
	hash := c.hash(c.members[first:]).Bytes()
	c.forms, c.members = append(append(c.forms[:start], opening), hash[:]...), c.members[:first]
	return i + 1, parts
}

func (c *canonicalizer) value(i int, except []string) (end int) {
	if c.text[i] == '{' || c.text[i] == '[' {
		end, _ = c.nested(i, except)
		return end
	}
	c.scanner.text = c.text
	end = c.scanner.value(i, 0, 0, 0)
	c.forms = appendCanonical(c.forms, c.text[i:end])
	return end
}

// hash takes the members in the order of their names, and of those with one name only the last.
func (c *canonicalizer) hash(members []member) xxh3.Uint128 {
	compare := func(a, b member) int { return bytes.Compare(c.forms[a.name:a.value], c.forms[b.name:b.value]) }
	slices.SortStableFunc(members, compare)
	start := len(c.forms)
	for i, m := range members {
		if i+1 == len(members) || compare(m, members[i+1]) != 0 {
			c.forms = binary.LittleEndian.AppendUint32(c.forms, uint32(m.value-m.name))
			c.forms = binary.LittleEndian.AppendUint32(c.forms, uint32(m.end-m.value))
			c.forms = append(c.forms, c.forms[m.name:m.end]...)
		}
	}
	return xxh3.Hash128(c.forms[start:])
}

// descend returns the rest of each path that goes on into a member or element, and whether one ends at it.
func descend(paths []string, opening byte, name []byte, index int) (inside []string, endsHere bool) {
	for _, path := range paths {
		rest, matches := strings.CutPrefix(path, string(name))
		if opening == '[' {
			segment, _, _ := strings.Cut(path, ".")
			rest, matches = path[len(segment):], isIndex(segment, index)
		}
		switch {
		case matches && rest == "":
			endsHere = true
		case matches && rest[0] == '.':
			inside = append(inside, rest[1:])
		}
	}
	return inside, endsHere
}
