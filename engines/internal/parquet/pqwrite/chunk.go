package pqwrite

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

const (
	// PageBytes is the size at which arrow-go ends a page, once it has taken the whole batch.
	PageBytes = parquet.DefaultDataPageSize
	// mostBufferedBytes bounds the pages that wait in memory for their dictionary to be complete.
	mostBufferedBytes = 16 << 20
)

// ChunkWriter writes one column of a row group, and gathers the statistics that arrow-go does not.
// Floats and UUIDs must go through WriteBatch. Byte arrays that do not get no statistics.
type ChunkWriter struct {
	file.ColumnChunkWriter
	isIndexed            bool
	levels, values, nans int64
	// topBitSeen says whether there were UUIDs with the top bit clear, and with it set.
	topBitSeen [2]bool
	bounds     *byteBounds
}

// WriteBatch takes the values side by side, without the NULLs. It cuts the batch to the size of a page.
func WriteBatch[T parquet.ColumnTypes](to *ChunkWriter, values []T, defined, repeated []int16) error {
	total, longest := pqfile.LengthsOf(values)
	if longest >= PageBytes {
		if err := to.endDictionary(); err != nil {
			return err
		}
	}
	rest := pqfile.LevelBatch[T]{values, defined, repeated}
	if total <= PageBytes {
		return writePart(to, rest)
	}
	if repeated == nil || !to.isIndexed {
		rest.Repeated = make([]int16, len(defined)) // Only a page index needs pages to end where rows do.
	}
	for len(rest.Defined) > 0 {
		levels, values := rest.Within(to.Descr().MaxDefinitionLevel(), 0, PageBytes, true)
		for levels < len(rest.Defined) && rest.Repeated[levels] > 0 {
			values += int(columns.BoolAsInt(rest.Defined[levels] == to.Descr().MaxDefinitionLevel()))
			levels++
		}
		part := pqfile.LevelBatch[T]{Values: rest.Values[:values], Defined: rest.Defined[:levels]}
		if repeated != nil {
			part.Repeated, repeated = repeated[:levels], repeated[levels:]
		}
		if err := writePart(to, part); err != nil {
			return err
		}
		rest = pqfile.LevelBatch[T]{rest.Values[values:], rest.Defined[levels:], rest.Repeated[levels:]}
	}
	return nil
}

func writePart[T parquet.ColumnTypes](to *ChunkWriter, batch pqfile.LevelBatch[T]) error {
	to.levels, to.values = to.levels+int64(len(batch.Defined)), to.values+int64(len(batch.Values))
	switch typed := any(batch.Values).(type) {
	case []float32:
		to.nans += countNaNs(typed)
	case []float64:
		to.nans += countNaNs(typed)
	case []parquet.ByteArray:
		to.bounds.add(typed, len(batch.Defined))
	case []parquet.FixedLenByteArray:
		to.observeFixed(typed)
	}
	before := to.TotalCompressedBytes()
	_, err := to.ColumnChunkWriter.(interface {
		WriteBatch(values []T, defined, repeated []int16) (int64, error)
	}).WriteBatch(batch.Values, batch.Defined, batch.Repeated)
	if err == nil && to.TotalCompressedBytes() > before {
		err = to.bounds.endPage()
	}
	if err == nil && to.TotalCompressedBytes() > mostBufferedBytes {
		err = to.endDictionary()
	}
	return err
}

// endDictionary has the next values written plainly. arrow-go panics if it cannot write the pages before them.
func (c *ChunkWriter) endDictionary() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			var isError bool
			if err, isError = cause.(error); !isError {
				err = fmt.Errorf("encoding Parquet: %v", cause)
			}
		}
	}()
	c.FallbackToPlain()
	return nil
}

func countNaNs[T float32 | float64](values []T) (nans int64) {
	for _, value := range values {
		nans += columns.BoolAsInt(math.IsNaN(float64(value)))
	}
	return nans
}

func (c *ChunkWriter) observeFixed(values []parquet.FixedLenByteArray) {
	switch c.Descr().LogicalType().(type) {
	case schema.Float16LogicalType:
		for _, value := range values {
			c.nans += columns.BoolAsInt(float16.FromLEBytes(value).IsNaN())
		}
	case schema.UUIDLogicalType:
		for _, value := range values {
			c.topBitSeen[value[0]>>7] = true
		}
	}
}

// hasDisputedOrder reports whether readers differ on the chunk's least and greatest value, so that
// some would skip rows by any bounds. Java puts NaN above all numbers, and compares UUIDs as signed.
func (c *ChunkWriter) hasDisputedOrder() bool {
	return c.nans > 0 || c.topBitSeen[0] && c.topBitSeen[1]
}

// setStatistics leaves a closed chunk with two bounds that hold for every reader, or with none.
func (c *ChunkWriter) setStatistics(footer *metadata.ColumnChunkMetaDataBuilder) error {
	chunk := footer.Contents().MetaData
	if chunk.Statistics == nil {
		if c.levels != chunk.NumValues {
			return nil
		}
		footer.SetStats(metadata.EncodedStatistics{HasNullCount: true, NullCount: c.levels - c.values})
	}
	stats := chunk.Statistics
	if c.bounds != nil {
		if err := c.bounds.finish(); err != nil {
			return err
		}
		stats.MinValue, stats.MaxValue = c.bounds.chunk.shortened()
		stats.IsMinValueExact, stats.IsMaxValueExact = new(isExact(c.bounds.chunk.least)), new(isExact(c.bounds.chunk.greatest))
	}
	if c.Type() == parquet.Types.Float || c.Type() == parquet.Types.Double {
		stats.NanCount = new(c.nans)
	}
	if stats.MinValue == nil || stats.MaxValue == nil || c.hasDisputedOrder() {
		stats.MinValue, stats.MaxValue, stats.Min, stats.Max, stats.IsMinValueExact, stats.IsMaxValueExact = nil, nil, nil, nil, nil, nil
	}
	return nil
}
