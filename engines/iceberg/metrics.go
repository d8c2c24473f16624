package iceberg

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/internal/columns"
)

const metricsProperty = "write.metadata.metrics."

// withMetrics records the column metrics that the table's metrics modes allow. Users turn bounds off to keep a
// column's values out of the manifests.
//
// Bounds are always written together with the NULL and NaN counts. Java treats a missing count as zero when it
// decides whether a DELETE matches every row of a file.
func (t *loadedTable) withMetrics(file *iceberg.DataFileBuilder, summary *columns.Summary) *iceberg.DataFileBuilder {
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, column := range summary.Columns {
		field, exists := t.schema.FindFieldByID(column.ID)
		name, _ := t.schema.FindColumnName(column.ID)
		mode := strings.ToLower(t.properties.Get(metricsProperty+"column."+name, t.properties.Get(metricsProperty+"default", "truncate(16)")))
		if !exists || mode == "none" {
			continue
		}
		sizes[column.ID], values[column.ID], nulls[column.ID] = column.Bytes, summary.Rows, column.Nulls
		if column.Type.Kind.IsFloat() {
			nans[column.ID] = column.NaNs
		}
		if least, greatest := encodeBounds(column, field.Type, boundLength(mode)); least != nil && greatest != nil {
			lower[column.ID], upper[column.ID] = least, greatest
		}
	}
	return file.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(summary.Offsets)
}

// boundLength returns the length to which a metrics mode truncates bounds, or 0 if the mode records no bounds.
func boundLength(mode string) (length int) {
	if mode == "full" {
		return math.MaxInt
	}
	_, _ = fmt.Sscanf(mode, "truncate(%d)", &length) // The other modes keep none.
	return length
}

func encodeBounds(column columns.ColumnSummary, of iceberg.Type, length int) (lower, upper []byte) {
	if !column.HasBounds || column.Type.Kind != convertType(of).Kind || length < 1 {
		return nil, nil
	}
	least, greatest := encodeBound(column.Min, of, true), encodeBound(column.Max, of, false)
	switch of.(type) {
	case iceberg.StringType:
		return truncateText(least, greatest, length)
	case iceberg.BinaryType:
		return least[:min(length, len(least))], roundUp(greatest, length, math.MaxUint8)
	case iceberg.UUIDType:
		return uuidBounds(least, greatest)
	}
	return least, greatest
}

// uuidBounds takes the least and greatest UUID by their bytes, and returns bounds that also hold
// in Java, which compares each half as a signed number.
func uuidBounds(least, greatest []byte) (lower, upper []byte) {
	if len(least) != len(uuid.Nil) || len(greatest) != len(uuid.Nil) {
		return nil, nil
	} else if bytes.Equal(least, greatest) {
		return least, greatest
	}
	// Widen the high halves by one. No value then ties with a bound on the high half, so the sign of the low half
	// does not matter.
	below, above := binary.BigEndian.Uint64(least)-1, binary.BigEndian.Uint64(greatest)+1
	if sign := uint64(least[0] >> 7); below>>63 != sign || above>>63 != sign || greatest[0]>>7 != least[0]>>7 {
		return nil, nil
	}
	return append(binary.BigEndian.AppendUint64(nil, below), least[8:]...), append(binary.BigEndian.AppendUint64(nil, above), greatest[8:]...)
}

// mayMissLongValues reports whether a file's bounds for a column may exclude values of over 4,096 bytes. PyIceberg
// and onerow's first release derived them from row group statistics, and either skipped a row group that had no
// bound or treated its bound as empty.
func mayMissLongValues(stored iceberg.DataFile, field columns.Field) bool {
	return (field.Kind == columns.Text || field.Kind == columns.Binary) &&
		(len(stored.SplitOffsets()) != 1 || len(stored.UpperBoundValues()[field.ID]) == 0)
}

// recordedBounds returns the reliable part of a manifest entry's metrics for a field.
func recordedBounds(stored iceberg.DataFile, field columns.Field) columns.Bounds {
	nulls, counted := stored.NullValueCounts()[field.ID]
	bounds := columns.Bounds{NoNulls: counted && nulls == 0, AllNull: counted && nulls == stored.Count()}
	if !mayMissLongValues(stored, field) {
		bounds.Min = decodeBound(stored.LowerBoundValues()[field.ID], field.Type)
		bounds.Max = decodeBound(stored.UpperBoundValues()[field.ID], field.Type)
	}
	return bounds
}

// withCopiedMetrics gives a byte-for-byte copy the metrics of its source, except for bounds that may be wrong.
func withCopiedMetrics(file *iceberg.DataFileBuilder, source iceberg.DataFile, schema columns.Schema) *iceberg.DataFileBuilder {
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, path := range schema.Primitives() {
		field := path.Leaf()
		least, greatest := source.LowerBoundValues()[field.ID], source.UpperBoundValues()[field.ID]
		_, nansCounted := source.NaNValueCounts()[field.ID]
		switch {
		case least == nil || greatest == nil || mayMissLongValues(source, field):
		case field.Kind.IsFloat() && !nansCounted:
		case field.Kind == columns.UUID && !bytes.Equal(least, greatest):
		default:
			lower[field.ID], upper[field.ID] = least, greatest
		}
	}
	return file.ColumnSizes(source.ColumnSizes()).ValueCounts(source.ValueCounts()).SplitOffsets(source.SplitOffsets()).
		NullValueCounts(source.NullValueCounts()).NaNValueCounts(source.NaNValueCounts()).
		LowerBoundValues(lower).UpperBoundValues(upper)
}

func truncateText(least, greatest []byte, length int) (lower, upper []byte) {
	if !utf8.Valid(least) || !utf8.Valid(greatest) {
		return nil, nil
	}
	// Never increment a code point into the surrogate range, which is not valid in UTF-8.
	const maxIncremented = 0xD7FF
	first, last := []rune(string(least)), roundUp([]rune(string(greatest)), length, maxIncremented)
	if last == nil {
		return nil, nil
	}
	return []byte(string(first[:min(length, len(first))])), []byte(string(last))
}

// roundUp truncates an upper bound. It returns at most length units that sort at or after the value, or nil if
// that is impossible.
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
