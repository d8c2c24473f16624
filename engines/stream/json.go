package stream

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines/internal/jsontext"
)

// maxDepth is the deepest nesting of a valid event, and the same as encoding/json's.
const maxDepth = 10_000

// scanner checks a whole JSON text in one pass, and notes where the wanted fields are. It builds
// no values, which is what makes it several times as fast as a decoder.
//
// Its methods take the index at which something starts, and return the index after it, or -1.
type scanner struct {
	// paths are the wanted fields, at most 64. A dot in one steps into an object or a list, or is
	// part of a name. Of a member that is repeated, the last counts.
	paths []string
	// values holds the JSON text of the last value that each path led to, or nil.
	values [][]byte
	// foundAt holds, for each value, the length of the start of its path that led to the object or list around it.
	foundAt []int

	text    []byte
	name    []byte
	tooDeep bool
}

func newScanner(paths []string) *scanner {
	return &scanner{paths: paths, values: make([][]byte, len(paths)), foundAt: make([]int, len(paths))}
}

// scan reports whether the text is one JSON object.
func (s *scanner) scan(text []byte) bool {
	s.text, s.tooDeep = text, false
	clear(s.values)
	i := skipSpace(text, 0)
	if i == len(text) || text[i] != '{' {
		return false
	}
	i = s.object(i, 1, 1<<len(s.paths)-1, 0)
	return i >= 0 && skipSpace(text, i) == len(text)
}

// object looks for the paths in the set wanted, whose first matched bytes led to this object.
func (s *scanner) object(i, depth int, wanted uint64, matched int) int {
	text := s.text
	if i = skipSpace(text, i+1); at(text, i) == '}' {
		return i + 1
	}
	for at(text, i) == '"' {
		end, escaped := skipString(text, i)
		if end < 0 {
			return -1
		}
		name := text[i+1 : end-1]
		if escaped && wanted != 0 {
			s.name = jsontext.AppendUnescaped(s.name[:0], name)
			name = s.name
		}
		here, inside := s.match(name, wanted, matched)
		if i = skipSpace(text, end); at(text, i) != ':' {
			return -1
		}
		start := skipSpace(text, i+1)
		if inside != 0 {
			s.forgetEarlierMember(inside, matched)
		}
		if i = s.value(start, depth, inside, matched+len(name)+1); i < 0 {
			return -1
		}
		for ; here != 0; here &= here - 1 {
			path := bits.TrailingZeros64(here)
			s.values[path], s.foundAt[path] = text[start:i], matched
		}
		if i = skipSpace(text, i); at(text, i) == '}' {
			return i + 1
		} else if at(text, i) != ',' {
			return -1
		}
		i = skipSpace(text, i+1)
	}
	return -1
}

// forgetEarlierMember drops what the paths found inside an earlier member of the name that comes now.
func (s *scanner) forgetEarlierMember(paths uint64, matched int) {
	for ; paths != 0; paths &= paths - 1 {
		if path := bits.TrailingZeros64(paths); s.foundAt[path] > matched {
			s.values[path] = nil
		}
	}
}

// match returns the paths that end at this name, and those that go on into its value.
func (s *scanner) match(name []byte, wanted uint64, matched int) (here, inside uint64) {
	for ; wanted != 0; wanted &= wanted - 1 {
		path := bits.TrailingZeros64(wanted)
		rest := s.paths[path][matched:]
		switch {
		case len(rest) < len(name):
		case len(rest) == len(name):
			if rest == string(name) {
				here |= 1 << path
			}
		case rest[len(name)] == '.' && rest[:len(name)] == string(name):
			inside |= 1 << path
		}
	}
	return here, inside
}

func (s *scanner) value(i, depth int, wanted uint64, matched int) int {
	switch first := at(s.text, i); first {
	case '"':
		end, _ := skipString(s.text, i)
		return end
	case '{', '[':
		if s.tooDeep = depth == maxDepth; s.tooDeep {
			return -1
		}
		if first == '[' {
			return s.array(i, depth+1, wanted, matched)
		}
		return s.object(i, depth+1, wanted, matched)
	case 't':
		return skipWord(s.text, i, "true")
	case 'f':
		return skipWord(s.text, i, "false")
	case 'n':
		return skipWord(s.text, i, "null")
	}
	return skipNumber(s.text, i)
}

func (s *scanner) array(i, depth int, wanted uint64, matched int) int {
	if i = skipSpace(s.text, i+1); at(s.text, i) == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		start := i
		if i = s.value(i, depth, 0, 0); i < 0 {
			return -1
		}
		if wanted != 0 {
			s.element(start, i, index, wanted, matched)
		}
		if i = skipSpace(s.text, i); at(s.text, i) == ']' {
			return i + 1
		} else if at(s.text, i) != ',' {
			return -1
		}
		i = skipSpace(s.text, i+1)
	}
}

// element follows the paths whose next segment is the index of this valid element of a list.
func (s *scanner) element(start, end, index int, wanted uint64, matched int) {
	for ; wanted != 0; wanted &= wanted - 1 {
		path := bits.TrailingZeros64(wanted)
		segment, _, goesOn := strings.Cut(s.paths[path][matched:], ".")
		switch {
		case !isIndex(segment, index):
		case goesOn:
			s.value(start, 0, 1<<path, matched+len(segment)+1)
		default:
			s.values[path], s.foundAt[path] = s.text[start:end], matched
		}
	}
}

func isIndex(segment string, index int) bool {
	if segment == "" || !isDigit(segment[0]) {
		return false
	}
	number, err := strconv.Atoi(segment)
	return err == nil && number == index
}

// at is text[i], or 0 past the end.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for i < len(text) && text[i] <= ' ' && uint64(spaces)>>text[i]&1 != 0 {
		i++
	}
	return i
}

func skipWord(text []byte, i int, word string) int {
	if end := i + len(word); end <= len(text) && string(text[i:end]) == word {
		return end
	}
	return -1
}

func skipString(text []byte, i int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(text); {
		// Eight bytes at a time, up to the first quote, backslash or control character.
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			special := ((word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')) &^ word & highs
			if i += bits.TrailingZeros64(special) / 8; special == 0 {
				continue
			}
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1, escaped
		case c < ' ':
			return -1, false
		case c != '\\':
			i++
		case strings.IndexByte(`"\/bfnrt`, at(text, i+1)) >= 0:
			i, escaped = i+2, true
		case jsontext.CodeUnit(text[i:]) >= 0:
			i, escaped = i+6, true
		default:
			return -1, false
		}
	}
	return -1, false
}

func skipNumber(text []byte, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if at(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = skipDigits(text, i)
	}
	return i
}

// skipDigits wants at least one.
func skipDigits(text []byte, i int) int {
	if !isDigit(at(text, i)) {
		return -1
	}
	for isDigit(at(text, i)) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }
