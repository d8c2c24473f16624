package pqcopy

import (
	"maps"
	"math"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// mostDistinct is the number of values past which sorting by a column makes no runs worth having.
const mostDistinct = math.MaxUint16 - 1

// mostSortColumns bounds the work on a wide table, where columns of one value and NULL could be many.
const mostSortColumns = 32

// ReadOrder returns an order by the columns with the fewest distinct values first. That makes the
// longest runs of equal values, which is what Parquet's encodings and its readers are quick at.
func ReadOrder(table columns.Schema) Order { return readOrder(table.Primitives()) }

type readOrder []columns.Path

// codedColumn numbers a column's values as they come. NULL is 0.
type codedColumn struct {
	kind  columns.Kind
	ints  map[int64]uint16
	texts map[string]uint16
	codes []uint16
}

// codeColumn returns nil for a column with more than the given number of distinct values.
func codeColumn(from heldRows, field columns.Field, most int) (*codedColumn, error) {
	column := &codedColumn{kind: field.Kind, ints: map[int64]uint16{}, texts: map[string]uint16{}}
	err := from.each(field, clusteredBytes, func(_ int, values *columns.Vector) bool {
		for row := 0; row < values.Len() && column.distinct() <= most; row++ {
			column.codes = append(column.codes, column.code(values, row))
		}
		return column.distinct() <= most
	})
	if err != nil || column.distinct() > most {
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

// ranks gives each code its value's place, so that the bounds of pages are narrow too.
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

func (o readOrder) workingBytes(from heldRows) int64 {
	return int64(from.count) * int64(2*min(len(o), mostSortColumns+1)+4)
}

// choose codes one column at a time, and keeps only those that are worth sorting by, in their order.
func (o readOrder) choose(from heldRows) (by []*codedColumn, err error) {
	most := min(from.count/2, mostDistinct)
	for _, path := range o {
		if from.byID[path.Leaf().ID] == nil {
			continue
		}
		column, err := codeColumn(from, path.Leaf(), most)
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
		for combinations := 1; useful < min(len(by), mostSortColumns) && combinations*by[useful].distinct() <= from.count/2; useful++ {
			combinations *= by[useful].distinct()
		}
		if useful < len(by) {
			most = by[useful].distinct() - 1 // A column with as many values would come after this one.
		}
		by = slices.Delete(by, useful, len(by))
	}
	return by, nil
}

func (o readOrder) sort(rows []int32, from heldRows) error {
	by, err := o.choose(from)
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
