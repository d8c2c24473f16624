package pqwrite

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// maxBoundBytes is the length to which a byte array is truncated when it is used as a lower or upper bound.
const maxBoundBytes = 256

// byteBounds computes the min and max statistics of a byte array column chunk, and of each of its pages. It
// replaces arrow-go's statistics, which keep several full copies of the min and max values and then only write
// short ones. A nil byteBounds does nothing.
type byteBounds struct {
	page, chunk    byteRange
	levels, values int64
	// index may be nil.
	index metadata.ColumnIndexBuilder
}

// byteRange holds a min and a max value, truncated to maxBoundBytes+1 so that it still shows whether they were
// too long. Both are nil until the first value is added.
type byteRange struct{ minValue, maxValue []byte }

func (r *byteRange) widen(minValue, maxValue []byte) {
	minValue, maxValue = minValue[:min(len(minValue), maxBoundBytes+1)], maxValue[:min(len(maxValue), maxBoundBytes+1)]
	if r.minValue == nil || bytes.Compare(minValue, r.minValue) < 0 {
		r.minValue = append([]byte{}, minValue...)
	}
	if r.maxValue == nil || bytes.Compare(maxValue, r.maxValue) > 0 {
		r.maxValue = append([]byte{}, maxValue...)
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
	minValue, maxValue := values[0], values[0]
	for _, value := range values[1:] {
		if bytes.Compare(value, maxValue) > 0 {
			maxValue = value
		} else if bytes.Compare(value, minValue) < 0 {
			minValue = value
		}
	}
	b.page.widen(minValue, maxValue)
	b.chunk.widen(minValue, maxValue)
}

func (b *byteBounds) endPage() error {
	if b == nil || b.index == nil || b.levels == 0 {
		return nil
	}
	stats := metadata.EncodedStatistics{HasNullCount: true, NullCount: b.levels - b.values, AllNullValue: b.values == 0}
	stats.Min, stats.Max = b.page.truncated()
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

func isExact(bound []byte) bool { return len(bound) <= maxBoundBytes }

// truncated returns the bounds to write. The upper bound is nil if no short value is large enough.
func (r *byteRange) truncated() (lower, upper []byte) {
	lower, upper = r.minValue, r.maxValue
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
