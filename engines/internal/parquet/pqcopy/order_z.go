package pqcopy

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// zSamples is how many values are sampled to find a column's quantiles. Each column contributes up to 14 bits to
// a row's key.
const zSamples = 1 << 14

// ZOrder returns an order that keeps rows together if they are close in all of the columns. It interleaves the
// bits of each value's rank, not of the value itself, so that skewed columns and text get the same weight as any
// other.
func ZOrder(by []columns.Column) Order { return zOrder(by) }

type zOrder []columns.Column

func (z zOrder) workingBytes(from bufferedRows) int64 {
	bytes := int64(from.count) * 8
	for _, column := range z {
		bytes += from.bytesOf(column.Path.Leaf(), clusterPrefixBytes)
	}
	return bytes
}

func (z zOrder) fit(sample bufferedRows, _ int64) (keyMaker, error) {
	var fields []columns.Field
	var quantiles [][]columns.Value
	for _, column := range z {
		if field := column.Path.Leaf(); sample.byID[field.ID] != nil {
			all, err := sample.all(field, clusterPrefixBytes)
			if err != nil {
				return nil, err
			}
			fields, quantiles = append(fields, field), append(quantiles, sampleOf(all))
		}
	}
	return func(from bufferedRows) (_ func([]byte, int) []byte, err error) {
		values, ranks := make([]*columns.Vector, len(fields)), make([]int, len(fields))
		for i := 0; err == nil && i < len(fields); i++ {
			values[i], err = from.all(fields[i], clusterPrefixBytes)
		}
		return func(key []byte, row int) []byte {
			for i := range ranks {
				if ranks[i] = 0; !values[i].IsNull(row) {
					ranks[i] = middleRank(quantiles[i], values[i].Value(row))
				}
			}
			return binary.BigEndian.AppendUint64(key, interleave(ranks))
		}, err
	}, nil
}

func interleave(ranks []int) (bits uint64) {
	for bit, used := zSamples/2, len(ranks); bit > 0 && used <= 64; bit, used = bit/2, used+len(ranks) {
		for _, rank := range ranks {
			bits = bits<<1 | uint64(columns.BoolAsInt(rank&bit != 0))
		}
	}
	return bits
}

func sampleOf(values *columns.Vector) []columns.Value {
	random := rand.New(rand.NewPCG(1, 2))
	sample := make([]columns.Value, zSamples-1)
	for i := range sample {
		sample[i] = values.Value(random.IntN(values.Len()))
		sample[i].Bytes = bytes.Clone(sample[i].Bytes)
	}
	slices.SortFunc(sample, columns.Value.Compare)
	return sample
}

// middleRank puts a value that many rows share in the middle of its range, so that a column with
// two values splits at the first bit.
func middleRank(quantiles []columns.Value, value columns.Value) int {
	first := countBelow(quantiles, value, 0)
	if first == len(quantiles) || quantiles[first].Compare(value) > 0 {
		return first
	}
	return (first + countBelow(quantiles, value, 1)) / 2
}

// countBelow counts the quantiles that compare to the value as less than limit. Unlike slices.BinarySearchFunc, it makes no
// call for most comparisons.
func countBelow(quantiles []columns.Value, value columns.Value, limit int) int {
	low, high := 0, len(quantiles)
	for low < high {
		middle := (low + high) / 2
		if mark := &quantiles[middle]; mark.Int < value.Int || mark.Int == value.Int && bytes.Compare(mark.Bytes, value.Bytes) < limit {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
