package iceberg

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/columns"
)

const metricsProperty = "write.metadata.metrics."

// withMetrics records as much about each column as the table's metrics settings allow. People
// turn bounds off to keep a column's values out of the manifests.
func (t *loadedTable) withMetrics(file *iceberg.DataFileBuilder, summary *columns.Summary) *iceberg.DataFileBuilder {
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, column := range summary.Columns {
		field, exists := t.schema.FindFieldByID(column.ID)
		name, _ := t.schema.FindColumnName(column.ID)
		mode := strings.ToLower(t.properties.Get(metricsProperty+"column."+name, t.properties.Get(metricsProperty+"default", "truncate(16)")))
		if !exists || mode == "none" {
			continue
		}
		sizes[column.ID], values[column.ID] = column.Bytes, summary.Rows
		if column.Nulls >= 0 {
			nulls[column.ID] = column.Nulls
		}
		length := math.MaxInt
		if _, err := fmt.Sscanf(mode, "truncate(%d)", &length); !column.Bounded || column.Type.Kind != convertType(field.Type).Kind || err != nil && mode != "full" || length < 1 {
			continue
		}
		least, greatest := encodeBound(column.Min, field.Type, true), encodeBound(column.Max, field.Type, false)
		switch field.Type.(type) {
		case iceberg.StringType:
			least, greatest = truncateText(least, greatest, length)
		case iceberg.BinaryType:
			least, greatest = least[:min(length, len(least))], roundUp(greatest, length, math.MaxUint8)
		}
		if least != nil && greatest != nil {
			lower[column.ID], upper[column.ID] = least, greatest
		}
	}
	return file.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).
		LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(summary.Offsets)
}

func truncateText(least, greatest []byte, length int) (lower, upper []byte) {
	if !utf8.Valid(least) || !utf8.Valid(greatest) {
		return nil, nil
	}
	// No letter is raised past the one before the surrogates, which are not letters.
	const highestRaised = 0xD7FF
	first, last := []rune(string(least)), roundUp([]rune(string(greatest)), length, highestRaised)
	if last == nil {
		return nil, nil
	}
	return []byte(string(first[:min(length, len(first))])), []byte(string(last))
}

// roundUp returns at most length units that sort at or after the value, or nil if there are none.
func roundUp[Unit byte | rune](value []Unit, length int, highest Unit) []Unit {
	if len(value) <= length {
		return value
	}
	for end := length; end > 0; end-- {
		if value[end-1] < highest {
			return append(slices.Clone(value[:end-1]), value[end-1]+1)
		}
	}
	return nil
}
