package columns

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// shortenedBoundBytes is what remains of a value that is too long to be a bound itself.
const shortenedBoundBytes = 256

// ChunkWriter writes one column of a row group, and gathers the statistics that arrow-go does not.
// Floats, UUIDs, INT96 and long byte arrays must go through writeBatch to be counted.
type ChunkWriter struct {
	file.ColumnChunkWriter
	values, nans int64
	// topBitSeen says whether there were UUIDs with the top bit clear, and with it set.
	topBitSeen [2]bool
	// least and greatest are among the prefixes of the byte arrays that are too long to be bounds.
	least, greatest []byte
}

// writeBatch takes the values side by side, without the NULLs.
func writeBatch[T parquet.ColumnTypes](to *ChunkWriter, values []T, defined, repeated []int16) error {
	to.values += int64(len(values))
	switch typed := any(values).(type) {
	case []float32:
		to.nans += countNaNs(typed)
	case []float64:
		to.nans += countNaNs(typed)
	case []parquet.ByteArray:
		observeBytes(to, typed)
	case []parquet.FixedLenByteArray:
		observeBytes(to, typed)
		to.observeFixed(typed)
	}
	_, err := to.ColumnChunkWriter.(interface {
		WriteBatch(values []T, defined, repeated []int16) (int64, error)
	}).WriteBatch(values, defined, repeated)
	return err
}

func countNaNs[T float32 | float64](values []T) (nans int64) {
	for _, value := range values {
		nans += boolAsInt(math.IsNaN(float64(value)))
	}
	return nans
}

func (c *ChunkWriter) observeFixed(values []parquet.FixedLenByteArray) {
	switch c.Descr().LogicalType().(type) {
	case schema.Float16LogicalType:
		for _, value := range values {
			c.nans += boolAsInt(float16.FromLEBytes(value).IsNaN())
		}
	case schema.UUIDLogicalType:
		for _, value := range values {
			c.topBitSeen[value[0]>>7] = true
		}
	}
}

func observeBytes[T ~[]byte](to *ChunkWriter, values []T) {
	for i, value := range values {
		if value == nil {
			values[i] = T{} // arrow-go's statistics would pass over an empty value that is nil.
		} else if int64(len(value)) > parquet.DefaultMaxStatsSize {
			to.widen(value[:shortenedBoundBytes+1])
		}
	}
}

func (c *ChunkWriter) widen(value []byte) {
	if c.least == nil || bytes.Compare(value, c.least) < 0 {
		c.least = append(c.least[:0], value...)
	}
	if c.greatest == nil || bytes.Compare(value, c.greatest) > 0 {
		c.greatest = append(c.greatest[:0], value...)
	}
}

// hasDisputedOrder reports whether readers differ on the chunk's least and greatest value, so that
// some would skip rows by any bounds. Java puts NaN above all numbers, and compares UUIDs as signed.
func (c *ChunkWriter) hasDisputedOrder() bool {
	return c.nans > 0 || c.topBitSeen[0] && c.topBitSeen[1]
}

// fixStatistics leaves a closed chunk with two bounds that hold for every reader, or with none.
func (c *ChunkWriter) fixStatistics(footer *metadata.ColumnChunkMetaDataBuilder) {
	chunk := footer.Contents().MetaData
	if c.Descr().SortOrder() == schema.SortUNKNOWN {
		footer.SetStats(metadata.EncodedStatistics{HasNullCount: true, NullCount: chunk.NumValues - c.values})
		return
	}
	stats := chunk.Statistics
	if stats == nil {
		return
	}
	if c.Type() == parquet.Types.Float || c.Type() == parquet.Types.Double {
		stats.NanCount = new(c.nans)
	}
	// arrow-go drops a bound that is too long, which is then the least or greatest of the long values.
	if c.least != nil && stats.MinValue == nil {
		stats.MinValue, stats.IsMinValueExact = shortenBound(c.least), new(false)
	}
	if c.greatest != nil && stats.MaxValue == nil {
		stats.MaxValue, stats.IsMaxValueExact = boundAbove(shortenBound(c.greatest)), new(false)
	}
	if stats.MinValue == nil || stats.MaxValue == nil || c.hasDisputedOrder() {
		stats.MinValue, stats.MaxValue, stats.Min, stats.Max, stats.IsMinValueExact, stats.IsMaxValueExact = nil, nil, nil, nil, nil, nil
	}
}

// shortenBound cuts a value between characters, so that text stays valid.
func shortenBound(value []byte) []byte {
	end := shortenedBoundBytes
	for end > shortenedBoundBytes-utf8.UTFMax && !utf8.RuneStart(value[end]) {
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
