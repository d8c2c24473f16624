package pqcopy

import (
	"math"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Order gives each row a sort key. The keys are compared as bytes, and none is a prefix of another.
type Order interface {
	// workingBytes is about how much memory it takes to make the rows' keys, and to hold them.
	workingBytes(from bufferedRows) int64
	// fit adapts the order to a sample that stands for this many rows. The result keeps no reference to the sample.
	fit(sample bufferedRows, rows int64) (keyMaker, error)
}

// keyMaker prepares to make the keys of some rows.
type keyMaker func(from bufferedRows) (appendKey func(key []byte, row int) []byte, err error)

// fitAll returns the orders' key makers, starting with the one that takes precedence.
func fitAll(orders []Order, sample bufferedRows, rows int64) (makers []keyMaker, _ error) {
	for _, order := range slices.Backward(orders) {
		maker, err := order.fit(sample, rows)
		if err != nil {
			return nil, err
		}
		makers = append(makers, maker)
	}
	return makers, nil
}

// keysOf returns each row's whole key.
func keysOf(from bufferedRows, makers []keyMaker) (_ *columns.Vector, err error) {
	parts, keys := make([]func([]byte, int) []byte, len(makers)), new(columns.Vector)
	for i, maker := range makers {
		if parts[i], err = maker(from); err != nil {
			return nil, err
		}
	}
	for row := range from.count {
		for _, appendKey := range parts {
			keys.Data = appendKey(keys.Data, row)
		}
		if keys.EndValue(); row == 0 {
			keys.Data = slices.Grow(keys.Data, min(len(keys.Data), 64)*from.count) // Most keys have one length.
		}
	}
	return keys, nil
}

// bufferedRows gives an Order access to the values that it sorts by.
type bufferedRows struct {
	count int
	// byID holds the primitive fields outside lists and maps, by field id. A field that no input stores is
	// missing here, and has the same value in every row.
	byID map[int]*columnBuffer
}

// clusterPrefixBytes is how much of a text value is compared by the orders that only cluster similar rows.
const clusterPrefixBytes = 256

// each visits a field's values in batches, until visit returns false. The field must be in byID.
func (r bufferedRows) each(field columns.Field, maxBytes int, visit func(first int, values *columns.Vector) bool) error {
	var values columns.Vector
	for first := 0; first < r.count; first += values.Len() {
		if err := r.byID[field.ID].read(&values, field, first, r.count, maxBytes); err != nil || !visit(first, &values) {
			return err
		}
	}
	return nil
}

// all returns a field's values in one vector.
func (r bufferedRows) all(field columns.Field, maxBytes int) (*columns.Vector, error) {
	all := new(columns.Vector)
	return all, r.each(field, maxBytes, func(_ int, values *columns.Vector) bool {
		for row := range values.Len() {
			value := values.Value(row)
			if values.IsNull(row) {
				all.Append(field.Kind, nil)
			} else {
				all.Append(field.Kind, &value)
			}
		}
		return true
	})
}

// bytesOf estimates the size of the vector that the method all returns.
func (r bufferedRows) bytesOf(field columns.Field, maxBytes int) int64 {
	column := r.byID[field.ID]
	if column == nil {
		return 0
	}
	return min(column.bytes(), int64(r.count)*(9+min(column.longest, int64(maxBytes))))
}

// Sorted returns the order that a table declares.
func Sorted(fields []columns.SortField) Order { return sorted(fields) }

type sorted []columns.SortField

func (s sorted) workingBytes(from bufferedRows) int64 {
	var bytes int64
	for _, field := range s {
		bytes += 2 * from.bytesOf(field.Path.Leaf(), math.MaxInt)
	}
	return bytes
}

func (s sorted) fit(sample bufferedRows, _ int64) (keyMaker, error) {
	fields := slices.DeleteFunc(slices.Clone(s), func(field columns.SortField) bool { return sample.byID[field.Path.Leaf().ID] == nil })
	return func(from bufferedRows) (_ func([]byte, int) []byte, err error) {
		values := make([]*columns.Vector, len(fields))
		for i := 0; err == nil && i < len(fields); i++ {
			values[i], err = from.all(fields[i].Path.Leaf(), math.MaxInt)
		}
		return func(key []byte, row int) []byte {
			for i, field := range fields {
				key = field.AppendKey(key, values[i], row)
			}
			return key
		}, err
	}, nil
}
