package columns

import (
	"math/rand/v2"
	"slices"
)

// zSamples is how many values of a column mark out its range, which gives each row up to 14 bits from it.
const zSamples = 1 << 14

// ZOrder returns an order in which rows that are close in all the columns are close together.
// It goes by a value's rank and not its bits, so that skewed columns and text count for as much as any.
func ZOrder(by []Column) Order { return &zOrder{by: by, values: make([]Vector, len(by))} }

type zOrder struct {
	by     []Column
	values []Vector
}

func (z *zOrder) columns() []Column { return z.by }

func (z *zOrder) add(vectors []*Vector, wanted []bool) {
	for i, vector := range vectors {
		for row, isWanted := range wanted {
			if isWanted && vector.IsNull(row) {
				z.values[i].Append(z.by[i].Kind(), nil)
			} else if isWanted {
				value := vector.Value(row)
				z.values[i].Append(z.by[i].Kind(), &value)
			}
		}
	}
}

func (z *zOrder) bytesPerRow() int64 {
	bytes := placedSize
	for _, values := range z.values {
		bytes += 9 + len(values.data)/max(values.Len(), 1)
	}
	return int64(bytes)
}

func (z *zOrder) sort(rows []int32) {
	if len(rows) == 0 {
		return
	}
	marks := make([][]Value, len(z.values))
	for i := range z.values {
		random := rand.New(rand.NewPCG(1, 2))
		for range zSamples - 1 {
			marks[i] = append(marks[i], z.values[i].Value(random.IntN(len(rows))))
		}
		slices.SortFunc(marks[i], Value.Compare)
	}
	ranks := make([]int, len(marks))
	sortBy(rows, func(row int32) (key uint64) {
		for i := range marks {
			if ranks[i] = 0; !z.values[i].IsNull(int(row)) {
				ranks[i] = middleRank(marks[i], z.values[i].Value(int(row)))
			}
		}
		for bit, used := zSamples/2, len(ranks); bit > 0 && used <= 64; bit, used = bit/2, used+len(ranks) {
			for _, rank := range ranks {
				key = key<<1 | uint64(boolAsInt(rank&bit != 0))
			}
		}
		return key
	}, nil)
	for i := range z.values {
		z.values[i].reset()
	}
}

// middleRank puts a value that many rows share in the middle of its range, so that a column with
// two values splits at the first bit.
func middleRank(marks []Value, value Value) int {
	first, found := slices.BinarySearchFunc(marks, value, Value.Compare)
	if !found {
		return first
	}
	equal, _ := slices.BinarySearchFunc(marks[first:], value, func(mark, value Value) int { return 2*mark.Compare(value) - 1 })
	return first + equal/2
}
