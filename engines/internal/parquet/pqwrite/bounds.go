package pqwrite

import (
	"math"
	"slices"
	"unicode/utf8"
)

// maxBoundBytes is the length to which a byte array is truncated when it is used as a lower or upper bound.
const maxBoundBytes = 256

func isExact(bound []byte) bool { return len(bound) <= maxBoundBytes }

// shortBounds returns the bounds to write. The upper bound is nil if no short value is large enough.
func shortBounds(least, greatest []byte) (lower, upper []byte) {
	lower, upper = least, greatest
	if !isExact(lower) {
		lower = truncateBound(lower)
	}
	if !isExact(upper) {
		upper = boundAbove(truncateBound(upper))
	}
	return lower, upper
}

// truncateBound truncates a value at a character boundary, so that text stays valid UTF-8.
func truncateBound(value []byte) []byte {
	end := maxBoundBytes
	for end > maxBoundBytes-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// boundAbove returns a value greater than all that start with the prefix, or nil if there is none.
func boundAbove(prefix []byte) []byte {
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		rest := slices.Clip(prefix[:len(prefix)-size])
		switch isByte := last == utf8.RuneError && size == 1; {
		case isByte && prefix[len(rest)] < math.MaxUint8:
			return append(rest, prefix[len(rest)]+1)
		case !isByte && utf8.ValidRune(last+1):
			return utf8.AppendRune(rest, last+1)
		}
		prefix = rest
	}
	return nil
}
