// Package jsonkey finds fields in JSON text and says when two JSON values are equal, in the same way for
// tables and streams.
package jsonkey

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
)

// MaxDepth is the deepest nesting of a valid event, and the same as encoding/json's.
const MaxDepth = 10_000

// Scanner validates a whole JSON text in one pass, and records where the wanted fields are. It builds no values,
// which makes it several times as fast as a decoder.
//
// Its unexported methods take the index at which a value starts, and return the index after it, or -1 if it is
// invalid.
type Scanner struct {
	// DotsInNames lets the path a.b also find a member that is called "a.b". Streams allow that. Tables
	// do not, since PostgreSQL could not do the same.
	DotsInNames bool

	// paths are the wanted fields, at most 64. A dot steps into an object or an array. If a member name is
	// repeated, the last one wins.
	paths []string
	// Values holds the JSON text of the last value that each path led to, or nil.
	Values [][]byte
	// foundAt holds, for each value, the length of the path prefix that led to the enclosing object or array.
	foundAt []int

	text []byte
	name []byte
	// TooDeep reports whether the last scan failed because the text is nested deeper than MaxDepth.
	TooDeep bool
}

// NewScanner returns a Scanner for up to 64 dotted paths. Values has one entry for each, in the same order.
func NewScanner(paths []string) *Scanner {
	return &Scanner{paths: paths, Values: make([][]byte, len(paths)), foundAt: make([]int, len(paths))}
}

// ScanObject reports whether the text is one JSON object.
func (s *Scanner) ScanObject(text []byte) bool {
	return s.Scan(text) && text[SkipSpace(text, 0)] == '{'
}

// Scan reports whether the text is one JSON value, and sets Values.
func (s *Scanner) Scan(text []byte) bool {
	s.text, s.TooDeep = text, false
	clear(s.Values)
	i := s.value(SkipSpace(text, 0), 0, 1<<len(s.paths)-1, 0)
	return i >= 0 && SkipSpace(text, i) == len(text)
}

// object scans an object. wanted is a bit set of the paths to look for, and matched is the length of the prefix
// of those paths that led here.
func (s *Scanner) object(i, depth int, wanted uint64, matched int) int {
	text := s.text
	if i = SkipSpace(text, i+1); At(text, i) == '}' {
		return i + 1
	}
	for At(text, i) == '"' {
		end, escaped := skipString(text, i)
		if end < 0 {
			return -1
		}
		name := text[i+1 : end-1]
		if escaped && wanted != 0 {
			s.name = AppendUnescaped(s.name[:0], name)
			name = s.name
		}
		here, inside := s.match(name, wanted, matched)
		if i = SkipSpace(text, end); At(text, i) != ':' {
			return -1
		}
		start := SkipSpace(text, i+1)
		if inside != 0 {
			s.forgetEarlierMember(inside, matched)
		}
		if i = s.value(start, depth, inside, matched+len(name)+1); i < 0 {
			return -1
		}
		for ; here != 0; here &= here - 1 {
			path := bits.TrailingZeros64(here)
			s.Values[path], s.foundAt[path] = text[start:i], matched
		}
		if i = SkipSpace(text, i); At(text, i) == '}' {
			return i + 1
		} else if At(text, i) != ',' {
			return -1
		}
		i = SkipSpace(text, i+1)
	}
	return -1
}

// forgetEarlierMember clears the values that were found inside an earlier member with the same name as the
// current one.
func (s *Scanner) forgetEarlierMember(paths uint64, matched int) {
	for ; paths != 0; paths &= paths - 1 {
		if path := bits.TrailingZeros64(paths); s.foundAt[path] > matched {
			s.Values[path] = nil
		}
	}
}

// match returns the paths that end at this name, and those that go on into its value.
func (s *Scanner) match(name []byte, wanted uint64, matched int) (here, inside uint64) {
	if wanted != 0 && !s.DotsInNames && bytes.IndexByte(name, '.') >= 0 {
		return 0, 0
	}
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

func (s *Scanner) value(i, depth int, wanted uint64, matched int) int {
	switch first := At(s.text, i); first {
	case '"':
		end, _ := skipString(s.text, i)
		return end
	case '{', '[':
		if s.TooDeep = depth == MaxDepth; s.TooDeep {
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
	return SkipNumber(s.text, i)
}

func (s *Scanner) array(i, depth int, wanted uint64, matched int) int {
	if i = SkipSpace(s.text, i+1); At(s.text, i) == ']' {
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
		if i = SkipSpace(s.text, i); At(s.text, i) == ']' {
			return i + 1
		} else if At(s.text, i) != ',' {
			return -1
		}
		i = SkipSpace(s.text, i+1)
	}
}

// element follows the paths whose next segment is the index of this array element, which has already been
// validated.
func (s *Scanner) element(start, end, index int, wanted uint64, matched int) {
	for ; wanted != 0; wanted &= wanted - 1 {
		path := bits.TrailingZeros64(wanted)
		segment, _, hasMore := strings.Cut(s.paths[path][matched:], ".")
		switch {
		case !isIndex(segment, index):
		case hasMore:
			s.value(start, 0, 1<<path, matched+len(segment)+1)
		default:
			s.Values[path], s.foundAt[path] = s.text[start:end], matched
		}
	}
}

func isIndex(segment string, index int) bool {
	if segment == "" || !IsDigit(segment[0]) {
		return false
	}
	number, err := strconv.Atoi(segment)
	return err == nil && number == index
}

// At returns text[i], or 0 if i is out of range.
func At(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// SkipSpace returns the index of the first byte at or after i that is not JSON whitespace.
func SkipSpace(text []byte, i int) int {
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
			i += bits.TrailingZeros64(special) / 8
			if special == 0 {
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
		case strings.IndexByte(`"\/bfnrt`, At(text, i+1)) >= 0:
			i, escaped = i+2, true
		case parseUnicodeEscape(text[i:]) >= 0:
			i, escaped = i+6, true
		default:
			return -1, false
		}
	}
	return -1, false
}

// SkipNumber returns the index after the JSON number that starts at i, or -1 if there is no valid number.
func SkipNumber(text []byte, i int) int {
	if At(text, i) == '-' {
		i++
	}
	if At(text, i) == '0' {
		i++
	} else {
		i = SkipDigits(text, i)
	}
	if At(text, i) == '.' {
		i = SkipDigits(text, i+1)
	}
	if At(text, i)|0x20 == 'e' {
		i++
		if At(text, i) == '+' || At(text, i) == '-' {
			i++
		}
		i = SkipDigits(text, i)
	}
	return i
}

// SkipDigits returns the index after the digits that start at i, or -1 if there are none.
func SkipDigits(text []byte, i int) int {
	if !IsDigit(At(text, i)) {
		return -1
	}
	for IsDigit(At(text, i)) {
		i++
	}
	return i
}

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }
