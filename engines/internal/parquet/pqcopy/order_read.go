package pqcopy

import (
	"maps"
	"math"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// maxDistinct is the cardinality above which sorting by a column makes runs that are too short to help.
const maxDistinct = math.MaxUint16 - 1

// maxSortColumns limits the work on a wide table, which could have many columns that hold only one value or
// NULL.
const maxSortColumns = 32

// ReadOrder returns an order that sorts by the lowest-cardinality columns first. That gives the longest runs of
// equal values, which Parquet encodes compactly and readers scan quickly.
func ReadOrder(table columns.Schema) Order { return readOrder(table.Primitives()) }

type readOrder []columns.Path

// codedColumn is a dictionary-encoded column. Codes are assigned in order of first appearance, and NULL is 0.
type codedColumn struct {
	kind  columns.Kind
	ints  map[int64]uint16
	texts map[string]uint16
	codes []uint16
}

// codeColumn returns nil for a column with more than the given number of distinct values.
func codeColumn(from bufferedRows, field columns.Field, limit int) (*codedColumn, error) {
	column := &codedColumn{kind: field.Kind, ints: map[int64]uint16{}, texts: map[string]uint16{}}
	err := from.each(field, clusterPrefixBytes, func(_ int, values *columns.Vector) bool {
		for row := 0; row < values.Len() && column.distinct() <= limit; row++ {
			column.codes = append(column.codes, column.code(values, row))
		}
		return column.distinct() <= limit
	})
	if err != nil || column.distinct() > limit {
		return nil, err
	}
	return column, nil
}

func (c *codedColumn) distinct() int { return len(c.ints) + len(c.texts) }

func (c *codedColumn) code(vector *columns.Vector, row int) (code uint16) {
	switch next := uint16(c.distinct() + 1); {
	case vector.IsNull(row):
	case c.kind.IsInt():
		if code = c.ints[vector.Ints[row]]; code == 0 {
			code, c.ints[vector.Ints[row]] = next, next
		}
	default:
		if code = c.texts[string(vector.Bytes(row))]; code == 0 {
			code, c.texts[string(vector.Bytes(row))] = next, next
		}
	}
	return code
}

// ranks returns each code's position in value order. Sorting by rank instead of by code also keeps each page's
// min and max close together.
func (c *codedColumn) ranks() []int {
	ranks, next := make([]int, c.distinct()+1), 1
	for _, value := range slices.Sorted(maps.Keys(c.ints)) {
		ranks[c.ints[value]], next = next, next+1
	}
	for _, value := range slices.Sorted(maps.Keys(c.texts)) {
		ranks[c.texts[value]], next = next, next+1
	}
	return ranks
}

func (o readOrder) workingBytes(from bufferedRows) int64 {
	return int64(from.count) * int64(2*min(len(o), maxSortColumns+1)+4)
}

// chooseColumns returns the columns that are worth sorting by, lowest cardinality first. It encodes one column
// at a time.
func (o readOrder) chooseColumns(from bufferedRows) (by []*codedColumn, err error) {
	limit := min(from.count/2, maxDistinct)
	for _, path := range o {
		if from.byID[path.Leaf().ID] == nil {
			continue
		}
		column, err := codeColumn(from, path.Leaf(), limit)
		if err != nil {
			return nil, err
		}
		if column == nil || slices.Min(column.codes) == slices.Max(column.codes) {
			continue
		}
		by = append(by, column)
		slices.SortStableFunc(by, func(a, b *codedColumn) int { return a.distinct() - b.distinct() })
		// Once there are as many combinations as rows, a further column would only shuffle them.
		useful := 0
		for combinations := 1; useful < min(len(by), maxSortColumns) && combinations*by[useful].distinct() <= from.count/2; useful++ {
			combinations *= by[useful].distinct()
		}
		if useful < len(by) {
			limit = by[useful].distinct() - 1 // A column with as many values would come after this one.
		}
		by = slices.Delete(by, useful, len(by))
	}
	return by, nil
}

func (o readOrder) sort(rows []int32, from bufferedRows) error {
	by, err := o.chooseColumns(from)
	if err != nil {
		return err
	}
	spare := make([]int32, len(rows))
	for _, column := range slices.Backward(by) {
		ranks := column.ranks()
		starts := make([]int, len(ranks)+1)
		for _, row := range rows {
			starts[ranks[column.codes[row]]+1]++
		}
		for rank := range ranks {
			starts[rank+1] += starts[rank]
		}
		for _, row := range rows {
			start := &starts[ranks[column.codes[row]]]
			spare[*start] = row
			*start++
		}
		copy(rows, spare)
	}
	return nil
}
