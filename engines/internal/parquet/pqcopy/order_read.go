package pqcopy

import (
	"cmp"
	"encoding/binary"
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

// dictionary ranks the distinct values of a sample. NULL has the rank 0.
type dictionary struct {
	field columns.Field
	ints  ranks[int64]
	texts ranks[string]
}

type ranks[T cmp.Ordered] struct {
	byValue map[T]uint16
	values  []T
}

func (r *ranks[T]) number() {
	r.values = slices.Sorted(maps.Keys(r.byValue))
	for i, value := range r.values {
		r.byValue[value] = uint16(i + 1)
	}
}

// nearest gives a value that the sample lacked the rank of its neighbour.
func (r *ranks[T]) nearest(value T) uint16 {
	at, _ := slices.BinarySearch(r.values, value)
	return uint16(at + 1)
}

// newDictionary returns nil for a column that has more distinct values than the limit, or in which all rows are equal.
func newDictionary(from bufferedRows, field columns.Field, limit int) (*dictionary, error) {
	d, hasNull := &dictionary{field, ranks[int64]{byValue: map[int64]uint16{}}, ranks[string]{byValue: map[string]uint16{}}}, false
	err := from.each(field, clusterPrefixBytes, func(_ int, values *columns.Vector) bool {
		for row := 0; row < values.Len() && d.distinct() <= limit; row++ {
			switch {
			case values.IsNull(row):
				hasNull = true
			case field.Kind.IsInt():
				d.ints.byValue[values.Ints[row]] = 1
			case d.texts.byValue[string(values.Bytes(row))] == 0:
				d.texts.byValue[string(values.Bytes(row))] = 1
			}
		}
		return d.distinct() <= limit
	})
	if err != nil || d.distinct() > limit || d.distinct()+int(columns.BoolAsInt(hasNull)) < 2 {
		return nil, err
	}
	d.ints.number()
	d.texts.number()
	return d, nil
}

func (d *dictionary) distinct() int { return len(d.ints.byValue) + len(d.texts.byValue) }

func (d *dictionary) rank(values *columns.Vector, row int) (rank uint16) {
	switch {
	case values.IsNull(row):
	case d.field.Kind.IsInt():
		if rank = d.ints.byValue[values.Ints[row]]; rank == 0 {
			rank = d.ints.nearest(values.Ints[row])
		}
	default:
		if rank = d.texts.byValue[string(values.Bytes(row))]; rank == 0 {
			rank = d.texts.nearest(string(values.Bytes(row)))
		}
	}
	return rank
}

func (o readOrder) workingBytes(from bufferedRows) int64 {
	return int64(from.count) * int64(4*min(len(o), maxSortColumns))
}

// chooseColumns returns the columns that are worth sorting by, lowest cardinality first.
func (o readOrder) chooseColumns(sample bufferedRows, rows int64) (by []*dictionary, err error) {
	limit := min(sample.count/2, maxDistinct)
	for _, path := range o {
		if sample.byID[path.Leaf().ID] == nil {
			continue
		}
		column, err := newDictionary(sample, path.Leaf(), limit)
		if err != nil {
			return nil, err
		} else if column == nil {
			continue
		}
		by = append(by, column)
		slices.SortStableFunc(by, func(a, b *dictionary) int { return a.distinct() - b.distinct() })
		// Once there are as many combinations as rows, a further column would only shuffle them.
		useful := 0
		for combinations := int64(1); useful < min(len(by), maxSortColumns) && combinations*int64(by[useful].distinct()) <= rows/2; useful++ {
			combinations *= int64(by[useful].distinct())
		}
		if useful < len(by) {
			limit = by[useful].distinct() - 1 // A column with as many values would come after this one.
		}
		by = slices.Delete(by, useful, len(by))
	}
	return by, nil
}

func (o readOrder) fit(sample bufferedRows, rows int64) (keyMaker, error) {
	by, err := o.chooseColumns(sample, rows)
	return func(from bufferedRows) (_ func([]byte, int) []byte, err error) {
		width := 2 * len(by)
		keys := make([]byte, width*from.count)
		for i := 0; err == nil && i < len(by); i++ {
			err = from.each(by[i].field, clusterPrefixBytes, func(first int, values *columns.Vector) bool {
				for row := range values.Len() {
					binary.BigEndian.PutUint16(keys[(first+row)*width+2*i:], by[i].rank(values, row))
				}
				return true
			})
		}
		return func(key []byte, row int) []byte { return append(key, keys[row*width:][:width]...) }, err
	}, err
}
