package columns

import (
	"maps"
	"math"
	"slices"
)

// mostDistinct is the number of values past which sorting by a column makes no runs worth having.
const mostDistinct = math.MaxUint16

// ReadOrder returns an order by the columns with the fewest distinct values first. That makes the
// longest runs of equal values, which is what Parquet's encodings and its readers are quick at.
func ReadOrder(table Schema) Order {
	order := new(readOrder)
	for _, path := range table.Primitives() {
		order.all = append(order.all, Column{Path: path})
	}
	order.reset()
	return order
}

type readOrder struct {
	all []Column
	// coded holds the columns that have not yet shown too many values.
	coded []*codedColumn
}

// codedColumn numbers a column's values as they come. NULL is 0.
type codedColumn struct {
	Column
	ints  map[int64]uint16
	texts map[string]uint16
	codes []uint16
}

func (o *readOrder) reset() {
	o.coded = nil
	for _, column := range o.all {
		o.coded = append(o.coded, &codedColumn{Column: column, ints: map[int64]uint16{}, texts: map[string]uint16{}})
	}
}

func (o *readOrder) columns() []Column {
	o.coded = slices.DeleteFunc(o.coded, (*codedColumn).overflows)
	wanted := make([]Column, len(o.coded))
	for i, column := range o.coded {
		wanted[i] = column.Column
	}
	return wanted
}

func (c *codedColumn) distinct() int   { return len(c.ints) + len(c.texts) }
func (c *codedColumn) overflows() bool { return c.distinct() >= mostDistinct }

func (o *readOrder) add(vectors []*Vector, wanted []bool) {
	for i, column := range o.coded {
		for row := 0; row < len(wanted) && !column.overflows(); row++ {
			if wanted[row] {
				column.codes = append(column.codes, column.code(vectors[i], row))
			}
		}
	}
}

func (c *codedColumn) code(vector *Vector, row int) (code uint16) {
	switch next := uint16(c.distinct() + 1); {
	case vector.IsNull(row):
	case c.Kind().IsInt():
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

func (o *readOrder) bytesPerRow() int64 { return int64(2*len(o.coded) + 4) }

func (o *readOrder) sort(rows []int32) {
	by := slices.DeleteFunc(o.coded, (*codedColumn).overflows)
	slices.SortStableFunc(by, func(a, b *codedColumn) int { return a.distinct() - b.distinct() })
	// Once there are as many combinations as rows, a further column would only shuffle them.
	useful := 0
	for combinations := 1; useful < len(by) && combinations*by[useful].distinct() <= len(rows)/2; useful++ {
		combinations *= max(by[useful].distinct(), 1)
	}
	spare := make([]int32, len(rows))
	for _, column := range slices.Backward(by[:useful]) {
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
	o.reset()
}
