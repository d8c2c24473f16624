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
	// PageBytes is the size at which arrow-go ends a page. It only checks after each whole batch.
	PageBytes = parquet.DefaultDataPageSize
	// maxBufferedBytes bounds the pages that wait in memory for their dictionary to be complete.
	maxBufferedBytes = 16 << 20
)

// ChunkWriter writes one column chunk, and collects the statistics that arrow-go does not. Floats and UUIDs must
// be written with this package's WriteBatch. Byte arrays that are written any other way get no statistics.
type ChunkWriter struct {
	file.ColumnChunkWriter
	isIndexed            bool
	levels, values, nans int64
	// topBitSeen says whether there were UUIDs with the top bit clear, and with it set.
	topBitSeen [2]bool
	bounds     *byteBounds
	// dictionaryLimit is the size at which arrow-go gives up a dictionary. It is zero once the dictionary has been judged.
	dictionaryLimit int64
}

// WriteBatch writes values with their definition and repetition levels. The values are dense: there are no
// entries for NULLs. A batch that is larger than a page is split.
func WriteBatch[T parquet.ColumnTypes](to *ChunkWriter, values []T, defLevels, repLevels []int16) error {
	total, longest := pqfile.ByteArrayLengths(values)
	if longest >= PageBytes {
		if err := to.endDictionary(); err != nil {
			return err
		}
	}
	rest := pqfile.LevelBatch[T]{Values: values, DefLevels: defLevels, RepLevels: repLevels}
	if total <= PageBytes {
		return writePart(to, rest)
	}
	if repLevels == nil || !to.isIndexed {
		rest.RepLevels = make([]int16, len(defLevels)) // Only a page index needs pages to end where rows do.
	}
	for len(rest.DefLevels) > 0 {
		levels, values := rest.PrefixWithin(to.Descr().MaxDefinitionLevel(), 0, PageBytes, true)
		for levels < len(rest.DefLevels) && rest.RepLevels[levels] > 0 {
			values += int(columns.BoolAsInt(rest.DefLevels[levels] == to.Descr().MaxDefinitionLevel()))
			levels++
		}
		part := pqfile.LevelBatch[T]{Values: rest.Values[:values], DefLevels: rest.DefLevels[:levels]}
		if repLevels != nil {
			part.RepLevels, repLevels = repLevels[:levels], repLevels[levels:]
		}
		if err := writePart(to, part); err != nil {
			return err
		}
		rest = pqfile.LevelBatch[T]{Values: rest.Values[values:], DefLevels: rest.DefLevels[levels:], RepLevels: rest.RepLevels[levels:]}
	}
	return nil
}

func writePart[T parquet.ColumnTypes](to *ChunkWriter, batch pqfile.LevelBatch[T]) error {
	to.levels, to.values = to.levels+int64(len(batch.DefLevels)), to.values+int64(len(batch.Values))
	switch typed := any(batch.Values).(type) {
	case []float32:
		to.nans += countNaNs(typed)
	case []float64:
		to.nans += countNaNs(typed)
	case []parquet.ByteArray:
		to.bounds.add(typed, len(batch.DefLevels))
	case []parquet.FixedLenByteArray:
		to.observeFixed(typed)
	}
	before := to.TotalCompressedBytes()
	_, err := to.ColumnChunkWriter.(interface {
		WriteBatch(values []T, defLevels, repLevels []int16) (int64, error)
	}).WriteBatch(batch.Values, batch.DefLevels, batch.RepLevels)
	if err == nil && to.TotalCompressedBytes() > before {
		err = to.bounds.endPage()
	}
	if err == nil && (to.TotalCompressedBytes() > maxBufferedBytes || to.dictionaryWillOverflow()) {
		err = to.endDictionary()
	}
	return err
}

// dictionaryWillOverflow judges once, from the repeats among the first values, whether the column has too many distinct
// ones for a dictionary. Filling one only to give it up is most of the cost of writing such a column.
func (c *ChunkWriter) dictionaryWillOverflow() bool {
	const sampleValues = 4096
	if c.dictionaryLimit == 0 || c.values < sampleValues {
		return false
	}
	limit := c.dictionaryLimit
	c.dictionaryLimit = 0
	dictionary, isInUse := c.CurrentEncoder().(interface {
		NumEntries() int
		DictEncodedSize() int
	})
	if !isInUse {
		return false
	}
	// Among n values drawn from d, about n²/2d are repeats.
	entries, values := float64(dictionary.NumEntries()), float64(c.values)
	distinct := values * values / (2 * max(values-entries, 0.5))
	return distinct*float64(dictionary.DictEncodedSize())/entries > float64(limit)
}

// endDictionary switches from dictionary to PLAIN encoding. That flushes the buffered pages, and arrow-go panics
// if the write fails.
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

// hasAmbiguousOrder reports whether readers would disagree on the chunk's min and max, so that any bounds would
// make some reader skip rows wrongly. Java sorts NaN above all numbers, and compares UUIDs as signed.
func (c *ChunkWriter) hasAmbiguousOrder() bool {
	return c.nans > 0 || c.topBitSeen[0] && c.topBitSeen[1]
}

// setStatistics finalises a closed chunk's statistics. It writes both bounds if they are correct for every
// reader, and otherwise neither.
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
		stats.MinValue, stats.MaxValue = c.bounds.chunk.truncated()
		stats.IsMinValueExact, stats.IsMaxValueExact = new(isExact(c.bounds.chunk.minValue)), new(isExact(c.bounds.chunk.maxValue))
	}
	if c.Type() == parquet.Types.Float || c.Type() == parquet.Types.Double {
		stats.NanCount = new(c.nans)
	}
	if stats.MinValue == nil || stats.MaxValue == nil || c.hasAmbiguousOrder() {
		stats.MinValue, stats.MaxValue, stats.Min, stats.Max, stats.IsMinValueExact, stats.IsMaxValueExact = nil, nil, nil, nil, nil, nil
	}
	return nil
}
