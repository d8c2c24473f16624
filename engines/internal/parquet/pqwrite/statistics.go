package pqwrite

import (
	"bytes"
	"cmp"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Statistics describes the values of a page or a column chunk. It keeps bounds only where every reader agrees on them.
type Statistics struct {
	column *schema.Column
	// compare orders two values, which have no length prefix. It is nil for a type that gets no bounds.
	compare func(a, b []byte) int
	// least and greatest are nil until there is a value. They are cut to maxBoundBytes+1, which still shows whether
	// they were too long.
	least, greatest     []byte
	levels, nulls, nans int64
}

// NewStatistics returns the statistics of no values.
func NewStatistics(column *schema.Column) *Statistics {
	return &Statistics{column: column, compare: orderOf(column)}
}

func orderOf(column *schema.Column) func(a, b []byte) int {
	_, isFloat16 := column.LogicalType().(schema.Float16LogicalType)
	switch physical, isSigned := column.PhysicalType(), column.SortOrder() == schema.SortSIGNED; {
	case column.SortOrder() == schema.SortUNKNOWN || isFloat16 || column.TypeLength() > maxBoundBytes:
		return nil
	case physical == parquet.Types.Int32 && isSigned:
		return compareAs[int32]
	case physical == parquet.Types.Int32:
		return compareAs[uint32]
	case physical == parquet.Types.Int64 && isSigned:
		return compareAs[int64]
	case physical == parquet.Types.Int64:
		return compareAs[uint64]
	case physical == parquet.Types.Float:
		return compareAs[float32]
	case physical == parquet.Types.Double:
		return compareAs[float64]
	case physical == parquet.Types.Boolean || !isSigned:
		return bytes.Compare
	case physical == parquet.Types.FixedLenByteArray: // A decimal, in two's complement.
		return func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) }
	}
	return nil
}

type number interface {
	int32 | uint32 | int64 | uint64 | float32 | float64
}

func compareAs[T number](a, b []byte) int {
	return cmp.Compare(pqfile.AsNumbers[T](a)[0], pqfile.AsNumbers[T](b)[0])
}

// Descr returns the column.
func (s *Statistics) Descr() *schema.Column { return s.column }

// Write adds a batch.
func (s *Statistics) Write(batch pqfile.PlainBatch) error {
	s.addLevels(batch.DefLevels)
	s.addValues(batch.Values)
	return nil
}

func (s *Statistics) addLevels(defLevels []int16) {
	s.levels += int64(len(defLevels))
	s.nulls += int64(len(defLevels) - pqfile.CountLevel(defLevels, s.column.MaxDefinitionLevel()))
}

func (s *Statistics) addValues(values []byte) {
	if s.compare == nil || len(values) == 0 {
		return
	}
	switch physical, isSigned := s.column.PhysicalType(), s.column.SortOrder() == schema.SortSIGNED; {
	case physical == parquet.Types.Int32 && isSigned:
		addNumbers[int32](s, values)
	case physical == parquet.Types.Int64 && isSigned:
		addNumbers[int64](s, values)
	case physical == parquet.Types.Float:
		addNumbers[float32](s, values)
	case physical == parquet.Types.Double:
		addNumbers[float64](s, values)
	default:
		s.addOneByOne(values)
	}
}

// addNumbers may leave a NaN as a bound, but values with a NaN among them get no bounds.
func addNumbers[T number](s *Statistics, plain []byte) {
	values := pqfile.AsNumbers[T](plain)
	least, greatest := 0, 0
	low, high := values[0], values[0]
	for i, value := range values {
		switch {
		case value < low:
			least, low = i, value
		case value > high:
			greatest, high = i, value
		case math.IsNaN(float64(value)):
			s.nans++
		}
	}
	width := len(plain) / len(values)
	s.widen(plain[least*width:][:width], plain[greatest*width:][:width])
}

