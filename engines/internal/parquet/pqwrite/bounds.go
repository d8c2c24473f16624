package pqwrite

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// mostBoundBytes is the length to which a byte array is cut when it serves as a bound.
const mostBoundBytes = 256

// byteBounds finds the bounds of a chunk of byte arrays, and of each of its pages. arrow-go would
// keep several whole copies of the least and greatest value, and then write only the short ones.
// A nil byteBounds does nothing.
type byteBounds struct {
	page, chunk    byteRange
	levels, values int64
	// index may be nil.
	index metadata.ColumnIndexBuilder
}

// byteRange holds at most one byte more of each value than a bound does. Both are nil until it has a value.
type byteRange struct{ least, greatest []byte }

func (r *byteRange) widen(least, greatest []byte) {
	least, greatest = least[:min(len(least), mostBoundBytes+1)], greatest[:min(len(greatest), mostBoundBytes+1)]
	if r.least == nil || bytes.Compare(least, r.least) < 0 {
		r.least = append([]byte{}, least...)
	}
	if r.greatest == nil || bytes.Compare(greatest, r.greatest) > 0 {
		r.greatest = append([]byte{}, greatest...)
	}
}

func (b *byteBounds) add(values []parquet.ByteArray, levels int) {
	if b == nil {
		return
	}
	b.levels, b.values = b.levels+int64(levels), b.values+int64(len(values))
	if len(values) == 0 {
		return
	}
	least, greatest := values[0], values[0]
	for _, value := range values[1:] {
		if bytes.Compare(value, greatest) > 0 {
			greatest = value
		} else if bytes.Compare(value, least) < 0 {
			least = value
		}
	}
	b.page.widen(least, greatest)
	b.chunk.widen(least, greatest)
}

func (b *byteBounds) endPage() error {
	if b == nil || b.index == nil || b.levels == 0 {
		return nil
	}
	stats := metadata.EncodedStatistics{HasNullCount: true, NullCount: b.levels - b.values, AllNullValue: b.values == 0}
	stats.Min, stats.Max = b.page.shortened()
	stats.HasMin, stats.HasMax = stats.Min != nil, stats.Max != nil
	b.page, b.levels, b.values = byteRange{}, 0, 0
	return b.index.AddPage(&stats)
}

func (b *byteBounds) finish() error {
	if err := b.endPage(); err != nil || b.index == nil {
		return err
	}
	return b.index.Finish()
}

func isExact(bound []byte) bool { return len(bound) <= mostBoundBytes }

// shortened returns the bounds to write. The upper one is nil if no short value is great enough.
func (r *byteRange) shortened() (lower, upper []byte) {
	lower, upper = r.least, r.greatest
	if !isExact(lower) {
		lower = cutBound(lower)
	}
	if !isExact(upper) {
		upper = boundAbove(cutBound(upper))
	}
	return lower, upper
}

// cutBound cuts a value between characters, so that text stays valid.
func cutBound(value []byte) []byte {
	end := mostBoundBytes
	for end > mostBoundBytes-utf8.UTFMax && !utf8.RuneStart(value[end]) {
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
