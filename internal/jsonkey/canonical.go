package jsonkey

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Canonicalizer encodes JSON objects and arrays in a canonical form, which does not depend on whitespace,
// escapes or member order. Stored hashes depend on this form, so it must not change.
//
// By default each object or array is replaced by a hash of its members as soon as it ends. That keeps the work
// linear in the length of the text, however deeply it is nested.
type Canonicalizer struct {
	// exact keeps the members instead of their hash, because a table's row is never removed on a hash match
	// alone.
	exact   bool
	depth   int
	text    []byte
	scanner Scanner
	// forms and members are stacks. They hold the members of each object or array that is still open.
	forms   []byte
	members []member
}

// maxExactDepth limits the copying that exact forms need. Values nested deeper are only equal if their text is
// identical.
const maxExactDepth = 200

// member holds the offsets in forms of a member's name, its value and its end.
type member struct{ name, value, end int }

// AppendNested appends the canonical form of the valid object or array that the text starts with, leaving out
// the paths in except. It also reports whether no members are left.
func (c *Canonicalizer) AppendNested(to, text []byte, except []string) (_ []byte, isEmpty bool) {
	c.text, c.forms, c.members = text, c.forms[:0], c.members[:0]
	_, parts := c.nested(0, except)
	return append(to, c.forms...), parts == 0
}

// nested pushes the canonical form of an object or array, and returns the index after it.
func (c *Canonicalizer) nested(i int, except []string) (end, parts int) {
	opening, start, first := c.text[i], len(c.forms), len(c.members)
	i = SkipSpace(c.text, i+1)
	for index := 0; c.text[i] != '}' && c.text[i] != ']'; index++ {
		next := member{name: len(c.forms)}
		if opening == '{' {
			nameEnd, _ := skipString(c.text, i)
			c.forms = AppendUnescaped(c.forms, c.text[i+1:nameEnd-1])
			i = SkipSpace(c.text, SkipSpace(c.text, nameEnd)+1)
		} else {
			c.forms = binary.BigEndian.AppendUint32(c.forms, uint32(index))
		}
		next.value = len(c.forms)
		inside, isLeftOut := descend(except, opening, c.forms[next.name:], index)
		i = c.value(i, inside)
		if !isLeftOut {
			next.end = len(c.forms)
			c.members = append(c.members, next)
		}
		if i = SkipSpace(c.text, i); c.text[i] == ',' {
			i = SkipSpace(c.text, i+1)
		}
	}
	parts = len(c.members) - first
	content := c.join(c.members[first:])
	if c.exact {
		c.forms = append(append(c.forms[:start], opening), content...)
	} else {
		hash := xxh3.Hash128(content).Bytes()
		c.forms = append(append(c.forms[:start], opening), hash[:]...)
	}
	c.members = c.members[:first]
	return i + 1, parts
}

func (c *Canonicalizer) value(i int, except []string) (end int) {
	if (c.text[i] == '{' || c.text[i] == '[') && (!c.exact || c.depth < maxExactDepth) {
		c.depth++
		end, _ = c.nested(i, except)
		c.depth--
		return end
	}
	c.scanner.text = c.text
	end = c.scanner.value(i, 0, 0, 0)
	if c.text[i] == '{' || c.text[i] == '[' {
		c.forms = append(c.forms, 0) // No canonical form starts with a zero byte.
	}
	c.forms = AppendCanonical(c.forms, c.text[i:end])
	return end
}

// join concatenates the members in name order. If a name is repeated, only its last member is kept.
func (c *Canonicalizer) join(members []member) []byte {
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
	return c.forms[start:]
}

// descend returns the remainder of each path that continues into a member or element, and whether any path ends
// at it.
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
