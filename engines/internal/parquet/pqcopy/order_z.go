package pqcopy

import (
	"math/rand/v2"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// zSamples is how many values of a column mark out its range, which gives each row up to 14 bits from it.
const zSamples = 1 << 14

// ZOrder returns an order in which rows that are close in all the columns are close together.
// It goes by a value's rank and not its bits, so that skewed columns and text count for as much as any.
func ZOrder(by []columns.Column) Order { return zOrder(by) }

type zOrder []columns.Column

func (z zOrder) workingBytes(from heldRows) int64 {
	bytes := int64(from.count) * placedSize
	for _, column := range z {
		bytes += from.bytesOf(column.Path.Leaf(), clusteredBytes)
	}
	return bytes
}

func (z zOrder) sort(rows []int32, from heldRows) error {
	var values []*columns.Vector
	var marks [][]columns.Value
	for _, column := range z {
		if from.byID[column.Path.Leaf().ID] == nil {
			continue
		}
		all, err := from.all(column.Path.Leaf(), clusteredBytes)
		if err != nil {
			return err
		}
		values, marks = append(values, all), append(marks, sampleOf(all))
	}
	ranks := make([]int, len(marks))
	sortBy(rows, func(row int32) (key uint64) {
		for i := range marks {
			if ranks[i] = 0; !values[i].IsNull(int(row)) {
				ranks[i] = middleRank(marks[i], values[i].Value(int(row)))
			}
		}
		for bit, used := zSamples/2, len(ranks); bit > 0 && used <= 64; bit, used = bit/2, used+len(ranks) {
			for _, rank := range ranks {
				key = key<<1 | uint64(columns.BoolAsInt(rank&bit != 0))
			}
		}
		return key
	}, nil)
	return nil
}

func sampleOf(values *columns.Vector) []columns.Value {
	random := rand.New(rand.NewPCG(1, 2))
	sample := make([]columns.Value, zSamples-1)
	for i := range sample {
		sample[i] = values.Value(random.IntN(values.Len()))
	}
	slices.SortFunc(sample, columns.Value.Compare)
	return sample
}

// middleRank puts a value that many rows share in the middle of its range, so that a column with
// two values splits at the first bit.
func middleRank(marks []columns.Value, value columns.Value) int {
	first, found := slices.BinarySearchFunc(marks, value, columns.Value.Compare)
	if !found {
		return first
	}
	equal, _ := slices.BinarySearchFunc(marks[first:], value, func(mark, value columns.Value) int { return 2*mark.Compare(value) - 1 })
	return first + equal/2
}