func (s *Statistics) addOneByOne(values []byte) {
	width, prefix := pqfile.PlainWidth(s.column), 0
	if width == 0 {
		prefix = pqfile.LengthBytes
	}
	least := values[prefix:pqfile.PlainSize(values, width)]
	greatest := least
	for len(values) > 0 {
		size := pqfile.PlainSize(values, width)
		if value := values[prefix:size]; s.compare(value, greatest) > 0 {
			greatest = value
		} else if s.compare(value, least) < 0 {
			least = value
		}
		values = values[size:]
	}
	s.widen(least, greatest)
}

func (s *Statistics) widen(least, greatest []byte) {
	least, greatest = least[:min(len(least), maxBoundBytes+1)], greatest[:min(len(greatest), maxBoundBytes+1)]
	if s.least == nil || s.compare(least, s.least) < 0 {
		s.least = append([]byte{}, least...)
	}
	if s.greatest == nil || s.compare(greatest, s.greatest) > 0 {
		s.greatest = append([]byte{}, greatest...)
	}
}

func (s *Statistics) add(other *Statistics) {
	s.levels, s.nulls, s.nans = s.levels+other.levels, s.nulls+other.nulls, s.nans+other.nans
	if other.least != nil {
		s.widen(other.least, other.greatest)
	}
}

// Nulls is the number of levels that have no value.
func (s *Statistics) Nulls() int64 { return s.nulls }

// IsStrictlyWithin reports whether the values lie between two bounds, and equal neither.
func (s *Statistics) IsStrictlyWithin(least, greatest []byte) bool {
	return s.compare != nil && s.compare(least, greatest) <= 0 && isExact(least) && isExact(greatest) &&
		(s.least == nil || s.compare(least, s.least) < 0 && s.compare(s.greatest, greatest) < 0)
}

// hasAmbiguousOrder reports whether readers would disagree on the least and greatest value, so that any bounds would
// make some reader skip rows wrongly. Java sorts NaN above all numbers, and compares UUIDs as signed.
func (s *Statistics) hasAmbiguousOrder() bool {
	_, isUUID := s.column.LogicalType().(schema.UUIDLogicalType)
	return s.nans > 0 || isUUID && s.least != nil && s.least[0]>>7 != s.greatest[0]>>7
}

func (s *Statistics) isFloat() bool {
	return s.column.PhysicalType() == parquet.Types.Float || s.column.PhysicalType() == parquet.Types.Double
}

// encode has both bounds or neither.
func (s *Statistics) encode() *metadata.EncodedStatistics {
	encoded := &metadata.EncodedStatistics{
		HasNullCount: true, NullCount: s.nulls, AllNullValue: s.nulls == s.levels, Signed: s.column.SortOrder() == schema.SortSIGNED,
	}
	if s.least == nil || s.hasAmbiguousOrder() {
		return encoded
	}
	lower, upper := shortBounds(s.least, s.greatest)
	if s.isFloat() {
		lower, upper = signZero(lower, 0x80), signZero(upper, 0)
	}
	if upper != nil {
		encoded.Min, encoded.Max, encoded.HasMin, encoded.HasMax = lower, upper, true, true
	}
	return encoded
}

// signZero gives a float that is zero this sign bit. The two zeros compare as equal here, and not in every reader.
func signZero(float []byte, sign byte) []byte {
	zero := make([]byte, len(float))
	if last := len(float) - 1; bytes.Equal(float[:last], zero[:last]) && float[last]&0x7f == 0 {
		return append(zero[:last], sign)
	}
	return float
}

func (s *Statistics) writeTo(footer *metadata.ColumnChunkMetaDataBuilder) {
	footer.SetStats(*s.encode())
	stored := footer.Contents().MetaData.Statistics
	if stored.MinValue != nil {
		stored.IsMinValueExact, stored.IsMaxValueExact = new(isExact(s.least)), new(isExact(s.greatest))
	}
	if s.isFloat() {
		stored.NanCount = new(s.nans)
	}
}
